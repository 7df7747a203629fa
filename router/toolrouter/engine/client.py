"""The OpenAI client, with what only our own llama.cpp can be asked for."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from toolrouter.config import Settings
from toolrouter.events import Json
from toolrouter.model import Prompt
from toolrouter.model.openai import OpenAI
from toolrouter.model.server import Part


class Llama(OpenAI):
    """Even slots decide and odd ones write, so that each keeps its prompt's start cached."""

    def __init__(self, url: str, key: str, name: str, settings: Settings) -> None:
        super().__init__(url, key, settings)
        self.model = name
        self._slots: dict[int, int] = {}  # Of the prompts in flight, by identity.

    async def find_model(self) -> None:
        await self.fetch("health")

    async def call(self, prompt: Prompt, stream: bool) -> AsyncGenerator[Part, None]:
        suitable = range(prompt.purpose == "write", 2 * self.settings.slots, 2)
        self._slots[id(prompt)] = min(suitable, key=list(self._slots.values()).count)
        # llama.cpp stops a stream at once when the caller leaves, but works on at a plain call
        # for a second or more. So on this private line a decision is streamed, and gathered here.
        gather, whole = not stream and not prompt.tools, Part()
        try:
            async with aclosing(super().call(prompt, stream or gather)) as parts:
                async for part in parts:
                    if not gather:
                        yield part
                    whole.text, whole.finish = whole.text + part.text, part.finish or whole.finish
                    if part.usage:
                        whole.usage, whole.seconds = part.usage, part.seconds
            if gather:
                yield whole
        finally:
            self._slots.pop(id(prompt), None)

    def body(self, prompt: Prompt, stream: bool, without: set[str]) -> tuple[Json, list[str]]:
        body, features = super().body(prompt, stream, without)
        return body | {"id_slot": self._slots.get(id(prompt), -1), "cache_prompt": True}, features
