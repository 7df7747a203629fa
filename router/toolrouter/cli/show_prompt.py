"""`toolrouter show-prompt`"""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated

import orjson
import typer

from toolrouter.admin.records.reading import Record, find, sessions_like
from toolrouter.cli.options import with_settings
from toolrouter.cli.terminal import print_safe
from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.events import Json
from toolrouter.storage.store import Store


@with_settings
def show_prompt(
    settings: Settings,
    id: Annotated[
        str,
        typer.Argument(help="An answer's id, a conversation's id or its start, or `last`."),
    ] = "last",
    as_json: Annotated[bool, typer.Option("--json", help="Print each record as a line.")] = False,
) -> None:
    """Show the exact prompts and raw replies of a conversation."""
    for record in reversed(_find_records(settings, id)):
        if as_json:
            print(orjson.dumps(asdict(record)).decode())
        else:
            _print_record(record)


def _find_records(settings: Settings, id: str) -> list[Record]:
    """Return the records of one conversation, newest first, or the record of one answer."""
    db = Store(settings.data).db if settings.data.is_dir() else None
    if not db or not db["records"].exists() or not (latest := find(db, limit=1)):
        remedy = "Ask a question first" if settings.records else "Switch `records` on"
        raise ToolrouterError(f"{settings.data} holds no records. {remedy}, or check `data`.")
    sessions = [latest[0].session] if id in ("", "last") else sessions_like(db, id)
    if len(sessions) > 1:
        raise ToolrouterError(f"Several conversations start with {id!r}. Give more of the id.")
    if sessions:
        return find(db, limit=-1, detailed=True, session=sessions[0])
    found = find(db, detailed=True, id=id)
    if not found:
        raise ToolrouterError(
            f"No conversation or answer has the id {id!r}; it may have expired. "
            "Leave the id out to see the latest conversation."
        )
    return found


def _print_record(record: Record) -> None:
    time = datetime.fromtimestamp(record.at)
    print_safe(
        f"=== {time:%Y-%m-%d %H:%M:%S}, answer {record.id} in conversation {record.session}",
        f"Question: {record.question}",
    )
    calls = [note for note in record.details["notes"] if note["what"] == "model"]
    for number, call in enumerate(calls, 1):
        _print_call(number, call)
    if not calls:
        print("No model call.")
    print_safe(f"Answer ({record.kind}, {record.seconds:.2f} s): {record.details['answer']}\n")


def _print_call(number: int, call: Json) -> None:
    print_safe(f"\n--- Call {number}: {call['purpose']}, {call['seconds']:.2f} s")
    for message in call["messages"]:
        print_safe(f"[{message['role']}]")
        if message["content"]:
            print_safe(message["content"])
        for tool_call in message.get("tool_calls", ()):
            print_safe(f"{tool_call['function']['name']} {tool_call['function']['arguments']}")
    print_safe(f"[raw reply]\n{call['reply']}\n")
