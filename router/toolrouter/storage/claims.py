"""Write-once storage for actions that await confirmation, so that each runs at most once."""

import time
from typing import Protocol

import orjson

from toolrouter.events import Json
from toolrouter.storage.store import Database, Store

KEPT_SECONDS = 86_400
_TABLE = """
CREATE TABLE IF NOT EXISTS actions (
    key TEXT PRIMARY KEY, written REAL NOT NULL, body TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS actions_by_age ON actions (written);
"""


class Claims(Protocol):
    async def claim(self, key: str, value: Json) -> bool: ...
    async def read(self, key: str) -> Json | None: ...


class StoredClaims:
    """Values that are written once and kept for a day. A storage error is raised, never hidden.

    An action has three: the proposed call, the visitor's verdict on it, and the outcome. Only one
    request can claim the verdict, which is what makes a write run once.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        store.define(_TABLE)

    async def claim(self, key: str, value: Json) -> bool:
        """Keep the value, unless the key has one already. True for exactly one caller."""
        return await self._store.run(_insert, key, orjson.dumps(value).decode())

    async def read(self, key: str) -> Json | None:
        sql = "SELECT body FROM actions WHERE key = ?"
        row = await self._store.run(lambda db: db.execute(sql, [key]).fetchone())
        return orjson.loads(row[0]) if row else None

    async def expire(self) -> None:
        await self._store.sweep("DELETE FROM actions WHERE written < ?", KEPT_SECONDS)


def _insert(db: Database, key: str, body: str) -> bool:
    # Sync to disk, since a claim lost in a power cut would let the write run again.
    db.conn.execute("PRAGMA synchronous = FULL")
    try:
        with db.conn:
            sql = "INSERT OR IGNORE INTO actions VALUES (?, ?, ?)"
            return db.conn.execute(sql, (key, time.time(), body)).rowcount == 1
    finally:
        db.conn.execute("PRAGMA synchronous = NORMAL")
