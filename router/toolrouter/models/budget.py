"""The daily token budget of a paid model, counted across restarts and processes."""

import asyncio
import logging
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime

from toolrouter.models import Model
from toolrouter.storage.store import Database, Store

_TABLE = "CREATE TABLE IF NOT EXISTS tokens_spent (day TEXT PRIMARY KEY, tokens INTEGER NOT NULL)"
_EXHAUSTED = (
    "The model has used today's `daily_tokens`, so answers are quoted until midnight UTC. "
    "Raise it, or set it to `none`, to go on sooner."
)
log = logging.getLogger(__name__)


class TokenBudget:
    """Suspends the model while `spent_today` has reached `limit`."""

    def __init__(self, limit: int, model: Model, store: Store) -> None:
        self.limit = limit
        self.spent_today = 0  # Since midnight UTC, by every process.
        # Adds tokens to a day's count in Redis, and returns the new count.
        self.shared: Callable[[str, int], Awaitable[int]] | None = None
        self._model, self._store = model, store
        self._day, self._unsaved, self._exhausted = "", 0, False
        store.define(_TABLE)
        model.spend = self._spend

    async def sync(self) -> None:
        """Save what this process has spent, and read the day's total."""
        day = f"{datetime.now(UTC):%F}"
        saving, self._unsaved = self._unsaved, 0
        # Our own count stands in for the stored one while the disk is full.
        totals = [self.spent_today if day == self._day else saving]
        if saving:  # Queued, so that it is written exactly once, even if the service is stopping.
            self._store.later(_add, day, saving)
        if self.shared:
            totals.append(await self.shared(day, saving))
        with suppress(sqlite3.Error):
            totals.append(await self._store.run(_total, day))
        self._day, self.spent_today = day, max(totals) + self._unsaved
        self._enforce()

    async def run(self) -> None:
        try:
            while True:
                await asyncio.sleep(1)
                await self.sync()
        finally:
            self._store.later(_add, self._day, self._unsaved)

    def _spend(self, tokens: int) -> None:
        self._unsaved += tokens
        self.spent_today += tokens
        self._enforce()

    def _enforce(self) -> None:
        exhausted = self.spent_today >= self.limit
        if exhausted != self._exhausted:
            self._exhausted = exhausted
            self._model.suspend(_EXHAUSTED if exhausted else "")
            if exhausted:
                log.warning(_EXHAUSTED)


def _add(db: Database, day: str, tokens: int) -> None:
    db.conn.execute("INSERT OR IGNORE INTO tokens_spent VALUES (?, 0)", [day])
    db.conn.execute("UPDATE tokens_spent SET tokens = tokens + ? WHERE day = ?", [tokens, day])


def _total(db: Database, day: str) -> int:
    (total,) = db.execute("SELECT total(tokens) FROM tokens_spent WHERE day = ?", [day]).fetchone()
    return int(total)
