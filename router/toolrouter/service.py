"""The parts of a running assistant, and the stream of events that every face of it reads."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

from toolrouter.catalogue import Catalogue
from toolrouter.config import Settings
from toolrouter.conversations import Conversation, Conversations, person_of
from toolrouter.events import Delta, Done, Error, Event, Meta
from toolrouter.finish import endings
from toolrouter.gate import Gate
from toolrouter.knowledge import Knowledge
from toolrouter.loop import Loop, Planner
from toolrouter.model import Model
from toolrouter.protocol.prompts import openings
from toolrouter.question import Answerer, Layer, Question
from toolrouter.quota import Quota
from toolrouter.registry import Registry
from toolrouter.store import Store

log = logging.getLogger(__name__)
_VISITOR_TURNS = 40


class Service:
    """A feature plugs in through `install(service)`, by adding to the lists or replacing a part."""

    def __init__(self, settings: Settings, model: Model) -> None:
        self.settings, self.model = settings, model
        self.catalogue = Catalogue(settings.languages)
        self.quota = Quota(settings.quota)
        self.store = Store(settings.data, min(5, settings.deadline / 2))
        self.index_store = Store(settings.run.aside) if settings.run.aside else self.store
        self.knowledge = Knowledge(self.index_store, settings)
        self.registry = Registry(self.knowledge, self.store, settings)
        self.conversations = Conversations(self.store, settings.conversation_days)
        gate = Gate(settings.slots, settings.queue)
        self.loop = Loop(settings, model, self.registry, gate, Planner())
        model.warm_up = openings()

        self.layers: list[Layer] = []  # Around the loop, outermost first.
        self.observers: list[Callable[[Question], None]] = []  # Told of each ended question.
        self.openers: list[Callable[[], Awaitable[None]]] = []  # Awaited before any question.
        self.jobs: list[Callable[[], Coroutine[Any, Any, None]]] = [model.run]  # In the background.
        self.cleanup = AsyncExitStack()
        self.features: dict[str, Any] = {}  # What each `install` returned, by feature.
        self.abilities: set[str] = set()  # Told to the widget: "feedback", "handover", "push".
        self.troubles: set[str] = set()  # Any entry makes the health "degraded".

        self.demo = False
        self.indexing = False
        self.searchable = asyncio.Event()  # Set once there are pages, or the first indexing ends.
        self._starting: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> "Service":
        try:
            await self.start()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def start(self) -> None:
        """Start, or wait for the start that is under way."""
        self._starting = self._starting or asyncio.create_task(self._start())
        await asyncio.shield(self._starting)

    async def _start(self) -> None:
        for opener in self.openers:
            await opener()
        for job in (*self.jobs, self.conversations.expire):
            self.spawn(job())

    async def ready(self, patience: float = 10) -> None:
        """Wait for the model and the pages, and some seconds more for the index to be complete."""
        await self.searchable.wait()
        await self.model.settled()
        until = time.monotonic() + patience
        while self.indexing and time.monotonic() < until:  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.cleanup.aclose()
        await self.store.empty_log()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run something in the background, until the service closes."""

        def ended(task: asyncio.Task[Any]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (exc := task.exception()):
                log.error("A background job failed: %s", exc, exc_info=exc)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(ended)
        return task

    async def ask(
        self, question: Question, answerer: Answerer | None = None
    ) -> AsyncGenerator[Event, None]:
        """Yield meta, any tool events, deltas, and one done or error. Closing it stops the work.

        An `answerer` takes the place of the layers and the loop.
        """
        question.catalogue = self.catalogue
        question.deadline = min(question.deadline, question.started + self.settings.deadline)
        events: asyncio.Queue[Event] = asyncio.Queue()
        question.listeners.append(events.put_nowait)
        work = self.spawn(self._answer(question, answerer or self._layered()))
        try:
            while not isinstance(event := await events.get(), Done | Error):
                yield event
            yield event
        finally:
            work.cancel()

    def _layered(self) -> Answerer:
        answerer: Answerer = self.loop.answer
        for layer in reversed(self.layers):
            answerer = partial(_through, layer, answerer)
        return answerer

    async def _answer(self, question: Question, answerer: Answerer) -> None:
        conversation = await self.resume(question)
        question.emit(Meta(self.model.name, question.id, question.session))
        try:
            await self.warm(question)
            ending: Done | Error = await answerer(question)
        except Exception:
            log.exception("Answer %s failed.", question.id)
            ending = _salvage(question)
        except asyncio.CancelledError:
            self._tell(question)
            raise
        if isinstance(ending, Done):
            ending.incomplete |= any(step.result.cut for step in question.steps)
            if not any(isinstance(event, Delta) for event in question.events):
                question.emit(Delta(ending.text))
            conversation.turns += [
                {"role": "user", "content": question.text},
                {"role": "assistant", "content": ending.text},
            ]
            if not question.owner:
                del conversation.turns[:-_VISITOR_TURNS]
            await self._safely(self.conversations.save(conversation))
        question.emit(ending)
        self._tell(question)

    async def resume(self, question: Question) -> Conversation:
        """Give the question its conversation: a new one, unless `session` is this person's."""
        known = question.session and await self._safely(self.conversations.load(question.session))
        person = person_of(question)
        conversation = known if known and known.person == person else Conversation(person)
        conversation.turns = question.history[:] or conversation.turns
        question.session, question.notes = conversation.id, conversation.notes
        question.history = conversation.turns[:]
        return conversation

    async def warm(self, question: Question) -> None:
        """Just after launch, a moment's wait saves a needless decline or quote."""
        remote = self.settings.model_url or self.settings.model_api == "ollama"
        with suppress(TimeoutError):
            async with asyncio.timeout(min(3, question.seconds_left / 4)):
                await self.searchable.wait()
                if remote:
                    await self.model.settled()

    async def _safely(self, work: Awaitable[Conversation | None]) -> Conversation | None:
        try:
            return await work
        except Exception:
            log.exception("A conversation could not be read or kept.")
            return None

    def _tell(self, question: Question) -> None:
        for observer in self.observers:
            try:
                observer(question)
            except Exception:
                log.exception("Answer %s could not be recorded.", question.id)


async def _through(layer: Layer, inner: Answerer, question: Question) -> Done:
    return await layer(question, inner)


def _salvage(question: Question) -> Done | Error:
    """The best that is left after a fault of our own."""
    if text := "".join(event.text for event in question.events if isinstance(event, Delta)):
        return endings.written(question, text, incomplete=True)
    if any(step.found for step in question.steps):
        return endings.quoted(question.steps)
    return Error(question.say("answer.failed"), "internal")
