"""`GET /agent/pulse`: a stream with a known pause, by which `doctor` finds a proxy that buffers."""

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

PAUSE = 1.0


@dataclass(kw_only=True)
class Pulse(Done):
    pause: float = PAUSE
    forwarded: str
    speed: dict[str, float]


def routes(access: Access, model: Model) -> list[BaseRoute]:
    async def beats(facts: Pulse) -> AsyncGenerator[Event, None]:
        yield Meta(model.name, "", "")
        await asyncio.sleep(PAUSE)
        yield Delta("ok")
        yield facts

    async def pulse(request: Request) -> Response:
        caller = access.caller(request)
        await access.spend_quota(caller, "search")
        forwarded = ",".join(request.headers.getlist("x-forwarded-for"))
        # uvicorn puts a forwarded address in the proxy's place only if it trusts the proxy.
        believed = re.search(rf"(?<![\w.:]){re.escape(caller.client)}(?![\w.])", forwarded)
        address = "believed" if believed else "ignored" if forwarded else "absent"
        speed = vars(model.speed)
        return EventStream(beats(Pulse("ok", "direct", forwarded=address, speed=speed)))

    return [Route("/agent/pulse", pulse)]
