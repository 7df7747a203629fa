"""The stream of events that every interface reads, and the conversation around each answer."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field

from toolrouter.agent import endings, finishing
from toolrouter.agent.agent import Agent
from toolrouter.agent.pastes import PLACEHOLDER, without_blocks
from toolrouter.agent.streaming import streamed_text
from toolrouter.conversation import Conversation
from toolrouter.events import Done, Error, Event, Json, Meta
from toolrouter.language.catalogue import Catalogue
from toolrouter.language.detection import language_of
from toolrouter.lifecycle import Spawn
from toolrouter.question import Answerer, Question
from toolrouter.status import Status
from toolrouter.storage.conversations import Conversations

Hook = Callable[[Question], None]
log = logging.getLogger(__name__)


@dataclass
class Answers:
    """The request pipeline: load the conversation, run the agent, stream its events, and save."""

    agent: Agent
    conversations: Conversations
    catalogue: Catalogue
    language_of_page: Callable[[str], str]  # Of the whole site, if the address is empty.
    status: Status
    spawn: Spawn
    on_arrival: list[Hook] = field(default_factory=list)  # Before its conversation is read.
    add_facts: Hook | None = None  # Gives the owner's question what is remembered. It may block.
    on_end: list[Hook] = field(default_factory=list)

    async def ask(
        self, question: Question, answerer: Answerer | None = None
    ) -> AsyncGenerator[Event, None]:
        """Yield meta, any tool events, deltas, and one done or error. Closing it stops the work.

        An `answerer` takes the place of the agent, to report an action.
        """
        question.catalogue = self.catalogue
        question.deadline = min(question.deadline, question.started + self.agent.settings.deadline)
        with question.listening() as events:
            question.work = self.spawn(self._run(question, answerer or self.agent.answer))
            while not isinstance(event := await events.get(), Done | Error):
                yield event
            yield event

    async def confirm(
        self, question: Question, card_id: str, approve: bool
    ) -> AsyncGenerator[Event, None]:
        """Approve or refuse a card, and return the events of the outcome.

        A card that cannot be decided raises `Refusal` here, before any event.
        """
        question.catalogue = self.catalogue
        report = await self.agent.confirmations.decide(question, card_id, approve)
        return self.ask(question, report)

    async def card_states(self, question: Question) -> Json:
        await self.resume(question)
        return await self.agent.confirmations.states(question)

    async def resume(self, question: Question) -> None:
        """Give the question its conversation: a new one, unless `session` is this person's."""
        conversation = await self._load(question.session)
        if not conversation or conversation.person != question.person:
            conversation = Conversation(question.person)
        if question.history:
            conversation.replace_turns(question.history)
        question.conversation, question.session = conversation, conversation.id
        question.history = conversation.messages
        question.language = await asyncio.to_thread(self._language, question)

    async def _run(self, question: Question, answerer: Answerer) -> None:
        _call_all(self.on_arrival, question)
        await self.resume(question)
        question.emit(Meta(self.agent.model.name, question.id, question.session))
        self.status.under_way.add(question.id)
        try:
            ending = await self._ending(question, answerer)
            if isinstance(ending, Done):
                ending = finishing.finish(question, ending, self.agent.tools.offered(question))
                await self._save(question, ending)
            question.emit(ending)
        except asyncio.CancelledError:
            # The visitor may have followed a source, and their next question builds on this one.
            if any(step.found for step in question.steps):
                self.spawn(self._save(question, endings.quoted(question.steps)))
            raise
        finally:
            self.status.under_way.discard(question.id)
            _call_all(self.on_end, question)

    async def _ending(self, question: Question, answerer: Answerer) -> Done | Error:
        try:
            await self.status.wait_briefly(question.seconds_left)
            await self.agent.confirmations.states(question)
            if self.add_facts and question.owner:
                await asyncio.to_thread(self.add_facts, question)
            done = await answerer(question)
            done.cards = await self.agent.confirmations.states(question) or None
        except Exception:
            log.exception("Answer %s failed.", question.id)
            return _ending_after_crash(question)
        return done

    def _language(self, question: Question) -> str:
        """The message's language. One too short to tell has the conversation's, or the page's."""
        self.catalogue.site_language = self.language_of_page("")
        language = self.language_of_page(question.page)
        turns = question.conversation.turns
        texts = [turn.content for turn in turns if turn.role == "user" and not turn.is_button][-4:]
        if not question.call:  # A button's arguments are in no language.
            texts.append(question.text)
        for text in texts:
            language = language_of(without_blocks(text).replace(PLACEHOLDER, " "), language)
        return language

    async def _load(self, session: str) -> Conversation | None:
        try:
            return await self.conversations.load(session) if session else None
        except Exception:
            log.exception("A conversation could not be read.")
            return None

    async def _save(self, question: Question, done: Done) -> None:
        finishing.add_to_conversation(question, done, self.agent.tools.offered(question))
        try:
            await self.conversations.save(question.conversation)
        except Exception:
            log.exception("A conversation could not be saved.")


def _call_all(hooks: list[Hook], question: Question) -> None:
    for hook in hooks:
        try:
            hook(question)
        except Exception:
            log.exception("Answer %s could not be recorded.", question.id)


def _ending_after_crash(question: Question) -> Done | Error:
    """The text that was already streamed, or else a quote of what was found, or else an error."""
    if text := streamed_text(question):
        return Done(text, "written", endings.quoted(question.steps).refs, incomplete=True)
    if any(step.found for step in question.steps):
        return endings.quoted(question.steps)
    return Error(question.say("answer.failed"), "internal")
