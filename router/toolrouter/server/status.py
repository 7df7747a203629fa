"""The routes that describe the service: `meta`, `health` and `pulse`."""

import asyncio
import re
import sqlite3
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from toolrouter.events import Delta, Done, Event, Meta
from toolrouter.models import Model
from toolrouter.search import Search
from toolrouter.server.access import Access
from toolrouter.server.responses import EventStream, json
from toolrouter.status import Status
from toolrouter.tools import Registry

_PAUSE_SECONDS = 1.0


def meta_route(
    access: Access, model: Model, registry: Registry, search: Search, features: set[str]
) -> Route:
    async def meta(request: Request) -> Response:
        language = request.query_params.get("language", "")
        suggestions = await asyncio.to_thread(search.suggestions, language)
        tools = registry.offered(access.caller(request).tool_access).values()
        limits = access.settings.model_dump(
            include={"quota", "deadline", "slots", "queue", "question_chars"}
        )
        for name in ("rounds", "decision_tokens", "answer_tokens"):
            limits[name] = getattr(model.limits, name)
        return json(
            {
                "model": model.name,
                "tools": [tool.describe() | {"examples": list(tool.examples)} for tool in tools],
                "limits": limits,
                "suggestions": suggestions,
                "features": sorted(features),
            }
        )

    return Route("/agent/meta", meta)


async def keep_suggestions(search: Search, status: Status) -> None:
    """A background job that keeps the questions that `meta` suggests in step with the pages."""
    await status.searchable.wait()
    while True:
        with suppress(sqlite3.Error):
            await asyncio.to_thread(search.choose_suggestions)
        await asyncio.sleep(1)
        await status.ready(timeout=600)


def health_route(model: Model, status: Status, count_pages: Callable[[], int]) -> Route:
    thread = ThreadPoolExecutor(1)  # So that health does not wait behind a burst of searches.
    pages = 0
    counting: asyncio.Future[None] | None = None

    async def count() -> None:
        nonlocal pages
        with suppress(sqlite3.Error):  # `DatabaseWatch` reports it.
            pages = await asyncio.wrap_future(thread.submit(count_pages))

    async def health(request: Request) -> Response:
        nonlocal counting
        if not counting or counting.done():
            counting = asyncio.ensure_future(count())
        await asyncio.wait([counting], timeout=0.25)  # If it is slow, report the previous count.
        return json(
            {
                "status": "degraded" if status.is_degraded else "ok",
                "model": model.state,
                "pages": pages,
                "indexing": status.indexing,
                "troubles": sorted(status.troubles),
            }
        )

    return Route("/agent/health", health)


@dataclass(kw_only=True)
class Pulse(Done):
    """The last event of `/agent/pulse`."""

    pause: float = _PAUSE_SECONDS
    forwarded: str  # What became of `X-Forwarded-For`: `believed`, `ignored` or `absent`.
    speed: dict[str, float]


def pulse_route(access: Access, model: Model) -> Route:
    """A stream with a known pause, so that `doctor` can detect a proxy that buffers."""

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

    return Route("/agent/pulse", pulse)
