"""The registry of tools. It validates and runs calls, and turns any failure into a failed step."""

import asyncio
import inspect
import logging
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import is_dataclass, replace
from functools import partial
from typing import Any

import orjson
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from toolrouter.config import Settings, suggest
from toolrouter.errors import SettingsError, ToolError
from toolrouter.events import Call, Fault, Ref, Result, Step, Visitor
from toolrouter.models import Model
from toolrouter.question import Question, ToolAccess
from toolrouter.search import Findings, Search
from toolrouter.storage.store import Store
from toolrouter.tools.context import TABLES, Context, ToolStore
from toolrouter.tools.schema import BadCall, check
from toolrouter.tools.tool import SEARCH, Tool
from toolrouter.tools.truncation import truncate

_MAX_VERBATIM_RESULT_CHARS = 256_000
_MAX_ERROR_CHARS = 1000
_MAX_TOOLS_IN_ERROR = 40
_MAX_REFS = 20
_CAPABLE_MODEL_SEARCH_CHARS = 12_000
_SMALL_MODEL_SEARCH_TOKENS = 150
log = logging.getLogger(__name__)


class Registry:
    """The tools by name. `troubles` is the health report's set of failing parts."""

    def __init__(
        self,
        search: Search,
        store: Store,
        settings: Settings,
        troubles: set[str],
        model: Model,
    ) -> None:
        self._search = search
        self._store = store
        self._settings = settings
        self._troubles = troubles
        self._model = model
        # A separate pool, so that tools which hang cannot take the search's threads.
        self._threads = ThreadPoolExecutor(32, thread_name_prefix="tool")
        store.define(TABLES)
        self.has_custom_search = False  # Whether the owner's tool has replaced the built-in search.
        self.tools = {
            SEARCH: Tool(
                SEARCH,
                "Search this site's pages.",
                {"properties": {"q": {"type": "string"}}, "required": ["q"]},
                self._search_site,
                max_chars=16_000,
                cacheable=True,
            )
        }

    def add(self, tool: Tool) -> None:
        if tool.name == SEARCH and not self.has_custom_search:
            if tool.missing({"q": ""}) or not tool.spec("q") or tool.is_guarded or tool.personal:
                raise SettingsError(
                    f"A tool called `{SEARCH}` replaces the search, so it must take `q`, need "
                    "nothing else, and only read. Rename it, or correct it."
                )
            self.has_custom_search = True
        elif tool.name in self.tools:
            raise SettingsError(f"Two tools are called `{tool.name}`. Rename one, or leave it out.")
        self.tools[tool.name] = tool

    def check_lookups(self, expected: Collection[str]) -> None:
        """Raise unless every `lookups` option names one of the owner's read-only tools.

        `expected` are the tools of MCP servers, which may not have connected yet.
        """
        read_only = [
            name for name, tool in self.tools.items() if tool.is_site_tool and tool.is_plain_read
        ]
        allowed = set(read_only) | (set(expected) - set(self.tools))
        for tool in self.tools.values():
            for name in tool.lookups.values():
                if name not in allowed:
                    raise SettingsError(
                        f"The `lookups` of `{tool.name}` name `{name}`, which is not one of your "
                        f"tools that only read. {suggest(name, read_only)}"
                    )

    def offered(self, access: ToolAccess) -> dict[str, Tool]:
        """The tools that a caller with this access may use."""
        return {
            name: tool
            for name, tool in self.tools.items()
            if (access >= ToolAccess.PERSONAL or not tool.personal)
            and (access >= ToolAccess.PUBLIC or not tool.is_guarded)
        }

    def named(self, name: str, access: ToolAccess) -> Tool | None:
        tools = self.offered(access)
        return tools.get(name) or tools.get(name.lower())

    def check(self, call: Call, access: ToolAccess) -> Call:
        """Return the call with its arguments coerced to their types, or raise `BadCall`."""
        tool = self.named(call.tool, access)
        if not tool:
            names = ", ".join(list(self.offered(access))[:_MAX_TOOLS_IN_ERROR])
            raise BadCall(f"There is no tool {call.tool!r}. The tools are: {names}.")
        args = check(call.args, tool.parameters)
        try:
            tool.typed(args)
        except ValidationError as exc:
            error = exc.errors()[0]
            raise BadCall(f"Bad arguments. {error['loc'][0]}: {error['msg']}.") from exc
        return replace(call, tool=tool.name, args=args)

    async def peek(self, call: Call, question: Question) -> Step:
        """Run a read-only call without showing it to the visitor, at most once per question."""
        if call.key not in question.ran:
            started = time.monotonic()
            question.ran[call.key] = step = await self.run(call, question)
            question.note("lookup", tool=step.tool, ok=step.ok, seconds=time.monotonic() - started)
        return question.ran[call.key]

    async def run(self, call: Call, question: Question, approved: bool = False) -> Step:
        """Run a call. An error is returned as a failed step, and never raised."""
        step = await self._run(call, question, approved)
        if step.tool == SEARCH and self.has_custom_search:
            if step.ok:
                self._troubles.discard(SEARCH)
            elif step.fault != "arguments":
                self._troubles.add(SEARCH)
        return step

    async def _run(self, call: Call, question: Question, approved: bool) -> Step:
        fault: Fault = "broke"
        try:
            call = self.check(call, question.tool_access)
            result = await self._execute(self.tools[call.tool], call, question, approved)
            return Step(call.tool, call.args, result)
        except ToolError as exc:
            fault = "arguments" if isinstance(exc, BadCall) else "refused"
            reason = str(exc)[:_MAX_ERROR_CHARS]
        except TimeoutError:
            reason = f"{call.tool} did not finish in time."
        except (Exception, SystemExit, asyncio.CancelledError) as exc:
            if (task := asyncio.current_task()) and task.cancelling():
                raise  # The visitor has left. Any other cancellation came from inside the tool.
            # The message may hold URLs or keys, so the visitor and the model get only the type.
            log.exception("The tool %s failed.", call.tool)
            reason = f"{call.tool} failed ({type(exc).__name__})."
        return Step(call.tool, call.args, Result(_valid_utf8(reason)), ok=False, fault=fault)

    async def _execute(self, tool: Tool, call: Call, question: Question, approved: bool) -> Result:
        if tool.writes and not approved:
            raise BadCall(f"{tool.name} runs only once the visitor has confirmed it.")
        if tool.needs_visitor and not question.visitor:
            raise BadCall(f"{tool.name} needs a signed-in visitor.")
        async with asyncio.timeout(self._timeout(tool, question)):
            if tool.name == SEARCH and self.has_custom_search:
                value = await self._search_with_pins(tool, call, question)
            else:
                value = await self._invoke(tool, call, question)
        return _as_result(value, tool, question)

    def _timeout(self, tool: Tool, question: Question) -> float:
        # The question's deadline must not interrupt a write, or the search that is the fallback.
        if tool.writes or (tool.name == SEARCH and not self.has_custom_search):
            return tool.timeout
        return min(tool.timeout, max(question.seconds_left - 0.2, 0.1))

    async def _invoke(self, tool: Tool, call: Call, question: Question) -> Any:
        """Call the tool's function, in a thread unless it is `async`."""
        store = ToolStore(self._store, tool.store or tool.name, question)
        settings = self._settings.model_copy(update=vars(self._model.limits))
        by_type: dict[type, object] = {
            Visitor: question.visitor,
            Context: Context(question, self._search, store, settings),
            Question: question,
        }
        injected = {name: by_type[kind] for name, kind in tool.injected.items()}
        function = partial(tool.run, **tool.typed(call.args) | injected)
        if inspect.iscoroutinefunction(tool.run):
            return await function()
        loop = asyncio.get_running_loop()
        value = await loop.run_in_executor(self._threads, _call_in_thread, function)
        return await value if inspect.isawaitable(value) else value

    async def _search_site(self, q: str, question: Question) -> Findings:
        """The built-in search. Its text is sized for the model that will write the answer."""
        found = await self._search.find(q, question.asker)
        if found.pinned:
            return found
        if question.capable:
            return found.with_sources(found.sections(_CAPABLE_MODEL_SEARCH_CHARS))
        always_writes = self._settings.answers == "written" or not self._settings.shortcuts
        if always_writes and self._model.state == "ready":
            return found.with_sources(found.sentences(_SMALL_MODEL_SEARCH_TOKENS))
        return found

    async def _search_with_pins(self, tool: Tool, call: Call, question: Question) -> Any:
        """Run the owner's search. A pin for the same question wins; a similar one is a fallback."""
        pin = await self._search.find_pin(str(call.args["q"]), question.asker)
        if pin and pin.is_rewording:
            return pin
        value = await self._invoke(tool, call, question)
        text = value.text if isinstance(value, Result) else value
        return pin if pin and not text else value


