"""Ranking the tools and the search against a message, for the button decider."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from toolrouter.agent import arguments, sources
from toolrouter.agent.cards import tool_choice
from toolrouter.agent.lookups import Lookups
from toolrouter.agent.paste_tools import Pasted, PasteTools
from toolrouter.agent.pastes import without_blocks
from toolrouter.agent.picker import ItemPicker
from toolrouter.agent.toolbox import Toolbox, search_call
from toolrouter.events import Choice, Done, Step
from toolrouter.question import Question
from toolrouter.search import Findings
from toolrouter.tools import SEARCH
from toolrouter.tools.tool import Tool

# On the scale of `ExampleMatcher`. Tuned with `tests.bench.conversations` and the routing suites.
MIN_BUTTON_SCORE = 0.1  # For a site's tool to be offered as a button.
MIN_SCORE = 0.2  # For a tool to start by itself.
STRONG_SCORE = 0.4  # For a tool to be taken as meant, with no doubt.
MIN_LEAD = 0.06  # Over the next tool, for one that acts or takes a paste.
MIN_RATIO_TO_PAGES = 2  # A tool that acts needs this many times a sure search's score.
VALUE_BONUS = 0.12  # For a tool that could take a value in the message.
LIST_LAG = 0.08  # How far the list of a visitor's items may trail a tool that takes them.
_SURE_PAGE_SCORE = 0.35  # What the search scores at full confidence.
MAX_OFFERED, _MAX_ALTERNATIVES = 7, 3
_MAX_EXAMINED = 10  # Only so many of the best tools are matched against the message's values.
_MAX_LOOKUPS = 4  # Only so many lookups run to see whether the message names one of their items.


@dataclass
class Ranking:
    tools: list[Tool]  # The best first.
    scores: dict[str, float]
    search: Step
    pasted: dict[str, Pasted]
    value_matches: set[str]  # Names of the tools that could take a value in the message.

    @property
    def page_score(self) -> float:
        if not self.search.found:
            return 0.0
        result = self.search.result
        return _SURE_PAGE_SCORE * (result.confidence if isinstance(result, Findings) else 0.5)

    @property
    def leaders(self) -> list[Tool]:
        """The tools that score alike at the top, if they beat the search."""
        tools = [tool for tool in self.tools if not self._yields_to_pages(tool)]
        best = self.scores[tools[0].name] if tools else 0.0
        if best < max(MIN_SCORE, self.page_score):
            return []
        return [tool for tool in tools[:3] if best - self.scores[tool.name] < MIN_LEAD]

    def is_rivalled_by_pages(self, tool: Tool) -> bool:
        return self.search.sure and self.scores[tool.name] < MIN_RATIO_TO_PAGES * self.page_score

    def choices(
        self, question: Question, exclude: Sequence[str] = (), in_doubt: bool = False
    ) -> list[Choice]:
        """Buttons for the tools that fit. `in_doubt` lowers the bar, for an unsure answer."""
        return [
            tool_choice(tool, self.pasted[tool.name].args if tool.pasted else {}, question)
            for tool in self.tools[:MAX_OFFERED]
            if tool.name not in exclude and self._deserves_button(tool, in_doubt)
        ]

    def alternatives_to(self, tool: Tool, question: Question) -> list[Choice]:
        return self.choices(question, exclude=[tool.name])[:_MAX_ALTERNATIVES]

    def with_best_page(self, done: Done) -> Done:
        """Add the search's best section as related, in case the pages were meant after all."""
        return replace(done, related=sources.related([self.search], done.refs, with_best=True)[:1])

    def add_to_trace(self, question: Question) -> None:
        scores = {tool.name: self.scores[tool.name] for tool in self.tools[:3]}
        scores[SEARCH] = max(self.page_score, MIN_SCORE if self.search.found else 0)
        shortlist = sorted(scores, key=lambda name: -scores[name])
        rounded = {name: round(scores[name], 3) for name in shortlist}
        question.note("route", shortlist=shortlist, scores=rounded)

    def _yields_to_pages(self, tool: Tool) -> bool:
        """Visitors come for the site, so a generic tool such as the clock must be clearly meant."""
        is_generic = not (tool.is_site_tool or tool.personal or tool.writes)
        return is_generic and self.search.found and self.scores[tool.name] < STRONG_SCORE

    def _deserves_button(self, tool: Tool, in_doubt: bool) -> bool:
        score = self.scores[tool.name]
        if score >= MIN_SCORE:
            return in_doubt or not self._yields_to_pages(tool)
        if tool.personal:
            return tool.is_site_tool and in_doubt and not tool.writes
        return tool.is_site_tool and (in_doubt or score >= MIN_BUTTON_SCORE)


