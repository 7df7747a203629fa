"""Tools from an MCP server, which is reconnected or restarted when it dies."""

import asyncio
import json
import logging
import re
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from toolrouter.config import Settings, suggest
from toolrouter.config.actions import McpServer
from toolrouter.errors import SettingsError, ToolError
from toolrouter.events import Json, Ref, Result
from toolrouter.lifecycle import Spawn
from toolrouter.question import Question
from toolrouter.tools import Registry
from toolrouter.tools.connectors.declared import Declaration, OutcomeUnknown, checkable
from toolrouter.tools.connectors.reply import ALL, line_of
from toolrouter.tools.tool import Tool

if TYPE_CHECKING:
    import httpx2
    from mcp import Client, types

log = logging.getLogger(__name__)
_START_SECONDS = 8  # For which the start waits for the servers.
_CONNECT_SECONDS = 60  # A launcher may first have to download the server.
_LONGEST_PAUSE = 30
_UNKNOWN_METHOD, _INVALID_PARAMS = -32601, -32602  # JSON-RPC's codes.
# The SDKs report these like a refusal, though the tool has run: a result that fails its schema,
# and a crash, of which the Python SDK gives only the tool's name.
_FAILED_AFTER_RUNNING = re.compile(
    r"output (validation|schema)|structured ?content|invalid tools/call result"
    r"|validation errors? for \w+Output|^Error executing tool [\w.-]+$",
    re.IGNORECASE,
)
_REMEDIES = {
    401: "Check the credentials in `headers`.",
    403: "Check the credentials in `headers`, and what they allow.",
    404: "Check `url`, which usually ends in /mcp.",
    405: "Set `url` to its streamable HTTP address, which usually ends in /mcp, not /sse.",
    429: "It is limiting our requests.",
}
# The HTTP statuses that the current task's requests got. The SDK's errors leave them out.
_statuses: ContextVar[list[int]] = ContextVar("statuses")


class Servers:
    """The MCP servers that `[mcp]` tables declare."""

    def __init__(self, settings: Settings, registry: Registry, troubles: set[str]) -> None:
        self._servers = [
            _Server(table, Declaration(settings.config, f"mcp.{name}"), registry, troubles)
            for name, table in settings.mcp.items()
        ]
        self.tried = [server.tried for server in self._servers]

    async def connect(self, spawn: Spawn) -> None:
        """Wait a few seconds for the servers. A slower one adds its tools when it answers."""
        for server in self._servers:
            spawn(server.stay_connected())
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                for tried in self.tried:
                    await tried.wait()
        for server in self._servers:
            if server.settings_error:
                raise server.settings_error


