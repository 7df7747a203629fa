"""What a refresh must know of the pages that were removed or re-read one by one."""

from collections.abc import Iterable, Iterator

from toolrouter.config import Settings
from toolrouter.events import Json
from toolrouter.ingest.outcomes import Failed, Outcome, Skipped, Unchanged
from toolrouter.ingest.sources import is_address
from toolrouter.knowledge import Page
from toolrouter.store import Store

# `removed` is the fingerprint of the text that stays out, or null for a page to go on reading.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS page_edits (
  source TEXT, page TEXT, removed TEXT, PRIMARY KEY (source, page));
"""


class Edits:
    def __init__(self, store: Store) -> None:
        self._store = store
        store.define(_SCHEMA)

    def keep_out(self, source: str, page: str, stamp: Json) -> None:
        self._write("REPLACE INTO page_edits VALUES (?, ?, ?)", source, page, stamp.get("content"))

    def keep_reading(self, source: str, page: str) -> None:
        """Though no link or sitemap leads to it."""
        self.keep_out(source, page, {})

    def applied(
        self, source: str, found: Iterable[Outcome], settings: Settings
    ) -> Iterator[Outcome]:
        """A source's outcomes, less what was removed and with what its crawl does not reach."""
        unseen = self._of(source)
        for outcome in found:
            if outcome.page in unseen:
                del unseen[outcome.page]
                outcome = self._edited(source, outcome)
            yield outcome
        for page, removed in unseen.items():
            if is_address(source) and not removed:
                from toolrouter.ingest.crawl import read_listed

                yield self._edited(source, read_listed(page, settings))

    def _edited(self, source: str, outcome: Outcome) -> Outcome:
        where = "WHERE source = ? AND page = ?"
        key = [source, outcome.page]
        row = self._store.db.execute(f"SELECT removed FROM page_edits {where}", key).fetchone()
        removed = row and row[0]
        if isinstance(outcome, Page | Unchanged) and outcome.stamp["content"] == removed:
            return Skipped(outcome.page, "was removed, and stays out until it changes")
        if not isinstance(outcome, Failed) and (
            removed or not isinstance(outcome, Page | Unchanged)
        ):
            self._write(f"DELETE FROM page_edits {where}", *key)
        return outcome

    def _of(self, source: str) -> dict[str, str | None]:
        sql = "SELECT page, removed FROM page_edits WHERE source = ?"
        return dict(self._store.db.execute(sql, [source]).fetchall())

    def _write(self, statement: str, *values: object) -> None:
        with self._store.db.conn as db:
            db.execute(statement, values)
