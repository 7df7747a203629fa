"""Deletes what other features store about a conversation or a visitor, even if they are off."""

import logging

import orjson

from toolrouter.storage.store import Database

log = logging.getLogger(__name__)
_SESSIONS = "(SELECT value FROM json_each(:sessions))"
_PROPOSALS = (
    "FROM actions WHERE json_extract(body, '$.person') = 'visitor:' || :id "
    f"OR json_extract(body, '$.session') IN {_SESSIONS}"
)
_WRITTEN_BY_VISITOR = f"writer = 'visitor:' || :id OR (:id IS NOT NULL AND writer IN {_SESSIONS})"
# Each table, with the condition that its rows meet.
_RELATED_ROWS = (
    ("askers", f"session IN {_SESSIONS}"),
    # An action's `:verdict` row stays. It holds no personal data and stops the write running twice.
    ("actions", f"key IN (SELECT key || ':outcome' {_PROPOSALS} UNION SELECT key {_PROPOSALS})"),
    (
        "handovers",
        f"substr(id, 1, instr(id, ':') - 1) IN {_SESSIONS} "
        "OR json_extract(CAST(body AS TEXT), '$.visitor') = :id",
    ),
    (
        "tool_values",
        f"(store, key) IN (SELECT store, key FROM tool_writers WHERE {_WRITTEN_BY_VISITOR}) "
        "OR (key = :id AND (store, key) NOT IN "
        "(SELECT store, key FROM tool_writers WHERE writer != ''))",
    ),
)


def delete_related_rows(db: Database, sessions: list[str], visitor: str | None = None) -> None:
    """Delete the conversations' actions and handovers and, given a visitor, their tools' values."""
    values = {"sessions": orjson.dumps(sessions).decode(), "id": visitor}
    for clause in _from_clauses(db):
        db.conn.execute(f"DELETE {clause}", values)


def expire_handovers(db: Database, before: float) -> None:
    """Delete old unsent handovers. It runs only while no `handover_url` is set to take them."""
    if "handovers" in db.table_names():
        made = "julianday(json_extract(CAST(body AS TEXT), '$.time'))"
        db.conn.execute(f"DELETE FROM handovers WHERE {made} < julianday(?, 'unixepoch')", [before])
        if left := db.table("handovers").count:
            log.warning("%d handovers are unsent. Set `handover_url` before they expire.", left)


def has_related_rows(db: Database, visitor: str) -> bool:
    values = {"sessions": "[]", "id": visitor}
    queries = [f"SELECT 1 {clause}" for clause in _from_clauses(db)]
    return any(db.execute(query, values).fetchone() for query in queries)


def _from_clauses(db: Database) -> list[str]:
    tables = db.table_names()
    return [f"FROM {table} WHERE {where}" for table, where in _RELATED_ROWS if table in tables]
