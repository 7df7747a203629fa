"""A model behind one or more servers. Each call goes to the least busy one that is up."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace

import httpx
import orjson

from toolrouter.config import Settings
from toolrouter.errors import ModelError, SettingsError
from toolrouter.language.detection import count_tokens
from toolrouter.models.capabilities import MIN_TOKEN_CAP
from toolrouter.models.errors import FILTERED, BadPrompt, ToolsUnsupported
from toolrouter.models.families import languages_of
from toolrouter.models.interface import Model, Prompt, State, ToolCalls, Usage
from toolrouter.models.ollama import ADDRESS, Ollama
from toolrouter.models.openai import OpenAI
from toolrouter.models.reasoning import ReasoningFilter
from toolrouter.models.server import Server
from toolrouter.models.streams import Chunk, ToolCallAssembler
from toolrouter.models.throughput import Throughput, Watchdog

POLL_SECONDS = 0.25  # Between checks of whether a probe is due.
MAX_PROBE_SECONDS = 600.0
THINKING_TOKENS = 1024  # On top of the cap, for a model that cannot stop thinking.
_CANNOT_STOP_THINKING = (
    f"%s cannot stop thinking, so each call may take {THINKING_TOKENS} more tokens. "
    "A model that does not think is quicker and cheaper."
)
log = logging.getLogger(__name__)


def connect(settings: Settings) -> Model:
    """The model at `model_url`. Nothing is sent until it runs."""
    if settings.model_api == "ollama":
        addresses = settings.model_url or [ADDRESS]
        urls = [_base_url(url, "/api/chat", "/api", "/v1") for url in addresses]
        return ModelClient([Ollama(url, settings.model_key, settings) for url in urls], settings)
    urls = [_base_url(url, "/chat/completions") for url in settings.model_url]
    return ModelClient([OpenAI(url, settings.model_key, settings) for url in urls], settings)


class ModelClient(Model):
    def __init__(self, servers: list[Server], settings: Settings) -> None:
        super().__init__()
        self.state = "loading"
        self._servers, self._settings = servers, settings
        self._throughput = Throughput(settings.deadline, settings.is_hosted)
        self.speed = self._throughput.speed
        self._settled = asyncio.Event()
        self._abandoned: tuple[Server, bool] | None = None  # With whether the call was streamed.
        self._suspension = self._logged_decider = ""
        self._set_name(settings.model)
        self.configure(settings)

    async def decide(self, prompt: Prompt) -> str:
        text = ""
        for piece in [piece async for piece in self._route(prompt, stream=False)]:
            if isinstance(piece, ToolCalls):
                calls = [{"function": call} for call in piece.calls]
                return orjson.dumps({"tool_calls": calls}).decode()
            text += piece
        return text

    def stream_decision(self, prompt: Prompt) -> AsyncGenerator[str | ToolCalls, None]:
        return self._route(prompt, stream=True)

    async def write(self, prompt: Prompt) -> AsyncGenerator[str, None]:
        async with aclosing(self._route(prompt, stream=True)) as pieces:
            async for piece in pieces:
                if isinstance(piece, str):
                    yield piece

    def overdue(self) -> None:
        if self._abandoned:
            server, stream = self._abandoned
            self._abandoned = None
            server.breaker.record_failure(ModelError("it keeps missing the deadline"), stream)
            self._update_state()

    def suspend(self, reason: str) -> None:
        self._suspension = reason
        if self._servers:
            self._update_state()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as watchers:
                for server in self._servers:
                    watchers.create_task(self._watch(server))
        finally:
            for server in self._servers:
                await server.close()

    async def settled(self) -> None:
        await self._settled.wait()

    async def _route(self, prompt: Prompt, stream: bool) -> AsyncGenerator[str | ToolCalls, None]:
        """Try each server in turn, for as long as nothing has been passed on."""
        untried = [] if self._suspension else list(self._servers)
        failure = ModelError(self.problem or "The model is not ready.")
        started = False
        while ready := [server for server in untried if server.breaker.state == "ready"]:
            server = min(ready, key=lambda server: (server.busy, server.used_at))
            untried.remove(server)
            server.busy += 1
            server.used_at = time.monotonic()
            try:
                async with aclosing(self._reply(server, prompt, stream)) as pieces:
                    async for piece in pieces:
                        started = True
                        yield piece
                server.breaker.record_success(stream)
                return
            except ToolsUnsupported as error:
                if self.native_tools:
                    log.warning("%s refuses native tools, so JSON is used: %s.", self.name, error)
                self.native_tools = False
                raise
            except ModelError as error:
                server.breaker.record_failure(error, stream)
                self._update_state()
                failure = ModelError(server.breaker.describe(error))
                if started or isinstance(error, BadPrompt):
                    break
            except (asyncio.CancelledError, GeneratorExit):
                self._abandoned = server, stream
                raise
            finally:
                server.busy -= 1
        raise failure

    async def _reply(
        self, server: Server, prompt: Prompt, stream: bool
    ) -> AsyncGenerator[str | ToolCalls, None]:
        """One server's reply without its thoughts. If they fill the cap, ask again with room."""
        profile = server.reasoning(prompt)
        for room in [THINKING_TOKENS] if profile.fills_cap else [0, THINKING_TOKENS]:
            request = replace(prompt, max_tokens=prompt.max_tokens + room)
            reasoning, assembler, text = ReasoningFilter(profile), ToolCallAssembler(), ""
            async with aclosing(self._call(server, request, stream)) as chunks:
                async for chunk in chunks:
                    for fragment in chunk.calls:
                        assembler.add(fragment)
                    reasoning.saw_thought |= chunk.hidden_thought
                    text += reasoning.feed(chunk.text, chunk.thought)
                    if stream and text:
                        yield text
                        text = ""
            text += reasoning.finish(prompt.usage.cut)
            calls = assembler.result()
            is_blank = not (reasoning.started or calls)

            # A server may hide the thoughts, and then only an empty reply shows them.
            was_thinking = reasoning.saw_thought or (is_blank and reasoning.is_empty)
            if prompt.usage.cut and was_thinking:
                if not profile.fills_cap:
                    log.warning(_CANNOT_STOP_THINKING, server.model_for(prompt.large))
                profile.fills_cap = True
                if not stream and not room:
                    continue
            if is_blank and prompt.usage.cut:
                continue
            if is_blank and stream and prompt.purpose != "decide":
                raise ModelError("it wrote nothing")
            if text:
                yield text
            if calls:
                yield calls
            return
        setting = "decision_tokens" if prompt.purpose == "decide" else "answer_tokens"
        raise ModelError(
            "it spent its whole token cap on thinking. Choose a `model` that can answer without, "
            f"or raise `{setting}`"
        )

    async def _call(
        self, server: Server, prompt: Prompt, stream: bool, min_timeout: float = 0
    ) -> AsyncGenerator[Chunk, None]:
        """One request, timed and billed. Raises if the reply stalls or does not end properly."""
        is_measured = server.model_for(prompt.large) == server.model  # `large_model` is not timed.
        size = sum(count_tokens(text) + 4 for text in prompt.texts())
        # A server may send nothing of a tool call until it is complete.
        is_buffered = not stream or bool(prompt.tools)
        timeout = self._throughput.timeout(
            size, prompt.max_tokens if is_buffered else 1, is_measured
        )
        grace = timeout if is_buffered else self._throughput.grace
        watchdog = Watchdog(max(timeout, min_timeout), grace)
        usage, finish, seconds, reported, billed = prompt.usage, None, None, None, 0
        try:
            async with aclosing(server.call(prompt, stream)) as chunks:
                while chunk := await _next_chunk(chunks, watchdog, stream):
                    finish = chunk.finish or finish
                    seconds = chunk.seconds or seconds
                    reported = chunk.usage or reported
                    counts = reported or Usage(read=size, written=watchdog.tokens)
                    usage.read, usage.cached = counts.read, counts.cached
                    usage.written = counts.written
                    billed = usage.read + usage.cached + usage.written
                    yield chunk
        except (asyncio.CancelledError, GeneratorExit):
            billed = billed or size
            if is_measured:  # Or a model that always misses the deadline would never be measured.
                self._throughput.record("write", watchdog.tokens - 1, watchdog.writing)
            raise
        finally:
            if self._settings.has_model_server:  # The embedded model costs nothing.
                self.spend(billed)
        _check_finish(finish)
        usage.cut = finish == "length"
        if is_measured and (seconds or stream):
            reading, writing = seconds or (watchdog.reading, watchdog.writing)
            self._throughput.record("read", usage.read, reading, exact=bool(seconds))
            # The first token's time counts as reading.
            self._throughput.record("write", usage.written - 1, writing)
        elif is_measured:
            self._throughput.record_total(usage.read, usage.written, watchdog.reading)

    async def _watch(self, server: Server) -> None:
        while True:
            if server.breaker.is_probe_due() and not self._suspension:
                await self._probe(server)
                self._update_state()
            self._throughput.expire(time.monotonic())
            await asyncio.sleep(POLL_SECONDS)

    async def _probe(self, server: Server) -> None:
        """Check a server. Generate only if that is what failed, or its listing proves nothing."""
        breaker = server.breaker
        try:
            confirmed = await server.discover()
            generation_failed = breaker.failed_stream is not None
            if generation_failed or server.model not in confirmed:
                with suppress(BadPrompt):
                    await self._generate_probe(server, stream=breaker.failed_stream is not False)
        except ModelError as error:
            breaker.open(error)
            return
        if breaker.state == "down":
            self._throughput.reset()
        elif breaker.state == "loading" and self._settings.large_model not in (None, *confirmed):
            try:
                await self._generate_probe(server, stream=True, large=True)
            except ModelError as error:
                log.warning("`large_model` cannot be used. %s", breaker.describe(error))
        breaker.close()

    async def _generate_probe(self, server: Server, stream: bool, large: bool = False) -> None:
        messages = [{"role": "user", "content": "Say yes."}]
        prompt = Prompt("other", messages, MIN_TOKEN_CAP, large=large)
        try:
            async with asyncio.timeout(server.probe_timeout):
                async for _ in self._call(server, prompt, stream, MAX_PROBE_SECONDS):
                    pass
        except TimeoutError:  # It may be loading a model, and start again whenever we leave.
            server.probe_timeout = min(server.probe_timeout * 2, MAX_PROBE_SECONDS)
            raise ModelError("it hangs") from None

    def _update_state(self) -> None:
        ready = [server for server in self._servers if server.breaker.state == "ready"]
        if self._suspension:
            self._set_state("down", self._suspension)
        elif ready:
            self._adopt(min(ready, key=lambda server: server.limits().context_size))
            self._set_state("ready")
        elif all(server.breaker.state == "down" for server in self._servers):
            self._set_state("down", " ".join(server.breaker.problem for server in self._servers))

    def _adopt(self, server: Server) -> None:
        """Take the name, capability and limits of a server's model."""
        self._set_name(server.model)
        self.capable, self.capable_reason = server.judge()
        self.large_capable, _ = server.judge(large=True)
        self.limits = server.limits()
        decider = self.describe_decider(self._settings.shortcuts)
        if decider != self._logged_decider:
            log.info("%s", decider)
            self._logged_decider = decider

    def _set_name(self, name: str) -> None:
        # llama.cpp names a model by its file's path, which visitors should not see.
        self.name = name.replace("\\", "/").split("/")[-1] if name.endswith(".gguf") else name
        self.languages = languages_of(self.name)

    def _set_state(self, state: State, problem: str = "") -> None:
        self.state, self.problem = state, problem
        self._settled.set()


