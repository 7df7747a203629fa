"""One generation for identical first questions: shared while it runs, and then remembered."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Hashable
from copy import deepcopy
from dataclasses import dataclass, field, replace

from toolrouter.events import Delta, Done, Event, Json, Meta, Step
from toolrouter.question import Answerer, Question
from toolrouter.service import Service

CAPACITY = 500
LIFETIME = 3600  # Seconds, so that one poor answer is not repeated all day.


def install(service: Service) -> "Reuse":
    reuse = Reuse(service)
    service.layers.append(reuse.answer)
    return reuse


@dataclass
class Outcome:
    """A private copy of how a question ended. Outer layers go on to change the original."""

    source: str
    steps: list[Step]
    done: Done
    notes: Json
    made: float = field(default_factory=time.monotonic)

    def give(self, question: Question, how: str) -> Done:
        question.notes.update(deepcopy(self.notes))
        question.note("reuse", how=how, source=self.source)
        done = deepcopy(self.done)
        done.extra[how] = True
        return done


@dataclass
class Flight:
    """A generation under way, for as long as anyone waits for it."""

    first: Question
    work: asyncio.Task[Outcome]
    riders: int = 0


class Reuse:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._version: Hashable = None
        self._kept: OrderedDict[Hashable, Outcome] = OrderedDict()
        self._flights: dict[Hashable, Flight] = {}

    async def answer(self, question: Question, inner: Answerer) -> Done:
        if not self._stands_alone(question):
            return await inner(question)
        key = await self._key(question)
        if (kept := self._kept.get(key)) and time.monotonic() - kept.made < LIFETIME:
            self._kept.move_to_end(key)
            for step in kept.steps:
                question.emit(step)
            return kept.give(question, "cached")

        flight = self._flights.get(key)
        if flight is None or flight.work.done():
            work = asyncio.create_task(self._generate(key, question, inner))
            flight = self._flights[key] = Flight(question, work)
        elif question.deadline < flight.first.deadline:
            return await inner(question)
        flight.riders += 1
        try:
            if question is flight.first:
                return deepcopy((await asyncio.shield(flight.work)).done)
            done = await self._follow(flight, question)
        finally:
            await self._leave(key, flight)
        return done or await _alone(question, inner)

    def _stands_alone(self, question: Question) -> bool:
        """Whether its words are all that the answer depends on, and there is a model to spare."""
        service = self._service
        personal = question.owner and (
            service.settings.is_personal
            or any(tool.personal for tool in service.registry.tools.values())
        )
        context = question.history or question.background or question.notes or question.planned
        return service.model.state != "none" and not personal and not context

    async def _key(self, question: Question) -> Hashable:
        service = self._service
        # Search improves when the vectors are complete, so that counts as a change too.
        version = await asyncio.to_thread(service.knowledge.version), service.indexing
        if version != self._version:
            self._version = version
            self._kept.clear()
        # Letter case stays: megabits are not megabytes.
        words = " ".join(question.text.split())
        return version, service.model.name, words, question.large, bool(question.visitor)

    async def _generate(self, key: Hashable, question: Question, inner: Answerer) -> Outcome:
        ready = self._service.model.state == "ready"
        done = await inner(question)
        outcome = Outcome(question.id, question.steps, done, deepcopy(question.notes))
        if ready and all(map(self._public, outcome.steps)) and _is_best(question, done):
            self._kept[key] = outcome
            if len(self._kept) > CAPACITY:
                self._kept.popitem(last=False)
        return outcome

    async def _follow(self, flight: Flight, question: Question) -> Done | None:
        """Pass on the first asker's events. None once the answer turns out to be theirs alone."""
        first = flight.first
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        for past in first.events:
            if not isinstance(past, Meta) or (past.queue and past is first.events[-1]):
                events.put_nowait(past)
        first.listeners.append(events.put_nowait)
        flight.work.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                if isinstance(event, Step) and not self._public(event):
                    return None
                if isinstance(event, Meta):
                    question.emit(replace(event, id=question.id, session=question.session))
                elif isinstance(event, Step | Delta):
                    question.emit(event)
        finally:
            first.listeners.remove(events.put_nowait)
        outcome = flight.work.result()
        if outcome.done.kind in ("confirm", "clarify"):
            return None
        question.trace += [note | {"called": False} for note in _notes(first, "fallback")]
        return outcome.give(question, "shared")

    async def _leave(self, key: Hashable, flight: Flight) -> None:
        flight.riders -= 1
        if flight.riders == 0:
            if self._flights.get(key) is flight:
                del self._flights[key]
            if flight.work.cancel():
                await asyncio.wait([flight.work])

    def _public(self, step: Step) -> bool:
        """Whether anyone would get this result, at any time."""
        tool = self._service.registry.tools.get(step.tool)
        if tool is None or tool.needs_visitor or tool.personal or tool.writes:
            return False
        return step.ok and tool.cacheable


def _is_best(question: Question, done: Done) -> bool:
    """Whether the model was used, and asking it again would do no better."""
    if done.incomplete or not done.grounded or _notes(question, "fallback"):
        return False
    exact = done.kind == "quoted" and any(step.result.final for step in question.steps)
    return bool(_notes(question, "model")) and (exact or done.kind == "written")


def _notes(question: Question, what: str) -> list[Json]:
    return [note for note in question.trace if note["what"] == what]


async def _alone(question: Question, inner: Answerer) -> Done:
    """Start afresh, without showing a step twice."""
    shown = question.steps

    def show(event: Event) -> None:
        if event not in shown:
            question.emit(event)

    return await inner(replace(question, events=[], listeners=[show]))