class _Server:
    def __init__(
        self, table: McpServer, declaration: Declaration, registry: Registry, troubles: set[str]
    ) -> None:
        self._table, self._declaration = table, declaration
        self._registry, self._troubles = registry, troubles
        if not find_spec("mcp"):
            raise declaration.error("tools", 'In the clone, run: pip install ".[mcp]"')
        self._url = table.url and declaration.address("url", table.url)
        self._headers = declaration.headers(table.headers)
        self._env = {name: declaration.expand("env", text) for name, text in table.env.items()}
        self._command = [declaration.expand("command", word) for word in table.command]
        if self._command:
            name = self._command[0]
            beside = str(declaration.folder.resolve() / name)
            if not (program := shutil.which(beside if "/" in name else name)):
                raise declaration.error("command", f"Cannot find {name}. Give its full path.")
            self._command[0] = program
        self.tried = asyncio.Event()  # The first attempt to connect has ended.
        self.settings_error: SettingsError | None = None
        self._client: Client | None = None
        self._connected, self._reconnect = asyncio.Event(), asyncio.Event()
        self._offered: set[str] = set()
        self._calls = 0

    async def stay_connected(self) -> None:
        """Hold a connection. The SDK needs it to be opened and closed by one task."""
        await asyncio.to_thread(import_module, "mcp.client.client")
        key, pause = self._declaration.key, 0.5
        while True:
            _statuses.set([])
            try:
                async with asyncio.timeout(_CONNECT_SECONDS) as limit, self._open() as client:
                    await self._offer(client)
                    limit.reschedule(None)
                    pause = 0.0
                    await self._serve(client)
            except Exception as exc:
                while isinstance(exc, ExceptionGroup):
                    exc = exc.exceptions[0]
                if key not in self._troubles:
                    why = _http_failure() or self._declaration.scrub(repr(exc))
                    log.warning("%s is not answering, and will be tried again: %s", key, why)
                self._troubles.add(key)
            self.tried.set()
            with suppress(TimeoutError):  # A visitor who needs the server cuts the pause short.
                await asyncio.wait_for(self._reconnect.wait(), pause)
            self._reconnect.clear()
            pause = min(max(pause * 2, 0.5), _LONGEST_PAUSE)

    async def _serve(self, client: "Client") -> None:
        if not self.settings_error:
            self._troubles.discard(self._declaration.key)
        self._client = client
        self._reconnect.clear()
        self._connected.set()
        self.tried.set()
        try:
            await self._reconnect.wait()
        finally:
            self._client = None
            self._connected.clear()

    @asynccontextmanager
    async def _open(self) -> AsyncIterator["Client"]:
        import httpx2
        from mcp import Client, StdioServerParameters
        from mcp.client.streamable_http import streamable_http_client

        async with AsyncExitStack() as stack:
            server: Any
            if self._url:
                http = await asyncio.to_thread(
                    httpx2.AsyncClient,
                    headers=self._headers,
                    timeout=None,
                    event_hooks={"response": [_record_status]},
                )
                await stack.enter_async_context(http)
                server = streamable_http_client(self._url, http_client=http)
            else:
                program, *args = self._command
                folder = self._declaration.folder
                server = StdioServerParameters(
                    command=program, args=args, env=self._env, cwd=folder
                )
            yield await stack.enter_async_context(Client(server))

    async def _offer(self, client: "Client") -> None:
        """Register the allowed tools that are not registered yet."""
        page = await client.list_tools()
        listed = {tool.name: tool for tool in page.tools}
        while page.next_cursor:
            page = await client.list_tools(cursor=page.next_cursor)
            listed |= {tool.name: tool for tool in page.tools}
        self.settings_error = None
        for name in [name for name in self._table.tools if name not in self._offered]:
            try:
                if name not in listed:
                    message = f"The server has no tool `{name}`. {suggest(name, listed)}"
                    raise self._declaration.error("tools", message)
                self._registry.add(self._tool(listed[name]))
                self._offered.add(name)
            except SettingsError as exc:
                self.settings_error = exc
                self._troubles.add(self._declaration.key)
                log.error("%s", exc)

    def _tool(self, listed: "types.Tool") -> Tool:
        options = self._table.tools[listed.name]

        async def run(_question: Question, **args: Any) -> Result:
            return await self._call(listed.name, args, options.writes is not False, _question)

        about = listed.description or ""
        return self._declaration.tool(
            listed.name, about, checkable(listed.input_schema), run, options
        )

    async def _alive(self) -> "Client | None":
        """A connection that has just answered, since a call is sent once and never again."""
        if client := self._client:
            try:
                if not self._calls:  # A server that is busy with a call may be slow to answer.
                    await asyncio.wait_for(client.list_tools(cache_mode="bypass"), 3)
                return client
            except Exception:
                log.warning("%s has gone, and is being reconnected.", self._declaration.key)
        if self._client in (client, None):
            self._client = None
            self._connected.clear()
            self._reconnect.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._connected.wait(), 6)
        return self._client

    async def _call(self, name: str, args: Json, writes: bool, question: Question) -> Result:
        if not (client := await self._alive()):
            raise ToolError(question.say("api.no_answer"))
        self._calls += 1
        _statuses.set([])
        try:
            reply = await client.call_tool(name, args)
        except Exception as exc:
            message = getattr(exc, "message", "")
            if _FAILED_AFTER_RUNNING.search(message):
                raise self._unknown(name, message, writes, question) from None
            if getattr(exc, "code", None) in (_UNKNOWN_METHOD, _INVALID_PARAMS):
                raise self._refusal(name, message, question) from None
            if 400 <= _last_status() < 500 and _last_status() != 408:
                log.warning("%s: %s was refused: %s", self._declaration.key, name, _http_failure())
                raise ToolError(question.say("api.refused")) from None
            cause = _http_failure() or message or type(exc).__name__
            raise self._unknown(name, cause, writes, question) from None
        finally:
            self._calls -= 1
        text = _text_of(reply)
        if reply.is_error and writes and _FAILED_AFTER_RUNNING.search(text):
            raise self._unknown(name, text, writes, question)
        if reply.is_error:
            raise self._refusal(name, text, question)
        return self._result(reply, text)

    def _unknown(self, name: str, cause: str, writes: bool, question: Question) -> Exception:
        """The error for a call that may have run."""
        cause = self._declaration.scrub(cause)[:1000]
        why = f"{self._declaration.key}: {name} broke off ({cause!r})."
        if writes:
            return OutcomeUnknown(why)
        log.warning("%s", why)
        return ToolError(question.say("api.no_answer"))

    def _refusal(self, name: str, text: str, question: Question) -> ToolError:
        """The server's text is hidden by default, since it may be an exception's own."""
        text = self._declaration.scrub(text)
        if self._table.show_errors and text:
            return ToolError(text)
        log.warning("%s: %s refused, with %.1000r.", self._declaration.key, name, text)
        return ToolError(question.say("api.refused"))

    def _result(self, reply: "types.CallToolResult", text: str) -> Result:
        scrub = self._declaration.scrub
        refs = [
            Ref(scrub(part.title or part.name), scrub(str(part.uri)))
            for part in reply.content
            if part.type == "resource_link" and str(part.uri).startswith(("http://", "https://"))
        ]
        return Result(scrub(text), refs)


async def _record_status(response: "httpx2.Response") -> None:
    if response.request.method == "POST":
        statuses = _statuses.get([])
        statuses[:] = [response.status_code]


def _last_status() -> int:
    return next(iter(_statuses.get([])), 0)


def _http_failure() -> str:
    """The status of this task's last request and its remedy, if that request failed."""
    status = _last_status()
    return f"it answered {status}. {_REMEDIES.get(status, '')}".strip() if status >= 400 else ""


def _text_of(reply: "types.CallToolResult") -> str:
    parts = [getattr(part, "resource", part) for part in reply.content]
    lines = [getattr(part, "text", "") for part in parts]
    if not _is_in_text(reply.structured_content, "\n".join(lines)):
        lines += _lines(reply.structured_content)
    return "\n".join(filter(None, lines))


def _is_in_text(data: Any, text: str) -> bool:
    """Whether the text holds the structured result, as it should, and not merely a summary."""
    if isinstance(data, dict | list):
        values = data.values() if isinstance(data, dict) else data
        return all(_is_in_text(value, text) for value in values)
    return data is None or any(form in text for form in (str(data), json.dumps(data).strip('"')))


def _lines(data: Any) -> Iterator[str]:
    """A line for each item of a list, so that a long one is cut between items."""
    for key, value in data.items() if isinstance(data, dict) else [("", data)]:
        if isinstance(value, list):
            for item in value:
                yield line_of(item if isinstance(item, dict) else {key: item}, [ALL])
        else:
            yield line_of({key: value}, [ALL])
