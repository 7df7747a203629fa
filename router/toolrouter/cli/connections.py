"""HTTP connections that cannot be held open by a request that never ends."""

import asyncio

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol


class TimedConnection(H11Protocol):
    """uvicorn times only the pause between requests, and waits for ever within one."""

    read_seconds = 30.0
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._keep_time()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._keep_time()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_timer()

    def shutdown(self) -> None:
        if self._timer:
            self.transport.abort()
        elif not self.transport.is_closing():
            super().shutdown()

    def _keep_time(self) -> None:
        is_http = self.transport.get_protocol() is self  # Not once it has become a WebSocket.
        if not (is_http and self.conn.their_state in (h11.IDLE, h11.SEND_BODY)):
            self._stop_timer()
        elif not self._timer:
            self._timer = self.loop.call_later(self.read_seconds, self.transport.abort)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
