"""The console's routes. Its pages are imported once start-up is over."""

import asyncio
from importlib import import_module

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.admin.console import sessions
from toolrouter.admin.console.parts import Parts

_FRONT = "toolrouter.admin.console.front"


def routes(parts: Parts) -> list[BaseRoute]:
    parts.store.define(sessions.TABLE)
    parts.lifecycle.jobs.append(_warm)

    async def serve(request: Request) -> Response:
        front = await asyncio.to_thread(import_module, _FRONT)
        response: Response = await front.respond(request, parts)
        return response

    paths = ("/admin", "/admin/", "/admin/{page}")
    return [Route(path, serve, methods=["GET", "POST"]) for path in paths]


async def _warm() -> None:
    """The pages load once start-up is over, so that neither it nor the owner waits for them."""
    await asyncio.sleep(3)
    await asyncio.to_thread(import_module, _FRONT)
    await asyncio.to_thread(import_module("toolrouter.admin.console.visit").compile_templates)
