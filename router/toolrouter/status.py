"""Whether the service is ready and healthy. Its parts report here, and its interfaces read it."""

import asyncio
import time
from contextlib import suppress

from toolrouter.models import Model


class Status:
    def __init__(self, model: Model, has_model_server: bool) -> None:
        self._model, self._has_model_server = model, has_model_server
        self.demo = False
        self.indexing = False
        self.searchable = asyncio.Event()  # Set once there are pages, or the first indexing ends.
        self.connecting: list[asyncio.Event] = []  # Each is set once an MCP server was tried.
        self.troubles: set[str] = set()  # The names of the parts that are failing.
        self.under_way: set[str] = set()  # The ids of the answers that have not ended.

    @property
    def is_degraded(self) -> bool:
        return self._model.state == "down" or bool(self.troubles)

    async def ready(self, timeout: float = 10) -> None:
        """Wait for the model and the first pages, then up to `timeout` for the whole index."""
        await self.searchable.wait()
        await self._model.settled()
        until = time.monotonic() + timeout
        while self.indexing and time.monotonic() < until:  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def wait_briefly(self, seconds_left: float) -> None:
        """Give a service that has just started a moment, so that it does not decline needlessly."""
        with suppress(TimeoutError):
            async with asyncio.timeout(min(3, seconds_left / 4)):
                await self.searchable.wait()
                if self._has_model_server:
                    await self._model.settled()
        with suppress(TimeoutError):
            async with asyncio.timeout(min(10, seconds_left / 4)):
                for tried in self.connecting:
                    await tried.wait()
