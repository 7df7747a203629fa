"""Matching a message's pastes to the `Verbatim` parameters of a tool."""

import math
import re
from dataclasses import dataclass
from itertools import permutations

from toolrouter.agent import pastes
from toolrouter.agent.intents import Intents
from toolrouter.agent.pastes import Span, Split
from toolrouter.agent.toolbox import Toolbox
from toolrouter.events import Json
from toolrouter.language.text import content_terms
from toolrouter.question import Question
from toolrouter.tools.tool import Tool

_LEAD_CHARS = 60
_MIN_REQUEST_LEAD = 0.1  # Below this, either end of the message may be the request.


@dataclass
class Pasted:
    """A message as one tool would take it."""

    request: str
    args: Json  # Empty if the bounds of a paste are unclear.


class PasteTools:
    """All calls are blocking."""

    def __init__(self, toolbox: Toolbox, intents: Intents) -> None:
        self._toolbox, self._intents = toolbox, intents

    def read(self, question: Question, tools: list[Tool]) -> dict[str, Pasted]:
        """For each of the tools, the request and the pastes that the message holds."""
        text = question.text
        splits = pastes.splits(text, self._intents.is_small_talk)
        if len(splits) > 1:  # The request is the part that asks for a tool.
            scores = {split: self._best_score(split.request, question, tools) for split in splits}
            first, second = splits = sorted(splits, key=lambda split: -scores[split])
            if scores[first] - scores[second] < _MIN_REQUEST_LEAD:
                return {tool.name: Pasted(first.request, {}) for tool in tools}
        return {tool.name: _match(tool, text, splits[0] if splits else None) for tool in tools}

    def _best_score(self, request: str, question: Question, tools: list[Tool]) -> float:
        scores = self._toolbox.scores(request, question.tool_access)
        return max(scores[tool.name] for tool in tools)


def _match(tool: Tool, text: str, split: Split | None) -> Pasted:
    if len(tool.pasted) > 1:
        return _match_several(tool, text, split)
    if _takes_a_number(tool) and not (split and split.is_block):
        paste = split.paste if split else ""
        if pastes.lone_number(paste) != Split(paste, paste):  # The paste is not just a number.
            split = pastes.lone_number(text) or split
    if not split:
        return Pasted(text, {})
    return Pasted(split.request, {tool.pasted[0]: split.paste} if split.is_exact else {})


def _match_several(tool: Tool, text: str, split: Split | None) -> Pasted:
    spans = pastes.spans(text)
    if not spans or (split and split.is_block and not split.request):
        return Pasted(split.request if split else text, {})
    tail = text[text.rindex(spans[-1].text) + len(spans[-1].text) :]
    if len(spans) == len(tool.pasted) - 1 and (last := _last_span(tool, tail)):
        spans, tail = [*spans, last], ""
    request = " ".join([*(span.lead for span in spans), tail])
    if len(spans) != len(tool.pasted) or not all(_has_clear_start(tool, span) for span in spans):
        return Pasted(request, {})
    order = max(permutations(spans), key=lambda order: _fit(tool, order))
    return Pasted(request, {name: span.text for name, span in zip(tool.pasted, order, strict=True)})


def _has_clear_start(tool: Tool, span: Span) -> bool:
    """Whether the word before an unmarked span belongs to the request, and not to the paste."""
    last_word = re.search(r"[A-Za-z]+ $", span.lead)
    if span.is_marked or not last_word:
        return True
    known = " ".join([tool.name, tool.description, *tool.properties, *tool.examples])
    return set(content_terms(last_word[0])) <= set(content_terms(known.replace("_", " ")))


def _last_span(tool: Tool, tail: str) -> Span | None:
    """An unmarked last paste: it follows a colon, a line break, or an example's joining words."""
    joiners = [span.lead.strip() for text in tool.examples for span in pastes.spans(text)[1:]]
    marks = [re.escape(joiner) + " " for joiner in joiners if joiner]
    lead = tail[:_LEAD_CHARS]
    mark = re.search(r"[:：]\s?|\r?\n", lead) or (marks and re.search("|".join(marks), lead))
    rest = tail[mark.end() :] if mark else ""
    return Span(rest, tail[: len(tail) - len(rest)]) if rest.strip() else None


def _takes_a_number(tool: Tool) -> bool:
    """Whether an example passes it a bare number, as for a timestamp."""
    return any(pastes.lone_number(text) and not pastes.splits(text) for text in tool.examples)


def _fit(tool: Tool, order: tuple[Span, ...]) -> float:
    """How well the spans suit the parameters: by the words before each, and by the examples."""
    examples = [spans for text in tool.examples if len(spans := pastes.spans(text)) == len(order)]
    fit = 0.0
    for place, (name, span) in enumerate(zip(tool.pasted, order, strict=True)):
        about = content_terms(f"{name} {tool.spec(name).get('description', '')}")
        fit += bool(set(about) & set(content_terms(span.lead)[-2:]))
        for example in examples:
            fit -= abs(_symbol_share(span) - _symbol_share(example[place])) / len(examples)
    return fit


def _symbol_share(span: Span) -> float:
    """How much it looks like code, from 0 to 1."""
    symbols = [not (char.isalnum() or char in " .,-@:/'\n") for char in span.text[:200]]
    return math.sqrt(sum(symbols) / max(len(symbols), 1))
