"""Where the data folder lies unless `data` says: never in a source, which may be a web root."""

import hashlib
import logging
import os
import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from toolrouter.errors import ToolrouterError

LOCAL = Path(".toolrouter")
_OWNER = "working-folder"  # A file that names the folder whose data this is.
log = logging.getLogger(__name__)


def absolute(path: Path) -> Path:
    """The whole path with its links unresolved, since a deploy may repoint one."""
    for start in (os.environ.get("PWD", ""), os.getcwd()):
        whole = Path(os.path.abspath(Path(start, path)))
        if os.path.realpath(whole) == os.path.realpath(path):
            return whole
    return Path(os.path.realpath(path))


def lies_in(folder: Path, sources: Iterable[str]) -> bool:
    real = Path(os.path.realpath(folder))
    return any(real.is_relative_to(os.path.realpath(os.path.expanduser(s))) for s in sources if s)


def default_folder(sources: list[str]) -> Path:
    if found := _found_away():
        return found
    return _away() if lies_in(LOCAL, sources) and not LOCAL.exists() else LOCAL


def keep_out_of(sources: Iterable[str], folder: Path) -> Path:
    """Move the default folder out of these sources, and give its place."""
    if folder == LOCAL and not lies_in(LOCAL, sources):
        return folder
    away = _found_away() or _away()
    try:
        away.parent.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(away.with_name(f"{away.name}.lock")):  # Workers start together.
            if LOCAL.exists() and not (away / "toolrouter.db").exists():
                if _is_open(LOCAL / "toolrouter.db"):
                    log.warning("%s lies in a source, and moves once it is not in use.", LOCAL)
                    return LOCAL
                _move(away)
            elif LOCAL.exists():
                log.warning("%s is not used, since the data is in %s. Remove it.", LOCAL, away)
            away.mkdir(0o700, exist_ok=True)
            if not (away / _OWNER).exists():
                (away / _OWNER).write_bytes(bytes(absolute(Path())))
    except OSError as exc:
        raise ToolrouterError(
            f"Cannot keep the data in {away}: {exc}. Set `data` to a folder outside every source."
        ) from exc
    return away


def _away() -> Path:
    here = absolute(Path())
    name = f"{here.name[:40]}-{hashlib.sha256(bytes(here)).hexdigest()[:12]}"
    return user_data_path("toolrouter", appauthor=False) / "sites" / name


def _found_away() -> Path | None:
    """By what the name leads to: a shell and a service manager may spell one folder two ways."""
    with suppress(OSError):
        for owner in sorted(_away().parent.glob(f"*/{_OWNER}")):
            if os.path.realpath(os.fsdecode(owner.read_bytes())) == os.getcwd():
                return owner.parent
    return None


def _is_open(database: Path) -> bool:
    if not database.exists():
        return False
    with closing(sqlite3.connect(database, timeout=1)) as db:
        try:
            db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        except sqlite3.DatabaseError as exc:
            return exc.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def _move(away: Path) -> None:
    """The old folder goes last, so that a move that is cut off loses nothing."""
    partial = away.with_name(f"{away.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    shutil.copytree(LOCAL, partial)
    partial.chmod(0o700)
    (partial / _OWNER).write_bytes(bytes(absolute(Path())))
    shutil.rmtree(away, ignore_errors=True)  # It holds no database.
    partial.rename(away)
    shutil.rmtree(LOCAL)
    log.warning("%s lay in a source, where it could be downloaded. It is now %s.", LOCAL, away)
