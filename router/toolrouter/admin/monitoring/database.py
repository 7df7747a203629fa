"""Watching over the SQLite file: its log is emptied, and health says when it is failing."""

import asyncio
import logging
import sqlite3
from contextlib import closing
from itertools import count

from toolrouter.storage.store import Store, connect, is_locked

_LOOK, _EMPTY_LOG, _CHECK = 1, 30, 3600  # Seconds between each.
_LONGEST_WRITE = 3  # Seconds.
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
        for n in count(1):
            await asyncio.sleep(_LOOK)
            self._note("locked", await self._lock_held())
            failure = self._store.failure
            if failure and _is_damage(failure):
                self._note("damaged", failure)
            elif not (failure and is_locked(failure)):
                self._note("disk", failure)
            if n % _EMPTY_LOG == 0 and "locked" not in self._troubles:
                await self._store.empty_log()

    async def watch_soundness(self) -> None:
        await asyncio.sleep(_LOOK)  # The first questions come first.
        while True:
            self._note("damaged", await self._damage())
            await asyncio.sleep(_CHECK)

    async def _lock_held(self) -> str:
        for _ in range(_LONGEST_WRITE * 20):
            try:
                await self._store.once(lambda db: db.conn.execute("BEGIN IMMEDIATE").close())
            except sqlite3.Error as exc:
                if is_locked(exc):
                    await asyncio.sleep(1 / 20)
                    continue
            return ""
        return f"for over {_LONGEST_WRITE} seconds"

    async def _damage(self) -> str:
        stopping = False

        def check() -> str:
            try:
                with closing(connect(self._store.path)) as db:
                    db.set_progress_handler(lambda: stopping, 10_000)
                    (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
            except sqlite3.Error as exc:
                return str(exc) if _is_damage(exc) else ""
            return "" if verdict == "ok" else str(verdict).splitlines()[-1]

        try:
            return await asyncio.to_thread(check)
        finally:
            stopping = True

    def _note(self, trouble: str, cause: object) -> None:
        if not cause:
            self._troubles.discard(trouble)
        elif trouble not in self._troubles:
            self._troubles.add(trouble)
            log.error(_ADVICE[trouble], self._store.path, cause)


def _is_damage(exc: sqlite3.Error) -> bool:
    code = getattr(exc, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
