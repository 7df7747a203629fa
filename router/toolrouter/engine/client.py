"""The OpenAI client, with what only our own llama.cpp can be asked for."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from toolrouter.config import Settings
from toolrouter.events import Json
from toolrouter.model import Prompt
from toolrouter.model.openai import OpenAI
from toolrouter.model.server import Part

# One line, spaced as models learnt it. Left free, a small one spends tokens on indentation.
ONE_LINE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Llama(OpenAI):
    """Even slots decide and odd ones write, so that each keeps its prompt's start cached."""

    def __init__(self, url: str, key: str, name: str, settings: Settings) -> None:
        super().__init__(url, key, settings)
        self.model = name
        self._slots: dict[int, int] = {}  # Of the prompts in flight, by identity.

    async def find_model(self) -> None:
        await self.get("health")

    async def call(self, prompt: Prompt, stream: bool) -> AsyncGenerator[Part, None]:
        suitable = range(prompt.purpose == "write", 2 * self.settings.slots, 2)
        self._slots[id(prompt)] = min(suitable, key=list(self._slots.values()).count)
        try:
            async with aclosing(super().call(prompt, stream)) as parts:
                async for part in parts:
                    yield part
        finally:
            self._slots.pop(id(prompt), None)

    def body(self, prompt: Prompt, stream: bool, without: set[str]) -> tuple[Json, list[str]]:
        body, features = super().body(prompt, stream, without)
        if prompt.schema and "json_schema" in features:
            schema = prompt.schema | {"x-guidance": ONE_LINE}
            body["response_format"]["json_schema"]["schema"] = schema
        return body | {"id_slot": self._slots.get(id(prompt), -1), "cache_prompt": True}, features
