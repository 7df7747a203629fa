"""The client of the embedded llama.cpp: the OpenAI client, with a choice of slot."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from toolrouter.config import Settings
from toolrouter.events import Json
from toolrouter.models import Limits, Prompt, limits_for
from toolrouter.models.openai import OpenAI
from toolrouter.models.reasoning import ReasoningProfile
from toolrouter.models.streams import Chunk


class LlamaCpp(OpenAI):
    """Even slots decide and odd ones write, so that each keeps its prompt's start cached."""

    def __init__(self, url: str, key: str, name: str, context: int, settings: Settings) -> None:
        super().__init__(url, key, settings.model_copy(update={"model": name}))
        self._context = context
        # llama.cpp reads the chat template, and sends reasoning in a field of its own.
        self._reasoning[name] = ReasoningProfile(starts_in_thought=False)
        self._slots: dict[int, int] = {}  # By the `id` of each prompt in flight.

    def limits(self) -> Limits:
        return limits_for(self.settings, self.judge()[0], self._context)

    async def call(self, prompt: Prompt, stream: bool) -> AsyncGenerator[Chunk, None]:
        first = 1 if prompt.purpose == "write" else 0
        suitable = range(first, 2 * self.settings.slots, 2)
        self._slots[id(prompt)] = min(suitable, key=list(self._slots.values()).count)
        try:
            # llama.cpp stops a stream as soon as the caller leaves, but keeps working on an
            # unstreamed call for a second or more, so every call is streamed.
            async with aclosing(super().call(prompt, stream=True)) as chunks:
                async for chunk in chunks:
                    yield chunk
        finally:
            self._slots.pop(id(prompt), None)

    def body(self, prompt: Prompt, stream: bool, omitted: set[str]) -> tuple[Json, list[str]]:
        body, features = super().body(prompt, stream, omitted)
        return body | {"id_slot": self._slots[id(prompt)], "cache_prompt": True}, features
