"""`toolrouter show-prompt`"""

from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import orjson
import typer

from toolrouter.cli.options import with_settings
from toolrouter.cli.terminal import plain
from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.events import Json

if TYPE_CHECKING:
    from toolrouter.admin.records.queries import Record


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
    for record in reversed(_records(settings, id)):
        print(orjson.dumps(asdict(record)).decode() if as_json else plain(_shown(record)))


def _records(settings: Settings, id: str) -> list["Record"]:
    from toolrouter.admin.records.queries import find, sessions_like
    from toolrouter.storage.store import Store

    db = Store(settings.data).db if settings.data.is_dir() else None
    if not db or not db["records"].exists() or not (latest := find(db, 1)):
        remedy = "Ask a question first" if settings.records else "Switch `records` on"
        raise ToolrouterError(f"{settings.data} holds no records. {remedy}, or check `data`.")
    sessions = [latest[0].session] if id in ("", "last") else sessions_like(db, id)
    if len(sessions) > 1:
        raise ToolrouterError(f"Several conversations start with {id!r}. Give more of the id.")
    found = find(db, -1, True, session=sessions[0]) if sessions else find(db, 1, True, id=id)
    if not found:
        raise ToolrouterError(
            f"No conversation or answer has the id {id!r}; it may have expired. "
            "Leave the id out to see the latest conversation."
        )
    return found


def _shown(record: "Record") -> str:
    calls = [note for note in record.details["notes"] if note["what"] == "model"]
    lines = [
        f"=== {datetime.fromtimestamp(record.at):%Y-%m-%d %H:%M:%S}, "
        f"answer {record.id} in conversation {record.session}",
        f"Question: {record.question}",
        *([_call(number, note) for number, note in enumerate(calls, 1)] or ["No model call."]),
        f"Answer ({record.kind}, {record.seconds:.2f} s): {record.details['answer']}\n",
    ]
    return "\n".join(lines)


def _call(number: int, note: Json) -> str:
    head = f"\n--- Call {number}: {note['purpose']}, {note['seconds']:.2f} s"
    lines = [head]
    for message in note["messages"]:
        lines += [f"[{message['role']}]", *filter(None, [message["content"]])]
        functions = [call["function"] for call in message.get("tool_calls", ())]
        lines += [f"{function['name']} {function['arguments']}" for function in functions]
    return "\n".join([*lines, f"[raw reply]\n{note['reply']}\n"])