def _call_in_thread(function: Callable[[], Any]) -> Any:
    try:
        return function()
    except (SystemExit, StopIteration) as exc:
        # In an asyncio future, SystemExit would stop the service and StopIteration hang the call.
        raise RuntimeError(repr(exc)) from exc


def _as_text(value: object) -> str:
    """Structured values become JSON, from which their items can be read."""
    if isinstance(value, list | tuple | dict | BaseModel) or is_dataclass(value):
        return to_json(value, fallback=str).decode()
    return "" if value is None else str(value)


def _as_result(value: object, tool: Tool, question: Question) -> Result:
    """A tool's return value as a `Result` that is within its limits and can be serialized."""
    result = value if isinstance(value, Result) else Result(_as_text(value))
    limit = _MAX_VERBATIM_RESULT_CHARS if tool.pasted else tool.max_chars or question.result_chars
    truncated = truncate(result.text.split("\n"), limit, question, "lines")
    refs = result.refs[:_MAX_REFS]
    if not all(isinstance(ref, Ref) for ref in refs):
        raise TypeError("Each of a result's refs must be a `Ref`.")
    orjson.dumps(refs)  # Fail here, as a step, and not halfway through the stream.
    return replace(
        result,
        text=_valid_utf8(truncated.text),
        refs=refs,
        # Truncated search results are not marked as cut, since the visitor sees a separate quote.
        cut=result.cut or (truncated.cut and not isinstance(result, Findings)),
        uncut=_valid_utf8(result.uncut or truncated.uncut),
    )


def _valid_utf8(text: str) -> str:
    """Replace lone surrogates, which JSON serialization refuses."""
    return text.encode(errors="replace").decode()
