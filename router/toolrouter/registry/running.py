"""The tools on offer, and running one so that nothing it does can spoil the answer."""

import asyncio
import inspect
import logging
import math
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import orjson
from pydantic import ValidationError

from toolrouter import glossary
from toolrouter.config import Settings
from toolrouter.errors import SettingsError, ToolError
from toolrouter.events import Call, Fault, Ref, Result, Step, Visitor
from toolrouter.likeness import Matcher
from toolrouter.model import Model
from toolrouter.question import Question, Reach
from toolrouter.registry.context import TABLE, Context, Shelf
from toolrouter.registry.cutting import fit
from toolrouter.registry.schema import BadCall, check
from toolrouter.registry.tool import Tool
from toolrouter.search import Findings, Search
from toolrouter.store import Store

SEARCH, HANDOVER = "kb_search", "handover"
_LONGEST_EXACT = 256_000  # Characters of what a tool makes of a paste.
_QUOTED = re.compile(r'`.*?`|".*?"|“.*?”')  # What an example pastes says nothing of its tool.
log = logging.getLogger(__name__)


class Registry:
    def __init__(
        self,
        knowledge: Search,
        store: Store,
        settings: Settings,
        troubles: set[str],
        model: Model,
    ) -> None:
        self._model = model
        self._knowledge, self._store, self._settings = knowledge, store, settings
        # Threads of their own, so that tools which hang cannot starve the search.
        self._threads = ThreadPoolExecutor(32, thread_name_prefix="tool")
        self.tools: dict[str, Tool] = {}
        self.own_search, self._troubles = False, troubles
        store.define(TABLE)
        self._matchers: dict[Reach, tuple[list[Tool], Matcher]] = {}
        query = {"properties": {"q": {"type": "string"}}, "required": ["q"]}
        about = "Search this site's pages."
        self.tools[SEARCH] = Tool(SEARCH, about, query, self.find, max_chars=8000, cacheable=True)

    def add(self, tool: Tool) -> None:
        if tool.name == SEARCH and not self.own_search:
            if tool.missing({"q": ""}) or not tool.spec("q") or tool.is_guarded or tool.personal:
                raise SettingsError(
                    f"A tool called `{SEARCH}` replaces the search, so it must take `q`, need "
                    "nothing else, and only read. Rename it, or correct it."
                )
            self.own_search = True
        elif tool.name in self.tools:
            raise SettingsError(f"Two tools are called `{tool.name}`. Rename one, or leave it out.")
        self.tools[tool.name] = tool

    def offered(self, reach: Reach) -> dict[str, Tool]:
        return {
            name: tool
            for name, tool in self.tools.items()
            if (reach >= Reach.PERSONAL or not tool.personal)
            and (reach >= Reach.PUBLIC or not tool.is_guarded)
        }

    def named(self, name: str, reach: Reach) -> Tool | None:
        tools = self.offered(reach)
        return tools.get(name) or tools.get(name.lower())

    def scores(self, text: str, reach: Reach) -> dict[str, float]:
        """How well each tool on offer fits the text, by its examples. It blocks."""
        tools = list(self.offered(reach).values())
        if reach not in self._matchers or self._matchers[reach][0] != tools:
            groups = {tool.name: _texts(tool) for tool in tools if tool.name != SEARCH}
            self._matchers[reach] = tools, Matcher(groups)
        embedder = self._knowledge.embedder if len(tools) > 1 else None
        scores = self._matchers[reach][1].score(text[:600], embedder)
        return {tool.name: scores.get(tool.name, 0.0) for tool in tools}

    async def find(self, q: str, question: Question) -> Findings:
        """Search the site, once for each query of a question."""
        if q not in question.searched and self.own_search:
            call = Call(SEARCH, {"q": q})
            step = question.peeked[call.key] = await self.run(call, question)
            text = step.result.text if step.found else ""
            question.searched[q] = Findings(
                text, step.result.refs, strength=0.5 * step.found, confidence=0.5 * step.found
            )
        elif q not in question.searched:
            question.searched[q] = await self._knowledge.find(q, question.asker)
        return question.searched[q]

    def check(self, call: Call, reach: Reach) -> Call:
        """The call with its name and arguments mended, or a `ToolError` naming the valid ones."""
        if not (tool := self.named(call.tool, reach)):
            names = ", ".join(self.offered(reach))
            raise BadCall(f"There is no tool {call.tool!r}. The tools are: {names}.")
        return replace(call, tool=tool.name, args=check(call.args, tool.parameters))

    async def step(self, call: Call, question: Question) -> Step | None:
        """Run a call before the visitor's eyes, unless it has run for this question already."""
        with suppress(ToolError):  # Running it gives the same error, as a step the model can read.
            call = self.check(call, question.reach)
        if any(call == Call(step.tool, step.args) for step in question.steps):
            return None
        began = time.monotonic()
        question.emit(step := question.peeked.get(call.key) or await self.run(call, question))
        question.note("tool", tool=step.tool, ok=step.ok, seconds=time.monotonic() - began)
        return step

    async def run(self, call: Call, question: Question, approved: bool = False) -> Step:
        """Run a call. Whatever goes wrong is a failed step."""
        step = await self._run(call, question, approved)
        if step.tool == SEARCH and self.own_search and step.fault != "arguments":
            (self._troubles.discard if step.ok else self._troubles.add)(SEARCH)
        return step

    async def _run(self, call: Call, question: Question, approved: bool) -> Step:
        fault: Fault = "broke"
        try:
            call = self.check(call, question.reach)
            tool = self.tools[call.tool]
            if tool.writes and not approved:
                raise BadCall(f"{tool.name} runs only once the visitor has confirmed it.")
            if tool.needs_visitor and not question.visitor:
                raise BadCall(f"{tool.name} needs a signed-in visitor.")
            # A write is never cut short by the deadline, and nor is our search, the last resort.
            is_free = tool.writes or (tool.name == SEARCH and not self.own_search)
            left = math.inf if is_free else max(question.seconds_left - 0.2, 0.1)
            async with asyncio.timeout(min(tool.timeout, left)):
                value = await self._invoke(tool, call, question)
            limit = _LONGEST_EXACT if tool.pasted else tool.max_chars
            return Step(call.tool, call.args, _result(value, limit, question))
        except ToolError as exc:
            fault, reason = "arguments" if isinstance(exc, BadCall) else "refused", str(exc)[:1000]
        except TimeoutError:
            reason = f"{call.tool} did not finish in time."
        except (Exception, SystemExit, asyncio.CancelledError) as exc:
            if (task := asyncio.current_task()) and task.cancelling():
                raise  # The visitor left. Any other cancellation is the tool's own fault.
            # Its text may hold addresses or keys, so the visitor and the model get only its kind.
            log.exception("The tool %s failed.", call.tool)
            reason = f"{call.tool} failed ({type(exc).__name__})."
        return Step(call.tool, call.args, Result(_encodable(reason)), ok=False, fault=fault)

    async def _invoke(self, tool: Tool, call: Call, question: Question) -> Any:
        try:
            args = tool.typed(call.args)
        except ValidationError as exc:
            problem = exc.errors()[0]
            raise BadCall(f"Bad arguments. {problem['loc'][0]}: {problem['msg']}.") from exc
        shelf = Shelf(self._store, tool.store or tool.name, question)
        in_effect = self._settings.model_copy(update=vars(self._model.limits))
        context = Context(question, self._knowledge, shelf, in_effect)
        given: dict[type, object] = {
            Visitor: question.visitor,
            Context: context,
            Question: question,
        }
        run: Callable[[], Any] = partial(
            tool.run, **args | {name: given[kind] for name, kind in tool.hidden.items()}
        )
        if inspect.iscoroutinefunction(tool.run):
            return await run()
        value = await asyncio.get_running_loop().run_in_executor(self._threads, _call, run)
        return await value if inspect.isawaitable(value) else value


def _texts(tool: Tool) -> list[str]:
    name = " ".join(glossary.name_words(tool.name))
    halves = tool.description.split(" / ")
    examples = [_QUOTED.sub(" ", each) if tool.pasted else each for each in tool.examples]
    return [*(f"{name}: {each}" if each.isascii() else each for each in halves), *examples]


def _call(run: Callable[[], Any]) -> Any:
    try:
        return run()
    except (SystemExit, StopIteration) as exc:  # One would end the service, the other hang it.
        raise RuntimeError(repr(exc)) from exc


def _result(value: object, cap: int, question: Question) -> Result:
    result = value if isinstance(value, Result) else Result("" if value is None else str(value))
    fitted = fit(result.text.split("\n"), cap, question, "lines")
    cut = result.cut or (fitted.cut and not isinstance(result, Findings))  # It has its own quote.
    refs = [ref if isinstance(ref, Ref) else Ref(**ref) for ref in result.refs[:20]]
    orjson.dumps(refs)  # Fail here, as a step, and not halfway through the stream.
    return replace(result, text=_encodable(fitted.text), refs=refs, cut=cut)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
