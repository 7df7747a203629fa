"""What a model says aloud, and room to think for one that will not answer without."""

import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

import orjson

from toolrouter.errors import ModelError
from toolrouter.model.habits import THINKING_ROOM
from toolrouter.model.interface import Prompt
from toolrouter.model.link import Link
from toolrouter.model.spoken import Spoken

log = logging.getLogger(__name__)


class _OnlyThought(ModelError):
    """Thoughts filled the token cap."""


async def reply(link: Link, prompt: Prompt, stream: bool) -> AsyncGenerator[str, None]:
    """The reply in pieces, or as one piece."""
    habits = link.server.habits(prompt)
    for room in (THINKING_ROOM,) if habits.thinks else (0, THINKING_ROOM):
        roomy = replace(prompt, max_tokens=prompt.max_tokens + room)
        try:
            async with aclosing((_words if stream else _whole)(link, roomy)) as pieces:
                async for piece in pieces:
                    yield piece
            return
        except _OnlyThought:
            continue
    raise ModelError(
        "it spent its whole token cap on thinking. Choose a `model` that can answer without, or "
        f"raise `{'answer' if stream else 'decision'}_tokens`"
    )


async def _whole(link: Link, prompt: Prompt) -> AsyncGenerator[str, None]:
    (part,) = [part async for part in link.call(prompt, stream=False)]
    habits, spoken = link.server.habits(prompt), Spoken()
    is_json = part.text.lstrip().startswith("{")  # A tag in it is somebody's words.
    said = part.text if is_json else spoken.feed(part.text) + spoken.finish()
    habits.starts_in_thought = spoken.starts_in_thought or habits.starts_in_thought
    thought = part.thought or part.thought_unseen or spoken.thought
    if prompt.usage.cut and not part.calls and (thought or not part.text):
        had_room = habits.thinks
        _note_thinking(link, prompt)
        if not (had_room and said):
            raise _OnlyThought
    yield orjson.dumps({"tool_calls": part.calls}).decode() if part.calls else said


async def _words(link: Link, prompt: Prompt) -> AsyncGenerator[str, None]:
    habits, thought = link.server.habits(prompt), False
    spoken = Spoken(habits.starts_in_thought, link.server.model_for(prompt))
    try:
        async with aclosing(link.call(prompt, stream=True)) as parts:
            async for part in parts:
                if part.thought and not thought:  # The server sets its thoughts apart.
                    spoken = spoken if spoken.began else Spoken()
                thought |= bool(part.thought or part.thought_unseen)
                if piece := spoken.feed(part.text):
                    yield piece
        if piece := spoken.finish(prompt.usage.cut):
            yield piece
    finally:
        habits.starts_in_thought = spoken.starts_in_thought
    if prompt.usage.cut and (thought or spoken.thought or spoken.is_silent):
        _note_thinking(link, prompt)
    if not spoken.began:
        raise _OnlyThought if prompt.usage.cut else ModelError("it wrote nothing")


def _note_thinking(link: Link, prompt: Prompt) -> None:
    if not (habits := link.server.habits(prompt)).thinks:
        habits.thinks = True
        log.warning(
            "%s cannot stop thinking, so each call may take %d more tokens. A model that does "
            "not think is quicker and cheaper.",
            link.server.model_for(prompt),
            THINKING_ROOM,
        )
