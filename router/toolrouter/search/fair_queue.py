"""Searches take turns by visitor, so that one visitor's many requests cannot stall another's."""

import asyncio
import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakValueDictionary

from toolrouter.machine import cores
from toolrouter.quota import party
from toolrouter.search.native import release_freed_memory

T = TypeVar("T")
# In searches. Without it, the allocator keeps 85 MB after a hundred long searches.
RELEASE_MEMORY_EVERY = 10


class FairQueue:
    def __init__(self) -> None:
        self._workers = ThreadPoolExecutor(min(cores(), 4), "search")
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._numbers = itertools.count(1)

    async def run(self, client: str, work: Callable[[], T]) -> T:
        """Do the work in a thread. Each client has one place in the workers' line at a time."""
        async with self._turns.setdefault(party(client), asyncio.Lock()):
            future = self._workers.submit(work)
            if next(self._numbers) % RELEASE_MEMORY_EVERY == 0:
                self._workers.submit(release_freed_memory)
            return await asyncio.wrap_future(future)
