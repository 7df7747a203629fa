"""The handover tool, which sends a conversation to a person through the owner's webhook."""

import asyncio
import hmac
import logging
import sqlite3
import time
from contextlib import suppress
from datetime import UTC, datetime

import httpx
import orjson

from toolrouter.config import Settings
from toolrouter.conversation import new_id
from toolrouter.errors import SettingsError
from toolrouter.events import Result
from toolrouter.question import Question
from toolrouter.storage.store import Database, Store
from toolrouter.tools import HANDOVER
from toolrouter.tools.connectors.transport import Transport
from toolrouter.tools.tool import Tool

log = logging.getLogger(__name__)
_EXAMPLES = (
    *("Talk to a person", "转人工"),
    *("I want to speak to a human", "Get me a real person", "Is there a human I can talk to?"),
    *("我要找人工客服", "怎么联系人工客服？"),
)
_CONTACT = {"type": "string", "description": "email address or phone number / 邮箱或电话"}
_SEND_TIMEOUT = 10
_MAX_BACKOFF = 600
_TABLE = """
CREATE TABLE IF NOT EXISTS handovers (
    id TEXT PRIMARY KEY, body BLOB NOT NULL, due REAL NOT NULL, tries INTEGER NOT NULL);
"""


def handover_tool(outbox: "Outbox") -> Tool:
    async def handover(contact: str, question: Question) -> Result:
        await outbox.add(
            question.session,
            contact=contact,
            visitor=question.visitor and question.visitor.id,
            language=question.language,
            conversation=question.history,
        )
        return Result(question.say("handover.accepted", contact=contact), final=True)

    description = "Send this conversation to a person. / 把这段对话转交人工处理。"
    schema = {"properties": {"contact": _CONTACT}, "required": ["contact"]}
    return Tool(HANDOVER, description, schema, handover, _EXAMPLES, writes=True, _builtin=True)


class Outbox:
    """A queue in SQLite of messages for the webhook. Each is retried until it is accepted."""

    def __init__(
        self, settings: Settings, store: Store, transport: Transport, troubles: set[str]
    ) -> None:
        self._store = store
        self._transport = transport
        self._troubles = troubles
        self._url = settings.handover_url or ""
        self._secret = (settings.handover_secret or "").encode()
        if not self._url.startswith(("http://", "https://")):
            raise SettingsError("Cannot use `handover_url`. Start it with http:// or https://.")
        if not self._secret:
            raise SettingsError(
                "`handover_url` needs `handover_secret`, which signs each request. "
                "Set it to a long random string that the webhook knows too."
            )
        self._added = asyncio.Event()
        self._store.define(_TABLE)

    async def add(self, session: str, **fields: object) -> None:
        key = new_id()
        body = orjson.dumps({"id": key, "time": datetime.now(UTC), **fields})
        # The id starts with the session, so that deleting the conversation finds the row.
        await self._execute("INSERT INTO handovers VALUES (?, ?, 0, 0)", f"{session}:{key}", body)
        self._added.set()

    async def deliver(self) -> None:
        """Send messages as they become due, until cancelled."""
        while True:
            self._added.clear()
            try:
                while message := await self._store.run(_lease_next_due):
                    await self._attempt(*message)
                due, tries = await self._store.run(_backlog)
            except sqlite3.Error as exc:
                log.error("Cannot read the waiting handovers: %s", exc)
                due, tries = None, 1
            if tries:
                self._troubles.add(HANDOVER)
            else:
                self._troubles.discard(HANDOVER)
            delay = 60 if due is None else min(60, due - time.time())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._added.wait(), max(delay, 0.05))

    async def _attempt(self, key: str, body: bytes, tries: int) -> None:
        if not (problem := await self._post(body)):
            await self._execute("DELETE FROM handovers WHERE id = ?", key)
            return
        backoff = min(2 ** min(tries, 10), _MAX_BACKOFF)
        log.warning(
            "`handover_url` %s. The handover is kept, and sent again in %d s.", problem, backoff
        )
        sql = "UPDATE handovers SET due = ?, tries = tries + 1 WHERE id = ?"
        await self._execute(sql, time.time() + backoff, key)

    async def _post(self, body: bytes) -> str:
        """Sign and send a message. Return what went wrong, or "" on success."""
        now = str(int(time.time()))
        signature = hmac.new(self._secret, f"{now}.".encode() + body, "sha256").hexdigest()
        headers = {
            "Content-Type": "application/json",
            "X-Toolrouter-Timestamp": now,
            "X-Toolrouter-Signature": f"sha256={signature}",
        }
        try:
            async with asyncio.timeout(_SEND_TIMEOUT):
                request = httpx.Request("POST", self._url, headers=headers, content=body)
                response, _ = await self._transport.send(request)
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as exc:
            return f"did not answer ({type(exc).__name__})"
        return "" if response.is_success else f"answered {response.status_code}"

    async def _execute(self, sql: str, *values: object) -> None:
        await self._store.run(lambda db: db.conn.execute(sql, values).rowcount)


def _lease_next_due(db: Database) -> tuple[str, bytes, int] | None:
    """Take a message that is due, and postpone it so that no other process sends it too."""
    now = time.time()
    rows: list[tuple[str, bytes, int]] = db.conn.execute(
        "UPDATE handovers SET due = ? WHERE id = "
        "(SELECT id FROM handovers WHERE due <= ? ORDER BY due LIMIT 1) RETURNING id, body, tries",
        (now + _SEND_TIMEOUT + 5, now),
    ).fetchall()
    return rows[0] if rows else None


def _backlog(db: Database) -> tuple[float | None, int | None]:
    """When the next message is due, and the most failed tries of any message."""
    due, tries = db.conn.execute("SELECT min(due), max(tries) FROM handovers").fetchone()
    return due, tries
