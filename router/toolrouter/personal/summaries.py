"""Summarising the older turns of the owner's conversations, while the model is idle."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable

from toolrouter.agent.queue import Gate
from toolrouter.conversation import OWNER, Summary, Turn
from toolrouter.errors import ModelError
from toolrouter.language.detection import clip, count_tokens, language_of
from toolrouter.language.text import content_terms
from toolrouter.models import Model, Prompt
from toolrouter.models.families import most_tokens
from toolrouter.question import Question
from toolrouter.storage.conversations import Conversations

_INSTRUCTION = (
    "Summarise this conversation in two short sentences, in its own language. "
    "Keep names, numbers and decisions. Add nothing."
)
_TIMEOUT = 180  # Seconds for one summary.
log = logging.getLogger(__name__)


class Summaries:
    """Only a small model needs them. A capable one reads the turns themselves."""

    def __init__(
        self, conversations: Conversations, model: Model, gate: Gate, is_idle: Callable[[], bool]
    ) -> None:
        self._conversations, self._model, self._gate = conversations, model, gate
        self._is_idle = is_idle
        self.pause = 3.0  # Seconds without a question, after which the model counts as idle.
        size = model.limits.context_size
        self._recent_tokens = self._summary_tokens = size // 8  # Recent turns stay as they are.
        self._batch_tokens = size // 3
        self._pending: dict[str, None] = {}  # Sessions with new turns, as an ordered set.
        self._task: asyncio.Task[None] | None = None

    def _count_tokens(self, text: str) -> int:
        return most_tokens(text, self._model.name)

    def _clip(self, text: str, tokens: int) -> str:
        """Clip to `tokens` by this model's count, which may be higher than the general estimate."""
        return clip(text, count_tokens(text) * tokens // max(self._count_tokens(text), tokens))

    def give_way(self) -> None:
        """Free the model for a question."""
        if self._task:
            self._task.cancel()

    def question_ended(self, question: Question) -> None:
        self.give_way()
        if question.owner and not self._model.capable:
            self._pending[question.session] = None
        if self._pending and self._is_idle():
            self._task = asyncio.create_task(self._summarize_pending())

    async def _summarize_pending(self) -> None:
        await asyncio.sleep(self.pause)
        try:
            while self._pending and self._model.state == "ready":
                session = next(iter(self._pending))
                if not await self._summarize_batch(session):
                    del self._pending[session]
        except (ModelError, TimeoutError, sqlite3.Error) as exc:
            log.debug("No summary for now: %s", exc)  # It is tried again after a question.

    async def _summarize_batch(self, session: str) -> bool:
        """Add one batch of turns to the summary, and say whether there was one."""
        conversations = self._conversations
        conversation = await conversations.load(session)
        if not conversation or conversation.person != OWNER:
            return False
        turns = conversation.turns
        summary = conversation.current_summary or Summary([], 0, 0)
        stop = self._batch_end(turns, summary.turns)
        if stop == summary.turns:
            return False

        batch = turns[summary.turns : stop]
        transcript = [
            f"{turn.role.capitalize()}: {self._clip(turn.content, self._batch_tokens // 2)}"
            for turn in batch
        ]
        own_words = " ".join(clip(turn.content, 25) for turn in batch if turn.role == "user")
        lines = [*summary.lines, await self._shorten("\n".join(transcript), own_words)]
        if self._count_tokens(" ".join(lines)) > self._summary_tokens:
            older = " ".join(lines[:-1])
            lines = [await self._shorten(older, older), lines[-1]]

        # It may have been added to, erased from or deleted meanwhile, by another process too.
        conversation = await conversations.load(session)
        if not conversation or conversation.turns[:stop] != turns[:stop]:
            return False
        conversation.summary = Summary(lines, stop, conversation.checksum(stop))
        await conversations.save(conversation)
        return True

    def _batch_end(self, turns: list[Turn], start: int) -> int:
        """Where the next batch of whole exchanges ends. At `start`, too few are old enough."""
        limit = self._batch_tokens // 2
        sizes = [min(self._count_tokens(turn.content), limit) + 4 for turn in turns[start:]]
        left, taken, stop = sum(sizes), 0, 0
        if left < self._recent_tokens * 2:
            return start
        # Turns are taken in pairs, and the last pair always stays.
        while stop + 4 <= len(sizes) and left > self._recent_tokens:
            pair = sizes[stop] + sizes[stop + 1]
            if stop and taken + pair > self._batch_tokens:
                break
            left, taken, stop = left - pair, taken + pair, stop + 2
        return start + stop

    async def _shorten(self, text: str, fallback: str) -> str:
        """The model's summary, or the start of `fallback` if it would not be true to the text."""
        model, max_tokens = self._model, self._summary_tokens // 2 - 2
        if not model.languages or language_of(text) in model.languages:
            messages = [{"role": "user", "content": f"{text}\n\n{_INSTRUCTION}"}]
            idle = Question("", owner=True, client=OWNER)
            async with asyncio.timeout(_TIMEOUT), self._gate.slot(idle, lambda _: None):
                reply = await model.decide(Prompt("other", messages, min(max_tokens, 80)))
            words, known = set(content_terms(reply)), set(content_terms(text))
            invented = words - known
            is_faithful = len(invented) * 2 < len(words) and not any(map(str.isdigit, invented))
            if is_faithful and len(words) >= 3:
                return self._clip(" ".join(reply.split()), max_tokens)
        return self._clip(fallback, max_tokens)
