"""Conversations, stored in SQLite so that they survive a restart."""

import asyncio
import time

import orjson

from toolrouter.conversation import OWNER, Conversation
from toolrouter.storage.store import Database, Store

_TABLE = """
CREATE TABLE IF NOT EXISTS conversations (
    id TEXT PRIMARY KEY, person TEXT NOT NULL, updated REAL NOT NULL, body TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS conversations_by_age ON conversations (updated);
"""


class Conversations:
    def __init__(self, store: Store, days: float) -> None:
        self._store = store
        self._ttl = days * 86_400
        self._unwritten: dict[str, str] = {}  # JSON by session, while its write is queued.
        store.define(_TABLE)

    async def load(self, session: str) -> Conversation | None:
        body = self._unwritten.get(session) or await self._store.run(_read, session)
        return Conversation.from_json(body) if body else None

    async def save(self, conversation: Conversation) -> None:
        """Queue the write, so that the visitor does not wait for the disk."""
        conversation.updated = time.time()
        body = self._unwritten[conversation.id] = orjson.dumps(conversation).decode()

        def on_written(write: asyncio.Future[None]) -> None:
            if not write.cancelled():
                write.exception()  # The store has logged it. Unread, asyncio would log it again.
            if self._unwritten.get(conversation.id) is body:
                del self._unwritten[conversation.id]

        row = (conversation.id, conversation.person, conversation.updated, body)
        asyncio.wrap_future(self._store.later(_write, row)).add_done_callback(on_written)

    async def recent(self, person: str | None = None, limit: int = 100) -> list[Conversation]:
        """One person's conversations, or everyone's, latest first."""
        await self._store.flush()
        sql = (
            "SELECT body FROM conversations WHERE ?1 IS NULL OR person = ?1 "
            "ORDER BY updated DESC LIMIT ?2"
        )
        rows = await self._store.run(lambda db: db.execute(sql, [person, limit]).fetchall())
        return [Conversation.from_json(body) for (body,) in rows]

    async def delete(self, session: str) -> bool:
        await self._store.flush()
        sql = "DELETE FROM conversations WHERE id = ?"
        return bool(await self._store.run(lambda db: db.execute(sql, [session]).rowcount))

    async def expire(self) -> None:
        """Delete visitors' idle conversations every hour. The owner's never expire."""
        sql = f"DELETE FROM conversations WHERE updated < ? AND person != '{OWNER}'"
        await self._store.sweep(sql, self._ttl)


def _read(db: Database, session: str) -> str:
    row = db.execute("SELECT body FROM conversations WHERE id = ?", [session]).fetchone()
    return str(row[0]) if row else ""


def _write(db: Database, row: tuple[str, str, float, str]) -> None:
    db.conn.execute("REPLACE INTO conversations VALUES (?, ?, ?, ?)", row)
