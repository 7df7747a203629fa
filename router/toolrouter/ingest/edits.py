"""What a refresh must know of the pages that were withdrawn, or read again, one by one."""

from collections.abc import Container, Iterable, Iterator

from toolrouter.config import Settings
from toolrouter.ingest.outcomes import EDITION, Gone, Outcome, Skipped, Unchanged
from toolrouter.locations import is_address
from toolrouter.search import Page
from toolrouter.store import Store


class Edits:
    """A row with a fingerprint is a withdrawal. One without is a page to go on reading."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def withdraw(self, source: str, page: str, content: str | None, edition: int | None) -> None:
        """Keep the page out for as long as its text has the fingerprint `content`."""
        self._write("REPLACE INTO page_edits VALUES (?, ?, ?, ?)", source, page, content, edition)

    def keep_reading(self, source: str, page: str) -> None:
        """Read the page at each refresh, though no link or sitemap leads to it."""
        self.withdraw(source, page, None, None)

    def apply(
        self, source: str, outcomes: Iterable[Outcome], indexed: Container[str], settings: Settings
    ) -> Iterator[Outcome]:
        """A source's outcomes, less what was withdrawn and with what its crawl does not reach."""
        sql = "SELECT page, removed FROM page_edits WHERE source = ?"
        unseen = dict(self._store.db.execute(sql, [source]).fetchall())
        for outcome in outcomes:
            if outcome.page in unseen:
                del unseen[outcome.page]
                yield self._apply(source, outcome, indexed)
            else:
                yield outcome
        for page, removed in unseen.items():
            if is_address(source) and not removed:
                from toolrouter.ingest.crawl import read_listed

                yield self._apply(source, read_listed(page, settings), indexed)

    def _apply(self, source: str, outcome: Outcome, indexed: Container[str]) -> Outcome:
        page, where = outcome.page, "WHERE source = ? AND page = ?"
        sql = f"SELECT removed, edition FROM page_edits {where}"
        removed, edition = self._store.db.execute(sql, [source, page]).fetchone() or (None, None)
        if not removed and isinstance(outcome, Gone | Skipped):
            self._write(f"DELETE FROM page_edits {where}", source, page)
        if not removed or not isinstance(outcome, Page | Unchanged):
            return outcome
        if edition != EDITION and page not in indexed:
            # An upgrade may extract other text from the same page, which is no change of the page.
            removed = outcome.stamp["content"]
            self.withdraw(source, page, removed, EDITION)
        if removed == outcome.stamp["content"]:
            return Skipped(page, "was removed, and stays out until it changes")
        return outcome

    def _write(self, statement: str, *values: object) -> None:
        with self._store.db.conn as db:
            db.execute(statement, values)
