"""Readers of a model server's stream. None depends on where the network splits it."""

from collections.abc import AsyncIterable, AsyncIterator

import httpx
import orjson
from httpx_sse import EventSource

from toolrouter.errors import ModelError
from toolrouter.events import Json


async def read_sse(chunks: AsyncIterable[bytes]) -> AsyncIterator[Json]:
    """The objects in Server-Sent Events, up to `[DONE]`, whatever type the server gave them."""
    response = httpx.Response(200, headers={"Content-Type": "text/event-stream"}, content=chunks)
    async for event in EventSource(response).aiter_sse():
        if event.data.strip() == "[DONE]":
            return
        if event.data.strip():
            yield read_object(event.data.encode())


async def read_ndjson(chunks: AsyncIterable[bytes]) -> AsyncIterator[Json]:
    # Not `aiter_lines`: it also splits at U+2028, U+2029 and U+0085, which JSON strings may hold.
    rest = b""
    async for chunk in chunks:
        *lines, rest = (rest + chunk).replace(b"\r", b"\n").split(b"\n")
        for line in filter(bytes.strip, lines):
            yield read_object(line)
    if rest.strip():
        yield read_object(rest)


def read_object(raw: bytes) -> Json:
    try:
        value = orjson.loads(raw)
    except orjson.JSONDecodeError:
        value = None
    match value:
        case dict():
            return value
        case [{"error": error}]:  # Gemini's.
            return {"error": error}
    raise ModelError(f"it sent {raw.strip()[:60]!r} in place of a JSON object")
