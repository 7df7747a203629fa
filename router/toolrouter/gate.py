"""The line of questions waiting for the model: first come, first served."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from toolrouter.errors import ModelError
from toolrouter.question import Question


class Gate:
    def __init__(self, slots: int, queue: int) -> None:
        self.slots, self.queue = slots, queue
        self._line: list[asyncio.Event] = []  # The first `slots` of them are at the model.

    @asynccontextmanager
    async def slot(self, question: Question, waiting: Callable[[int], None]) -> AsyncIterator[None]:
        """Hold a slot, telling `waiting` each place in line. A `ModelError` means: quote."""
        if len(self._line) >= self.slots + self.queue:
            raise ModelError("The queue is full.")
        moved = asyncio.Event()
        self._line.append(moved)
        try:
            told = 0
            while (place := self._line.index(moved) - self.slots + 1) > 0:
                if place != told:
                    waiting(told := place)
                moved.clear()
                await moved.wait()
            yield
        finally:
            self._line.remove(moved)
            for other in self._line:
                other.set()
