"""Sending one HTTP request to the owner's API or webhook."""

import asyncio

import httpx

MAX_RESPONSE_BYTES = 1024 * 1024


class Transport:
    """Sends requests without an `httpx` client.

    A client would share one visitor's cookies with the next, and log URLs that may hold a key.
    """

    def __init__(self) -> None:
        self._transport: httpx.AsyncHTTPTransport | None = None

    async def send(self, request: httpx.Request) -> tuple[httpx.Response, bytes]:
        """The response, and its body up to just past the size limit. The caller sets a timeout."""
        if self._transport is None:
            # No keep-alive: a write sent as the server closes an idle connection would have an
            # unknown outcome.
            limits = httpx.Limits(max_connections=100, max_keepalive_connections=0)
            self._transport = await asyncio.to_thread(httpx.AsyncHTTPTransport, limits=limits)
        request.headers["Accept-Encoding"] = "identity"  # Compression would defeat the size limit.
        request.headers.setdefault("User-Agent", "toolrouter")
        response = await self._transport.handle_async_request(request)
        body = bytearray()
        try:
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    break
        finally:
            await response.aclose()
        return response, bytes(body)
