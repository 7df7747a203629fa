"""The tables of the knowledge base, and how pages get in and out of them."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import orjson

from toolrouter.events import Json
from toolrouter.knowledge import layout
from toolrouter.knowledge.pages import Page, Section
from toolrouter.knowledge.words import indexed_terms
from toolrouter.store import Store

SCHEMA = """
CREATE TABLE IF NOT EXISTS pages (
  id INTEGER PRIMARY KEY, source TEXT, page TEXT, url TEXT, title TEXT, date TEXT, language TEXT,
  stamp TEXT, UNIQUE (page, source));
CREATE TABLE IF NOT EXISTS sections (
  id INTEGER PRIMARY KEY AUTOINCREMENT, page INTEGER, headings TEXT, anchor TEXT, text TEXT);
CREATE TABLE IF NOT EXISTS passages (
  id INTEGER PRIMARY KEY AUTOINCREMENT, page INTEGER, section INTEGER, start INTEGER, stop INTEGER,
  hash INTEGER, size INTEGER);
CREATE VIRTUAL TABLE IF NOT EXISTS passage_terms USING fts5(headings, text, tokenize = ascii);
CREATE VIRTUAL TABLE IF NOT EXISTS passage_vocabulary USING fts5vocab(passage_terms, row);
CREATE TABLE IF NOT EXISTS passage_vectors (
  id INTEGER PRIMARY KEY AUTOINCREMENT, hash INTEGER, embedder TEXT, vector BLOB,
  UNIQUE (hash, embedder));
