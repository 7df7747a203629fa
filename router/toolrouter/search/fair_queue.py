"""Searches take turns by visitor, so that one visitor's many requests cannot stall another's."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakValueDictionary

from toolrouter.machine import cores
from toolrouter.quota import party

T = TypeVar("T")


class FairQueue:
    def __init__(self) -> None:
        self._workers = ThreadPoolExecutor(min(cores(), 4), "search")
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(self, client: str, work: Callable[[], T]) -> T:
        """Do the work in a thread. Each client has one place in the workers' line at a time."""
        async with self._turns.setdefault(party(client), asyncio.Lock()):
            return await asyncio.wrap_future(self._workers.submit(work))
