"""The console's routes. Its pages and Jinja are imported after start-up, to keep that fast."""

import asyncio
from importlib import import_module
from types import ModuleType

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.admin.console import sessions
from toolrouter.admin.console.parts import Parts

_PRELOAD_AFTER_SECONDS = 3


def routes(parts: Parts) -> list[BaseRoute]:
    parts.store.define(sessions.SCHEMA)
    parts.lifecycle.jobs.append(_preload)

    async def serve(request: Request) -> Response:
        dispatch = await _import("dispatch")
        response: Response = await dispatch.respond(request, parts)
        return response

    paths = ("/admin", "/admin/", "/admin/{page}")
    return [Route(path, serve, methods=["GET", "POST"]) for path in paths]


async def _preload() -> None:
    await asyncio.sleep(_PRELOAD_AFTER_SECONDS)
    await _import("dispatch")
    templates = await _import("templates")
    await asyncio.to_thread(templates.compile_all)


async def _import(module: str) -> ModuleType:
    return await asyncio.to_thread(import_module, f"toolrouter.admin.console.{module}")
