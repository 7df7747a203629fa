"""The three kinds of response: a stream of events, JSON, and an error."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import orjson
from sse_starlette import EventSourceResponse
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from toolrouter.errors import Refusal
from toolrouter.events import Error, Event, encode


class EventStream(EventSourceResponse):
    """An answer as server-sent events."""

    def __init__(self, events: AsyncGenerator[Event, None]) -> None:
        self._events = events
        # `no-transform` keeps compressing proxies from holding events back.
        headers = {"Cache-Control": "no-store, no-transform"}
        super().__init__(
            self._frames(), headers=headers, sep="\n", send_timeout=60, shutdown_grace_period=600
        )

    async def _frames(self) -> AsyncGenerator[bytes, None]:
        number = 0
        async for event in self._events:
            number += 1
            yield f"id: {number}\ndata: {encode(event)}\n\n".encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A visitor who leaves mid-send would otherwise hold the model until garbage collection.
        async with aclosing(self._events):
            await super().__call__(scope, receive, send)


def json(value: object) -> Response:
    return Response(orjson.dumps(value), 200, {"Cache-Control": "no-store"}, "application/json")


def refused(refusal: Refusal) -> Response:
    headers = {"Retry-After": str(refusal.retry_after)} if refusal.retry_after else {}
    if refusal.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    body = encode(Error(str(refusal), refusal.code))
    return Response(body, refusal.status, headers, "application/json")