CREATE TABLE IF NOT EXISTS index_changes (id INTEGER PRIMARY KEY, version INTEGER);
CREATE INDEX IF NOT EXISTS sections_of_page ON sections (page);
CREATE INDEX IF NOT EXISTS passages_of_page ON passages (page);
CREATE INDEX IF NOT EXISTS passages_by_hash ON passages (hash);
"""


class _Prepared(NamedTuple):
    start: int
    stop: int
    hash: int
    heading_terms: str
    text_terms: str

    @property
    def size(self) -> int:
        return self.heading_terms.count(" ") + self.text_terms.count(" ") + 4


def titled(title: str, headings: list[str], text: str) -> str:
    """A passage as the embedder reads it."""
    return "\n".join([*dict.fromkeys([title, *headings]), text])


class Index:
    def __init__(self, store: Store) -> None:
        self._store = store
        store.define(SCHEMA)

    def sources(self) -> list[str]:
        """The sources that have pages in the index."""
        rows = self._store.db.execute("SELECT DISTINCT source FROM pages ORDER BY source")
        return [source for (source,) in rows]

    def stamps(self, source: str) -> dict[str, Json]:
        rows = self._store.db.execute("SELECT page, stamp FROM pages WHERE source = ?", [source])
        return {page: orjson.loads(stamp) for page, stamp in rows}

    def count(self) -> int:
        return int(self._store.db.execute("SELECT count(*) FROM pages").fetchone()[0])

    def version(self) -> int:
        """A number that changes whenever any process changes the content."""
        row = self._store.db.execute("SELECT version FROM index_changes").fetchone()
        return int(row[0]) if row else 0

    def pages(self, limit: int | None = None, offset: int = 0) -> list[Page]:
        """Pages without their sections: the newest first, the undated last."""
        rows = self._store.db.execute(
            "SELECT page, url, title, date, language, stamp FROM pages "
            "ORDER BY date DESC, page LIMIT ? OFFSET ?",
            [-1 if limit is None else limit, offset],
        )
        return [
            Page(page, url, title, [], date, language, orjson.loads(stamp))
            for page, url, title, date, language, stamp in rows
        ]

    def page(self, page_id: str) -> Page | None:
        rows = self._store.db.execute(
            "SELECT url, title, date, language, stamp, headings, anchor, text FROM pages "
            "LEFT JOIN sections ON sections.page = pages.id "
            "WHERE pages.id = (SELECT min(id) FROM pages WHERE page = ?) ORDER BY sections.id",
            [page_id],
        ).fetchall()
        if not rows:
            return None
        url, title, date, language, stamp = rows[0][:5]
        sections = [Section(orjson.loads(row[5]), *row[6:]) for row in rows if row[5]]
        return Page(page_id, url, title, sections, date, language, orjson.loads(stamp))

    def update(
        self,
        source: str,
        pages: Iterable[Page],
        removed: Iterable[str] = (),
        stamps: Mapping[str, Json] = {},
    ) -> None:
        """Add or replace pages, delete others and restamp unchanged ones, all or nothing."""
        # The slow part comes first, so that other writers wait as little as possible.
        ready = {page.page: (page, [_prepare(page, s) for s in page.sections]) for page in pages}
        stale = [*removed, *ready]
        db = self._store.db.conn
        with db:
            db.executemany(
                "UPDATE pages SET stamp = ? WHERE page = ? AND source = ?",
                [(orjson.dumps(stamp).decode(), page, source) for page, stamp in stamps.items()],
            )
            if not stale:
                return
            db.execute(
                "INSERT INTO index_changes VALUES (1, 1) "
                "ON CONFLICT (id) DO UPDATE SET version = version + 1"
            )
            hashes = [old for page_id in stale for old in self._delete(source, page_id)]
            for page, prepared in ready.values():
                self._insert(source, page, prepared)
            db.executemany(
                "DELETE FROM passage_vectors WHERE hash = ?1 "
                "AND NOT EXISTS (SELECT 1 FROM passages WHERE hash = ?1)",
                hashes,
            )

    def _delete(self, source: str, page_id: str) -> list[tuple[int]]:
        """Remove a page, and return the hashes of its passages."""
        db = self._store.db.conn
        where = "SELECT id FROM pages WHERE page = ? AND source = ?"
        if not (key := db.execute(where, [page_id, source]).fetchone()):
            return []
        rows = db.execute("SELECT id, hash FROM passages WHERE page = ?", key).fetchall()
        db.executemany("DELETE FROM passage_terms WHERE rowid = ?", [row[:1] for row in rows])
        db.execute("DELETE FROM passages WHERE page = ?", key)
        db.execute("DELETE FROM sections WHERE page = ?", key)
        db.execute("DELETE FROM pages WHERE id = ?", key)
        return [row[1:] for row in rows]

    def _insert(self, source: str, page: Page, prepared: list[list[_Prepared]]) -> None:
        db = self._store.db.conn
        stamp = orjson.dumps(page.stamp).decode()
        key = db.execute(
            "INSERT INTO pages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            [source, page.page, page.url, page.title, page.date, page.language, stamp],
        ).lastrowid
        for section, passages in zip(page.sections, prepared, strict=True):
            section_key = db.execute(
                "INSERT INTO sections VALUES (NULL, ?, ?, ?, ?)",
                [key, orjson.dumps(section.headings).decode(), section.anchor, section.text],
            ).lastrowid
            for passage in passages:
                rowid = db.execute(
                    "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                    [key, section_key, passage.start, passage.stop, passage.hash, passage.size],
                ).lastrowid
                db.execute(
                    "INSERT INTO passage_terms (rowid, headings, text) VALUES (?, ?, ?)",
                    [rowid, passage.heading_terms, passage.text_terms],
                )


def _prepare(page: Page, section: Section) -> list[_Prepared]:
    heading_terms = " ".join(indexed_terms(titled(page.title, section.headings, "")))
    prepared = []
    for start, stop, _ in layout.passages(section.text):
        text = section.text[start:stop]
        digest = hashlib.sha256(titled(page.title, section.headings, text).encode()).digest()
        key = int.from_bytes(digest[:8], signed=True)
        prepared.append(_Prepared(start, stop, key, heading_terms, " ".join(indexed_terms(text))))
    return prepared
