"""`toolrouter backup`"""

import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from toolrouter.cli.options import with_settings
from toolrouter.config import Settings
from toolrouter.errors import SettingsError, ToolrouterError


@with_settings
def backup(
    settings: Settings,
    target: Annotated[
        Path, typer.Argument(help="A new file, or a folder for a dated one.", show_default=False)
    ],
) -> None:
    """Copy the database whole, while the service goes on running."""
    source = settings.data / "toolrouter.db"
    if not source.is_file():
        raise SettingsError(f"There is no database at {source}. Set --data to the site's folder.")
    if target.is_dir():
        target /= time.strftime("toolrouter-%Y%m%d-%H%M%S.db")
    if target.exists():
        raise SettingsError(f"{target} exists, and is left as it is. Name a new file, or a folder.")
    try:
        # A file under the target's name is always whole.
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
            partial = Path(folder, target.name)
            partial.touch(0o600)  # It holds visitors' conversations.
            _copy(source, partial)
            partial.rename(target)
    except (OSError, sqlite3.Error) as exc:
        raise ToolrouterError(
            f"Cannot back up {source} to {target}: {getattr(exc, 'strerror', exc)}. "
            "Check that the folder exists and has room, and that the database is sound."
        ) from exc
    print(f"Saved {target} ({target.stat().st_size / 1e6:.1f} MB).")


def _copy(source: Path, target: Path) -> None:
    with closing(sqlite3.connect(source, 60)) as live, closing(sqlite3.connect(target)) as copy:
        live.backup(copy)  # In one step, which reads one snapshot and blocks no writer.
        (verdict,) = copy.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise sqlite3.DatabaseError(verdict)
