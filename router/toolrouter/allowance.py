"""The day's tokens for a paid model, counted across restarts."""

import asyncio
import logging
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime

from toolrouter.model import Model
from toolrouter.store import Database, Store

_TABLE = "CREATE TABLE IF NOT EXISTS tokens_spent (day TEXT PRIMARY KEY, tokens INTEGER NOT NULL)"
_SPENT = (
    "The model has used today's `daily_tokens`, so answers are quoted until midnight UTC. "
    "Raise it to go on sooner."
)
log = logging.getLogger(__name__)


class Allowance:
    def __init__(self, tokens: int, model: Model, store: Store) -> None:
        self._tokens, self._model, self._store = tokens, model, store
        self._saved = self._unsaved = 0  # The former includes what other processes have spent.
        self._day, self._spent = "", False
        # Adds to a day's count among processes, and gives that.
        self.shared: Callable[[str, int], Awaitable[int]] | None = None
        store.define(_TABLE)
        model.spend = self._spend

    async def settle(self) -> None:
        """Save what was spent here, and learn the day's total."""
        day, saving, self._unsaved = f"{datetime.now(UTC):%F}", self._unsaved, 0
        self._saved += saving
        if saving:  # Queued, so that it is written exactly once, even if the service is stopping.
            self._store.later(_add, day, saving)
        shared = await self.shared(day, saving) if self.shared else 0
        with suppress(sqlite3.Error):
            known = self._saved if day == self._day else saving  # In case the disk is full.
            self._day, self._saved = day, max(known, shared, await self._store.run(_total, day))
        self._spend(0)

    async def keep(self) -> None:
        try:
            while True:
                await asyncio.sleep(1)
                await self.settle()
        finally:
            self._store.later(_add, self._day, self._unsaved)

    def _spend(self, tokens: int) -> None:
        self._unsaved += tokens
        if (spent := self._saved + self._unsaved >= self._tokens) != self._spent:
            self._spent = spent
            self._model.suspend(_SPENT if spent else "")
            if spent:
                log.warning(_SPENT)


def _add(db: Database, day: str, tokens: int) -> None:
    db.conn.execute("INSERT OR IGNORE INTO tokens_spent VALUES (?, 0)", [day])
    db.conn.execute("UPDATE tokens_spent SET tokens = tokens + ? WHERE day = ?", [tokens, day])


def _total(db: Database, day: str) -> int:
    return int(
        db.execute("SELECT total(tokens) FROM tokens_spent WHERE day = ?", [day]).fetchone()[0]
    )
