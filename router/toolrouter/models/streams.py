"""Reading a model server's stream, wherever the network and the server split it."""

from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import dataclass, field

import httpx
import orjson
from httpx_sse import EventSource

from toolrouter.errors import ModelError
from toolrouter.events import Json
from toolrouter.models.interface import ToolCalls, Usage


@dataclass
class Chunk:
    """One piece of a stream, or a whole reply, from either API."""

    text: str = ""
    thought: str = ""
    calls: list[Json] = field(default_factory=list)  # Whole tool calls, or fragments of them.
    finish: str | None = None
    usage: Usage | None = None
    seconds: tuple[float, float] | None = None  # Reading and writing, by the server's clock.
    hidden_thought: bool = False  # The usage counts thoughts that the reply does not show.


class ToolCallAssembler:
    """Joins the fragments of a reply's native tool calls."""

    def __init__(self) -> None:
        self._calls: list[Json] = []
        self._latest: dict[int | None, Json] = {}  # By the fragments' `index`.

    def add(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        index, name = fragment.get("index"), function.get("name")
        call = self._latest.get(index)
        # Ollama and Gemini send whole calls that may all have the same index, or none.
        if call is None or (name and _is_another(call, fragment.get("id"))):
            call = self._latest[index] = {"id": fragment.get("id"), "name": name, "arguments": ""}
            self._calls.append(call)
        call["name"] = call["name"] or name
        arguments = function.get("arguments") or ""
        if isinstance(arguments, str) and isinstance(call["arguments"], str):
            call["arguments"] += arguments
        elif arguments:
            call["arguments"] = arguments

    def result(self) -> ToolCalls | None:
        calls = [
            {"name": call["name"], "arguments": call["arguments"] or {}} for call in self._calls
        ]
        return ToolCalls(calls) if calls else None


def _is_another(call: Json, call_id: str | None) -> bool:
    """Whether a fragment with a name starts a new call. Some servers repeat the name."""
    if call_id and call["id"]:
        return bool(call_id != call["id"])
    arguments = call["arguments"]
    return not isinstance(arguments, str) or not arguments or arguments.rstrip().endswith("}")


async def read_sse(data: AsyncIterable[bytes]) -> AsyncIterator[Json]:
    """The objects in Server-Sent Events, up to `[DONE]`, whatever type the server gave them."""
    response = httpx.Response(200, headers={"Content-Type": "text/event-stream"}, content=data)
    async for event in EventSource(response).aiter_sse():
        if event.data.strip() == "[DONE]":
            return
        if event.data.strip():
            yield _parse_object(event.data.encode())


async def read_ndjson(data: AsyncIterable[bytes]) -> AsyncIterator[Json]:
    # Not `aiter_lines`: it also splits at U+2028, U+2029 and U+0085, which JSON strings may hold.
    rest = b""
    async for piece in data:
        *lines, rest = (rest + piece).replace(b"\r", b"\n").split(b"\n")
        for line in filter(bytes.strip, lines):
            yield _parse_object(line)
    if rest.strip():
        yield _parse_object(rest)


async def read_whole(data: AsyncIterable[bytes]) -> AsyncIterator[Json]:
    yield _parse_object(b"".join([piece async for piece in data]))


def _parse_object(raw: bytes) -> Json:
    try:
        value = orjson.loads(raw)
    except orjson.JSONDecodeError:
        value = None
    match value:
        case dict():
            return value
        case [{"error": error}]:  # Gemini wraps an error in a list.
            return {"error": error}
    raise ModelError(f"it sent {raw.strip()[:60]!r} in place of a JSON object")
