"""The SQLite file: who may read it, how long it is waited for, and when its log is emptied."""

import asyncio
import atexit
import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from filelock import FileLock
from sqlite_utils import Database

from toolrouter.errors import ToolrouterError
from toolrouter.storage import backups
from toolrouter.storage.migrations import FORMAT, migrate

__all__ = ["FORMAT", "Database", "Store", "connect", "finish_restoring", "is_locked"]

PATIENCE = 60.0  # Seconds that work in the background waits for another writer.
_CHECKPOINT_PATIENCE = 0.5  # Emptying the log waits for readers, and keeps writers out meanwhile.
_MARKS = ("new.lock", "refresh.lock", "serving.lock", "working-folder")
_OURS = ("toolrouter.db*", "records.key", "admin_token", "suite/cases.jsonl", *_MARKS)
P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger(__name__)


class Store:
    def __init__(self, folder: Path, patience: float = PATIENCE) -> None:
        """`patience` is the seconds for which `run` waits for another writer."""
        self.path = folder / "toolrouter.db"
        self.failure: sqlite3.Error | None = None  # Of queued writes, until one succeeds.
        self._patience, self._written = patience, 0
        self._start_afresh()
        try:
            version = self._open(folder)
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
        atexit.register(_empty_log, self.path.absolute())  # For a command, which closes nothing.

    def _open(self, folder: Path) -> int:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        # SQLite refuses, and does not queue, a second process that switches the journal.
        with FileLock(folder / "new.lock"):
            if not self.path.exists():
                self.path.touch(0o600)  # Its log takes the same mode.
            backups.unpack(self.path)
            _keep_private(folder)
            version: int = self.db.execute("PRAGMA user_version").fetchone()[0]
            if version <= FORMAT:
                self.db.execute("PRAGMA journal_mode = WAL")
            if version == 0:
                self.db.execute(f"PRAGMA user_version = {FORMAT}")
            elif version < FORMAT:
                migrate(self.db.conn, version)
                _empty_log(self.path)  # Or the file alone would still look like an old backup.
        return version

    @property
    def db(self) -> Database:
        """This thread's connection. It blocks, so on the event loop use `run` or `later`."""
        if not hasattr(self._local, "db"):
            connection = connect(self.path, getattr(self._local, "patience", PATIENCE))
            self._local.db = Database(connection, execute_plugins=False)
        database: Database = self._local.db
        return database

    def define(self, script: str) -> None:
        """Create a feature's tables at start-up, with `IF NOT EXISTS` statements."""
        self.db.executescript(script)

    async def run(
        self, work: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `work(db, ...)` in a thread, as one transaction, and again while the file is locked.

        The waiting is done here and not by SQLite, so that it holds no thread and can be cancelled.
        """
        began = time.monotonic()
        while True:
            try:
                return await self.once(lambda db: work(db, *args, **kwargs))
            except sqlite3.OperationalError as exc:
                if not is_locked(exc) or (waited := time.monotonic() - began) > self._patience:
                    raise
            await asyncio.sleep(min(0.002 + waited / 10, 0.2))

    async def once(self, work: Callable[[Database], T]) -> T:
        """One try of `run`, which raises at once if the file is locked."""
        return await asyncio.wrap_future(self._runners.submit(self._transact, work))

    def later(
        self, work: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        """Queue a write, in order. A locked file or a full disk costs no visitor an answer."""
        return self._writer.submit(self._write, lambda db: work(db, *args, **kwargs))

    async def sweep(self, deletion: str, seconds: float) -> None:
        """Run a statement now and every hour, with its `?` as the time so many seconds ago."""
        while True:
            self.later(lambda db: db.conn.execute(deletion, [time.time() - seconds]).rowcount)
            await asyncio.sleep(3600)

    async def flush(self) -> None:
        """Wait for the writes queued so far."""
        await asyncio.wrap_future(self._writer.submit(int))

    async def empty_log(self) -> bool:
        """Flush, and empty the write-ahead log, in which deleted text lingers.

        A long reader, such as a backup, puts that off until the next time. Says whether it is done.
        """
        return await asyncio.wrap_future(self._writer.submit(_empty_log, self.path))

    async def close(self) -> None:
        """Finish the queued writes, unless the file is locked, and leave no log behind."""
        emptying, written = asyncio.ensure_future(self.empty_log()), -1
        while written < self._written and not emptying.done():
            written = self._written
            await asyncio.wait([emptying], timeout=3)
        if emptying.cancel():
            log.warning("%s is locked, so the last moments' records are lost.", self.path)
        for threads in (self._writer, self._runners):
            threads.shutdown(wait=False, cancel_futures=True)
        self._start_afresh()

    async def compact(self) -> None:
        """Rewrite the file, since a row that has moved may have left a copy in unused space."""
        await asyncio.wrap_future(self.later(lambda db: db.conn.execute("VACUUM").close()))
        await self.empty_log()

    def _start_afresh(self) -> None:
        """With no thread and no connection. Those from before close as their last use ends."""
        self._local = threading.local()
        self._writer = ThreadPoolExecutor(1, "store")
        self._runners = ThreadPoolExecutor(4, "store", self._never_wait)

    def _never_wait(self) -> None:
        self._local.patience = 0

    def _transact(self, work: Callable[[Database], T]) -> T:
        with self.db.conn:
            return work(self.db)

    def _write(self, work: Callable[[Database], T]) -> T:
        try:
            before = self.db.conn.total_changes
            result = self._transact(work)
        except Exception as exc:
            self.failure = exc if isinstance(exc, sqlite3.Error) else self.failure
            log.error("Could not write to %s: %s. Check the disk's free space.", self.path, exc)
            raise
        self._written += 1
        if self.db.conn.total_changes > before:
            self.failure = None
        return result


def connect(file: Path, patience: float = PATIENCE) -> sqlite3.Connection:
    connection = sqlite3.connect(file, patience)
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA secure_delete = ON")  # FAST would leave long texts.
    return connection


def finish_restoring(folder: Path) -> None:
    """Call it before opening the file without a `Store`, or a stale log may spoil a backup."""
    if (file := folder / "toolrouter.db").exists():
        with suppress(OSError, sqlite3.Error), FileLock(folder / "new.lock"):
            backups.unpack(file)


def is_locked(exc: sqlite3.Error) -> bool:
    return getattr(exc, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def _empty_log(file: Path) -> bool:
    with suppress(OSError, sqlite3.Error):
        if Path(f"{file}-wal").stat().st_size:
            with closing(connect(file, _CHECKPOINT_PATIENCE)) as connection:
                return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    return True


def _keep_private(folder: Path) -> None:
    """Hide our files from other users and from git. A folder that holds others' too stays open."""
    ours = {entry for pattern in _OURS for entry in folder.glob(pattern)}
    ignore = folder / ".gitignore"
    others = set(folder.iterdir()) - ours - {ignore, folder / "suite", *folder.glob("*.lock")}
    shared = others and folder.name != ".toolrouter"
    for entry in ours if shared else {*ours, folder}:
        with suppress(OSError):  # It belongs to another user, as a container's volume may.
            if (mode := entry.stat().st_mode) & 0o077:
                entry.chmod(mode & 0o700)
    with suppress(FileExistsError), ignore.open("x") as file:
        file.write("".join(f"/{name}\n" for name in _OURS) if shared else "*\n")
