"""The tools on offer, and running one so that nothing it does can spoil the answer."""

import asyncio
import inspect
import logging
import math
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import orjson
from pydantic import ValidationError

from toolrouter.config import Settings, suggest
from toolrouter.errors import SettingsError, ToolError
from toolrouter.events import Call, Fault, Ref, Result, Step, Visitor
from toolrouter.models import Model
from toolrouter.question import Question, Reach
from toolrouter.search import Findings, Search
from toolrouter.storage.store import Store
from toolrouter.tools.context import TABLE, Context, Shelf
from toolrouter.tools.schema import BadCall, check
from toolrouter.tools.tool import SEARCH, Tool
from toolrouter.tools.truncation import fit

_LONGEST_EXACT = 256_000  # Characters of what a tool makes of a paste.
_LISTED_TOOLS = 40
_SECTION_CHARS, _SENTENCE_TOKENS = 12_000, 150  # What a capable model reads, and a small one.
log = logging.getLogger(__name__)


class Registry:
    def __init__(
        self,
        search: Search,
        store: Store,
        settings: Settings,
        troubles: set[str],
        model: Model,
    ) -> None:
        self._model = model
        self._site, self._store, self._settings = search, store, settings
        # Threads of their own, so that tools which hang cannot starve the search.
        self._threads = ThreadPoolExecutor(32, thread_name_prefix="tool")
        self.tools: dict[str, Tool] = {}
        self.own_search, self._troubles = False, troubles
        store.define(TABLE)
        query = {"properties": {"q": {"type": "string"}}, "required": ["q"]}
        about = "Search this site's pages."
        self.tools[SEARCH] = Tool(
            SEARCH, about, query, self._search, max_chars=16_000, cacheable=True
        )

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

    def check_lookups(self, expected: Collection[str]) -> None:
        """Refuse `lookups` that name no read. `expected` are the tools of MCP servers."""
        reads = [
            name
            for name, tool in self.tools.items()
            if tool.is_owners and not (tool.writes or tool.sensitive or tool.pasted)
        ]
        for tool in self.tools.values():
            for name in tool.lookups.values():
                if name not in reads and (name in self.tools or name not in expected):
                    raise SettingsError(
                        f"The `lookups` of `{tool.name}` name `{name}`, which is not one of your "
                        f"tools that only read. {suggest(name, reads)}"
                    )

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

    async def _search(self, q: str, question: Question) -> Findings:
        """The step's text is what the model reads, if one is going to word the answer."""
        found = await self._site.find(q, question.asker)
        if found.pinned:
            return found
        if question.capable:
            return found.with_sources(found.sections(_SECTION_CHARS))
        always_writes = self._settings.answers == "written" or not self._settings.shortcuts
        if always_writes and self._model.state == "ready":
            return found.with_sources(found.sentences(_SENTENCE_TOKENS))
        return found

    async def _search_with_pins(self, tool: Tool, call: Call, question: Question) -> Any:
        """The owner's own search, unless a pin answers a rewording or that search finds nothing."""
        pin = await self._site.find_pin(str(call.args["q"]), question.asker)
        if pin and pin.is_rewording:
            return pin
        value = await self._invoke(tool, call, question)
        has_found = value.text if isinstance(value, Result) else value
        return pin if pin and not has_found else value

    def check(self, call: Call, reach: Reach) -> Call:
        """The call with its arguments in their declared types, or a `BadCall` naming the cause."""
        if not (tool := self.named(call.tool, reach)):
            names = ", ".join(list(self.offered(reach))[:_LISTED_TOOLS])
            raise BadCall(f"There is no tool {call.tool!r}. The tools are: {names}.")
        args = check(call.args, tool.parameters)
        try:
            tool.typed(args)
        except ValidationError as exc:
            problem = exc.errors()[0]
            raise BadCall(f"Bad arguments. {problem['loc'][0]}: {problem['msg']}.") from exc
        return replace(call, tool=tool.name, args=args)

    async def peek(self, call: Call, question: Question) -> Step:
        """Run a read without showing it. The same call runs once for a question."""
        if call.key not in question.ran:
            began = time.monotonic()
            question.ran[call.key] = step = await self.run(call, question)
            question.note("lookup", tool=step.tool, ok=step.ok, seconds=time.monotonic() - began)
        return question.ran[call.key]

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
                if tool.name == SEARCH and self.own_search:
                    value = await self._search_with_pins(tool, call, question)
                else:
                    value = await self._invoke(tool, call, question)
            limit = _LONGEST_EXACT if tool.pasted else tool.max_chars or question.result_chars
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
        args = tool.typed(call.args)
        shelf = Shelf(self._store, tool.store or tool.name, question)
        in_effect = self._settings.model_copy(update=vars(self._model.limits))
        context = Context(question, self._site, shelf, in_effect)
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


def _call(run: Callable[[], Any]) -> Any:
    try:
        return run()
    except (SystemExit, StopIteration) as exc:  # One would end the service, the other hang it.
        raise RuntimeError(repr(exc)) from exc


def _result(value: object, cap: int, question: Question) -> Result:
    result = value if isinstance(value, Result) else Result("" if value is None else str(value))
    fitted = fit(result.text.split("\n"), cap, question, "lines")
    cut = result.cut or (fitted.cut and not isinstance(result, Findings))  # It has its own quote.
    refs = result.refs[:20]
    if not all(isinstance(ref, Ref) for ref in refs):
        raise TypeError("Each of a result's refs must be a `Ref`.")
    orjson.dumps(refs)  # Fail here, as a step, and not halfway through the stream.
    uncut = _encodable(result.uncut or fitted.uncut)
    return replace(result, text=_encodable(fitted.text), refs=refs, cut=cut, uncut=uncut)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
