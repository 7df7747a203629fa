"""`toolrouter doctor`"""

import asyncio
import re
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import httpx
import orjson
import typer

from toolrouter.assembly import PARTS, assemble, choose_model
from toolrouter.cli.options import with_settings
from toolrouter.cli.terminal import print_safe
from toolrouter.config import Settings
from toolrouter.errors import ModelError, ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.reports import RefreshTable
from toolrouter.machine import cores, free_memory
from toolrouter.models import Model, Prompt, Speed, ToolsUnsupported
from toolrouter.models.engine.selftest import DECIDE, SCHEMA
from toolrouter.models.families import ModelInfo, judge_capability
from toolrouter.search import Search
from toolrouter.storage.store import Store
from toolrouter.tools import SEARCH
from toolrouter.tools.tool import Tool

_MB = 2**20
# The prompt and output tokens of a typical answer.
_SMALL_MODEL_TOKENS, _CAPABLE_MODEL_TOKENS = (200, 40), (3000, 100)
_MIN_CAPABLE_CONTEXT = 8192  # Tokens: enough for the tools, whole sections and an answer.
_SLOW_ANSWER_SECONDS = 15
_FILLER = "The library opens at nine, lends twelve books at a time, and has a garden. "
_NO_MODEL = "None is set, so every answer is quoted."


@with_settings
def doctor(
    settings: Settings,
    address: Annotated[
        str | None,
        typer.Argument(help="A running service's public address, the part before /agent/."),
    ] = None,
) -> None:
    """Check memory, model speed, index, tools and streaming, and say what to change."""
    checks = Checks(settings)
    asyncio.run(checks.run(address))
    if checks.failed:
        raise typer.Exit(1)


