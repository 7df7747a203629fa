"""The publish hook's changes to a source's pages, which later refreshes must respect."""

from collections.abc import Container, Iterable, Iterator

from toolrouter.config import Settings
from toolrouter.ingest.outcomes import EXTRACTOR_VERSION, Gone, Outcome, Skipped, Unchanged
from toolrouter.search import Page
from toolrouter.search.locations import is_address
from toolrouter.storage.store import Store

_ONE_PAGE = "page_edits WHERE source = ? AND page = ?"


class PageEdits:
    """The `page_edits` table.

    A row with a fingerprint in `removed` is a page that the owner withdrew. A row without one is
    a page to read at every refresh.
    """

    def __init__(self, store: Store) -> None:
        self._store = store

    def withdraw(self, source: str, page: str, content: str | None, version: int | None) -> None:
        """Keep the page out for as long as its text has the fingerprint `content`."""
        with self._store.db.conn as db:
            row = [source, page, content, version]
            db.execute("REPLACE INTO page_edits VALUES (?, ?, ?, ?)", row)

    def keep_reading(self, source: str, page: str) -> None:
        """Read the page at each refresh, even if no link or sitemap leads to it."""
        self.withdraw(source, page, None, None)

    def apply(
        self, source: str, outcomes: Iterable[Outcome], indexed: Container[str], settings: Settings
    ) -> Iterator[Outcome]:
        """Skip the withdrawn pages, and add the pages to keep reading that the crawl missed."""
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
                from toolrouter.ingest.crawl.crawler import read_page  # It loads every parser.

                yield self._apply(source, read_page(page, settings), indexed)

    def _apply(self, source: str, outcome: Outcome, indexed: Container[str]) -> Outcome:
        page = outcome.page
        # The row is read again, since the hook may have changed it during the crawl.
        rows = self._store.db.execute(f"SELECT removed, edition FROM {_ONE_PAGE}", [source, page])
        removed, version = rows.fetchone() or (None, None)
        if not removed and isinstance(outcome, Gone | Skipped):
            with self._store.db.conn as db:
                db.execute(f"DELETE FROM {_ONE_PAGE}", [source, page])
        if not removed or not isinstance(outcome, Page | Unchanged):
            return outcome
        if version != EXTRACTOR_VERSION and page not in indexed:
            # A new extractor may get other text from an unchanged page, which must stay withdrawn.
            removed = outcome.stamp["content"]
            self.withdraw(source, page, removed, EXTRACTOR_VERSION)
        if removed == outcome.stamp["content"]:
            return Skipped(page, "was removed, and stays out until it changes")
        return outcome
