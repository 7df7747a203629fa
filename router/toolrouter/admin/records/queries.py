"""Queries of the records. Each takes a connection, so that `store.run` can call it."""

import re
from dataclasses import dataclass, field

import orjson

from toolrouter.admin.records.details import unpack
from toolrouter.events import Json
from toolrouter.storage.store import Database

_CHANNEL = "ifnull((SELECT channel FROM record_channels c WHERE c.number = records.number), 'chat')"
_COLUMNS = "number, id, at, session, visitor, question, kind, seconds, helpful, comment, pin"
_CONDITIONS = {
    "id": "id = ?",
    "session": "session = ?",
    "visitor": "visitor = ?",
    "kind": "kind = ?",
    "channel": f"{_CHANNEL} = ?",
    "helpful": "helpful = ?",
    "gap": "gap = ?",
    "before": "number < ?",
    "text": "question LIKE '%' || ? || '%' ESCAPE '\\'",
    "outage": "number IN (SELECT number FROM outages, records WHERE outages.id = ? "
    "AND degraded AND at BETWEEN began AND ifnull(ended, 9e99))",
}


@dataclass
class Record:
    number: int
    id: str
    at: float  # When the answer ended, in seconds since the epoch.
    session: str
    visitor: str
    question: str
    kind: str
    seconds: float
    helpful: int | None
    comment: str
    pin: int | None  # The id of the pin that was served.
    channel: str
    details: Json = field(default_factory=dict)


def find(
    db: Database, /, limit: int = 50, detailed: bool = False, **filters: object
) -> list[Record]:
    """The latest records that pass every filter that is not None. A limit of -1 means all."""
    filters = {name: value for name, value in filters.items() if value is not None}
    if "text" in filters:
        filters["text"] = re.sub(r"[\\%_]", r"\\\g<0>", str(filters["text"]))  # LIKE's wildcards.
    where = " AND ".join(_CONDITIONS[name] for name in filters) or "1"
    sql = f"SELECT {_COLUMNS}, {_CHANNEL} FROM records WHERE {where} ORDER BY number DESC LIMIT ?"
    records = [Record(*row) for row in db.execute(sql, [*filters.values(), limit])]
    if detailed:
        for record in records:
            record.details = _details(db, record.number)
    return records


def _details(db: Database, number: int) -> Json:
    row = db.execute(
        "SELECT d.body, r.body FROM record_details r "
        "JOIN record_dictionaries d ON d.id = r.dictionary WHERE number = ?",
        [number],
    ).fetchone()
    return unpack(*row) if row else {}


def sessions_like(db: Database, start: str) -> list[str]:
    """The ids of up to two conversations that start with this text."""
    sql = "SELECT DISTINCT session FROM records WHERE instr(session, ?) = 1 LIMIT 2"
    return [session for (session,) in db.execute(sql, [start])]


@dataclass
class RecordedConversation:
    last_number: int  # Of its latest record.
    first: Record
    questions: int


def conversations(db: Database, limit: int, before: int | None) -> list[RecordedConversation]:
    """The conversations that have records, the one with the latest question first."""
    rows = db.execute(
        "SELECT number, (SELECT min(number) FROM records WHERE session = r.session), "
        "(SELECT count(*) FROM records WHERE session = r.session) FROM records r "
        "WHERE number < ? AND number = (SELECT max(number) FROM records WHERE session = r.session) "
        "ORDER BY number DESC LIMIT ?",
        [before or 2**62, limit],
    ).fetchall()
    return [
        RecordedConversation(last, record, count)
        for last, first, count in rows
        for record in find(db, 1, before=first + 1)
    ]


def sessions_without_records(db: Database, candidates: list[str]) -> list[str]:
    """The latest of these conversations, and of those in `askers`, that have no record."""
    rows = db.execute(
        "SELECT session FROM (SELECT session, at FROM askers "
        "UNION SELECT value, 0 FROM json_each(?)) AS known "
        "WHERE NOT EXISTS (SELECT 1 FROM records WHERE session = known.session) "
        "GROUP BY session ORDER BY max(at) DESC LIMIT 100",
        [orjson.dumps(candidates).decode()],
    )
    return [session for (session,) in rows]


def times_served(db: Database) -> dict[int, int]:
    """How often each pin was served."""
    sql = "SELECT pin, count(*) FROM records WHERE pin IS NOT NULL GROUP BY pin"
    return dict(db.execute(sql))


def near_misses(db: Database) -> list[tuple[int, str, int]]:
    """Each rewording that got a pin, as (pin, question, times), the most frequent first."""
    return db.execute(
        "SELECT pin, question, count(*) FROM records WHERE pin IN (SELECT id FROM pins) "
        "AND kind != 'pinned' GROUP BY 1, 2 ORDER BY 3 DESC, max(at) DESC LIMIT 500"
    ).fetchall()
