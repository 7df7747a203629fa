"""Trusted text: the visitor's own words and arguments, and the results of the owner's tools."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from toolrouter.agent.identifiers import (
    contains_token,
    fold,
    is_date_or_time,
    without_prices_and_dates,
)
from toolrouter.agent.pastes import PLACEHOLDER, has_block, without_blocks
from toolrouter.agent.results import lines_of
from toolrouter.conversation import ToolResult, Turn
from toolrouter.events import Json, Step, leaves
from toolrouter.language.dates.numbers import in_digits
from toolrouter.question import Question
from toolrouter.tools.tool import Tool

_LINE_CHARS = 200


def own_words(turn: Turn) -> str:
    """A visitor's message without what they pasted into it."""
    return PLACEHOLDER if turn.pasted else without_blocks(turn.content)


def trusted_version(turn: Turn) -> str:
    """An earlier turn without its untrusted text, which may hold a prompt injection."""
    if turn.role == "user":
        return own_words(turn)
    if turn.trusted:
        return turn.content
    sources = f" from: {'; '.join(turn.titles)}" if turn.titles else ""
    return f"[An answer{sources}. Its text is left out here.]"


def steps_with_output(question: Question) -> list[Step]:
    """The steps whose text came from a tool, and not from the guard."""
    return [step for step in question.steps if step.text and step.fault != "arguments"]


def may_show_untrusted(question: Question, message: str, tools: Mapping[str, Tool]) -> bool:
    """Whether the model's next prompt may include the conversation's untrusted text.

    It may if no call could do harm, or if this turn brings untrusted text of its own anyway.
    """
    if not any(tool.writes or tool.sensitive or tool._remote for tool in tools.values()):
        return True
    outputs = steps_with_output(question)
    return has_block(message) or any(not tools[step.tool].is_trusted for step in outputs)


@dataclass
class Evidence:
    """The texts in which an identifier must appear before a call may use it."""

    turns: list[Turn]  # The visitor's.
    results: list[ToolResult]

    @classmethod
    def of(cls, question: Question) -> Self:
        turns = [turn for turn in question.conversation.turns if turn.role == "user"]
        turns.append(Turn("user", question.text, pasted=question.pasted))
        if question.call and not question.pasted:
            turns += [Turn("user", str(leaf)) for _, leaf in leaves(question.call.args)]
        results = [*question.facts, *question.conversation.results, *question.results]
        return cls(turns, [result for result in results if result.evidence])

    @cached_property
    def _words(self) -> str:
        return "\n".join(map(own_words, self.turns))

    def contains(self, identifier: str) -> bool:
        if contains_token(self._words, identifier) or self._source_of(identifier):
            return True
        return identifier.isdigit() and contains_token(in_digits(self._words[-4000:]), identifier)

    def covers(self, args: Json) -> bool:
        """Whether each text among the arguments is a date or comes from trusted text."""
        texts = [leaf for _, leaf in leaves(args) if isinstance(leaf, str) and leaf]
        return all(is_date_or_time(text) or self.contains(text) for text in texts)

    def line_of(self, identifier: str) -> str:
        """The line of the latest result that gave the identifier, or else an empty text."""
        if not (result := self._source_of(identifier)):
            return ""
        lines = [line for line in lines_of(result.text) if contains_token(line, identifier)]
        # In its own line it stands near the start. Another item's line may mention it later.
        line = min(lines, key=lambda line: fold(line).find(fold(identifier)), default="")
        start = max(0, fold(line).find(fold(identifier)) - _LINE_CHARS // 2)
        shown = line[start : start + _LINE_CHARS] if len(line) > _LINE_CHARS else line
        return shown if shown == line else f"{'…' if start else ''}{shown}…"

    def _source_of(self, identifier: str) -> ToolResult | None:
        for result in reversed(self.results):
            text = without_prices_and_dates(result.text) if identifier.isdigit() else result.text
            if contains_token(text, identifier) and not self._is_echo(identifier, result):
                return result
        return None

    def _is_echo(self, identifier: str, result: ToolResult) -> bool:
        """Whether the tool was given the identifier, so that repeating it proves nothing."""
        bare, digits = _alphanumeric(identifier), re.sub(r"\D", "", identifier)
        for _, leaf in leaves(result.args):
            given = str(leaf)
            if contains_token(given, identifier) or _alphanumeric(given) == bare:
                return True
            if len(bare) > 3 and bare in _alphanumeric(given):  # It showed a part of its argument.
                return True
            # It added a prefix to a number that came from nowhere.
            if len(digits) > 2 and given == digits and not self.contains(given):
                return True
        return False


def _alphanumeric(text: str) -> str:
    return re.sub(r"[\W_]", "", fold(text))
