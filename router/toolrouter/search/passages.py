"""Passages with their terms and questions: writing them to the index, and reading them back."""

import re
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field
from typing import NamedTuple

import orjson

from toolrouter.events import Ref
from toolrouter.language.detection import simplified
from toolrouter.language.text import (
    characters,
    ends_in_question_mark,
    has_unspaced_script,
    terms,
    words,
)
from toolrouter.search import layout
from toolrouter.search.layout import Piece
from toolrouter.search.pages import Page, Section, link_to, page_id, path_of
from toolrouter.search.tables import hash_of

SPELLING = "·"  # Prefixes an unstemmed word in the index, for typo correction and completion.
_CAMEL_CASE = re.compile(r"\b[A-Za-z]*[a-z][A-Z][A-Za-z]+\b", re.ASCII)
_CAMEL_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_SNAKE_CASE = re.compile(r"\b[A-Za-z]+(?:_[A-Za-z]+)+\b", re.ASCII)
_SELECT = """
SELECT passages.id, passages.page, section, hash, size, ifnull(language, ''), ifnull(source, ''),
  ifnull(pages.page, ''), ifnull(url, ''), anchor, ifnull(title, ''), ifnull(date, ''),
  sections.headings, passage_terms.headings, passage_terms.text, passage_terms.questions,
  passages.text, kind, unit, joint, repeated
FROM passages CROSS JOIN passage_terms ON passage_terms.rowid = passages.id
JOIN sections ON sections.id = section LEFT JOIN pages ON pages.id = passages.page
WHERE passages.id IN (SELECT value FROM json_each(?)) ORDER BY passages.id
"""


class Question(NamedTuple):
    """A question that leads to a passage."""

    hash: int
    text: str
    by_owner: bool


@dataclass(eq=False)
class Passage:
    id: int
    page: int  # Its page's key. Below zero for a pin.
    section: int
    hash: int
    size: int  # In terms.
    language: str
    page_id: str
    ref: Ref
    headings: list[str]
    # With a space on each side of every term, so that `" term " in text` finds whole terms.
    heading_terms: str
    text_terms: str  # Those of its questions too.
    piece: Piece
    pin: int | None  # The pin's id, if it is one.
    questions: list[Question] = field(default_factory=list)


class Prepared(NamedTuple):
    """A passage that is ready to be stored."""

    piece: Piece
    hash: int
    size: int
    heading_terms: str
    text_terms: str


def indexed_terms(text: str, language: str) -> list[str]:
    """The text's `terms`, plus the parts of camelCase names and single Chinese characters."""
    parts = " ".join(_CAMEL_BOUNDARY.sub(" ", name) for name in _CAMEL_CASE.findall(text))
    return terms(f"{text} {parts} {identifiers(text)}", language) + characters(simplified(text))


def identifiers(text: str) -> str:
    """Each snake_case name as one word, since its parts are common to many."""
    return " ".join(name.replace("_", "") for name in _SNAKE_CASE.findall(text))


def with_headings(title: str, url: str, headings: list[str], text: str) -> str:
    """A passage as the embedder reads it. The URL's words are added, as a title may be a slogan."""
    name = re.findall(r"[^\W\d_]{2,}", path_of(url).rpartition("/")[2])[:6]
    if not all(word.casefold() in title.casefold() for word in name):
        title = f"{title} ({' '.join(name)})"
    return "\n".join([*dict.fromkeys(filter(None, [title, *headings])), layout.linearise(text)])


def prepare(page: Page, section: Section, pieces: Iterable[Piece]) -> list[Prepared]:
    heading = with_headings(page.title, page.url, section.headings, "")
    heading_terms = indexed_terms(heading, page.language)
    prepared = []
    for piece in pieces:
        text_terms = indexed_terms(piece.text, page.language)
        size = len(heading_terms) + len(text_terms) + 2
        text_terms += _spellings(heading + piece.text)
        key = hash_of(heading + piece.text)
        prepared.append(Prepared(piece, key, size, " ".join(heading_terms), " ".join(text_terms)))
    return prepared


