"""The middleware before every route: lazy start-up, sign-in, the origin check and CORS."""

import asyncio

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolrouter.errors import Refusal
from toolrouter.lifecycle import Lifecycle
from toolrouter.server.access import Access, bearer, check_origin
from toolrouter.server.identify import Identify, identify_visitor
from toolrouter.server.proxies import ProxyWatch
from toolrouter.server.responses import refused

_PREFLIGHT_HEADERS = {
    "Access-Control-Allow-Methods": "GET, POST",
    "Access-Control-Allow-Headers": (
        "Authorization, Content-Type, Last-Event-ID, Mcp-Protocol-Version, Mcp-Method, Mcp-Name"
    ),
    "Access-Control-Max-Age": "7200",
}


class AccessMiddleware:
    def __init__(
        self,
        app: ASGIApp,
        lifecycle: Lifecycle,
        access: Access,
        proxies: ProxyWatch,
        identify: Identify | None,
    ) -> None:
        self._app, self._lifecycle, self._access = app, lifecycle, access
        self._proxies, self._identify = proxies, identify
        self._admission = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":  # A mounted application has no lifespan, so it starts here.
            await self._lifecycle.start()
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        is_script = path.endswith(".js")
        if self._identify and path.startswith(("/agent/", "/ws/")) and not is_script:
            scope = await identify_visitor(scope, self._access, self._identify)
        if scope["type"] != "http" or not path.startswith("/agent/") or is_script:
            return await self._app(scope, receive, send)
        if path == "/agent/chat":
            # Admit one question per event loop iteration, so that a burst delays no health check.
            async with self._admission:
                await asyncio.sleep(0)
        connection = HTTPConnection(scope)
        self._proxies.observe(connection)

        async def send_with_cors(message: Message) -> None:
            # A refused origin gets the headers too, so that the widget can show the error.
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.add_vary_header("Origin")
                if origin := connection.headers.get("origin"):
                    headers["Access-Control-Allow-Origin"] = origin
                    headers["Access-Control-Expose-Headers"] = "Retry-After"
            await send(message)

        app = Response(None, 204, _PREFLIGHT_HEADERS) if scope["method"] == "OPTIONS" else self._app
        try:
            check_origin(connection, self._access.settings.origins)
            self._access.limit_guesses(connection, bearer(connection))
        except Refusal as refusal:
            app = refused(refusal)
        return await app(scope, receive, send_with_cors)
