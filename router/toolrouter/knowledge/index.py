"""How pages get in and out of the knowledge base."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, replace
from typing import NamedTuple

import orjson

from toolrouter.catalogue import Catalogue
from toolrouter.config import Settings
from toolrouter.events import Json
from toolrouter.knowledge import layout, tables
from toolrouter.knowledge.pages import Page, Section, path_of
from toolrouter.knowledge.view import View, read_sections
from toolrouter.knowledge.words import indexed_terms, spellings
from toolrouter.language import language_of, primary
from toolrouter.store import Store
from toolrouter.visibility import Audience, Visibility

_PAGE = "page, url, title, date, language, stamp, description, facts, private"
_CHANGED = (
    "INSERT INTO index_changes VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET version = version + 1"
)


class _Prepared(NamedTuple):
    piece: layout.Piece
    hash: int
    size: int
    heading_terms: str
    text_terms: str


def hash_of(text: str) -> int:
    """What a text's vector is stored under."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], signed=True)


def titled(title: str, url: str, headings: list[str], text: str) -> str:
    """A passage as the encoders read it. A title may be a slogan, where an address is plain."""
    name = re.findall(r"[^\W\d_]{2,}", path_of(url).rpartition("/")[2])[:6]
    if not all(word.casefold() in title.casefold() for word in name):
        title = f"{title} ({' '.join(name)})"
    return "\n".join([*dict.fromkeys([title, *headings]), layout.as_read(text)])


