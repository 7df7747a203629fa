"""`toolrouter conversations` and `toolrouter memory`"""

import asyncio
from collections.abc import Awaitable
from datetime import datetime
from typing import Annotated

import typer

from toolrouter.assembly import PARTS, assemble, memory_of
from toolrouter.cli.options import with_settings
from toolrouter.cli.terminal import plain
from toolrouter.config import Settings
from toolrouter.conversation import Conversation
from toolrouter.conversations import OWNER
from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.model import Model
from toolrouter.service import Service

_SHORT_ID = 8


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
    _run(service := _stored(settings), _conversations(service, action, which))


async def _conversations(service: Service, action: str, which: str) -> None:
    every = await service.conversations.recent(OWNER, limit=-1)
    if action == "list":
        for each in every:
            opening = " ".join(each.turns[0].content.split())[:60] if each.turns else ""
            count = f"{len(each.turns) // 2:4} asked"
            print(plain(f"{short_id(each.id)}  {_when(each.updated)}  {count}  {opening}"))
        if not every:
            print("There are no conversations.")
    elif action == "show":
        print_turns(choose(every, which))
    else:
        doomed = every if which == "all" else [choose(every, which)]
        for each in doomed:
            assert service.records
            await service.records.delete_conversation(each.id)
        await service.store.compact()
        print(f"Deleted {len(doomed)} of {len(every)} conversations of your own.")
        if which == "all" and (
            left := await service.store.run(lambda db: db["conversations"].count)
        ):
            print(
                f"Visitors' conversations stay ({left}). Delete them in the console, under "
                "Conversations, or let them expire by `conversation_days` and `record_days`."
            )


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
    kept = memory_of(service := _stored(settings))
    facts = kept.facts.all()
    if action == "list":
        lines = [f"{fact.id:4}  {_when(fact.told)}  {fact.text}" for fact in facts]
        print(plain("\n".join(lines)) or "Nothing is remembered.")
        return
    doomed = (
        [fact for fact in facts if str(fact.id) == which]
        if which.isdecimal()
        else facts
        if which == "all"
        else [match.fact for match in kept.facts.find(which) if match.covered == 1]
    )
    if not doomed:
        raise ToolrouterError(f"No fact matches `{which}`. List them with `toolrouter memory`.")
    _run(service, kept.forget(doomed))
    print(plain("\n".join(f"Forgot: {fact.text}" for fact in doomed)))


def short_id(session: str) -> str:
    return session[:_SHORT_ID]


def choose(every: list[Conversation], which: str) -> Conversation:
    found = every[:1] if which == "last" else [c for c in every if c.id.startswith(which)]
    if len(found) != 1:
        raise ToolrouterError(
            f"{'Several conversations match' if found else 'No conversation matches'} `{which}`. "
            "List them with `toolrouter conversations`."
        )
    return found[0]


def print_turns(conversation: Conversation, most: int = 0) -> None:
    for turn in conversation.turns[-most:]:
        print(plain(f"> {turn.content}" if turn.role == "user" else f"{turn.content}\n"))


def _stored(settings: Settings) -> Service:
    """A service that is never started, for what it has on disk."""
    if not (settings.data / "toolrouter.db").exists():
        raise ToolrouterError(
            f"There is no data in {settings.data}. Run this where you run the assistant, "
            "or name its folder with --data."
        )
    settings.tools = []
    return assemble(settings, Model(), without=PARTS - {"records", "cluster"})


def _run(service: Service, work: Awaitable[object]) -> None:
    async def then_close() -> None:
        async with service.cleanup:
            await work

    asyncio.run(then_close())


def _when(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"
