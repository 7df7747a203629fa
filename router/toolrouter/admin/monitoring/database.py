"""Reports a locked, full or damaged database, and empties its write-ahead log now and then."""

import asyncio
import logging
import sqlite3
from contextlib import closing
from itertools import count

from toolrouter.storage.store import Store, connect, is_locked

_POLL_SECONDS = 1
_POLLS_PER_CHECKPOINT = 30
_INTEGRITY_CHECK_SECONDS = 3600
_MAX_LOCK_SECONDS = 3
_ADVICE = {
    "locked": "%s is locked (%s). Actions are refused meanwhile. End the program that holds it.",
    "disk": "%s cannot be written (%s), so records are lost. Check the disk's free space.",
    "damaged": "%s is damaged (%s). Stop the service and restore a backup, or move the file away "
    "to start afresh.",
}
log = logging.getLogger(__name__)


class DatabaseWatch:
    def __init__(self, store: Store, troubles: set[str]) -> None:
        self._store, self._troubles = store, troubles

    async def watch_writes(self) -> None:
        for poll in count(1):
            await asyncio.sleep(_POLL_SECONDS)
            self._report("locked", await self._lock_problem())
            failure = self._store.failure
            if failure and _is_damage(failure):
                self._report("damaged", failure)
            elif not (failure and is_locked(failure)):
                self._report("disk", failure)
            if poll % _POLLS_PER_CHECKPOINT == 0 and "locked" not in self._troubles:
                await self._store.empty_log()

    async def watch_integrity(self) -> None:
        await asyncio.sleep(_POLL_SECONDS)  # So as not to slow the start.
        while True:
            self._report("damaged", await self._integrity_problem())
            await asyncio.sleep(_INTEGRITY_CHECK_SECONDS)

    async def _lock_problem(self) -> str:
        """For how long another writer has held the lock, or "" if that is not too long."""
        for _ in range(_MAX_LOCK_SECONDS * 20):  # 20 attempts a second.
            try:
                await self._store.once(lambda db: db.conn.execute("BEGIN IMMEDIATE").close())
            except sqlite3.Error as exc:
                if is_locked(exc):
                    await asyncio.sleep(1 / 20)
                    continue
            return ""
        return f"for over {_MAX_LOCK_SECONDS} seconds"

    async def _integrity_problem(self) -> str:
        """What SQLite finds wrong with the file, or "". A shutdown interrupts the check."""
        cancelled = False

        def check() -> str:
            try:
                with closing(connect(self._store.path)) as db:
                    db.set_progress_handler(lambda: cancelled, 10_000)
                    (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
            except sqlite3.Error as exc:
                return str(exc) if _is_damage(exc) else ""
            return "" if verdict == "ok" else str(verdict).splitlines()[-1]

        try:
            return await asyncio.to_thread(check)
        finally:
            cancelled = True

    def _report(self, trouble: str, cause: object) -> None:
        """Set a trouble in the health status and log it once, or clear it if it has no cause."""
        if not cause:
            self._troubles.discard(trouble)
        elif trouble not in self._troubles:
            self._troubles.add(trouble)
            log.error(_ADVICE[trouble], self._store.path, cause)


def _is_damage(exc: sqlite3.Error) -> bool:
    code = getattr(exc, "sqlite_errorcode", 0) & 0xFF  # The low byte is the primary result code.
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
