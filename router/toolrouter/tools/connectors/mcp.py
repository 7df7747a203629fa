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
from toolrouter.tools.connectors.declaration import Declaration, without_invalid_patterns
from toolrouter.tools.connectors.response import format_json
from toolrouter.tools.tool import Tool

if TYPE_CHECKING:
    import httpx2
    from mcp import Client, types

log = logging.getLogger(__name__)
_STARTUP_WAIT = 8  # Seconds that start-up waits for the servers.
_CONNECT_TIMEOUT = 60  # A launcher such as npx may first have to download the server.
_PING_TIMEOUT = 3
_RECONNECT_WAIT = 6  # Seconds that a call waits for a dead server to come back.
_MIN_BACKOFF, _MAX_BACKOFF = 0.5, 30
_METHOD_NOT_FOUND, _INVALID_PARAMS = -32601, -32602  # JSON-RPC error codes.
# Errors that the SDKs report like a refusal although the tool has run: a result that fails its
# output schema, and a crash, for which the Python SDK gives only the tool's name.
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
# The SDK's errors omit the HTTP status, so a response hook records it here. The hook runs in a
# task with a copy of the context, where `set` would be lost, so it overwrites a one-item list.
_http_statuses: ContextVar[list[int]] = ContextVar("http_statuses")


class Servers:
    """The MCP servers that `[mcp]` tables declare."""

    def __init__(self, settings: Settings, registry: Registry, troubles: set[str]) -> None:
        self._servers = [
            _Server(table, Declaration(settings.config, f"mcp.{name}"), registry, troubles)
            for name, table in settings.mcp.items()
        ]
        self.first_attempts = [server.first_attempt for server in self._servers]

    async def connect(self, spawn: Spawn) -> None:
        """Connect, waiting a few seconds at most. A slower server adds its tools later."""
        for server in self._servers:
            spawn(server.stay_connected())
        with suppress(TimeoutError):
            async with asyncio.timeout(_STARTUP_WAIT):
                for attempt in self.first_attempts:
                    await attempt.wait()
        for server in self._servers:
            if server.settings_error:
                raise server.settings_error


