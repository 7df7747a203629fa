"""How pages get in and out of the index."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import orjson

from toolrouter.config import Settings
from toolrouter.events import Json
from toolrouter.language.detection import language_of, primary
from toolrouter.language.text import ends_in_question_mark
from toolrouter.search import corrections, layout, overview, passages, tables
from toolrouter.search.pages import Page, Section
from toolrouter.search.passages import Prepared
from toolrouter.search.tables import CHANGED
from toolrouter.search.view import View, read_sections
from toolrouter.search.visibility import Audience, Visibility
from toolrouter.storage.store import Store

_PAGE = "page, url, title, date, language, stamp, description, facts, private"


class Index:
    """Every method blocks, and may be called from any thread."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        tables.define(store)
        self.visibility = Visibility(store, settings)
        self._views: dict[bool, View] = {}  # By whether the visitor is signed in.

    @contextmanager
    def view(self, signed_in: bool) -> Iterator[View]:
        """What a visitor may see. Within the block, this thread reads one state of the index."""
        self.store.db.conn.execute("SAVEPOINT view")
        try:
            view, version = self._views.get(signed_in), self.content_version()
            if view is None or view.version != version:
                view = View(self.store, version, self.visibility.pages(), signed_in)
                self._views[signed_in] = view
            yield view
        finally:
            self.store.db.conn.execute("RELEASE view")

    def content_version(self) -> int:
        """A number that changes whenever any process changes the content, or who may see it."""
        changes = self.store.db.execute("SELECT version FROM index_changes").fetchone()
        return hash((changes, self.visibility.revision()))

    def sources(self) -> list[str]:
        """The sources that have pages in the index."""
        rows = self.store.db.execute("SELECT DISTINCT source FROM pages ORDER BY source")
        return [source for (source,) in rows]

    def stamps(self, source: str) -> dict[str, Json]:
        """The `Page.stamp` of each of the source's pages, by the page's name."""
        rows = self.store.db.execute("SELECT page, stamp FROM pages WHERE source = ?", [source])
        return {page: orjson.loads(stamp) for page, stamp in rows}

    def count(self) -> int:
        """How many pages the owner sees."""
        with self.view(signed_in=True) as view:
            return len(view)

    def pages(self, limit: int | None = None, offset: int = 0) -> list[Page]:
        """`View.pages` for the owner."""
        with self.view(signed_in=True) as view:
            return view.pages(limit, offset)

    def page(self, name: str) -> Page | None:
        """`View.page` for the owner."""
        with self.view(signed_in=True) as view:
            return view.page(name)

    def update(
        self,
        source: str,
        pages: Iterable[Page],
        removed: Iterable[str] = (),
        stamps: Mapping[str, Json] = {},
    ) -> None:
        """Add or replace pages, delete others and restamp unchanged ones, all or nothing."""
        # The slow part comes first, so that other writers wait as little as possible.
        ready = {page.page: _prepare(page) for page in pages}
        stale = [*removed, *ready]
        with self.store.db.conn as db:
            db.executemany(
                "UPDATE pages SET stamp = ? WHERE page = ? AND source = ?",
                [(orjson.dumps(stamp).decode(), page, source) for page, stamp in stamps.items()],
            )
            if not stale:
                return
            db.execute(CHANGED)
            hashes = []
            for name in stale:
                where = "page = (SELECT id FROM pages WHERE page = ? AND source = ?)"
                hashes += passages.delete_sections(db, where, name, source)
                db.execute("DELETE FROM pages WHERE page = ? AND source = ?", [name, source])
            for page, prepared in ready.values():
                values = vars(page) | {"source": source, "stamp": orjson.dumps(page.stamp).decode()}
                cursor = db.execute(
                    f"INSERT INTO pages (source, cut, {_PAGE}) "
                    f"VALUES (:source, 1, :{_PAGE.replace(', ', ', :')})",
                    values,
                )
                self._insert_sections(cursor.lastrowid or 0, page, prepared)
            self._finish_change(hashes)
        if len(stale) > len(ready):
            self.purge()

    def rename_source(self, old: str, new: str) -> None:
        with self.store.db.conn as db:
            db.execute(CHANGED)
            for table in ("pages", "page_edits", "corrections"):
                db.execute(f"UPDATE OR IGNORE {table} SET source = ? WHERE source = ?", [new, old])

    def move_facts(self) -> None:
        """Rebuild the site's description and contact details, as new options may hide a page."""
        with self.store.db.conn as db:
            db.execute(CHANGED)
            self._finish_change([])

    def purge(self) -> None:
        """Erase deleted words, which FTS5 otherwise keeps until its segments are merged."""
        with self.store.db.conn as db:
            db.execute("INSERT INTO passage_terms (passage_terms) VALUES ('optimize')")

    def rechunk_some(self) -> int:
        """Split a few pages of an earlier format into passages again, and return how many."""
        db = self.store.db.conn
        sql = "SELECT id, page, url, title, date, language FROM pages WHERE NOT cut LIMIT 20"
        ready = {}
        for key, name, url, title, date, language in db.execute(sql).fetchall():
            sections = read_sections(self.store, key)
            ready[key] = _prepare(Page(name, url, title, sections, date, language))
        if not ready:
            return 0
        with db:
            db.execute(CHANGED)
            hashes = []
            for key, (page, prepared) in ready.items():
                sql = "UPDATE pages SET cut = 1, language = ? WHERE id = ? AND NOT cut"
                if db.execute(sql, [page.language, key]).rowcount:  # Or a refresh has replaced it.
                    hashes += passages.delete_sections(db, "page = ?", key)
                    self._insert_sections(key, page, prepared)
            self._finish_change(hashes)
        return len(ready)

    def _insert_sections(self, key: int, page: Page, prepared: list[list[Prepared]]) -> None:
        for section, its_passages in zip(page.sections, prepared, strict=True):
            passages.insert_section(self.store.db.conn, key, page, section, its_passages)

    def _finish_change(self, deleted_hashes: list[int]) -> None:
        """Renew what depends on all the pages. Call it last in a transaction that changes any."""
        db = self.store.db.conn
        deleted_hashes += passages.delete_sections(db, "anchor IS NULL")
        audiences = self.visibility.pages()
        public = [key for key, (_, audience) in audiences.items() if audience == Audience.EVERYONE]
        private = [
            key for key, (_, audience) in audiences.items() if audience == Audience.SIGNED_IN
        ]
        overview.insert_site_sections(self.store, public or private)
        corrections.link(db)
        passages.drop_unused(db, deleted_hashes)


def _prepare(page: Page) -> tuple[Page, list[list[Prepared]]]:
    # Templates often state a language that the text is not in.
    sample = "\n".join([page.title, *(section.text[:500] for section in page.sections[:12])])
    page = replace(page, language=language_of(sample, primary(page.language) or "en"))
    prepared = []
    for section in page.sections:
        pieces = [] if _is_unanswered(section) else layout.passages(_undated(section, page.date))
        prepared.append(passages.prepare(page, section, pieces))
    return page, prepared


def _is_unanswered(section: Section) -> bool:
    """Whether the section is a question with nothing below it: its text is then its heading."""
    return section.headings[-1:] == [section.text] and ends_in_question_mark(section.text)


def _undated(section: Section, date: str) -> str:
    """The text without a first paragraph that is only the date, which a quote's heading shows."""
    first, _, rest = section.text.partition("\n\n")
    parts = [part.lstrip("0") for part in re.findall(r"\d+|[^\W\d年月日]+", first[:60])]
    is_date = date and len(parts) == 3 and {date[:4], date[8:10].lstrip("0")} <= set(parts)
    return rest if is_date and rest else section.text