class Index:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        tables.define(store)
        self.visibility = Visibility(store, settings)
        self._views: dict[bool, View] = {}  # By whether the visitor is signed in.

    @contextmanager
    def view(self, signed_in: bool) -> Iterator[View]:
        """What a visitor may see. Within the block, this thread reads one state of the index."""
        self._store.db.conn.execute("SAVEPOINT view")
        try:
            view, version = self._views.get(signed_in), self.version()
            if view is None or view.version != version:
                view = View(self._store, version, self.visibility.pages(), signed_in)
                self._views[signed_in] = view
            yield view
        finally:
            self._store.db.conn.execute("RELEASE view")

    def sources(self) -> list[str]:
        """The sources that have pages in the index."""
        rows = self._store.db.execute("SELECT DISTINCT source FROM pages ORDER BY source")
        return [source for (source,) in rows]

    def stamps(self, source: str) -> dict[str, Json]:
        rows = self._store.db.execute("SELECT page, stamp FROM pages WHERE source = ?", [source])
        return {page: orjson.loads(stamp) for page, stamp in rows}

    def version(self) -> int:
        """A number that changes whenever any process changes the content, or who may see it."""
        changes = self._store.db.execute("SELECT version FROM index_changes").fetchone()
        return hash((changes, self.visibility.revision()))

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
        ready = {page.page: _prepare_page(page) for page in pages}
        stale = [*removed, *ready]
        db = self._store.db.conn
        with db:
            db.executemany(
                "UPDATE pages SET stamp = ? WHERE page = ? AND source = ?",
                [(orjson.dumps(stamp).decode(), page, source) for page, stamp in stamps.items()],
            )
            if not stale:
                return
            db.execute(_CHANGED)
            hashes = []
            for page_id in stale:
                where = "page = (SELECT id FROM pages WHERE page = ? AND source = ?)"
                hashes += self._delete_sections(where, page_id, source)
                db.execute("DELETE FROM pages WHERE page = ? AND source = ?", [page_id, source])
            for page, prepared in ready.values():
                self._insert_page(source, page, prepared)
            self._drop_vectors(hashes + self._place_facts())
        if len(stale) > len(ready):
            self.purge()

    def rename_source(self, old: str, new: str) -> None:
        with self._store.db.conn as db:
            db.execute(_CHANGED)
            for table in ("pages", "page_edits"):
                db.execute(f"UPDATE OR IGNORE {table} SET source = ? WHERE source = ?", [new, old])

    def move_facts(self) -> None:
        """Call it on new options, which may hide the page that holds the contact details."""
        with self._store.db.conn as db:
            db.execute(_CHANGED)
            self._drop_vectors(self._place_facts())

    def purge(self) -> None:
        """FTS5 only marks deleted words, and keeps them until its segments are merged."""
        with self._store.db.conn as db:
            db.execute("INSERT INTO passage_terms (passage_terms) VALUES ('optimize')")

    def cut_again(self) -> int:
        """Cut one page of an earlier format by today's rules. 0 means that none is left."""
        db = self._store.db.conn
        sql = "SELECT id, page, url, title, date, language FROM pages WHERE NOT cut LIMIT 1"
        if not (row := db.execute(sql).fetchone()):
            return 0
        key, name, url, title, date, language = row
        sections = read_sections(self._store, key)
        page, prepared = _prepare_page(Page(name, url, title, sections, date, language))
        with db:  # Unless a refresh has replaced it meanwhile.
            sql = "UPDATE pages SET cut = 1, language = ? WHERE id = ? AND NOT cut"
            if db.execute(sql, [page.language, key]).rowcount:
                db.execute(_CHANGED)
                hashes = self._delete_sections("page = ?", key)
                for section, passages in zip(page.sections, prepared, strict=True):
                    self._insert_section(key, section, passages)
                self._drop_vectors(hashes)
        return 1

    def _place_facts(self) -> list[tuple[int]]:
        """Index each language's commonest footer once, on the page with the shortest address.

        That page may add to it, as a front page's structured data does.
        """
        hashes = self._delete_sections("anchor IS NULL")
        pages = self.visibility.pages()
        public = [key for key, (_, audience) in pages.items() if audience == Audience.EVERYONE]
        rows = self._store.db.execute(
            "SELECT id, title, language, facts, min(length(replace(url, 'index.', ''))) FROM pages "
            "WHERE facts != '' AND id IN (SELECT value FROM json_each(?)) "
            "GROUP BY facts ORDER BY count(*), length(facts)",
            [orjson.dumps(public).decode()],
        ).fetchall()
        for language, usual in {row[2]: row[3] for row in rows}.items():
            holding = (row for row in rows if row[2] == language and usual in row[3])
            key, title, _, facts, _ = min(holding, key=lambda row: row[4])
            # The first heading is too long to be shown. It has the words that a footer leaves out.
            headings = [Catalogue().say(key, language) for key in ("site.asked", "site.contact")]
            section = Section(headings, "", facts)
            passages = _prepare(Page("", "", title, [], language=language), section)
            self._insert_section(key, section, passages, facts=True)
        return hashes

    def _delete_sections(self, where: str, *values: object) -> list[tuple[int]]:
        """Return the hashes of their passages."""
        db = self._store.db.conn
        chosen = f"(page, section) IN (SELECT page, id FROM sections WHERE {where})"
        rows = db.execute(f"SELECT id, hash FROM passages WHERE {chosen}", values).fetchall()
        db.executemany("DELETE FROM passage_terms WHERE rowid = ?", [row[:1] for row in rows])
        db.executemany("DELETE FROM passages WHERE id = ?", [row[:1] for row in rows])
        db.execute(f"DELETE FROM sections WHERE {where}", values)
        return [row[1:] for row in rows]

    def _drop_vectors(self, hashes: list[tuple[int]]) -> None:
        self._store.db.conn.executemany(
            "DELETE FROM passage_vectors WHERE hash = ?1 "
            "AND NOT EXISTS (SELECT 1 FROM passages WHERE hash = ?1)",
            hashes,
        )

    def _insert_page(self, source: str, page: Page, prepared: list[list[_Prepared]]) -> None:
        values = vars(page) | {"source": source, "stamp": orjson.dumps(page.stamp).decode()}
        key = self._store.db.conn.execute(
            f"INSERT INTO pages (source, cut, {_PAGE}) "
            f"VALUES (:source, 1, :{_PAGE.replace(', ', ', :')})",
            values,
        ).lastrowid
        for section, passages in zip(page.sections, prepared, strict=True):
            self._insert_section(key, section, passages)

    def _insert_section(
        self, page: int | None, section: Section, passages: list[_Prepared], facts: bool = False
    ) -> None:
        db, headings = self._store.db.conn, orjson.dumps(section.headings).decode()
        key = db.execute(
            "INSERT INTO sections VALUES (NULL, ?, ?, ?, ?)",
            [page, headings, None if facts else section.anchor, section.text],
        ).lastrowid
        for passage in passages:
            rowid = db.execute(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [page, key, passage.hash, passage.size, *astuple(passage.piece)],
            ).lastrowid
            db.execute(
                "INSERT INTO passage_terms (rowid, headings, text) VALUES (?, ?, ?)",
                [rowid, passage.heading_terms, passage.text_terms],
            )


def _prepare_page(page: Page) -> tuple[Page, list[list[_Prepared]]]:
    # Templates often state a language that the text is not in.
    sample = "\n".join([page.title, *(section.text[:500] for section in page.sections[:12])])
    page = replace(page, language=language_of(sample, primary(page.language) or "en"))
    return page, [_prepare(page, section) for section in page.sections]


def _undated(text: str, date: str) -> str:
    """Without a first paragraph that is only the page's date, which a quote's heading shows."""
    first, _, rest = text.partition("\n\n")
    said = [each.lstrip("0") for each in re.findall(r"\d+|[^\W\d年月日]+", first[:60])]
    same = date and len(said) == 3 and {date[:4], date[8:10].lstrip("0")} <= {*said}
    return rest if same and rest else text


def _prepare(page: Page, section: Section) -> list[_Prepared]:
    heading = titled(page.title, page.url, section.headings, "")
    heading_terms = indexed_terms(heading, page.language)
    prepared = []
    for piece in layout.passages(_undated(section.text, page.date)):
        found = indexed_terms(piece.text, page.language)
        size = len(heading_terms) + len(found) + 2
        text_terms = " ".join(found + spellings(heading + piece.text))
        key = hash_of(heading + piece.text)
        prepared.append(_Prepared(piece, key, size, " ".join(heading_terms), text_terms))
    return prepared