class _Server:
    """The connection to one server, over stdio or streamable HTTP."""

    def __init__(
        self, table: McpServer, declaration: Declaration, registry: Registry, troubles: set[str]
    ) -> None:
        self._table = table
        self._declaration = declaration
        self._registry = registry
        self._troubles = troubles
        if not find_spec("mcp"):
            raise declaration.error("tools", 'In the clone, run: pip install ".[mcp]"')
        self._url = table.url and declaration.url("url", table.url)
        self._headers = declaration.headers(table.headers)
        self._env = {name: declaration.expand("env", text) for name, text in table.env.items()}
        self._command = [declaration.expand("command", word) for word in table.command]
        if self._command:
            self._command[0] = _find_program(self._command[0], declaration)
        self.first_attempt = asyncio.Event()  # Set once it has connected, or failed to.
        self.settings_error: SettingsError | None = None
        self._client: Client | None = None
        self._connected = asyncio.Event()
        self._reconnect = asyncio.Event()
        self._registered: set[str] = set()
        self._active_calls = 0

    async def stay_connected(self) -> None:
        """Connect and reconnect. The SDK needs one task to open and close a connection."""
        # The SDK is slow to import, and would block the event loop.
        await asyncio.to_thread(import_module, "mcp.client.client")
        backoff = _MIN_BACKOFF
        while True:
            _http_statuses.set([])
            try:
                async with asyncio.timeout(_CONNECT_TIMEOUT) as timeout, self._open() as client:
                    await self._register_tools(client)
                    timeout.reschedule(None)
                    backoff = 0.0
                    await self._hold_connection(client)
            except Exception as exc:
                self._report_outage(exc)
            self.first_attempt.set()
            with suppress(TimeoutError):  # A call that needs the server ends the wait early.
                await asyncio.wait_for(self._reconnect.wait(), backoff)
            self._reconnect.clear()
            backoff = min(max(backoff * 2, _MIN_BACKOFF), _MAX_BACKOFF)

    def _report_outage(self, error: Exception) -> None:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        key = self._declaration.key
        if key not in self._troubles:
            cause = _http_failure() or self._declaration.redact(repr(error))
            log.warning("%s is not answering, and will be tried again: %s", key, cause)
        self._troubles.add(key)

    async def _hold_connection(self, client: "Client") -> None:
        """Make the client available to calls, until one of them finds it dead."""
        if not self.settings_error:
            self._troubles.discard(self._declaration.key)
        self._client = client
        self._reconnect.clear()
        self._connected.set()
        self.first_attempt.set()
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

    async def _register_tools(self, client: "Client") -> None:
        """Register the allowed tools that are not registered yet."""
        page = await client.list_tools()
        listed = {tool.name: tool for tool in page.tools}
        while page.next_cursor:
            page = await client.list_tools(cursor=page.next_cursor)
            listed |= {tool.name: tool for tool in page.tools}
        self.settings_error = None
        for name in self._table.tools:
            if name in self._registered:
                continue
            try:
                if name not in listed:
                    message = f"The server has no tool `{name}`. {suggest(name, listed)}"
                    raise self._declaration.error("tools", message)
                self._registry.add(self._tool(listed[name]))
                self._registered.add(name)
            except SettingsError as exc:
                self.settings_error = exc
                self._troubles.add(self._declaration.key)
                log.error("%s", exc)

    def _tool(self, listed: "types.Tool") -> Tool:
        options = self._table.tools[listed.name]

        async def run(_question: Question, **args: Any) -> Result:
            return await self._call(listed.name, args, options.writes is not False, _question)

        schema = without_invalid_patterns(listed.input_schema)
        return self._declaration.tool(listed.name, listed.description or "", schema, run, options)

    async def _live_client(self) -> "Client | None":
        """Check the connection, and reconnect if it is dead. A call itself is never retried."""
        if client := self._client:
            try:
                if not self._active_calls:  # A busy server may be too slow for the check.
                    await asyncio.wait_for(client.list_tools(cache_mode="bypass"), _PING_TIMEOUT)
                return client
            except Exception:
                log.warning("%s has disconnected. Reconnecting.", self._declaration.key)
        if self._client in (client, None):  # Unless another call has reconnected meanwhile.
            self._client = None
            self._connected.clear()
            self._reconnect.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._connected.wait(), _RECONNECT_WAIT)
        return self._client

    async def _call(self, name: str, args: Json, writes: bool, question: Question) -> Result:
        client = await self._live_client()
        if not client:
            raise ToolError(question.say("api.no_answer"))
        self._active_calls += 1
        _http_statuses.set([])
        try:
            reply = await client.call_tool(name, args)
        except Exception as exc:
            raise self._call_error(name, exc, writes, question) from None
        finally:
            self._active_calls -= 1
        text = _text_of(reply)
        if reply.is_error and writes and _FAILED_AFTER_RUNNING.search(text):
            raise self._failure(name, text, writes, question)
        if reply.is_error:
            raise self._refusal(name, text, question)
        return self._result(reply, text)

    def _call_error(
        self, name: str, error: Exception, writes: bool, question: Question
    ) -> Exception:
        """Translate an SDK error. It is a refusal only if the tool cannot have run."""
        message = getattr(error, "message", "")
        if _FAILED_AFTER_RUNNING.search(message):
            return self._failure(name, message, writes, question)
        if getattr(error, "code", None) in (_METHOD_NOT_FOUND, _INVALID_PARAMS):
            return self._refusal(name, message, question)
        if 400 <= _last_status() < 500 and _last_status() != 408:
            log.warning("%s: %s was refused: %s", self._declaration.key, name, _http_failure())
            return ToolError(question.say("api.refused"))
        return self._failure(
            name, _http_failure() or message or type(error).__name__, writes, question
        )

    def _failure(self, name: str, cause: str, writes: bool, question: Question) -> Exception:
        """The error for a call that may have run."""
        cause = self._declaration.redact(cause)[:1000]
        return self._declaration.failure(f"{name} did not complete ({cause!r})", writes, question)

    def _refusal(self, name: str, text: str, question: Question) -> ToolError:
        """The server's message may hold a traceback, so it is shown only with `show_errors`."""
        text = self._declaration.redact(text)
        if self._table.show_errors and text:
            return ToolError(text)
        log.warning("%s: %s refused, with %.1000r.", self._declaration.key, name, text)
        return ToolError(question.say("api.refused"))

    def _result(self, reply: "types.CallToolResult", text: str) -> Result:
        redact = self._declaration.redact
        refs = [
            Ref(redact(part.title or part.name), redact(str(part.uri)))
            for part in reply.content
            if part.type == "resource_link" and str(part.uri).startswith(("http://", "https://"))
        ]
        return Result(redact(text), refs)


def _find_program(name: str, declaration: Declaration) -> str:
    """A bare name is looked up on PATH, and a path from the settings file's folder."""
    program = shutil.which(str(declaration.folder.resolve() / name) if "/" in name else name)
    if not program:
        raise declaration.error("command", f"Cannot find {name}. Give its full path.")
    return program


async def _record_status(response: "httpx2.Response") -> None:
    if response.request.method == "POST":
        _http_statuses.get([])[:] = [response.status_code]


def _last_status() -> int:
    return next(iter(_http_statuses.get([])), 0)


def _http_failure() -> str:
    """The status of this task's last request and its remedy, if that request failed."""
    status = _last_status()
    return f"it answered {status}. {_REMEDIES.get(status, '')}".strip() if status >= 400 else ""


def _text_of(reply: "types.CallToolResult") -> str:
    parts = [getattr(part, "resource", part) for part in reply.content]
    lines = [getattr(part, "text", "") for part in parts]
    if not _is_in_text(reply.structured_content, "\n".join(lines)):
        lines += _structured_lines(reply.structured_content)
    return "\n".join(filter(None, lines))


def _is_in_text(data: Any, text: str) -> bool:
    """Whether the text repeats the structured content, and is not only a summary of it."""
    if isinstance(data, dict | list):
        values = data.values() if isinstance(data, dict) else data
        return all(_is_in_text(value, text) for value in values)
    return data is None or any(form in text for form in (str(data), json.dumps(data).strip('"')))


def _structured_lines(data: Any) -> Iterator[str]:
    """One line for each item of a list, so that truncation falls between items."""
    for key, value in data.items() if isinstance(data, dict) else [("", data)]:
        if isinstance(value, list):
            for item in value:
                yield format_json(item if isinstance(item, dict) else {key: item})
        else:
            yield format_json({key: value})
