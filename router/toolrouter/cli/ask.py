"""`toolrouter ask`"""

import asyncio
from typing import Annotated

import typer

from toolrouter.assembly import assemble
from toolrouter.cli.options import with_settings
from toolrouter.cli.terminal import show_answer
from toolrouter.config import Settings
from toolrouter.conversation import OWNER
from toolrouter.errors import SettingsError
from toolrouter.events import Done, encode
from toolrouter.ingest.choice import prepare_read_only
from toolrouter.question import Question
from toolrouter.service import Service


@with_settings
def ask(
    settings: Settings,
    question: Annotated[str, typer.Argument(show_default=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print the events, one a line.")] = False,
) -> None:
    """Answer one question in the terminal."""
    if not question.strip():
        raise SettingsError('The question is blank. Ask one: toolrouter ask "How do refunds work?"')
    text = question.strip().encode(errors="replace").decode()  # Bad bytes become "?".
    prepare_read_only(settings)
    if not asyncio.run(_ask(assemble(settings), text, as_json)):
        raise typer.Exit(1)


async def _ask(service: Service, text: str, as_json: bool) -> bool:
    """Print the answer, and return whether it ended without an error."""
    async with service:
        await service.status.ready()
        events = service.answers.ask(Question(text, owner=True, client=OWNER))
        if not as_json:
            return isinstance(await show_answer(events), Done)
        async for event in events:
            print(encode(event), flush=True)
        return isinstance(event, Done)