def insert_section(
    db: sqlite3.Connection, key: int, page: Page, section: Section, prepared: Sequence[Prepared]
) -> list[int]:
    """Store a section of the page with this key, and return the ids of its passages."""
    row = [key, orjson.dumps(section.headings).decode(), section.anchor, section.text]
    section_id = db.execute("INSERT INTO sections VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
    ids = []
    for passage in prepared:
        cursor = db.execute(
            "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [key, section_id, passage.hash, passage.size, *astuple(passage.piece)],
        )
        ids.append(cursor.lastrowid or 0)
        db.execute(
            "INSERT INTO passage_terms (rowid, headings, text, questions) VALUES (?, ?, ?, '')",
            [ids[-1], passage.heading_terms, passage.text_terms],
        )
        sql = "SELECT questions FROM written_questions WHERE hash = ?"
        if written := db.execute(sql, [passage.hash]).fetchone():
            add_questions(db, ids[-1], orjson.loads(written[0]), page.language)
    heading = [page.title, *section.headings][-1]
    if ids and key > 0 and ends_in_question_mark(heading):  # An FAQ's entry.
        add_questions(db, ids[0], [heading], page.language)
    return ids


def add_questions(
    db: sqlite3.Connection,
    passage: int,
    questions: Iterable[str],
    language: str,
    by_owner: bool = False,
    correction: int | None = None,
) -> None:
    db.executemany(
        "INSERT INTO passage_questions VALUES (NULL, ?, ?, ?, ?, ?)",
        # The "?" keeps a question's vector apart from that of a passage with the same words.
        [(passage, hash_of(f"?{text}"), text, by_owner, correction) for text in questions],
    )
    index_questions(db, passage, language)


def index_questions(db: sqlite3.Connection, passage: int, language: str) -> None:
    """Make the passage's questions, as they now are, searchable by their words."""
    rows = db.execute("SELECT text FROM passage_questions WHERE passage = ?", [passage])
    found = indexed_terms("\n\n".join(text for (text,) in rows), language)
    db.execute("UPDATE passage_terms SET questions = ? WHERE rowid = ?", [" ".join(found), passage])


def delete_sections(db: sqlite3.Connection, where: str, *values: object) -> list[int]:
    """Delete these sections, and return the hashes of their passages and questions."""
    chosen = f"(page, section) IN (SELECT page, id FROM sections WHERE {where})"
    hashes = []
    for key, digest in db.execute(
        f"SELECT id, hash FROM passages WHERE {chosen}", values
    ).fetchall():
        questions = db.execute("SELECT hash FROM passage_questions WHERE passage = ?", [key])
        hashes += [digest, *(question for (question,) in questions)]
        db.execute("DELETE FROM passage_questions WHERE passage = ?", [key])
        db.execute("DELETE FROM passage_terms WHERE rowid = ?", [key])
        db.execute("DELETE FROM passages WHERE id = ?", [key])
    db.execute(f"DELETE FROM sections WHERE {where}", values)
    return hashes


def drop_unused(db: sqlite3.Connection, hashes: Iterable[int]) -> None:
    """Delete the vectors and written questions of those texts that the index no longer holds."""
    rows = [(digest,) for digest in hashes]
    for table in ("passage_vectors", "written_questions"):
        db.executemany(
            f"DELETE FROM {table} WHERE hash = ?1 "
            "AND NOT EXISTS (SELECT 1 FROM passages WHERE hash = ?1) "
            "AND NOT EXISTS (SELECT 1 FROM passage_questions WHERE hash = ?1)",
            rows,
        )


def read(db: sqlite3.Connection, ids: Iterable[int]) -> list[Passage]:
    wanted = [orjson.dumps(list(ids)).decode()]
    found = {}
    for row in db.execute(_SELECT, wanted):
        key, page, section, digest, size, language, source, name, url, anchor = row[:10]
        title, date, headings, heading_terms, text_terms, question_terms = row[10:16]
        headings = orjson.loads(headings)
        pin = int(anchor.partition(" ")[0]) if page < 0 else None
        link = "" if pin else link_to(url, anchor)
        found[key] = Passage(
            *(key, page, section, digest, size, language, page_id(source, name)),
            ref=Ref(title, link, "", name, [title, *headings][-1], date),
            headings=headings,
            heading_terms=f" {heading_terms} ",
            text_terms=f" {text_terms.partition(SPELLING)[0]} {question_terms} ",
            piece=Piece(*row[16:]),
            pin=pin,
        )
    rows = db.execute(
        "SELECT passage, hash, text, by_owner FROM passage_questions "
        "WHERE passage IN (SELECT value FROM json_each(?))",
        wanted,
    )
    for key, *question in rows:
        found[key].questions.append(Question(*question))
    return list(found.values())


def _spellings(text: str) -> list[str]:
    found = {word for word in words(text) if 2 < len(word) < 24 and word.isalpha()}
    return [SPELLING + word for word in sorted(found) if not has_unspaced_script(word)]
