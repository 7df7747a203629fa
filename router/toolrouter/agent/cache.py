"""The answer cache. Identical first questions share an answer while it streams, and afterwards."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from datetime import date

from toolrouter.events import Delta, Done, Error, Json, Meta, Step
from toolrouter.models import Model
from toolrouter.question import Question, ToolAccess
from toolrouter.tools import Registry

CAPACITY = 500
LIFETIME = 3600  # Seconds, so that one poor answer is not repeated all day.


@dataclass
class CachedAnswer:
    steps: list[Step]
    done: Done
    given_to: list[str]  # The ids of the questions that got it, starting with the original.
    made: float = field(default_factory=time.monotonic)


class AnswerCache:
    def __init__(self, registry: Registry, model: Model, version: Callable[[], Hashable]) -> None:
        """`version` blocks, and changes whenever a search might give another result."""
        self._registry, self._model, self._version = registry, model, version
        self._kept: OrderedDict[Hashable, CachedAnswer] = OrderedDict()
        self._under_way: dict[Hashable, Question] = {}

    async def answer(self, question: Question) -> Done | None:
        if not self._is_cacheable(question):
            return None
        key = await self._key(question)
        if (kept := self._kept.get(key)) and time.monotonic() - kept.made < LIFETIME:
            self._kept.move_to_end(key)
            original, *later = kept.given_to
            kept.given_to = [original, *later[-CAPACITY:], question.id]
            for step in kept.steps:
                question.emit(step)
            question.note("reuse", how="cached", source=original)
            question.read_untrusted = True
            return replace(kept.done, cached=True)
        first = self._under_way.setdefault(key, question)
        if first is question or question.deadline < first.deadline or not first.listeners:
            return None
        return await self._follow(first, question)

    def ended(self, question: Question) -> None:
        """Keep the answer, if asking again would do no better."""
        for key in [key for key, first in self._under_way.items() if first is question]:
            del self._under_way[key]
            done = question.events[-1]
            public = all(map(self._is_public, question.steps))
            if public and isinstance(done, Done) and _is_worth_caching(question, done):
                self._kept[key] = CachedAnswer(question.steps, done, [question.id])
        while len(self._kept) > CAPACITY:
            self._kept.popitem(last=False)

    def forget(self, answer: str) -> None:
        """Stop giving an answer that did not help someone."""
        for key in [key for key, kept in self._kept.items() if answer in kept.given_to]:
            del self._kept[key]

    def _is_cacheable(self, question: Question) -> bool:
        """Whether the answer depends on its words alone, and caching would save a model call."""
        is_personal = any(
            tool.personal for tool in self._registry.offered(question.tool_access).values()
        )
        has_context = question.conversation.turns or question.facts
        return self._model.state != "none" and not is_personal and not has_context

    async def _key(self, question: Question) -> Hashable:
        pages = await asyncio.to_thread(self._version)
        # Letter case stays: megabits are not megabytes.
        words = " ".join(question.text.split())
        asker = (
            question.page,
            question.language,
            question.large,
            question.channel,
            bool(question.visitor),
            question.asker.signed_in,  # The owner is no visitor, but also sees private pages.
        )
        # A capable model is told the time, and "open now" changes on the quarter hour.
        period = time.time() // 900 if self._model.capable else date.today()
        return pages, period, self._model.name, words, asker

    async def _follow(self, first: Question, question: Question) -> Done | None:
        """Pass on the first asker's events. None once the answer turns out to be theirs alone."""
        with first.listening() as events:
            for past in first.events:
                is_latest_place = isinstance(past, Meta) and past.queue and past is first.events[-1]
                if is_latest_place or not isinstance(past, Meta):
                    events.put_nowait(past)
            while not isinstance(event := await events.get(), Done | Error):
                if isinstance(event, Step) and not self._is_public(event):
                    return None
                if isinstance(event, Meta):
                    question.emit(replace(event, id=question.id, session=question.session))
                elif isinstance(event, Step | Delta):
                    question.emit(event)
        if isinstance(event, Error) or event.kind in ("confirm", "clarify") or event.choices:
            return None
        question.trace += [note | {"called": False} for note in _notes(first, "fallback")]
        question.read_untrusted = True
        question.note("reuse", how="shared", source=first.id)
        return replace(event, shared=True)

    def _is_public(self, step: Step) -> bool:
        """Whether anyone would get this result, at any time."""
        tool = self._registry.named(step.tool, ToolAccess.PUBLIC)
        return bool(tool and step.ok and tool.cacheable and not tool.is_guarded)


def _is_worth_caching(question: Question, done: Done) -> bool:
    is_sound = done.grounded and done.sure and not done.incomplete and not done.choices
    model_answered = bool(_notes(question, "model")) and not _notes(question, "fallback")
    return is_sound and model_answered and done.kind in ("written", "quoted")


def _notes(question: Question, what: str) -> list[Json]:
    return [note for note in question.trace if note["what"] == what]