async def rank(
    question: Question, toolbox: Toolbox, paste_tools: PasteTools, picker: ItemPicker
) -> Ranking:
    """Score the tools by their wording, and raise those that could take a value in the message."""
    tools, lookups = toolbox.offered(question), toolbox.lookups(question)
    scores, pasted = await asyncio.to_thread(_score_wording, question, toolbox, paste_tools)
    search = await toolbox.peek(search_call(_search_query(question.text, scores, pasted)), question)
    best = [tools[name] for name in sorted(scores, key=lambda name: -scores[name])][:_MAX_EXAMINED]
    matches = {tool.name for tool in best if tool.pasted and pasted[tool.name].args}
    matches |= await asyncio.to_thread(_match_values, best, question.text)
    pages_answer = search.found and search.sure
    if best and (not pages_answer or scores[best[0].name] >= MIN_BUTTON_SCORE):
        matches |= await _match_items(best, lookups, picker, include_focus=not pages_answer)
    if (last := question.conversation.last_call) and question.is_brief and not pages_answer:
        matches |= {last.tool} & scores.keys()  # "And in Tokyo?" resembles no tool by itself.
        best += [tools[name] for name in matches if tools[name] not in best]
    for name in matches:
        scores[name] += VALUE_BONUS
    _raise_visitor_lists(best, scores, lookups)
    best.sort(key=lambda tool: -scores[tool.name])
    return Ranking(best, scores, search, pasted, matches)


def _score_wording(
    question: Question, toolbox: Toolbox, paste_tools: PasteTools
) -> tuple[dict[str, float], dict[str, Pasted]]:
    """Each tool's score. One that takes a paste is judged by the request without it."""
    scores = toolbox.scores(without_blocks(question.text), question.tool_access)
    with_pastes = [tool for tool in toolbox.offered(question).values() if tool.pasted]
    pasted = paste_tools.read(question, with_pastes) if with_pastes else {}
    requests = {split.request for split in pasted.values()}
    by_request = {request: toolbox.scores(request, question.tool_access) for request in requests}
    for name, split in pasted.items():
        scores[name] = by_request[split.request][name]
    return scores, pasted


def _search_query(message: str, scores: dict[str, float], pasted: dict[str, Pasted]) -> str:
    """The message, or only its request if the rest is for a tool that no page can outscore.

    Embedding a paste takes several times as long as the rest of the answer.
    """
    best = max(scores, key=scores.__getitem__, default="")
    if best in pasted and pasted[best].args and scores[best] >= _SURE_PAGE_SCORE:
        return pasted[best].request
    return message


def _raise_visitor_lists(tools: list[Tool], scores: dict[str, float], lookups: Lookups) -> None:
    """Keep the visitor's lists close behind their tools: "my lesson?" resembles "book a lesson"."""
    for tool in tools:
        for lookup in lookups.visitor_lists(tool):
            scores[lookup.name] = max(scores[lookup.name], scores[tool.name] - LIST_LAG)


def _match_values(tools: list[Tool], message: str) -> set[str]:
    """The tools that take a choice or an address which the message holds."""
    return {
        tool.name
        for tool in tools
        for name in tool.properties
        if arguments.kind_of(tool, name) in ("choice", "contact", "url", "path")
        and arguments.values_in(message, tool, name)
    }


async def _match_items(
    tools: list[Tool], lookups: Lookups, picker: ItemPicker, include_focus: bool
) -> set[str]:
    """The tools that list or take an item which the message names."""
    parameters: dict[str, list[tuple[Tool, str]]] = {}  # By the lookup that lists their items.
    for tool in tools:
        for name in tool.properties:
            # The owner's facts and reminders may hold any word, so sharing one shows nothing.
            if (lookup := lookups.find(tool, name)) and not lookup.personal:
                parameters.setdefault(lookup.name, []).append((tool, name))
    examined = list(parameters.items())[:_MAX_LOOKUPS]
    mentions = await asyncio.gather(
        *(picker.is_mentioned(*pairs[0], include_focus) for _, pairs in examined)
    )
    matches = set()
    for (lookup_name, pairs), is_mentioned in zip(examined, mentions, strict=True):
        if is_mentioned:
            matches |= {lookup_name, *(tool.name for tool, _ in pairs)}
    return matches
