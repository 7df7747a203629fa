"""The personal parts as the pipeline sees them, and setting them up."""

import os
import secrets
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from toolrouter.config import Settings
from toolrouter.config.groups import PERSONAL_TOOLS
from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.events import Call, Done
from toolrouter.personal.errands import CHANGING, Errands
from toolrouter.personal.reminders import Reminders
from toolrouter.protocol.deciding import Decision
from toolrouter.question import Question
from toolrouter.said import Said
from toolrouter.service import Service

if TYPE_CHECKING:
    from toolrouter.personal.memory import Memory

_EXAMPLES = {
    "allowed_folders": "~/notes",
    "allowed_commands": "'git status'",
    "searxng_url": "http://127.0.0.1:8888",
    "allowed_domains": "example.com",
}


@dataclass
class Personal:
    """Its methods are the pipeline's: three rules, a say in `permit`, and a last chance."""

    errands: Errands
    memory: "Memory | None" = None
    reminders: Reminders | None = None
    made_token: str | None = None  # The `admin_token`, if the owner set none.

    async def memory_command(self, question: Question, said: Said) -> Decision | None:
        return await self.memory.command(question, said) if self.memory and question.owner else None

    async def plain_errand(self, question: Question, said: Said) -> Decision | None:
        return self.errands.plain(question, said) if question.owner else None

    async def own_notes(self, question: Question, said: Said) -> Decision | None:
        return await self.errands.in_notes(question, said) if question.owner else None

    def allows(self, call: Call, said: Said) -> bool:
        return call.by == "visitor" or self.errands.allows(call.tool, said)

    async def from_memory(self, question: Question) -> Done | None:
        memory = self.memory if question.owner else None
        return await memory.last_resort(question) if memory else None

    def remember(self, question: Question, done: Done) -> None:
        self.errands.remember(question)
        if self.memory:
            self.memory.withdraw_stale(question)
        if any(step.ok and step.tool in CHANGING for step in question.steps):
            done.changed = True


def install(service: Service) -> Personal:
    settings, tools = service.settings, service.registry.tools
    _check(settings)
    personal = Personal(Errands(service))
    if not settings.admin_token:
        personal.made_token = settings.admin_token = _own_token(settings.data / "admin_token")
    if settings.memory:
        from toolrouter.personal.memory import Memory

        personal.memory = Memory(service)
    if "reminders" in settings.tools:
        personal.reminders = Reminders(service.store, service.catalogue)
        service.abilities.add("push")
    if "run_command" in settings.tools:  # A model can only choose among commands that it knows.
        command = tools["run_command"]
        about = f"{command.description} Allowed: {'; '.join(settings.allowed_commands)}."
        tools[command.name] = command = replace(command, description=about)
        if not any("*" in each for each in settings.allowed_commands):
            choice = {"command": {"type": "string", "enum": settings.allowed_commands}}
            command._for_model = command.parameters | {"properties": choice}
    return personal


def _check(settings: Settings) -> None:
    for tool, name in PERSONAL_TOOLS.items():
        if name and tool in settings.tools and not getattr(settings, name):
            raise SettingsError(
                f"The tool `{tool}` needs the setting `{name}`. Give it, as in "
                f"--{name.replace('_', '-')} {_EXAMPLES[name]}, or take the tool out of `tools`."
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
        if "*" in program or any(each.count("*") > 1 for each in arguments):
            raise SettingsError(
                f"`{pattern}` in `allowed_commands` allows too much. "
                "Name the program in full, and put at most one `*` in an argument."
            )
    if settings.searxng_url and not settings.searxng_url.startswith(("http://", "https://")):
        raise SettingsError("`searxng_url` is not an address. Start it with http:// or https://.")


def _own_token(file: Path) -> str:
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
