"""Start-up for personal use: checking its settings, and making the owner's token."""

import os
import secrets
import shlex
from dataclasses import replace
from pathlib import Path

from toolrouter.config import Settings
from toolrouter.config.groups import PERSONAL_TOOLS
from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.tools.tool import Tool

_SAMPLES = {
    "allowed_folders": "~/notes",
    "allowed_commands": "'git status'",
    "searxng_url": "http://127.0.0.1:8888",
    "allowed_domains": "example.com",
}


def with_allowed_commands(run_command: Tool, allowed: list[str]) -> Tool:
    """The tool with its commands as choices or, if some have a `*`, as a note for a model."""
    if any("*" in command for command in allowed):
        return replace(run_command, _notes=f"Allowed, with * for one word: {'; '.join(allowed)}.")
    command = run_command.spec("command") | {"enum": allowed}
    parameters = run_command.parameters | {"properties": {"command": command}}
    return replace(run_command, parameters=parameters)


def check_settings(settings: Settings) -> None:
    for tool, name in PERSONAL_TOOLS.items():
        if name and tool in settings.tools and not getattr(settings, name):
            raise SettingsError(
                f"The tool `{tool}` needs the setting `{name}`. Give it, as in "
                f"--{name.replace('_', '-')} {_SAMPLES[name]}, or take the tool out of `tools`."
            )
    for folder in settings.allowed_folders:
        if not folder or not os.path.isdir(os.path.expanduser(folder)):
            raise SettingsError(f"`{folder}` in `allowed_folders` is not a folder. Correct it.")
    for pattern in settings.allowed_commands:
        try:
            program, *arguments = shlex.split(pattern)
        except ValueError as exc:
            raise SettingsError(
                f"`{pattern}` in `allowed_commands` is empty or has an open quote. Correct it."
            ) from exc
        if "*" in program or any(argument.count("*") > 1 for argument in arguments):
            raise SettingsError(
                f"`{pattern}` in `allowed_commands` allows too much. "
                "Name the program in full, and put at most one `*` in an argument."
            )
    if settings.searxng_url and not settings.searxng_url.startswith(("http://", "https://")):
        raise SettingsError("`searxng_url` is not an address. Start it with http:// or https://.")


def own_token(file: Path) -> str:
    """A token that only this user can read. It outlives a restart, so a browser stays signed in."""
    try:
        with open(file, "a+", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            if not stream.tell():
                print(secrets.token_urlsafe(24), file=stream, flush=True)
            stream.seek(0)  # If two processes start at once, the first line holds for both.
            token = stream.readline().strip()
    except (OSError, ValueError) as exc:
        raise ToolrouterError(
            f"Cannot use {file}: {exc}. Delete it, or set `admin_token`."
        ) from exc
    if not token:
        raise ToolrouterError(f"{file} holds no token. Delete it, or set `admin_token`.")
    return token
