"""The default data folder, for when `data` is not set.

It is `.toolrouter` in the working directory, unless that lies in a source: a source may be a web
root, from which the database could be downloaded. An external folder, in the user's data
directory, is used then.
"""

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

_LOCAL = Path(".toolrouter")
_MARKER = "working-folder"  # In an external folder: the working directory that it is for.
log = logging.getLogger(__name__)


def absolute(path: Path) -> Path:
    """Make a path absolute without resolving symbolic links, since a deploy may repoint one."""
    for start in (os.environ.get("PWD", ""), os.getcwd()):
        candidate = Path(os.path.abspath(Path(start, path)))
        if os.path.realpath(candidate) == os.path.realpath(path):
            return candidate
    return Path(os.path.realpath(path))


def lies_in(folder: Path, sources: Iterable[str]) -> bool:
    """Whether the folder is inside one of the sources."""
    real = Path(os.path.realpath(folder))
    roots = [os.path.realpath(os.path.expanduser(source)) for source in sources if source]
    return any(real.is_relative_to(root) for root in roots)


def default_folder(sources: list[str]) -> Path:
    if found := _find_external_folder():
        return found
    return _external_folder() if lies_in(_LOCAL, sources) and not _LOCAL.exists() else _LOCAL


def keep_out_of(sources: Iterable[str], folder: Path) -> Path:
    """Move the default folder out of these sources, and return where it now is."""
    if folder == _LOCAL and not lies_in(_LOCAL, sources):
        return folder
    external = _find_external_folder() or _external_folder()
    try:
        external.parent.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(external.with_name(f"{external.name}.lock")):  # Workers start together.
            if _LOCAL.exists() and not (external / "toolrouter.db").exists():
                if _is_in_use(_LOCAL / "toolrouter.db"):
                    log.warning("%s lies in a source, and moves once it is not in use.", _LOCAL)
                    return _LOCAL
                _move(external)
            elif _LOCAL.exists():
                log.warning("%s is not used, since the data is in %s. Remove it.", _LOCAL, external)
            external.mkdir(0o700, exist_ok=True)
            if not (external / _MARKER).exists():
                (external / _MARKER).write_bytes(bytes(absolute(Path())))
    except OSError as exc:
        raise ToolrouterError(
            f"Cannot keep the data in {external}: {exc}. "
            "Set `data` to a folder outside every source."
        ) from exc
    return external


def _external_folder() -> Path:
    here = absolute(Path())
    name = f"{here.name[:40]}-{hashlib.sha256(bytes(here)).hexdigest()[:12]}"
    return user_data_path("toolrouter", appauthor=False) / "sites" / name


def _find_external_folder() -> Path | None:
    """Find the external folder of this working directory, if it has one.

    Real paths are compared, since a shell and a service manager may name one directory differently.
    """
    with suppress(OSError):
        for marker in sorted(_external_folder().parent.glob(f"*/{_MARKER}")):
            if os.path.realpath(os.fsdecode(marker.read_bytes())) == os.getcwd():
                return marker.parent
    return None


def _is_in_use(database: Path) -> bool:
    if not database.exists():
        return False
    with closing(sqlite3.connect(database, timeout=1)) as db:
        try:
            db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        except sqlite3.DatabaseError as exc:
            return exc.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def _move(external: Path) -> None:
    """Copy first and delete last, so that an interrupted move loses nothing."""
    partial = external.with_name(f"{external.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    shutil.copytree(_LOCAL, partial)
    partial.chmod(0o700)
    (partial / _MARKER).write_bytes(bytes(absolute(Path())))
    shutil.rmtree(external, ignore_errors=True)  # It holds no database.
    partial.rename(external)
    shutil.rmtree(_LOCAL)
    log.warning("%s lay in a source, where it could be downloaded. It is now %s.", _LOCAL, external)
