"""The tools as the agent uses them: ranked against a message, run, and shown to the visitor."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from toolrouter.agent.identifiers import name_words
from toolrouter.agent.lookups import Lookups
from toolrouter.agent.matcher import ExampleMatcher
from toolrouter.agent.trust import Evidence
from toolrouter.conversation import ToolResult
from toolrouter.events import Call, Step, strings
from toolrouter.question import Question, ToolAccess
from toolrouter.tools import SEARCH, Registry
from toolrouter.tools.tool import Tool

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder

MAX_QUERY_CHARS = 1000
_QUOTED = re.compile(r'`.*?`|".*?"|“.*?”')


class Toolbox:
    def __init__(self, registry: Registry, embedder: Callable[[], "Embedder | None"]) -> None:
        self._registry, self._embedder = registry, embedder
        self._indexed: dict[ToolAccess, _Indexed] = {}

    def offered(self, question: Question) -> dict[str, Tool]:
        return self._registry.offered(question.tool_access)

    def named(self, name: str, question: Question) -> Tool | None:
        return self._registry.named(name, question.tool_access)

    def validate(self, call: Call, question: Question) -> Call:
        return self._registry.check(call, question.tool_access)

    def scores(self, text: str, access: ToolAccess) -> dict[str, float]:
        """How well each tool but the search fits the text. Blocking."""
        return self._index(access).matcher.scores(text, self._embedder())

    def lookups(self, question: Question) -> Lookups:
        return self._index(question.tool_access).lookups

    def prepare(self, access: ToolAccess) -> None:
        """Embed the tools' descriptions and examples. Blocking."""
        self._index(access).matcher.prepare(self._embedder())

    async def peek(self, call: Call, question: Question) -> Step:
        """Run a read without showing it."""
        return await self._registry.peek(call, question)

    async def run(self, calls: Sequence[Call], question: Question) -> list[Step]:
        """Run reads side by side, and show each result. A repeated call gives its first result."""
        unique = list({call.key: call for call in calls}.values())
        evidence = Evidence.of(question)
        steps = await asyncio.gather(*(self.peek(call, question) for call in unique))
        for call, step in zip(unique, steps, strict=True):
            # A result may repeat its arguments, and with them a page's words.
            injected = call.after_untrusted and not evidence.covers(call.args)
            self.show([step], question, trusted=not injected)
        return list(steps)

    def show(self, steps: Sequence[Step], question: Question, trusted: bool = False) -> list[Step]:
        """Send each new step to the visitor, and keep its result, which may count as evidence."""
        for step in steps:
            if any(step is shown for shown in question.steps):
                continue
            question.emit(step)
            question.note_shown(step)
            question.results.append(self._to_result(step, trusted))
        return list(steps)

    def _to_result(self, step: Step, trusted: bool) -> ToolResult:
        tool = self._registry.tools.get(step.tool)
        is_trusted_tool = bool(tool and tool.is_trusted)
        evidence = bool(tool and tool.is_site_tool) and is_trusted_tool and step.ok
        args, text = step.args, step.whole_text
        if not is_trusted_tool:
            # The reply stands for a search's result, and a paste or a file can be very large.
            args = args if sum(map(len, strings(args))) < 1000 else {}
            text = "" if step.tool == SEARCH else step.text[:4000]
        return ToolResult(step.tool, args, text, step.ok, trusted and is_trusted_tool, evidence)

    def _index(self, access: ToolAccess) -> "_Indexed":
        """The matcher and lookups, rebuilt when the tools change, as an MCP server's do."""
        tools = list(self._registry.offered(access).values())
        known = self._indexed.get(access)
        if not known or list(map(id, known.tools)) != list(map(id, tools)):
            known = self._indexed[access] = _Indexed(tools)
        return known


@dataclass
class _Indexed:
    tools: list[Tool]

    @cached_property
    def matcher(self) -> ExampleMatcher:
        return ExampleMatcher(
            {tool.name: _texts(tool) for tool in self.tools if tool.name != SEARCH}
        )

    @cached_property
    def lookups(self) -> Lookups:
        return Lookups(self.tools)


def search_call(text: str) -> Call:
    return Call(SEARCH, {"q": text.strip()[:MAX_QUERY_CHARS]})


def _texts(tool: Tool) -> list[str]:
    """What a message for this tool may resemble."""
    name = " ".join(name_words(tool.name))
    halves = tool.description.split(" / ")
    options = [str(option) for key in tool.properties for option in tool.spec(key).get("enum", ())]
    whole = f"{name}: {halves[0]}" + (f" ({', '.join(options[:20])})" if options else "")
    # What an example pastes says nothing about its tool.
    examples = [_QUOTED.sub(" ", example) if tool.pasted else example for example in tool.examples]
    return list(dict.fromkeys([whole, name, *halves, *examples]))