async def _next_chunk(
    chunks: AsyncGenerator[Chunk, None], watchdog: Watchdog, stream: bool
) -> Chunk | None:
    """Only the wait for the server is timed, since a slow reader is not its fault."""
    began = time.monotonic()
    try:
        async with asyncio.timeout(watchdog.timeout):
            chunk = await anext(chunks, None)
    except TimeoutError:
        raise ModelError("it hangs, or writes too slowly") from None
    if chunk:
        text = chunk.thought + chunk.text
        for call in chunk.calls:
            text += str((call.get("function") or {}).get("arguments") or "")
        if not stream:  # A whole reply that says something is kept, whatever whitespace follows.
            text = text.strip() or text
        watchdog.advance(text, time.monotonic() - began)
    return chunk


def _check_finish(reason: str | None) -> None:
    if reason is None:
        raise ModelError("its reply broke off")
    if reason.startswith("content_filter"):
        raise BadPrompt(FILTERED)
    if reason in ("error", "abort", "insufficient_system_resource"):
        raise ModelError("it gave up on its reply")


def _base_url(address: str, *routes: str) -> str:
    """The address without any route that was pasted along with it."""
    with suppress(httpx.InvalidURL):
        url = httpx.URL(address.strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            path = url.path.rstrip("/")
            for route in routes:
                path = path.removesuffix(route)
            return str(url.copy_with(path=path))
    shown = address.rpartition("@")[2].partition("?")[0]  # The rest may hold a key.
    raise SettingsError(
        f"`model_url` is not an address: {shown}. Write it like http://127.0.0.1:8080/v1."
    )
