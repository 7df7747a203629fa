"""The visitor's routes that need no model: search, meta and health."""

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.server.access import caller
from toolrouter.server.requests import Asking, question_from, read
from toolrouter.server.responses import json
from toolrouter.service import Service


def routes(service: Service) -> list[BaseRoute]:
    settings = service.settings
    aside = ThreadPoolExecutor(1)  # So that health does not wait behind a burst of searches.
    pages = 0
    counting: asyncio.Future[None] | None = None

    async def count() -> None:
        nonlocal pages
        with suppress(sqlite3.Error):  # The database's watch reports it.
            pages = await asyncio.wrap_future(aside.submit(service.search.count))

    async def search(request: Request) -> Response:
        service.need_index()
        asking = await read(request, Asking)
        question = question_from(asking, caller(request, settings), service)
        if not question.owner:
            await service.quota.spend(question.client, "search")
        await service.resume(question)
        await service.warm(question)
        work = partial(service.search.search, question.text, question.asker, min(asking.k, 50))
        hits = await service.search.queue.run(question.client, work)
        return json({"refs": [hit.ref for hit in hits]})

    async def keep_suggestions() -> None:
        await service.searchable.wait()
        while True:
            with suppress(sqlite3.Error):
                await asyncio.to_thread(service.search.choose_suggestions)
            await asyncio.sleep(1)
            await service.ready(patience=600)

    service.jobs.append(keep_suggestions)

    async def meta(request: Request) -> Response:
        language = request.query_params.get("language", "")
        suggestions = await asyncio.to_thread(service.search.suggestions, language)
        tools = service.registry.offered(caller(request, settings).reach).values()
        limits = settings.model_dump(include={"quota", "deadline", "slots", "queue"})
        for name in ("rounds", "decision_tokens", "answer_tokens"):
            limits[name] = getattr(service.model.limits, name)
        return json(
            {
                "model": service.model.name,
                "tools": [tool.describe() | {"examples": list(tool.examples)} for tool in tools],
                "limits": limits | {"question_chars": settings.question_chars},
                "suggestions": suggestions,
                "features": sorted(service.abilities),
            }
        )

    async def health(request: Request) -> Response:
        nonlocal counting
        counting = asyncio.ensure_future(count()) if not counting or counting.done() else counting
        await asyncio.wait([counting], timeout=0.25)  # Or the last count will do.
        well = service.model.state != "down" and not service.troubles
        return json(
            {
                "status": "ok" if well else "degraded",
                "model": service.model.state,
                "pages": pages,
                "indexing": service.indexing,
                "troubles": sorted(service.troubles),
            }
        )

    return [
        Route("/agent/search", search, methods=["GET", "POST"]),
        Route("/agent/meta", meta),
        Route("/agent/health", health),
    ]
