"""A backup: one SQLite file that carries the data folder's other files, until it is opened."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

# And whether each replaces a file in its way: the key must fit the records, and cases may be newer.
_CARRIED = {"records.key": True, "suite/cases.jsonl": False}


def save(live: sqlite3.Connection, folder: Path, target: Path) -> None:
    with closing(sqlite3.connect(target)) as copy:
        live.backup(copy)  # In one step, which reads one snapshot and blocks no writer.
        copy.execute("PRAGMA journal_mode = DELETE")
        with copy:
            copy.execute("CREATE TABLE IF NOT EXISTS carried_files (name PRIMARY KEY, body)")
            for name in _CARRIED:
                with suppress(FileNotFoundError):
                    row = name, (folder / name).read_bytes()
                    copy.execute("REPLACE INTO carried_files VALUES (?, ?)", row)
        (verdict,) = copy.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise sqlite3.DatabaseError(verdict)


def unpack(file: Path) -> None:
    """If the database is a backup that was just put in place, finish restoring it."""
    try:
        # `immutable` reads the file alone, without the log beside it.
        with closing(sqlite3.connect(f"{file.absolute().as_uri()}?immutable=1", uri=True)) as alone:
            if _is_restored_from_format_1(file, alone):
                _delete_log(file)
            carried = dict(alone.execute("SELECT name, body FROM carried_files"))
    except sqlite3.Error:
        return
    _delete_log(file)
    for name, replaces in _CARRIED.items():
        path = file.parent / name
        if name in carried and (replaces or not path.exists()):
            path.parent.mkdir(0o700, exist_ok=True)
            path.touch(0o600)
            path.write_bytes(carried[name])
    with closing(sqlite3.connect(file)) as restored:
        restored.executescript("PRAGMA secure_delete = ON; DROP TABLE carried_files")


def _is_restored_from_format_1(file: Path, alone: sqlite3.Connection) -> bool:
    """Such a backup carries no files to know it by, and deleting a live log would lose data.

    So all of these must hold: SQLite's backup has reset the schema's version, a later release has
    used the folder (0.1.0 wrote no .gitignore), and the file came after the log's last write.
    """
    versions = alone.execute("SELECT * FROM pragma_user_version, pragma_schema_version").fetchone()
    if versions != (1, 1) or not (file.parent / ".gitignore").exists():
        return False
    log = Path(f"{file}-wal")
    return log.exists() and file.stat().st_ctime_ns > log.stat().st_ctime_ns


def _delete_log(file: Path) -> None:
    """It is the replaced database's, and SQLite would apply it to this one."""
    for suffix in ("-wal", "-shm"):
        Path(f"{file}{suffix}").unlink(missing_ok=True)
