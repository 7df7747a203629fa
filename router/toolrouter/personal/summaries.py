"""Folding the older turns of the owner's conversations into a summary, while the model is idle."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable

from toolrouter.conversation import Summary, Turn
from toolrouter.conversations import OWNER, Conversations
from toolrouter.errors import ModelError
from toolrouter.gate import Gate
from toolrouter.language import clip, count_tokens, language_of
from toolrouter.model import Model, Prompt
from toolrouter.model.families import most_tokens
from toolrouter.question import Question
from toolrouter.text import content_terms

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
        self._recent, self._batch, self._room = size // 8, size // 3, size // 8  # In tokens.
        self._grown: dict[str, None] = {}  # Conversations to look at, in order.
        self._folding: asyncio.Task[None] | None = None

    def _size(self, text: str) -> int:
        return most_tokens(text, self._model.name)

    def _cut(self, text: str, tokens: int) -> str:
        return clip(text, count_tokens(text) * tokens // max(self._size(text), tokens))

    def give_way(self) -> None:
        """Free the model for a question."""
        if self._folding:
            self._folding.cancel()

    def question_ended(self, question: Question) -> None:
        self.give_way()
        if question.owner and not self._model.capable:
            self._grown[question.session] = None
        if self._grown and self._is_idle():
            self._folding = asyncio.create_task(self._fold_all())

    async def _fold_all(self) -> None:
        await asyncio.sleep(self.pause)
        try:
            while self._grown and self._model.state == "ready":
                session = next(iter(self._grown))
                if not await self._fold(session):
                    del self._grown[session]
        except (ModelError, TimeoutError, sqlite3.Error) as exc:
            log.debug("No summary for now: %s", exc)  # The end of the next question tries again.

    async def _fold(self, session: str) -> bool:
        """Fold one batch of turns, and say whether there was one."""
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
        said = [
            f"{turn.role.capitalize()}: {self._cut(turn.content, self._batch // 2)}"
            for turn in batch
        ]
        own_words = " ".join(clip(turn.content, 25) for turn in batch if turn.role == "user")
        lines = [*summary.lines, await self._shorten("\n".join(said), own_words)]
        if self._size(" ".join(lines)) > self._room:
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
        sizes = [min(self._size(turn.content), self._batch // 2) + 4 for turn in turns[start:]]
        left, taken, stop = sum(sizes), 0, 0
        if left < self._recent * 2:
            return start
        while stop + 4 <= len(sizes) and left > self._recent:
            pair = sizes[stop] + sizes[stop + 1]
            if stop and taken + pair > self._batch:
                break
            left, taken, stop = left - pair, taken + pair, stop + 2
        return start + stop

    async def _shorten(self, text: str, fallback: str) -> str:
        """The model's summary, or the start of `fallback` if it would not be true to the text."""
        model, most = self._model, self._room // 2 - 2
        if not model.languages or language_of(text) in model.languages:
            messages = [{"role": "user", "content": f"{text}\n\n{_INSTRUCTION}"}]
            idle = Question("", owner=True, client=OWNER)
            async with (
                asyncio.timeout(_TIMEOUT),
                self._gate.slot(idle, lambda _: None),
            ):
                reply = await model.decide(Prompt("other", messages, min(most, 80)))
            words, known = set(content_terms(reply)), set(content_terms(text))
            invented = words - known
            if (
                len(words) >= 3
                and len(invented) * 2 < len(words)
                and not any(word.isdigit() for word in invented)
            ):
                return self._cut(" ".join(reply.split()), most)
        return self._cut(fallback, most)
