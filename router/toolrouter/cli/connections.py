"""A read timeout for uvicorn's HTTP connections."""

import asyncio

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol


class TimedConnection(H11Protocol):
    """Drops a client that takes over `read_seconds` to send its request.

    uvicorn itself times out only between requests, so a half-sent one would stay open for ever.
    """

    read_seconds = 30.0
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._update_timer()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._update_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_timer()

    def shutdown(self) -> None:
        if self._timer:  # The request is still arriving, so there is no answer to finish.
            self.transport.abort()
        elif not self.transport.is_closing():
            super().shutdown()

    def _update_timer(self) -> None:
        is_http = self.transport.get_protocol() is self  # Not once it has become a WebSocket.
        is_reading = is_http and self.conn.their_state in (h11.IDLE, h11.SEND_BODY)
        if not is_reading:
            self._stop_timer()
        elif not self._timer:
            self._timer = self.loop.call_later(self.read_seconds, self.transport.abort)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
