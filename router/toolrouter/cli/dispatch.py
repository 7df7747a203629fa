"""The entry point: runs the command that was typed, and turns its errors into an exit status."""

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

# Each command as `module.function`. Only the one that runs is imported, for a quick start.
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
    "show-prompt": "show_prompt.show_prompt",
    "doctor": "doctor.doctor",
    "backup": "backup.backup",
}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"toolrouter {VERSION}")
        raise typer.Exit


def _root(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """An assistant for your website that answers from its own pages and tools."""


def _build_app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    is_command = arguments and arguments[0] in COMMANDS
    for name in arguments[:1] if is_command else COMMANDS:
        module, _, function = COMMANDS[name].partition(".")
        command = getattr(import_module(f"toolrouter.cli.{module}"), function)
        app.command(name, epilog=f"Every setting is a flag too. {HELP_ALL} lists them.")(command)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # The terminal's encoding may not be Unicode.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("toolrouter").setLevel(logging.INFO)
    arguments = ["--help" if argument == HELP_ALL else argument for argument in sys.argv[1:]]
    app = _build_app(arguments)
    try:
        app(arguments, prog_name="toolrouter")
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
