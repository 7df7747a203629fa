"""The SQLite file, and the threads that keep it off the event loop."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from filelock import FileLock
from sqlite_utils import Database

from toolrouter.errors import ToolrouterError

__all__ = ["FORMAT", "Database", "Store"]

FORMAT = 1
P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger(__name__)


class Store:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "toolrouter.db"
        self._local = threading.local()
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="store")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            version = self.db.execute("PRAGMA user_version").fetchone()[0]
            if version == 0:
                # SQLite refuses, and does not queue, a second process that switches the journal.
                with FileLock(folder / "new.lock"):
                    self.db.execute("PRAGMA journal_mode = WAL")
                    self.db.execute(f"PRAGMA user_version = {FORMAT}")
        except (OSError, sqlite3.Error) as exc:
            raise ToolrouterError(
                f"Cannot open {self.path}: {exc}. "
                "Set `data` to a folder you can write to, or restore the file from a backup."
            ) from exc
        if version > FORMAT:
            raise ToolrouterError(
                f"{self.path} has format {version}, and this toolrouter reads up to {FORMAT}. "
                "Upgrade toolrouter, or set `data` to another folder."
            )

    @property
    def db(self) -> Database:
        """This thread's connection. It blocks, so on the event loop use `run` or `later`."""
        if not hasattr(self._local, "db"):
            connection = sqlite3.connect(self.path, timeout=60)
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA secure_delete = ON")  # FAST would leave long texts.
            self._local.db = Database(connection, execute_plugins=False)
        database: Database = self._local.db
        return database

    def define(self, script: str) -> None:
        """Create a feature's tables at start-up, with `IF NOT EXISTS` statements."""
        self.db.executescript(script)

    async def run(
        self, work: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `work(db, ...)` in a thread. Its writes are one transaction.

        Leave it to the first write to begin that: one that began by reading fails at once,
        where it could have waited, if another connection writes meanwhile.
        """
        return await asyncio.to_thread(self._transact, lambda db: work(db, *args, **kwargs))

    def later(
        self, work: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        """Queue a write, in order. A locked file or a full disk costs no visitor an answer."""
        future = self._writer.submit(self._transact, lambda db: work(db, *args, **kwargs))
        future.add_done_callback(self._report)
        return future

    async def sweep(self, deletion: str, seconds: float) -> None:
        """Run a statement now and every hour, with its `?` as the time so many seconds ago."""
        while True:
            self.later(lambda db: db.conn.execute(deletion, [time.time() - seconds]).rowcount)
            await asyncio.sleep(3600)

    async def flush(self) -> None:
        """Wait for the writes queued so far."""
        await asyncio.wrap_future(self._writer.submit(int))

    def _transact(self, work: Callable[[Database], T]) -> T:
        with self.db.conn:
            return work(self.db)

    def _report(self, future: Future[T]) -> None:
        if not future.cancelled() and (exc := future.exception()):
            log.error("Could not write to %s: %s. Check the disk's free space.", self.path, exc)
