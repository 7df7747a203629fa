"""Finding the command that was typed, and turning its errors into an exit status."""

import io
import logging
import os
import sqlite3
import sys
from importlib import import_module
from typing import Annotated

import typer

from toolrouter.cli.options import HELP_ALL
from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.version import VERSION

# Each command's function, in a module of this package. Only the one that runs is imported.
COMMANDS = {
    "serve": "serve.serve",
    "index": "index.index",
    "ask": "ask.ask",
    "mcp": "mcp.mcp",
    "chat": "chat.chat",
    "search": "search.search",
    "extract": "extract.extract",
    "eval": "evaluate.evaluate",
    "conversations": "personal.conversations",
    "memory": "personal.memory",
    "show-prompt": "trace.show_prompt",
    "doctor": "doctor.doctor",
    "backup": "backup.backup",
}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"toolrouter {VERSION}")
        raise typer.Exit


def _about(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """An assistant for your website that answers from its own pages and tools."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal's encoding may lack a page's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("toolrouter").setLevel(logging.INFO)
    app = typer.Typer(
        callback=_about, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for name in COMMANDS.keys() & sys.argv[1:2] or COMMANDS:
        module, _, function = COMMANDS[name].partition(".")
        command = getattr(import_module(f"toolrouter.cli.{module}"), function)
        app.command(name, epilog=f"Every setting is a flag too. {HELP_ALL} lists them.")(command)
    try:
        app(
            ["--help" if each == HELP_ALL else each for each in sys.argv[1:]],
            prog_name="toolrouter",
        )
    except ToolrouterError as exc:
        print(exc, file=sys.stderr)
        sys.exit(2 if isinstance(exc, SettingsError) else 1)
    except PermissionError as exc:
        if exc.filename is None:
            raise
        sys.exit(
            f"This user has no access to {os.path.abspath(exc.filename)}. "
            "Run the command in another folder, or as another user."
        )
    except sqlite3.DatabaseError as exc:
        sys.exit(f"The database failed: {exc}. Check the disk's free space, or restore a backup.")
