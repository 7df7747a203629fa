"""Ranking the tools and the search against a message, for the button decider."""

import asyncio
from dataclasses import dataclass

from toolrouter.agent import arguments
from toolrouter.agent.cards import tool_choice
from toolrouter.agent.lookups import Lookups
from toolrouter.agent.paste_tools import Pasted, PasteTools
from toolrouter.agent.pastes import without_blocks
from toolrouter.agent.picker import ItemPicker
from toolrouter.agent.toolbox import Toolbox, search_call
from toolrouter.events import Choice, Step
from toolrouter.question import Question
from toolrouter.search import Findings
from toolrouter.tools.tool import Tool

# On the scale of `ExampleMatcher`. `tests.bench.conversations` and the routing suites set them.
MIN_SCORE = 0.2  # For a tool to start by itself. With half of this, it is offered as a button.
MIN_LEAD = 0.06  # Over the next tool, for one that acts or takes a paste.
VALUE_BONUS = 0.12  # For a tool that could take something which the message holds.
LIST_LAG = 0.08  # The most by which the visitor's own list trails a tool on its items.
_SURE_PAGE = 0.35  # What the search scores at full confidence.
MAX_OFFERED = 7
_MAX_EXAMINED = 10  # Of the best tools, for values that they could take.
_MAX_LOOKUPS = 4  # That run to see whether the message names one of their items.


@dataclass
class Ranking:
    tools: list[Tool]  # The best first.
    scores: dict[str, float]
    search: Step
    pasted: dict[str, Pasted]
    favoured: set[str]  # The tools that could take something which the message holds.

    @property
    def page_score(self) -> float:
        if not self.search.found:
            return 0.0
        result = self.search.result
        return _SURE_PAGE * (result.confidence if isinstance(result, Findings) else 0.5)

    @property
    def leaders(self) -> list[Tool]:
        """The tools that score alike at the top, if they beat the search."""
        best = self.scores[self.tools[0].name] if self.tools else 0.0
        if best < max(MIN_SCORE, self.page_score):
            return []
        return [tool for tool in self.tools[:3] if best - self.scores[tool.name] < MIN_LEAD]

    def choices(self, question: Question, in_doubt: bool) -> list[Choice]:
        """Buttons for the tools that fit, and if `in_doubt`, for the owner's nearest as well."""
        return [
            tool_choice(tool, self.pasted[tool.name].args if tool.pasted else {}, question)
            for tool in self.tools[:MAX_OFFERED]
            if self.scores[tool.name] >= MIN_SCORE
            or (tool.is_site_tool and not tool.personal and self.scores[tool.name] >= MIN_SCORE / 2)
            or (tool.is_site_tool and in_doubt and not (tool.personal and tool.writes))
        ]


async def rank(
    question: Question, toolbox: Toolbox, paste_tools: PasteTools, picker: ItemPicker
) -> Ranking:
    tools = toolbox.offered(question)
    (scores, pasted), search = await asyncio.gather(
        asyncio.to_thread(_by_wording, question, toolbox, paste_tools),
        toolbox.peek(search_call(question.text), question),
    )
    best = [tools[name] for name in sorted(scores, key=lambda name: -scores[name])][:_MAX_EXAMINED]
    favoured = {tool.name for tool in best if tool.pasted and pasted[tool.name].args}
    favoured |= await asyncio.to_thread(_with_values, best, question.text)
    ranking = Ranking(best, scores, search, pasted, favoured)
    is_answered = search.found and search.sure
    if best and (not is_answered or scores[best[0].name] >= MIN_SCORE / 2):
        favoured |= await _with_items(best, toolbox.lookups(question), picker, not is_answered)
    if (last := question.conversation.last_call) and question.is_brief and not is_answered:
        favoured |= {last.tool} & scores.keys()  # "And in Tokyo?" resembles no tool by itself.
        best += [tools[name] for name in favoured if tools[name] not in best]
    for name in favoured:
        scores[name] += VALUE_BONUS
    _raise_own_lists(best, scores, toolbox.lookups(question))
    ranking.tools.sort(key=lambda tool: -scores[tool.name])
    return ranking


def _by_wording(
    question: Question, toolbox: Toolbox, paste_tools: PasteTools
) -> tuple[dict[str, float], dict[str, Pasted]]:
    """Each tool's score. One that takes a paste is judged by the request without it."""
    scores = toolbox.scores(without_blocks(question.text), question.tool_access)
    takers = [tool for tool in toolbox.offered(question).values() if tool.pasted]
    pasted = paste_tools.read(question, takers) if takers else {}
    requests = {reading.request for reading in pasted.values()}
    by_request = {request: toolbox.scores(request, question.tool_access) for request in requests}
    for name, reading in pasted.items():
        scores[name] = by_request[reading.request][name]
    return scores, pasted


def _raise_own_lists(tools: list[Tool], scores: dict[str, float], lookups: Lookups) -> None:
    """A message that resembles "book a lesson" may only ask about the visitor's lessons."""
    for tool in tools:
        for own_list in lookups.own_lists(tool):
            scores[own_list.name] = max(scores[own_list.name], scores[tool.name] - LIST_LAG)


def _with_values(tools: list[Tool], message: str) -> set[str]:
    """The tools that take a choice or an address which the message holds."""
    return {
        tool.name
        for tool in tools
        for name in tool.properties
        if arguments.kind_of(tool, name) in ("choice", "contact", "url", "path")
        and arguments.values_in(message, tool, name)
    }


async def _with_items(
    tools: list[Tool], lookups: Lookups, picker: ItemPicker, or_shown: bool
) -> set[str]:
    """The tools that list or take an item which the message names. See `is_mentioned`."""
    takers: dict[str, list[tuple[Tool, str]]] = {}
    for tool in tools:
        for name in tool.properties:
            # The owner's facts and reminders may hold any word, so sharing one shows nothing.
            if (lookup := lookups.find(tool, name)) and not lookup.personal:
                takers.setdefault(lookup.name, []).append((tool, name))
    examined = list(takers.items())[:_MAX_LOOKUPS]
    mentions = await asyncio.gather(
        *(picker.is_mentioned(*pairs[0], or_shown) for _, pairs in examined)
    )
    favoured = set()
    for (lookup_name, pairs), is_mentioned in zip(examined, mentions, strict=True):
        if is_mentioned:
            favoured |= {lookup_name, *(tool.name for tool, _ in pairs)}
    return favoured
