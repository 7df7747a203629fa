"""Reading records back. Every function takes a connection, so that `store.run` can call it."""

from dataclasses import dataclass, field

import orjson

from toolrouter.admin.records.details import unpack
from toolrouter.events import Json
from toolrouter.storage.store import Database

_CHANNEL = "ifnull((SELECT channel FROM record_channels c WHERE c.number = records.number), 'chat')"
_COLUMNS = "number, id, at, session, visitor, question, kind, seconds, helpful, comment"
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
    channel: str
    details: Json = field(default_factory=dict)


def find(
    db: Database, /, limit: int = 50, detailed: bool = False, **wanted: object
) -> list[Record]:
    """The latest records that meet every condition that is not None."""
    given = {name: value for name, value in wanted.items() if value is not None}
    if "text" in given:
        given["text"] = str(given["text"]).translate({ord(sign): f"\\{sign}" for sign in "\\%_"})
    where = " AND ".join(_CONDITIONS[name] for name in given) or "1"
    sql = f"SELECT {_COLUMNS}, {_CHANNEL} FROM records WHERE {where} ORDER BY number DESC LIMIT ?"
    records = [Record(*row) for row in db.execute(sql, [*given.values(), limit])]
    for record in records if detailed else ():
        packed = db.execute(
            "SELECT d.body, r.body FROM record_details r "
            "JOIN record_dictionaries d ON d.id = r.dictionary WHERE number = ?",
            [record.number],
        ).fetchone()
        record.details = unpack(*packed) if packed else {}
    return records


def sessions_like(db: Database, start: str) -> list[str]:
    """Up to two conversations whose id starts so."""
    sql = "SELECT DISTINCT session FROM records WHERE instr(session, ?) = 1 LIMIT 2"
    return [session for (session,) in db.execute(sql, [start])]


@dataclass
class Thread:
    """A conversation, as far as its records show it."""

    last: int
    first: Record
    questions: int


def threads(db: Database, limit: int, before: int | None) -> list[Thread]:
    """Conversations, by their latest question."""
    rows = db.execute(
        "SELECT number, (SELECT min(number) FROM records WHERE session = r.session), "
        "(SELECT count(*) FROM records WHERE session = r.session) FROM records r "
        "WHERE number < ? AND number = (SELECT max(number) FROM records WHERE session = r.session) "
        "ORDER BY number DESC LIMIT ?",
        [before or 2**62, limit],
    ).fetchall()
    return [
        Thread(last, record, count)
        for last, first, count in rows
        for record in find(db, 1, before=first + 1)
    ]


def unrecorded(db: Database, others: list[str]) -> list[str]:
    """The latest conversations that have no record, from these and from those of known askers."""
    rows = db.execute(
        "SELECT session FROM (SELECT session, at FROM askers "
        "UNION SELECT value, 0 FROM json_each(?)) AS known "
        "WHERE NOT EXISTS (SELECT 1 FROM records WHERE session = known.session) "
        "GROUP BY session ORDER BY max(at) DESC LIMIT 100",
        [orjson.dumps(others).decode()],
    )
    return [session for (session,) in rows]


def served(db: Database) -> dict[int, int]:
    """How often each pin was served."""
    sql = "SELECT pin, count(*) FROM records WHERE pin IS NOT NULL GROUP BY pin"
    return dict(db.execute(sql))


def near_misses(db: Database) -> list[tuple[int, str, int]]:
    """A pin, a question in other words that got it, and how often. The most frequent come first."""
    return db.execute(
        "SELECT pin, question, count(*) FROM records WHERE pin IN (SELECT id FROM pins) "
        "AND kind != 'pinned' GROUP BY 1, 2 ORDER BY 3 DESC, max(at) DESC LIMIT 500"
    ).fetchall()
