"""The owner's corrections: a question, and the section that answers it.

A correction remembers its section's headings and its passage's text. Whenever the page is indexed
again, these find the matching new passage, so the correction always leads to the current text.
"""

import sqlite3
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from toolrouter.errors import Refusal
from toolrouter.search import passages
from toolrouter.search.layout import plain
from toolrouter.search.pages import link_to
from toolrouter.search.pins import check_question, wording_of
from toolrouter.search.tables import CHANGED, hash_of
from toolrouter.search.view import View
from toolrouter.storage.store import Store

MIN_TEXT_SIMILARITY = 70  # Of 100. A section under new headings is known by its text.
_IS_LINKED = "EXISTS (SELECT 1 FROM passage_questions WHERE correction = corrections.id)"


class Place(NamedTuple):
    """A passage as a visitor or the owner saw it, perhaps before its page was last read."""

    page: str
    url: str
    heading: str
    text: str  # Its text, or a line of it.


@dataclass
class Correction:
    id: int
    question: str
    title: str  # Of the page.
    headings: list[str]
    passage: str
    is_gone: bool  # Its section was deleted, or its page is no longer shown.


def add(store: Store, question: str, place: Place) -> None:
    """Lead the question to this passage, in place of any earlier correction's."""
    question = " ".join(question.split())
    check_question(question)
    wording = wording_of(question)
    with store.db.conn as db:
        db.execute(CHANGED)
        target = _locate(db, place)
        sql = "SELECT id FROM corrections WHERE wording = ?"
        if earlier := db.execute(sql, [wording]).fetchone():
            _remove(db, earlier[0])
        sql = "INSERT INTO corrections VALUES (NULL, ?, ?, ?, ?, '', ?, ?, '[]')"
        db.execute(sql, [question, wording, *target])
        link(db)


def delete(store: Store, correction: int) -> None:
    with store.db.conn as db:
        db.execute(CHANGED)
        _remove(db, correction)


def listed(view: View) -> list[Correction]:
    """All corrections: first those whose section is gone, and otherwise the newest first."""
    rows = view.store.db.execute(
        f"SELECT corrections.id, question, corrections.title, headings, passage, "
        f"NOT ({_IS_LINKED} AND ifnull({view.allows('pages.id')}, 0)) AS gone "
        "FROM corrections LEFT JOIN pages USING (source, page) ORDER BY gone DESC, 1 DESC"
    )
    return [
        Correction(key, question, title, orjson.loads(headings), passage, bool(gone))
        for key, question, title, headings, passage, gone in rows
    ]


def link(db: sqlite3.Connection) -> None:
    """Attach each correction that has no passage, as after its page changed, to the current one."""
    unlinked = db.execute(
        "SELECT corrections.id, question, headings, passage, outline, pages.id, pages.title, "
        f"language FROM corrections JOIN pages USING (source, page) WHERE NOT {_IS_LINKED}"
    ).fetchall()
    for key, question, headings, text, outline, page, title, language in unlinked:
        candidates = db.execute(
            "SELECT passages.id, headings, passages.text FROM passages "
            "JOIN sections ON sections.id = section WHERE passages.page = ?",
            [page],
        ).fetchall()
        if found := _successor(candidates, headings, text, set(orjson.loads(outline))):
            passage, headings, text = found
            passages.add_questions(db, passage, [question], language, True, key)
            outline = orjson.dumps(list({hash_of(row[1]) for row in candidates})).decode()
            db.execute(
                "UPDATE corrections SET title = ?, headings = ?, passage = ?, outline = ? "
                "WHERE id = ?",
                [title, headings, text, outline, key],
            )


def _successor(
    candidates: list[tuple[int, str, str]], headings: str, text: str, old_outline: set[int]
) -> tuple[int, str, str] | None:
    """The passage under the same headings that is most like the text, or one under new ones."""
    from rapidfuzz import fuzz

    fitting = [row for row in candidates if row[1] == headings]
    if not fitting:
        # Headings that the page already had belong to another section, however alike the text.
        renamed = (row for row in candidates if hash_of(row[1]) not in old_outline)
        fitting = [row for row in renamed if fuzz.ratio(row[2], text) >= MIN_TEXT_SIMILARITY]
    return max(fitting, key=lambda row: fuzz.ratio(row[2], text), default=None)


def _locate(db: sqlite3.Connection, place: Place) -> tuple[str, str, str, str]:
    """The source, page, headings and text of the passage that is now at this place."""
    from rapidfuzz import fuzz

    rows = db.execute(
        "SELECT source, url, anchor, title, headings, passages.text FROM pages "
        "JOIN passages ON passages.page = pages.id JOIN sections ON sections.id = section "
        "WHERE pages.page = ?",
        [place.page],
    )
    found = []
    for source, url, anchor, title, headings, text in rows:
        heading = [title, *orjson.loads(headings)][-1]
        if (link_to(url, anchor), heading) == (place.url, place.heading):
            found.append((source, place.page, headings, text))
    if not found:
        raise Refusal(404, "unknown", "That section is gone. Choose another.")
    return max(found, key=lambda row: fuzz.partial_ratio(plain(row[3]), plain(place.text)))


def _remove(db: sqlite3.Connection, correction: int) -> None:
    links = db.execute(
        "SELECT passage, passage_questions.hash, language FROM passage_questions "
        "JOIN passages ON passages.id = passage JOIN pages ON pages.id = passages.page "
        "WHERE correction = ?",
        [correction],
    ).fetchall()
    db.execute("DELETE FROM passage_questions WHERE correction = ?", [correction])
    db.execute("DELETE FROM corrections WHERE id = ?", [correction])
    for passage, digest, language in links:
        passages.index_questions(db, passage, language)
        passages.drop_unused(db, [digest])
