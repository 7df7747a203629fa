"""The parts of a running assistant, and the stream of events that every face of it reads."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Any

from toolrouter.agent import endings, finishing
from toolrouter.agent.pending import Claims, StoredClaims
from toolrouter.agent.small_prompts import openings
from toolrouter.config import Settings
from toolrouter.conversation import Conversation
from toolrouter.errors import Refusal
from toolrouter.events import Delta, Done, Error, Event, Meta
from toolrouter.language.catalogue import Catalogue
from toolrouter.language.detection import language_of
from toolrouter.models import Model
from toolrouter.models.queue import Gate
from toolrouter.question import Answerer, Question, Reach
from toolrouter.quota import Quota
from toolrouter.search import Search
from toolrouter.storage.conversations import Conversations, person_of
from toolrouter.storage.store import Store
from toolrouter.tools import Registry

if TYPE_CHECKING:
    from toolrouter.admin.monitoring.monitor import Monitor
    from toolrouter.admin.records.keeping import Records
    from toolrouter.agent.agent import Agent
    from toolrouter.ingest.indexer import Indexer
    from toolrouter.models.budget import TokenBudget
    from toolrouter.personal.memory import Memory
    from toolrouter.personal.reminders import Reminders
    from toolrouter.personal.summaries import Summaries
    from toolrouter.search.writer import QuestionWriter
    from toolrouter.tools.connectors.shop import Shop

log = logging.getLogger(__name__)


class Service:
    """What every face asks its questions of. `assembly.assemble` builds the optional parts."""

    allowance: "TokenBudget | None" = None
    indexer: "Indexer | None" = None
    shop: "Shop | None" = None
    monitor: "Monitor | None" = None
    records: "Records | None" = None
    memory: "Memory | None" = None
    reminders: "Reminders | None" = None
    summaries: "Summaries | None" = None
    question_writer: "QuestionWriter | None" = None
    made_token: str | None = None  # The `admin_token`, if personal use needed one to be made.
    agent: "Agent"

    def __init__(self, settings: Settings, model: Model) -> None:
        self.settings, self.model = settings, model
        self.catalogue = Catalogue(settings.languages)
        self.quota = Quota(settings.quota)
        self.store = Store(settings.data, min(5, settings.deadline / 2))
        self.index_store = Store(settings.run.aside) if settings.run.aside else self.store
        self.search = Search(self.index_store, settings, self.store)
        self.troubles: set[str] = set()  # Any entry makes the health "degraded".
        self.registry = Registry(self.search, self.store, settings, self.troubles, model)
        self.conversations = Conversations(self.store, settings.conversation_days)
        self.gate = Gate(settings.slots, settings.queue)
        self.claims: Claims = StoredClaims(self.store)
        model.configure(settings)
        model.warm_up = openings()

        self.observers: list[Callable[[Question], None]] = []  # Only watch ended questions.
        self.openers: list[Callable[[], Awaitable[None]]] = []  # Awaited before any question.
        self.jobs: list[Callable[[], Coroutine[Any, Any, None]]] = [model.run]  # In the background.
        self.cleanup = AsyncExitStack()
        self.under_way: set[str] = set()  # The ids of the answers that have not ended.
        self.connecting: list[asyncio.Event] = []  # Each is set once a server of tools was tried.
        self.abilities: set[str] = set()  # Told to the widget: "feedback", "handover", "push".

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
        servers = self.settings.mcp.values()  # One that is slow to answer adds its tools later.
        expected = [tool.name or name for server in servers for name, tool in server.tools.items()]
        self.registry.check_lookups(expected)
        for job in (*self.jobs, self.conversations.expire, self._prepare):
            self.spawn(job())

    async def _prepare(self) -> None:
        """Embed the examples of tools and intents before the first question needs them."""
        await self.ready(patience=60)
        await asyncio.to_thread(self.agent.tools.prepare, Reach.PUBLIC)
        await asyncio.to_thread(self.agent.intents.prepare)
        if self.agent.personal:
            await asyncio.to_thread(self.agent.tools.prepare, Reach.PERSONAL)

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
        for store in {self.store, self.index_store}:
            await store.close()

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

        An `answerer` takes the place of the agent, to report an action.
        """
        question.catalogue = self.catalogue
        question.deadline = min(question.deadline, question.started + self.settings.deadline)
        with question.listening() as events:
            question.work = self.spawn(self._attend(question, answerer or self.agent.answer))
            while not isinstance(event := await events.get(), Done | Error):
                yield event
            yield event

    def need_index(self) -> "Indexer":
        """The indexer, for what cannot work with an owner's own search."""
        if not self.indexer:
            why = "This site has a `kb_search` tool of its own, so no pages are indexed here."
            raise Refusal(409, "own_search", why)
        return self.indexer

    async def _attend(self, question: Question, answerer: Answerer) -> None:
        """Everything around an answer: its conversation, its first and last event, its record."""
        if self.summaries:  # Before the conversation is read, or saving it would undo a summary.
            self.summaries.give_way()
        await self.resume(question)
        question.emit(Meta(self.model.name, question.id, question.session))
        self.under_way.add(question.id)
        try:
            ending = await self._ending(question, answerer)
            if isinstance(ending, Done):
                ending = finishing.finish(question, ending, self.registry.offered(question.reach))
                await self._keep(question, ending)
            question.emit(ending)
        except asyncio.CancelledError:
            # The visitor may have followed a source, and their next question builds on this one.
            if any(step.found for step in question.steps):
                self.spawn(self._keep(question, endings.quoted(question.steps)))
            raise
        finally:
            self.under_way.discard(question.id)
            self._tell(question)

    async def _ending(self, question: Question, answerer: Answerer) -> Done | Error:
        try:
            await self.warm(question)
            await self.agent.confirmations.states(question)
            if self.memory and question.owner:
                question.facts = await asyncio.to_thread(
                    self.memory.for_model, question, self.model.capable
                )
            done = await answerer(question)
            done.cards = await self.agent.confirmations.states(question) or None
        except Exception:
            log.exception("Answer %s failed.", question.id)
            return _salvage(question)
        return done

    async def _keep(self, question: Question, done: Done) -> None:
        finishing.keep(question, done, self.registry.offered(question.reach))
        await self._safely(self.conversations.save(question.conversation))

    async def resume(self, question: Question) -> None:
        """Give the question its conversation: a new one, unless `session` is this person's."""
        known = question.session and await self._safely(self.conversations.load(question.session))
        person = person_of(question)
        conversation = known if known and known.person == person else Conversation(person)
        if question.history:
            conversation.replace_turns(question.history)
        question.conversation, question.session = conversation, conversation.id
        question.history = conversation.messages
        question.language = await asyncio.to_thread(self._language, question)

    def _language(self, question: Question) -> str:
        """The message's own. One too short to tell has the conversation's, or the page's."""
        self.catalogue.site_language = self.search.language()
        language = self.search.language(question.page)
        earlier = [turn["content"] for turn in question.history[-8:] if turn["role"] == "user"]
        for text in (*earlier, "" if question.call else question.text):  # Arguments say nothing.
            language = language_of(text, language)
        return language

    async def warm(self, question: Question) -> None:
        """Just after launch, a moment's wait saves a needless decline or quote."""
        with suppress(TimeoutError):
            async with asyncio.timeout(min(3, question.seconds_left / 4)):
                await self.searchable.wait()
                if self.settings.has_model_server:
                    await self.model.settled()
        with suppress(TimeoutError):
            async with asyncio.timeout(min(10, question.seconds_left / 4)):
                for tried in self.connecting:
                    await tried.wait()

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


def _salvage(question: Question) -> Done | Error:
    """The best that is left after a fault of our own."""
    if text := "".join(event.text for event in question.events if isinstance(event, Delta)):
        return Done(text, "written", endings.quoted(question.steps).refs, incomplete=True)
    if any(step.found for step in question.steps):
        return endings.quoted(question.steps)
    return Error(question.say("answer.failed"), "internal")
