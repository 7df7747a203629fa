"""Folding the older turns of the owner's conversations into a summary, while the model is idle."""

import asyncio
import logging
import sqlite3
import zlib

from toolrouter.conversations import OWNER
from toolrouter.errors import ModelError
from toolrouter.events import Json, Message
from toolrouter.language import clip, count_tokens, language_of
from toolrouter.model import Prompt
from toolrouter.model.families import most_tokens
from toolrouter.question import Question
from toolrouter.service import Service
from toolrouter.text import content_terms

SUMMARY = "summary"  # In a conversation's notes: its `lines`, the `turns` they cover, a `mark`.
_INSTRUCTION = (
    "Summarise this conversation in two short sentences, in its own language. "
    "Keep names, numbers and decisions. Add nothing."
)
_PATIENCE = 180  # Seconds for one summary.
log = logging.getLogger(__name__)


class Summaries:
    def __init__(self, service: Service) -> None:
        self._service = service
        self.pause = 3.0  # Seconds without a question, after which the model counts as idle.
        self._grown: dict[str, None] = {}  # Conversations to look at, in order.
        self._folding: asyncio.Task[None] | None = None
        service.observers.append(self._ended)

    @property
    def _batch(self) -> int:
        """Tokens of turns that one summary covers."""
        return self._service.model.limits.context_size // 3

    @property
    def _room(self) -> int:
        """Tokens for the summary, and as many for the recent turns that stay whole."""
        return self._service.model.limits.context_size // 8

    def shorten_history(self, question: Question) -> None:
        """Put the summary in the place of the turns that it covers."""
        if question.owner and (summary := _current(question.notes, question.history)):
            question.history = question.history[summary["turns"] :]
            question.background.append("Summary: " + " ".join(summary["lines"]))
        if question.owner:
            question.history = self._latest(question)

    def _latest(self, question: Question) -> list[Message]:
        """The turns that surely fit, for when the model has had no idle time to fold the rest."""
        unforeseen = self._size(question.text) - count_tokens(question.text)
        room = whole = max(self._batch - unforeseen, 40)
        kept: list[Message] = []
        for turn in reversed(question.history):
            last = len(kept) < 2  # The last exchange stays, if need be in part.
            text = self._cut(turn["content"], whole // 2) if last else turn["content"]
            if (room := room - self._size(text) - 4) < 0 and not last:
                break
            kept.append(turn | {"content": text})
        return kept[::-1]

    def _size(self, text: str) -> int:
        return most_tokens(text, self._service.model.name)

    def _cut(self, text: str, tokens: int) -> str:
        return clip(text, count_tokens(text) * tokens // max(self._size(text), tokens))

    def give_way(self) -> None:
        if self._folding:
            self._folding.cancel()

    def _ended(self, question: Question) -> None:
        self.give_way()
        if question.owner:
            self._grown[question.session] = None
        if self._grown and not self._service.under_way:
            self._folding = self._service.spawn(self._fold_all())

    async def _fold_all(self) -> None:
        await asyncio.sleep(self.pause)
        try:
            while self._grown and self._service.model.state == "ready":
                session = next(iter(self._grown))
                if not await self._fold(session):
                    del self._grown[session]
        except (ModelError, TimeoutError, sqlite3.Error) as exc:
            log.debug("No summary for now: %s", exc)  # The end of the next question tries again.

    async def _fold(self, session: str) -> bool:
        """Fold one batch of turns, and say whether there was one."""
        conversations = self._service.conversations
        conversation = await conversations.load(session)
        if not conversation or conversation.person != OWNER:
            return False
        turns = conversation.turns
        summary = _current(conversation.notes, turns) or {"lines": [], "turns": 0}
        stop = self._batch_end(turns, summary["turns"])
        if stop == summary["turns"]:
            return False

        batch = turns[summary["turns"] : stop]
        said = [
            f"{t['role'].capitalize()}: {self._cut(t['content'], self._batch // 2)}" for t in batch
        ]
        own_words = " ".join(clip(t["content"], 25) for t in batch if t["role"] == "user")
        lines = [*summary["lines"], await self._shorten("\n".join(said), own_words)]
        if self._size(" ".join(lines)) > self._room:
            older = " ".join(lines[:-1])
            lines = [await self._shorten(older, older), lines[-1]]

        # It may have been added to, erased from or deleted meanwhile, by another process too.
        conversation = await conversations.load(session)
        if not conversation or conversation.turns[:stop] != turns[:stop]:
            return False
        conversation.notes[SUMMARY] = {"lines": lines, "turns": stop, "mark": _mark(turns, stop)}
        await conversations.save(conversation)
        return True

    def _batch_end(self, turns: list[Message], start: int) -> int:
        """Where the next batch of whole exchanges ends. At `start`, too few are old enough."""
        sizes = [min(self._size(turn["content"]), self._batch // 2) + 4 for turn in turns[start:]]
        left, taken, stop = sum(sizes), 0, 0
        if left < self._room * 2:
            return start
        while stop + 4 <= len(sizes) and left > self._room:
            pair = sizes[stop] + sizes[stop + 1]
            if stop and taken + pair > self._batch:
                break
            left, taken, stop = left - pair, taken + pair, stop + 2
        return start + stop

    async def _shorten(self, text: str, fallback: str) -> str:
        """The model's summary, or the start of `fallback` if it would not be true to the text."""
        model, most = self._service.model, self._room // 2 - 2
        if not model.languages or language_of(text) in model.languages:
            messages = [{"role": "user", "content": f"{text}\n\n{_INSTRUCTION}"}]
            idle = Question("", owner=True, client=OWNER)
            async with (
                asyncio.timeout(_PATIENCE),
                self._service.gate.slot(idle, lambda _: None),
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


def _current(notes: Json, turns: list[Message]) -> Json | None:
    """The summary, unless a request's own `history` has replaced the turns behind it."""
    summary: Json | None = notes.get(SUMMARY)
    return summary if summary and summary["mark"] == _mark(turns, summary["turns"]) else None


def _mark(turns: list[Message], stop: int) -> int:
    return zlib.crc32(
        "\n".join(t["content"] for t in turns[stop - 2 : stop]).encode(errors="replace")
    )
