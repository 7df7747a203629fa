"""The queue for the model's slots. A question that would miss its deadline does not wait."""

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

_NOTIFIED_PLACES = 8  # These are woken at each move. The rest poll, which costs less.


@dataclass(eq=False)
class Ticket:
    party: str  # The visitor or network that asked. Empty for the owner, who has no limit.
    place: int | None = None  # 0 is a slot, 1 the next in line, None not yet known.
    refusal: str = ""
    moved: asyncio.Event = field(default_factory=asyncio.Event)

    def refuse(self, why: str) -> None:
        self.refusal = why
        self.moved.set()


class Gate:
    """A semaphore for the model, with a waiting line that is bounded and fair between visitors."""

    def __init__(self, slots: int, queue: int) -> None:
        self.slots, self.queue = slots, queue
        self.hold_seconds = 0.0  # A moving average of how long a slot is held.
        self.tickets: list[Ticket] = []

    @asynccontextmanager
    async def slot(self, question: Question, waiting: Callable[[int], None]) -> AsyncIterator[None]:
        """Hold a slot, and report each place in line to `waiting`. It may raise `ModelError`."""
        ticket = Ticket("" if question.owner else party(question.client))
        self.tickets.append(ticket)
        try:
            self._changed()
            await self._wait(ticket, question, waiting)
            began = time.monotonic()
            yield
            # Not reached when the visitor leaves, which says nothing of the model's speed.
            held = time.monotonic() - began
            self.hold_seconds = 0.7 * (self.hold_seconds or held) + 0.3 * held
        finally:
            self.tickets.remove(ticket)
            self._changed()

    async def _wait(
        self, ticket: Ticket, question: Question, waiting: Callable[[int], None]
    ) -> None:
        reported_place, since = 0, 0.0
        while not ticket.refusal:
            if (place := ticket.place) is not None:
                waited = time.monotonic() - since if place == reported_place else 0
                served = min(waited, self.hold_seconds)
                needed = (math.ceil(place / self.slots) + 1) * self.hold_seconds - served
                # An idle model is always tried, or one slow turn would rule it out for ever.
                if (place or reported_place) and needed > question.seconds_left:
                    raise ModelError("The model could not get to it before the deadline.")
                if place == 0:
                    return
                if place != reported_place:
                    reported_place, since = place, time.monotonic()
                    waiting(place)
            ticket.moved.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(1 + reported_place / 100):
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
            if before is None or (before != ticket.place and place <= _NOTIFIED_PLACES):
                ticket.moved.set()
