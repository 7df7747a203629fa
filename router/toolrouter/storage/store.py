"""The SQLite database: connections, transactions, the write queue and file permissions."""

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

_BUSY_TIMEOUT = 60.0  # Seconds that background work waits for another writer.
_CHECKPOINT_TIMEOUT = 0.5  # Short, because a checkpoint blocks writers while it waits for readers.
_OWN_FILES = (
    *("toolrouter.db*", "records.key", "admin_token", "suite/cases.jsonl"),
    *("new.lock", "refresh.lock", "serving.lock", "working-folder"),
)
P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger(__name__)


class Store:
    """The database in a data folder, which is created or migrated when it is opened.

    Use `run` when the result is needed, `later` for a write that nobody waits for, and `db` in a
    thread. `busy_timeout` is the seconds for which `run` waits for another writer.
    """

    def __init__(self, folder: Path, busy_timeout: float = _BUSY_TIMEOUT) -> None:
        self.path = folder / "toolrouter.db"
        self.failure: sqlite3.Error | None = None  # The last queued write's, until one succeeds.
        self._busy_timeout = busy_timeout
        self._completed_writes = 0
        self._reset_threads()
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
        # One-off commands exit without calling `close`.
        atexit.register(_checkpoint, self.path.absolute())

    def _open(self, folder: Path) -> int:
        """Create, restore or migrate the file, and return the format that it had."""
        folder.mkdir(0o700, parents=True, exist_ok=True)
        # If two processes change the journal mode at once, SQLite fails one without waiting.
        with FileLock(folder / "new.lock"):
            if not self.path.exists():
                self.path.touch(0o600)  # SQLite gives the WAL the same permissions.
            backups.finish_restore(self.path)
            _restrict_permissions(folder)
            version: int = self.db.execute("PRAGMA user_version").fetchone()[0]
            if version <= FORMAT:
                self.db.execute("PRAGMA journal_mode = WAL")
            if version == 0:
                self.db.execute(f"PRAGMA user_version = {FORMAT}")
            elif version < FORMAT:
                migrate(self.db.conn, version)
                # Otherwise the file, read without its WAL, would look like a restored old backup.
                _checkpoint(self.path)
        return version

    @property
    def db(self) -> Database:
        """This thread's connection. It blocks, so on the event loop use `run` or `later`."""
        if not hasattr(self._local, "db"):
            connection = connect(self.path, getattr(self._local, "busy_timeout", _BUSY_TIMEOUT))
            self._local.db = Database(connection, execute_plugins=False)
        database: Database = self._local.db
        return database

    def define(self, script: str) -> None:
        """Create a feature's tables at start-up, with `IF NOT EXISTS` statements."""
        self.db.executescript(script)

    async def run(
        self, work: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `work(db, ...)` as one transaction in a thread, retrying while the file is locked.

        The wait is here and not in SQLite, so that it holds no thread and can be cancelled.
        """
        started = time.monotonic()
        while True:
            try:
                return await self.once(lambda db: work(db, *args, **kwargs))
            except sqlite3.OperationalError as exc:
                waited = time.monotonic() - started
                if not is_locked(exc) or waited > self._busy_timeout:
                    raise
            await asyncio.sleep(min(0.002 + waited / 10, 0.2))

    async def once(self, work: Callable[[Database], T]) -> T:
        """Like `run`, but raise at once if the file is locked."""
        return await asyncio.wrap_future(self._workers.submit(self._transact, work))

    def later(
        self, work: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        """Queue a write. Writes run in order, and a locked file or a full disk delays no answer."""
        return self._writer.submit(self._write, lambda db: work(db, *args, **kwargs))

    async def sweep(self, deletion: str, seconds: float) -> None:
        """Run a DELETE now and every hour. Its `?` is the Unix time `seconds` ago."""
        while True:
            self.later(lambda db: db.conn.execute(deletion, [time.time() - seconds]).rowcount)
            await asyncio.sleep(3600)

    async def flush(self) -> None:
        """Wait for the writes queued so far."""
        await asyncio.wrap_future(self._writer.submit(lambda: None))

    async def empty_log(self) -> bool:
        """Flush, then checkpoint and truncate the write-ahead log, where deleted text remains.

        Returns False if a long reader, such as a backup, prevented it.
        """
        return await asyncio.wrap_future(self._writer.submit(_checkpoint, self.path))

    async def close(self) -> None:
        """Finish the queued writes and checkpoint. Give up if the queue stops making progress."""
        checkpoint = asyncio.ensure_future(self.empty_log())
        completed = -1
        while completed < self._completed_writes and not checkpoint.done():
            completed = self._completed_writes
            await asyncio.wait([checkpoint], timeout=3)
        if checkpoint.cancel():
            log.warning("%s is locked, so the writes still queued are lost.", self.path)
        for threads in (self._writer, self._workers):
            threads.shutdown(wait=False, cancel_futures=True)
        self._reset_threads()

    async def compact(self) -> None:
        """VACUUM the file, because unused space may still hold copies of deleted rows."""
        await asyncio.wrap_future(self.later(lambda db: db.conn.execute("VACUUM").close()))
        await self.empty_log()

    def _reset_threads(self) -> None:
        """Replace the thread pools. Each old connection closes when its thread ends."""
        self._local = threading.local()
        self._writer = ThreadPoolExecutor(1, "store")
        self._workers = ThreadPoolExecutor(4, "store", self._disable_busy_timeout)

    def _disable_busy_timeout(self) -> None:
        self._local.busy_timeout = 0

    def _transact(self, work: Callable[[Database], T]) -> T:
        with self.db.conn:
            return work(self.db)

    def _write(self, work: Callable[[Database], T]) -> T:
        try:
            changes_before = self.db.conn.total_changes
            result = self._transact(work)
        except Exception as exc:
            if isinstance(exc, sqlite3.Error):
                self.failure = exc
            log.error("Could not write to %s: %s. Check the disk's free space.", self.path, exc)
            raise
        self._completed_writes += 1
        if self.db.conn.total_changes > changes_before:
            self.failure = None
        return result


def connect(file: Path, busy_timeout: float = _BUSY_TIMEOUT) -> sqlite3.Connection:
    connection = sqlite3.connect(file, busy_timeout)
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA secure_delete = ON")  # FAST would leave long texts on disk.
    return connection


def finish_restoring(folder: Path) -> None:
    """Call this before opening the file without a `Store`, or a stale WAL may damage a restore."""
    if (file := folder / "toolrouter.db").exists():
        with suppress(OSError, sqlite3.Error), FileLock(folder / "new.lock"):
            backups.finish_restore(file)


def is_locked(exc: sqlite3.Error) -> bool:
    # The low byte of an extended result code is the primary code.
    return getattr(exc, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def _checkpoint(file: Path) -> bool:
    """Move the write-ahead log into the file. False if a reader was in the way."""
    with suppress(OSError, sqlite3.Error):
        if Path(f"{file}-wal").stat().st_size:
            with closing(connect(file, _CHECKPOINT_TIMEOUT)) as connection:
                is_blocked = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
                return not is_blocked
    return True


def _restrict_permissions(folder: Path) -> None:
    """Hide our files from other users and from git, and the folder too if it holds only ours."""
    ours = {entry for pattern in _OWN_FILES for entry in folder.glob(pattern)}
    gitignore = folder / ".gitignore"
    others = set(folder.iterdir()) - ours - {gitignore, folder / "suite", *folder.glob("*.lock")}
    is_shared = others and folder.name != ".toolrouter"
    for entry in ours if is_shared else {*ours, folder}:
        with suppress(OSError):  # It may belong to another user, as on a container's volume.
            if (mode := entry.stat().st_mode) & 0o077:
                entry.chmod(mode & 0o700)
    with suppress(FileExistsError), gitignore.open("x") as file:
        file.write("".join(f"/{name}\n" for name in _OWN_FILES) if is_shared else "*\n")
