"""`GET /agent/pulse`: a stream with a known pause, by which `doctor` detects buffering."""

import asyncio
import re
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.events import Delta, Done, Event, Meta
from toolrouter.models import Model
from toolrouter.server.access import Access
from toolrouter.server.responses import EventStream

_PAUSE_SECONDS = 1.0


@dataclass(kw_only=True)
class Pulse(Done):
    """The last event of `/agent/pulse`."""

    pause: float = _PAUSE_SECONDS
    forwarded: str  # What became of `X-Forwarded-For`: `believed`, `ignored` or `absent`.
    speed: dict[str, float]


def routes(access: Access, model: Model) -> list[BaseRoute]:
    async def events(last: Pulse) -> AsyncGenerator[Event, None]:
        yield Meta(model.name, "", "")
        await asyncio.sleep(_PAUSE_SECONDS)
        yield Delta("ok")
        yield last

    async def pulse(request: Request) -> Response:
        caller = access.caller(request)
        await access.spend_quota(caller, "search")
        header = ",".join(request.headers.getlist("x-forwarded-for"))
        forwarded = "ignored" if header else "absent"
        # uvicorn takes the client's address from the header only if it trusts the proxy.
        if re.search(rf"(?<![\w.:]){re.escape(caller.client)}(?![\w.])", header):
            forwarded = "believed"
        last = Pulse("ok", "direct", forwarded=forwarded, speed=vars(model.speed))
        return EventStream(events(last))

    return [Route("/agent/pulse", pulse)]
