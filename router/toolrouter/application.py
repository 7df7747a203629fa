"""The routes of every feature that is on, behind one front door."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolrouter.errors import Refusal
from toolrouter.server import (
    chat,
    confirm,
    feedback,
    lookups,
    openapi,
    pages,
    pulse,
    socket,
    suggest,
)
from toolrouter.server.access import bearer, check_origin
from toolrouter.server.identify import Identify, with_login
from toolrouter.server.owner import limit_guesses
from toolrouter.server.proxies import ProxyWatch
from toolrouter.server.responses import refused
from toolrouter.service import Service

_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST",
    "Access-Control-Allow-Headers": (
        "Authorization, Content-Type, Last-Event-ID, Mcp-Protocol-Version, Mcp-Method, Mcp-Name"
    ),
    "Access-Control-Max-Age": "7200",
}


def build_app(service: Service, identify: Identify | None = None) -> Starlette:
    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with service:
            yield

    async def on_refusal(_: Request, exc: Exception) -> Response:
        assert isinstance(exc, Refusal)
        return refused(exc)

    modules = [chat, lookups, suggest, confirm, feedback, openapi, pulse, socket]
    if service.settings.serve_mcp:
        from toolrouter.server import mcp

        modules.append(mcp)
    if service.settings.admin_token:
        from toolrouter.admin.console import routes as console
        from toolrouter.server import debug, metrics, publishing

        modules += [debug, metrics, publishing, console]
    if service.demo:
        from toolrouter.server import demo_shop as shop

        modules.append(shop)
    return Starlette(
        routes=[route for module in (*modules, pages) for route in module.routes(service)],
        middleware=[Middleware(FrontDoor, service, identify)],
        exception_handlers={Refusal: on_refusal},
        lifespan=lifespan,
    )


class FrontDoor:
    """Starts a mounted service, which gets no lifespan, and lets in the allowed origins."""

    def __init__(self, app: ASGIApp, service: Service, identify: Identify | None) -> None:
        self.app, self.service, self.proxies = app, service, ProxyWatch(service)
        self._turnstile = asyncio.Lock()
        self.identify = identify

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            await self.service.start()
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if self.identify and path.startswith(("/agent/", "/ws/")) and not path.endswith(".js"):
            scope = await with_login(scope, self.service, self.identify)
        if scope["type"] != "http" or not path.startswith("/agent/") or path.endswith(".js"):
            return await self.app(scope, receive, send)
        if path == "/agent/chat":
            # A crowd let in at once would fill each turn of the loop, and health would wait for it.
            async with self._turnstile:
                await asyncio.sleep(0)
        self.proxies.see(connection := HTTPConnection(scope))

        async def send_readable(message: Message) -> None:
            # A refused page may read its refusal too, so that the widget can say what is wrong.
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.add_vary_header("Origin")
                if origin := connection.headers.get("origin"):
                    headers["Access-Control-Allow-Origin"] = origin
                    headers["Access-Control-Expose-Headers"] = "Retry-After"
            await send(message)

        app = Response(None, 204, _PREFLIGHT) if scope["method"] == "OPTIONS" else self.app
        try:
            check_origin(connection, self.service.settings)
            limit_guesses(connection, self.service, bearer(connection))
        except Refusal as refusal:
            app = refused(refusal)
        return await app(scope, receive, send_readable)
