"""`toolrouter conversations` and `toolrouter memory`"""

import asyncio
from collections.abc import Awaitable
from datetime import datetime
from typing import Annotated

import typer

from toolrouter.assembly import PARTS, assemble, build_memory
from toolrouter.cli.options import with_settings
from toolrouter.cli.terminal import print_safe
from toolrouter.config import Settings
from toolrouter.conversation import OWNER, Conversation
from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.models import Model
from toolrouter.service import Service

_SHORT_ID_LENGTH = 8


@with_settings
def conversations(
    settings: Settings,
    action: Annotated[str, typer.Argument(metavar="[list|show|delete]")] = "list",
    which: Annotated[
        str, typer.Argument(metavar="[ID]", help="Its start, `last`, or to delete, `all`.")
    ] = "",
) -> None:
    """List, show or delete your own conversations."""
    if action not in ("list", "show", "delete") or (action == "list") == bool(which):
        raise SettingsError(
            "Use `toolrouter conversations`, alone or with `show ID` or `delete ID`."
        )
    service = _open_data(settings)
    _run_and_close(service, _conversations(service, action, which))


async def _conversations(service: Service, action: str, which: str) -> None:
    owned = await service.conversations.recent(OWNER, limit=-1)
    if action == "list":
        print_safe("\n".join(map(_summary_line, owned)) or "There are no conversations.")
    elif action == "show":
        print_turns(find_conversation(owned, which))
    else:
        assert service.records
        selected = owned if which == "all" else [find_conversation(owned, which)]
        for conversation in selected:
            await service.records.delete_conversation(conversation.id)
        await service.store.compact()
        print(f"Deleted {len(selected)} of {len(owned)} conversations of your own.")
        left = await service.store.run(lambda db: db["conversations"].count)
        if which == "all" and left:
            print(
                f"Visitors' conversations stay ({left}). Delete them in the console, under "
                "Conversations, or let them expire by `conversation_days` and `record_days`."
            )


def _summary_line(conversation: Conversation) -> str:
    turns = conversation.turns
    opening = " ".join(turns[0].content.split())[:60] if turns else ""
    when = _format_time(conversation.updated)
    return f"{short_id(conversation.id)}  {when}  {len(turns) // 2:4} asked  {opening}"


@with_settings
def memory(
    settings: Settings,
    action: Annotated[str, typer.Argument(metavar="[list|forget]")] = "list",
    which: Annotated[
        str, typer.Argument(metavar="[FACT]", help="Its number, some of its words, or `all`.")
    ] = "",
) -> None:
    """List or forget what the assistant remembers about you."""
    if action not in ("list", "forget") or (action == "list") == bool(which):
        raise SettingsError("Use `toolrouter memory`, alone or with `forget NUMBER`.")
    service = _open_data(settings)
    stored = build_memory(service)
    facts = stored.facts.all()
    if action == "list":
        lines = [f"{fact.id:4}  {_format_time(fact.told)}  {fact.text}" for fact in facts]
        print_safe("\n".join(lines) or "Nothing is remembered.")
        return
    if (number := which.upper().removeprefix("F")).isdecimal():  # Answers cite it as F12.
        facts = [fact for fact in facts if fact.id == int(number)]
    elif which != "all":
        facts = [match.fact for match in stored.facts.rank(which) if match.coverage == 1]
    if not facts:
        raise ToolrouterError(f"No fact matches `{which}`. List them with `toolrouter memory`.")
    _run_and_close(service, stored.forget(facts))
    print_safe(*(f"Forgot: {fact.text}" for fact in facts))


def short_id(session: str) -> str:
    return session[:_SHORT_ID_LENGTH]


def find_conversation(owned: list[Conversation], which: str) -> Conversation:
    """Find a conversation by the start of its id. `last` is the most recent one."""
    found = [conversation for conversation in owned if conversation.id.startswith(which)]
    if which == "last":
        found = owned[:1]
    if len(found) != 1:
        raise ToolrouterError(
            f"{'Several conversations match' if found else 'No conversation matches'} `{which}`. "
            "List them with `toolrouter conversations`."
        )
    return found[0]


def print_turns(conversation: Conversation, limit: int = 0) -> None:
    for turn in conversation.turns[-limit:]:
        print_safe(f"> {turn.content}" if turn.role == "user" else f"{turn.content}\n")


def _open_data(settings: Settings) -> Service:
    """Build a service that is never started, to read and change its stored data."""
    if not (settings.data / "toolrouter.db").exists():
        raise ToolrouterError(
            f"There is no data in {settings.data}. Run this where you run the assistant, "
            "or name its folder with --data."
        )
    settings.tools = []
    return assemble(settings, Model(), without=PARTS - {"records", "cluster"})


def _run_and_close(service: Service, work: Awaitable[object]) -> None:
    async def run() -> None:
        async with service.lifecycle.on_close:
            await work

    asyncio.run(run())


def _format_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"