class Checks:
    """Runs the checks, and prints each result as soon as it is known."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.failed = False

    async def run(self, address: str | None) -> None:
        settings = self._settings
        # Leaving these parts out means that nothing is indexed and no reminder is fired.
        service = assemble(settings, Model(), without=PARTS - {"cluster", "connectors"})
        self._check_memory(is_running=bool(address))
        self._check_disk(service.store.path)
        async with service:
            self._check_index(service.store, service.search)
            self._check_tools(service.registry.tools)
            self._check_redis(service.status.troubles)
            if not address:
                await self._check_search(service.search)

        is_capable = False
        # Beside a running service, there may be no memory for a second embedded model.
        if not address or settings.has_model_server:
            # Each server is checked alone, since failover would hide a broken one.
            for urls in [[url] for url in settings.model_url] or [[]]:
                model = choose_model(settings.model_copy(update={"model_url": urls}))
                await self._check_model(model)
                is_capable |= model.capable
        if not is_capable:  # A capable model chooses tools by their descriptions.
            self._check_examples(service.registry.tools)
        if address:
            await self._check_service(address)

    def _report(self, level: Literal["ok", "warn", "FAIL"], subject: str, text: str) -> None:
        print_safe(f"{level:<5} {subject:<10} {text}")
        self.failed |= level == "FAIL"

    def _check_memory(self, is_running: bool) -> None:
        free = free_memory()
        text = f"{free // _MB:,} MB free, {cores()} cores."
        is_embedded = self._settings.model == "auto" and not self._settings.has_model_server
        if free < 250 * _MB:
            remedy = "Add memory, or set `embedder` to `none` and `model_url` to another machine."
            self._report("warn", "Memory", f"{text} {remedy}")
        elif is_embedded and not is_running and free < 1800 * _MB:
            remedy = "Only a small model fits. Free 2 GB for a better one, or set `model_url`."
            self._report("warn", "Memory", f"{text} {remedy}")
        else:
            self._report("ok", "Memory", text)

    def _check_disk(self, database: Path) -> None:
        free = shutil.disk_usage(database).free
        files = database.parent.glob(f"{database.name}*")  # With its write-ahead log.
        size = sum(file.stat().st_size for file in files)
        text = f"{free // _MB:,} MB free beside {database}, which takes {size / _MB:.1f} MB."
        if free < size + 50 * _MB:
            self._report("warn", "Disk", f"{text} Free some space, or move `data`.")
        else:
            self._report("ok", "Disk", text)

    def _check_index(self, store: Store, search: Search) -> None:
        for source in self._settings.sources:
            if "://" not in source and not Path(source).expanduser().exists():
                self._report("FAIL", "Index", f"{source} does not exist. Correct `sources`.")
        for refresh in RefreshTable(store).reports():
            if refresh.problem:
                text = f"The last refresh of {refresh.source} failed. {refresh.problem}"
                self._report("warn", "Index", text)
        (integrity,) = store.db.execute("PRAGMA quick_check(1)").fetchone()
        if integrity != "ok":
            self._report("FAIL", "Index", "The database is damaged. Restore a backup.")
        elif pages := search.count():
            self._report("ok", "Index", f"{pages:,} pages.")
        else:
            text = "No pages. Run `toolrouter index SOURCE`, or check `data`."
            self._report("warn", "Index", text)

    async def _check_search(self, search: Search) -> None:
        try:
            await asyncio.to_thread(search.load)
        except ToolrouterError as error:
            self._report("FAIL", "Search", str(error))
            return
        if search.loader.problem:
            self._report("warn", "Search", search.loader.problem)
        else:
            text = "By meaning and words." if search.embedder else "By words alone."
            self._report("ok", "Search", text)

    def _check_tools(self, tools: dict[str, Tool]) -> None:
        self._report("ok", "Tools", ", ".join(tools) + ".")
        for name, tool in tools.items():
            if tool.needs_visitor and not self._settings.identity_secret:
                text = f"{name} needs a signed-in visitor. Set `identity_secret`."
                self._report("warn", "Tools", text)

    def _check_examples(self, tools: dict[str, Tool]) -> None:
        for name, tool in tools.items():
            if not tool.examples and name != SEARCH:
                text = f"{name} has no examples. Add a few questions, so it is chosen more surely."
                self._report("warn", "Tools", text)

    def _check_redis(self, troubles: set[str]) -> None:
        if "redis" in troubles:
            self._report("FAIL", "Redis", "It takes no writes. Start it, or correct `redis_url`.")
        elif self._settings.redis_url:
            self._report("ok", "Redis", "It takes writes.")

    async def _check_model(self, model: Model) -> None:
        running = asyncio.create_task(model.run())
        try:
            await model.settled()
            if model.state != "down":
                self._report("ok", "Decider", model.describe_decider(self._settings.shortcuts))
            if model.state == "none":
                self._report("ok", "Model", _NO_MODEL)
            else:
                await self._check_model_calls(model)
            if model.capable and model.limits.context_size < _MIN_CAPABLE_CONTEXT:
                text = (
                    f"A context of {model.limits.context_size:,} tokens holds few tools and pages. "
                    f"Give the server and `context_size` at least {_MIN_CAPABLE_CONTEXT:,}."
                )
                self._report("warn", "Model", text)
        except ModelError as error:
            self._report("FAIL", "Model", str(error))
        except TimeoutError:
            text = "One short answer outlasted `deadline`. Raise it, or choose a smaller `model`."
            self._report("FAIL", "Model", text)
        finally:
            running.cancel()
            with suppress(asyncio.CancelledError):
                await running

    async def _check_model_calls(self, model: Model) -> None:
        """Have the model write and decide, as it would for a visitor."""
        settings = self._settings
        # A hosted model's time cannot be scaled up from a short prompt, so it gets a full one.
        is_full_size = settings.is_hosted and model.limits.context_size >= _MIN_CAPABLE_CONTEXT
        sample = _FILLER * (160 if is_full_size else 6)
        # The timestamp keeps the server from using its prompt cache.
        request = f"Note {time.time_ns()}. {sample}\n\nDescribe the library in three sentences."
        if settings.large_model:
            await _time_writing(model, request, settings.deadline, large=True)
        seconds = await _time_writing(model, request, settings.deadline, large=False)

        if problem := await _try_deciding(model, settings.deadline):
            self._report("warn", "Model", problem)
        elif not settings.is_hosted:
            self._check_speed(model.name, model.speed, model.capable)
        else:
            text = f"{model.name} answered from {len(sample):,} characters in {seconds:.1f} s."
            if seconds > min(_SLOW_ANSWER_SECONDS, settings.deadline / 2):
                self._report("warn", "Model", f"{text} Choose a quicker `model`.")
            else:
                self._report("ok", "Model", text)

    def _check_speed(self, name: str, speed: Speed, is_capable: bool) -> None:
        settings = self._settings
        seconds = speed.seconds(*(_CAPABLE_MODEL_TOKENS if is_capable else _SMALL_MODEL_TOKENS))
        text = (
            f"{name} reads {speed.read:,.0f} and writes {speed.write:,.1f} tokens a second: "
            f"about {seconds:.1f} s an answer."
        )
        answers = settings.answers if settings.shortcuts else "written"
        acceptable = min(_SLOW_ANSWER_SECONDS, settings.deadline / 2)
        if answers == "quoted" or (answers == "auto" and not is_capable):
            text += " Answers from pages are quoted, as intended, and do not wait for its wording."
            acceptable = settings.deadline / 2
        if seconds <= acceptable:
            self._report("ok", "Model", text)
            return
        if is_capable:
            remedy = "Run it on a GPU, or set `model_size` to `small` for quotes and buttons."
        elif settings.threads == 1:
            remedy = "Choose a smaller `model`."
        else:
            remedy = "Choose a smaller `model`, or on a busy machine set `threads` to 1."
        self._report("warn", "Model", f"{text} {remedy}")

    async def _check_service(self, address: str) -> None:
        """Check a running service from outside, through any proxy, as a browser reaches it."""
        base = (address if "://" in address else f"https://{address}").rstrip("/")
        base = base.partition("/agent/")[0].removesuffix("/agent")
        try:
            async with (
                asyncio.timeout(30),
                httpx.AsyncClient(follow_redirects=True, timeout=30) as client,
            ):
                response = (await client.get(f"{base}/agent/health")).raise_for_status()
                health = response.json()
                pulse, seconds = await _read_pulse(client, base)
            self._check_remote_model(health["model"], pulse[0]["text"], Speed(**pulse[-1]["speed"]))
            self._check_troubles(health["troubles"])
            self._check_streaming(seconds, pulse[-1]["pause"])
            self._check_proxy(pulse[-1]["forwarded"], response.headers.get("server") != "uvicorn")
            return
        except httpx.HTTPStatusError as exc:
            cause = f"it answers {exc.response.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as exc:
            cause = str(exc) or "it timed out"
        except (ValueError, LookupError, TypeError):
            cause = "another program answers"
        text = f"No toolrouter at {base}/agent/: {cause}. Start it, and check the proxy's rule."
        self._report("FAIL", "Streaming", text)

    def _check_remote_model(self, state: str, name: str, speed: Speed) -> None:
        if state == "down":
            self._report("FAIL", "Model", "Down, so answers are quoted. The service logs why.")
        elif state == "loading":
            self._report("warn", "Model", "Still loading. Answers are quoted meanwhile.")
        elif state != "ready":
            self._report("ok", "Model", _NO_MODEL)
        elif self._settings.has_model_server:  # Its servers have just been timed directly.
            self._report("ok", "Model", f"The service is using {name}.")
        elif speed == Speed():
            self._report("ok", "Model", "Ready. Its speed is known once a question needs it.")
        else:
            is_capable, _ = judge_capability(name, ModelInfo(), self._settings)
            self._check_speed(name, speed, is_capable)

    def _check_troubles(self, troubles: list[str]) -> None:
        for name in troubles:
            text = f"The service reports trouble with `{name}`. Its log says what to change."
            if name == "vectors":
                text = (
                    "An encoder is missing or failing, so search finds less. The service logs why."
                )
            self._report("warn", "Health", text)

    def _check_streaming(self, seconds: float, pause: float) -> None:
        """Events that were sent `pause` seconds apart arrive together if a proxy buffers them."""
        if seconds < pause / 4:
            text = (
                "Events are held back until the answer ends. Turn off buffering and compression "
                "for /agent/ in the proxy or CDN (nginx: `proxy_buffering off`)."
            )
            self._report("FAIL", "Streaming", text)
        else:
            self._report("ok", "Streaming", "Events arrive as they are sent.")

    def _check_proxy(self, forwarded: str, has_proxy: bool) -> None:
        if forwarded == "ignored":
            text = "All visitors share the proxy's quota. Add its address to `trusted_proxies`."
            self._report("FAIL", "Proxy", text)
        elif forwarded == "absent" and has_proxy:
            text = "Visitors behind a proxy share one quota. Have it send `X-Forwarded-For`."
            self._report("warn", "Proxy", text)


async def _time_writing(model: Model, request: str, timeout: float, large: bool) -> float:
    prompt = Prompt("write", [{"role": "user", "content": request}], 32, large=large)
    started = time.monotonic()
    async with asyncio.timeout(timeout):
        async for _ in model.write(prompt):
            pass
    return time.monotonic() - started


async def _try_deciding(model: Model, timeout: float) -> str | None:
    """Ask the model for a decision, and return what is wrong with it, if anything."""
    messages = [{"role": "user", "content": DECIDE}]
    prompt = Prompt("decide", messages, model.limits.decision_tokens, SCHEMA)
    decision = await asyncio.wait_for(model.decide(prompt), timeout)
    if not re.search(r'\{\s*"\w+"\s*:', decision):
        return f"{model.name} does not decide in JSON. Set `model` to an instruction-tuned one."
    if model.native_tools:
        clock = {"name": "clock", "description": "The time.", "parameters": {"type": "object"}}
        try:
            await asyncio.wait_for(model.decide(replace(prompt, tools=[clock])), timeout)
        except ToolsUnsupported as error:
            return f"{model.name} refuses native tools: {error}. Turn `native_tools` off."
    return None


async def _read_pulse(client: httpx.AsyncClient, base: str) -> tuple[list[Json], float]:
    """Return the events of `/agent/pulse`, and the seconds from the first to the last."""
    events, times = [], []
    async with client.stream("GET", f"{base}/agent/pulse") as response:
        async for line in response.raise_for_status().aiter_lines():
            if line.startswith("data:"):
                events.append(orjson.loads(line.removeprefix("data:")))
                times.append(time.monotonic())
    return events, times[-1] - times[0]
