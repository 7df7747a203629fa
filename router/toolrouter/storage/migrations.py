"""Upgrading a database that an earlier release wrote.

To change a table, change its `CREATE TABLE` and append a step to `STEPS`. A feature creates its
tables when it is first used, so a step must check that the tables it changes exist.
"""

import sqlite3
from collections.abc import Callable

import orjson

FORMAT = 3


def migrate(db: sqlite3.Connection, version: int) -> None:
    """Upgrade a database from format `version` to `FORMAT`, in one transaction."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        for format_number, step in STEPS:
            if format_number > version:
                step(db)
        db.execute(f"PRAGMA user_version = {FORMAT}")


def _columns(db: sqlite3.Connection, table: str) -> set[str]:
    """The names of a table's columns. Empty if there is no such table."""
    return {name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", [table])}


def _store_passages_as_text(db: sqlite3.Connection) -> None:
    """Give each passage its own text. Format 1 stored only its offsets within the section."""
    if "start" not in _columns(db, "passages"):
        return
    for column in (
        "description TEXT DEFAULT ''",
        "facts TEXT DEFAULT ''",
        "private INTEGER DEFAULT 0",
        "cut INTEGER DEFAULT 0",
    ):
        db.execute(f"ALTER TABLE pages ADD COLUMN {column}")
    db.execute("ALTER TABLE passages RENAME TO spans")
    db.execute(
        "CREATE TABLE passages (id INTEGER PRIMARY KEY AUTOINCREMENT, page INTEGER, "
        "section INTEGER, hash INTEGER, size INTEGER, text TEXT, kind TEXT, unit INTEGER, "
        "joint TEXT, repeated INTEGER)"
    )
    db.execute(
        "INSERT INTO passages SELECT spans.id, spans.page, section, hash, size, "
        "substr(text, start + 1, stop - start), 'prose', start, char(10, 10), 0 "
        "FROM spans JOIN sections ON sections.id = section"
    )
    db.execute("DROP TABLE spans")


def _add_edition_to_withdrawals(db: sqlite3.Connection) -> None:
    if _columns(db, "page_edits"):
        db.execute("ALTER TABLE page_edits ADD COLUMN edition INTEGER")


def _tie_handovers_to_conversations(db: sqlite3.Connection) -> None:
    """Prefix the ids of 0.1.0's handovers with their session, so both are deleted together."""
    if not _columns(db, "handovers") or not _columns(db, "conversations"):
        return
    unprefixed = db.execute("SELECT id, body FROM handovers WHERE id NOT LIKE '%:%'").fetchall()
    for key, body in unprefixed:
        transcript = orjson.loads(body)["conversation"]
        for session, stored in db.execute("SELECT id, body FROM conversations").fetchall():
            if _contains_last_exchange(orjson.loads(stored)["turns"], transcript):
                db.execute("UPDATE handovers SET id = ? WHERE id = ?", [f"{session}:{key}", key])
                break


def _contains_last_exchange(turns: list[object], transcript: list[object]) -> bool:
    """The last exchange identifies a conversation, because it holds the visitor's contact."""
    last = transcript[-2:]
    return bool(last) and any(turns[n : n + len(last)] == last for n in range(len(turns)))


def _add_questions_to_passages(db: sqlite3.Connection) -> None:
    """Mark every page for chunking and embedding again. Keyword search works meanwhile."""
    if _columns(db, "pins"):
        db.execute("ALTER TABLE pins ADD COLUMN private INTEGER NOT NULL DEFAULT 0")
    for table in ("pin_vectors", "passage_vectors"):
        db.execute(f"DROP TABLE IF EXISTS {table}")
    if not _columns(db, "passage_terms"):
        return
    db.execute("UPDATE pages SET cut = 0")
    db.execute("DROP TABLE IF EXISTS passage_vocabulary")
    db.execute("ALTER TABLE passage_terms RENAME TO old_terms")
    db.execute(
        "CREATE VIRTUAL TABLE passage_terms USING fts5(headings, text, questions, tokenize = ascii)"
    )
    db.execute(
        "INSERT INTO passage_terms (rowid, headings, text, questions) "
        "SELECT rowid, headings, text, '' FROM old_terms"
    )
    db.execute("DROP TABLE old_terms")


# In order, each with the format that it belongs to.
STEPS: list[tuple[int, Callable[[sqlite3.Connection], None]]] = [
    (2, _store_passages_as_text),
    (3, _add_edition_to_withdrawals),
    (3, _tie_handovers_to_conversations),
    (3, _add_questions_to_passages),
]
