"""Starting the parts of a service, running their background jobs, and closing them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack
from typing import Any

Spawn = Callable[[Coroutine[Any, Any, Any]], asyncio.Task[Any]]
log = logging.getLogger(__name__)


class Lifecycle:
    def __init__(self) -> None:
        self.on_start: list[Callable[[], Awaitable[None]]] = []  # Awaited in order.
        self.jobs: list[Callable[[], Coroutine[Any, Any, None]]] = []  # Run after those.
        self.on_close = AsyncExitStack()
        self._starting: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    async def start(self) -> None:
        """Start, or wait for the start that is under way."""
        self._starting = self._starting or asyncio.create_task(self._start())
        await asyncio.shield(self._starting)

    async def _start(self) -> None:
        for step in self.on_start:
            await step()
        for job in self.jobs:
            self.spawn(job())

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.on_close.aclose()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run something in the background, until it ends or the service closes."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (exc := task.exception()):
            log.error("A background job failed: %s", exc, exc_info=exc)
