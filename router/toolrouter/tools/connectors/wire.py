"""Sending one request to the owner's own server."""

import asyncio

import httpx

MAX_REPLY = 1024 * 1024


class Wire:
    """A bare transport. A client would share one visitor's cookies with the next, and log
    addresses that may hold a key."""

    def __init__(self) -> None:
        self._transport: httpx.AsyncHTTPTransport | None = None

    async def send(self, request: httpx.Request) -> tuple[httpx.Response, bytes]:
        """The response and its body, cut just past `MAX_REPLY`. The caller limits the time."""
        if self._transport is None:
            # A write sent as the server closes an idle connection would have an unknown outcome.
            limits = httpx.Limits(max_connections=100, max_keepalive_connections=0)
            self._transport = await asyncio.to_thread(httpx.AsyncHTTPTransport, limits=limits)
        request.headers["Accept-Encoding"] = "identity"  # A compressed reply has no known size.
        request.headers.setdefault("User-Agent", "toolrouter")
        response = await self._transport.handle_async_request(request)
        body = bytearray()
        try:
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > MAX_REPLY:
                    break
        finally:
            await response.aclose()
        return response, bytes(body)
