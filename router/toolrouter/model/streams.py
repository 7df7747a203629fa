"""Readers of a model server's stream. None depends on where the network splits it."""

import re
from collections.abc import AsyncIterable, AsyncIterator

import orjson

from toolrouter.errors import ModelError
from toolrouter.events import Json

# Not `aiter_lines`: it also splits at U+2028, U+2029 and U+0085, which JSON strings may hold.
_LINE_END = re.compile(rb"\r\n|\r|\n")


async def read_sse(chunks: AsyncIterable[bytes]) -> AsyncIterator[Json]:
    """The objects in Server-Sent Events, up to `[DONE]`. An unfinished last event is dropped."""
    data: list[bytes] = []
    async for line in _lines(chunks):
        name, _, value = line.partition(b":")
        if name == b"data":
            if value.strip() == b"[DONE]":
                return
            data.append(value)
        elif name == b"error":  # How llama.cpp reported a failure until late 2025.
            yield {"error": value.decode(errors="replace").strip() or "unknown"}
        elif not line:
            if event := b"\n".join(data).strip():
                yield read_object(event)
            data.clear()


async def read_ndjson(chunks: AsyncIterable[bytes]) -> AsyncIterator[Json]:
    async for line in _lines(chunks):
        if line.strip():
            yield read_object(line)


def read_object(raw: bytes) -> Json:
    try:
        value = orjson.loads(raw)
    except orjson.JSONDecodeError:
        value = None
    if not isinstance(value, dict):
        raise ModelError(f"it sent {raw.strip()[:60]!r} in place of a JSON object")
    return value


async def _lines(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    line, after_cr = bytearray(), False
    async for chunk in chunks:
        if not chunk:
            continue
        first, *rest = _LINE_END.split(chunk.removeprefix(b"\n") if after_cr else chunk)
        after_cr = chunk.endswith(b"\r")
        line += first
        for part in rest:
            yield bytes(line)
            line = bytearray(part)
    if line:
        yield bytes(line)
