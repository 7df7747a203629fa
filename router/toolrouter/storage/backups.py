"""Saving and restoring backups.

A backup is one SQLite file. The data folder's other files travel in its `carried_files` table,
and are written out again when the restored file is first opened.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

# Each file, and whether restoring overwrites an existing one. The key must match the restored
# records, whereas the test cases on disk may be newer than the backup's.
_CARRIED_FILES = {"records.key": True, "suite/cases.jsonl": False}


def save(live: sqlite3.Connection, folder: Path, target: Path) -> None:
    with closing(sqlite3.connect(target)) as copy:
        live.backup(copy)  # A single step reads one snapshot and blocks no writer.
        copy.execute("PRAGMA journal_mode = DELETE")
        with copy:
            copy.execute("CREATE TABLE IF NOT EXISTS carried_files (name PRIMARY KEY, body)")
            for name in _CARRIED_FILES:
                with suppress(FileNotFoundError):
                    row = name, (folder / name).read_bytes()
                    copy.execute("REPLACE INTO carried_files VALUES (?, ?)", row)
        (integrity,) = copy.execute("PRAGMA quick_check(1)").fetchone()
    if integrity != "ok":
        raise sqlite3.DatabaseError(integrity)


def finish_restore(file: Path) -> None:
    """If the file is a backup that was just copied into place, unpack it and drop the old WAL."""
    try:
        # `immutable` makes SQLite ignore the WAL beside the file.
        with closing(sqlite3.connect(f"{file.absolute().as_uri()}?immutable=1", uri=True)) as db:
            if _is_restored_from_format_1(file, db):
                _delete_wal(file)
            carried = dict(db.execute("SELECT name, body FROM carried_files"))
    except sqlite3.Error:
        return
    _delete_wal(file)
    for name, overwrites in _CARRIED_FILES.items():
        path = file.parent / name
        if name in carried and (overwrites or not path.exists()):
            path.parent.mkdir(0o700, exist_ok=True)
            path.touch(0o600)
            path.write_bytes(carried[name])
    with closing(sqlite3.connect(file)) as restored:
        restored.executescript("PRAGMA secure_delete = ON; DROP TABLE carried_files")


def _is_restored_from_format_1(file: Path, db: sqlite3.Connection) -> bool:
    """Recognize a backup made by 0.1.0, which has no `carried_files` table.

    Deleting a live WAL would lose data, so all of these must hold: SQLite's backup has reset the
    schema version, a later release has used the folder (0.1.0 wrote no .gitignore), and the file
    is newer than the WAL.
    """
    versions = db.execute("SELECT * FROM pragma_user_version, pragma_schema_version").fetchone()
    if versions != (1, 1) or not (file.parent / ".gitignore").exists():
        return False
    wal = Path(f"{file}-wal")
    return wal.exists() and file.stat().st_ctime_ns > wal.stat().st_ctime_ns


def _delete_wal(file: Path) -> None:
    """Delete the replaced database's write-ahead log, or SQLite would apply it to the backup."""
    for suffix in ("-wal", "-shm"):
        Path(f"{file}{suffix}").unlink(missing_ok=True)
