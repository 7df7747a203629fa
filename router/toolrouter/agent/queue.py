"""The line of questions waiting for the model: first come, first served, and none in vain."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from toolrouter.errors import ModelError
from toolrouter.question import Question
from toolrouter.quota import party

_NEAR = 8  # Places that hear of each move at once. The rest look now and then, which costs less.


@dataclass(eq=False)
class Ticket:
    party: str  # Empty for the owner, whose share has no limit.
    place: int | None = None  # 0 is a slot, 1 the next in line, None not yet known.
    refusal: str = ""
    moved: asyncio.Event = field(default_factory=asyncio.Event)

    def refuse(self, why: str) -> None:
        self.refusal = why
        self.moved.set()


class Gate:
    def __init__(self, slots: int, queue: int) -> None:
        self.slots, self.queue = slots, queue
        self.turn = 0.0  # Seconds for which a slot was lately held.
        self.tickets: list[Ticket] = []

    @asynccontextmanager
    async def slot(self, question: Question, waiting: Callable[[int], None]) -> AsyncIterator[None]:
        """Hold a slot, telling `waiting` each place in line. A `ModelError` means: quote."""
        ticket = Ticket("" if question.owner else party(question.client))
        self.tickets.append(ticket)
        try:
            self._changed()
            await self._wait(ticket, question, waiting)
            began = time.monotonic()
            yield
            # Not reached when the visitor leaves, which says nothing of the model's speed.
            held = time.monotonic() - began
            self.turn = 0.7 * self.turn + 0.3 * held if self.turn else held
        finally:
            self.tickets.remove(ticket)
            self._changed()

    async def _wait(
        self, ticket: Ticket, question: Question, waiting: Callable[[int], None]
    ) -> None:
        told, since = 0, 0.0
        while not ticket.refusal:
            if (place := ticket.place) is not None:
                served = min(time.monotonic() - since, self.turn) if place == told else 0
                needed = (math.ceil(place / self.slots) + 1) * self.turn - served
                # An idle model is always tried, or one slow turn would rule it out for ever.
                if (place or told) and needed > question.seconds_left:
                    raise ModelError("The model could not get to it before the deadline.")
                if place == 0:
                    return
                if place != told:
                    told, since = place, time.monotonic()
                    waiting(place)
            ticket.moved.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(1 + told / 100):
                    await ticket.moved.wait()
        raise ModelError(ticket.refusal)

    def _changed(self) -> None:
        self._arrange(self.tickets)

    def _arrange(self, line: list[Ticket]) -> None:
        """Give each ticket its place. No one party may fill the queue."""
        # An office behind one address still gets its turns.
        share = max(10, self.queue // 3, 3 * self.slots)
        held: Counter[str] = Counter()
        queued: dict[Ticket, int] = {}  # With how many of its party wait ahead of it.
        for ticket in line[self.slots :]:
            if held[ticket.party] >= share:
                ticket.refuse("This visitor has too many questions waiting.")
            else:
                queued[ticket] = held[ticket.party]
                held[ticket.party] += bool(ticket.party)
        while len(queued) > self.queue:  # Whoever has most waiting gives up the latest.
            surplus = max(reversed(queued), key=queued.__getitem__)
            surplus.refuse("The queue is full.")
            del queued[surplus]
        for place, ticket in enumerate([*line[: self.slots], *queued], 1 - self.slots):
            before, ticket.place = ticket.place, max(0, place)
            if before is None or (before != ticket.place and place <= _NEAR):
                ticket.moved.set()
