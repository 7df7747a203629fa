"""The day's tokens for a paid model, counted across restarts."""

import asyncio
import logging
import sqlite3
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
        self._spent = False
        store.define(_TABLE)
        model.spend = self._spend

    async def settle(self) -> None:
        """Save what was spent here, and learn the day's total."""
        saving = self._unsaved
        with suppress(sqlite3.Error):
            self._saved = await self._add(f"{datetime.now(UTC):%F}", saving)
            self._unsaved -= saving
        self._spend(0)

    async def keep(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self.settle()

    async def _add(self, day: str, tokens: int) -> int:
        return await self._store.run(_add, day, tokens)

    def _spend(self, tokens: int) -> None:
        self._unsaved += tokens
        if (spent := self._saved + self._unsaved >= self._tokens) != self._spent:
            self._spent = spent
            self._model.suspend(_SPENT if spent else "")
            if spent:
                log.warning(_SPENT)


def _add(db: Database, day: str, tokens: int) -> int:
    if tokens:
        db.conn.execute("INSERT OR IGNORE INTO tokens_spent VALUES (?, 0)", [day])
        db.conn.execute("UPDATE tokens_spent SET tokens = tokens + ? WHERE day = ?", [tokens, day])
    row = db.execute("SELECT total(tokens) FROM tokens_spent WHERE day = ?", [day]).fetchone()
    return int(row[0])
