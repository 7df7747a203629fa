"""`toolrouter backup`"""

import os
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from toolrouter.cli.options import with_settings
from toolrouter.config import Settings
from toolrouter.config.data_folder import lies_in
from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.ingest.choice import read_stored
from toolrouter.storage import backups
from toolrouter.storage.store import connect


@with_settings
def backup(
    settings: Settings,
    to: Annotated[
        str, typer.Argument(help="A new file, or a folder/ for a dated one.", show_default=False)
    ],
) -> None:
    """Copy all stored data into one file, while the service goes on running."""
    database = settings.data / "toolrouter.db"
    if not database.is_file():
        raise SettingsError(f"There is no database at {database}. Set --data to the site's folder.")
    target, is_folder = Path(to), to.endswith(("/", os.sep))
    if is_folder or target.is_dir():
        target /= time.strftime("toolrouter-%Y%m%d-%H%M%S.db")
    if target.exists():
        raise SettingsError(f"{target} exists, and is left as it is. Name a new file, or a folder.")
    source_folders = filter(os.path.isabs, read_stored(settings.data).own)
    if lies_in(target, source_folders):
        raise SettingsError(
            f"{target} lies in a source, where it could be downloaded or committed. "
            "Name another place, such as: toolrouter backup ~/toolrouter-backups/"
        )
    try:
        if is_folder:
            target.parent.mkdir(0o700, parents=True, exist_ok=True)
        # Write under another name first, so that a failure leaves no partial backup.
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
            partial = Path(folder, target.name)
            partial.touch(0o600)  # It holds visitors' conversations.
            with closing(connect(database)) as live:
                backups.save(live, settings.data, partial)
            partial.rename(target)
    except (OSError, sqlite3.Error) as exc:
        raise ToolrouterError(
            f"Cannot back up {database} to {target}: {getattr(exc, 'strerror', exc)}. "
            "Check that the folder exists, has room and is writable by this user, "
            "and that the database is sound."
        ) from exc
    print(f"Saved {target} ({target.stat().st_size / 1e6:.1f} MB).")
