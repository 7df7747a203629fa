"""`toolrouter doctor`"""

import asyncio
import re
import shutil
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import httpx
import orjson
import typer

from toolrouter.assembly import PARTS, assemble, choose_model
from toolrouter.cli.options import with_settings
from toolrouter.cli.terminal import plain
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
from toolrouter.tools.tool import Tool

MB = 2**20
SMALL_ANSWER, CAPABLE_ANSWER = (200, 40), (3000, 100)  # Tokens that an answer reads and writes.
ROOMY_CONTEXT = 8192  # Tokens that hold the tools, whole sections and an answer.
_SENTENCE = "The library opens at nine, lends twelve books at a time, and has a garden. "


@dataclass
class Finding:
    verdict: Literal["ok", "warn", "FAIL"]
    subject: str
    text: str


@with_settings
def doctor(
    settings: Settings,
    address: Annotated[
        str | None,
        typer.Argument(help="A running service's public address, the part before /agent/."),
    ] = None,
) -> None:
    """Check memory, model speed, index, tools and streaming, and say what to change."""

    async def report() -> bool:
        failed = False
        async for found in _examine(settings, address):
            print(plain(f"{found.verdict:<5} {found.subject:<10} {found.text}"), flush=True)
            failed |= found.verdict == "FAIL"
        return failed

    if asyncio.run(report()):
        raise typer.Exit(1)


async def _examine(settings: Settings, address: str | None) -> AsyncIterator[Finding]:
    # It indexes nothing and fires no reminder. Beside a running service it loads no second model.
    without = PARTS - {"cluster", "connectors"}
    service = assemble(settings, Model(), without=without)
    yield _memory(settings, loaded=bool(address))
    yield _disk(service.store.path)
    async with service:
        tools = service.registry.tools
        for found in _index(settings, service.store, service.search):
            yield found
        for found in (*_tools(tools, settings), *_redis(service.status.troubles, settings)):
            yield found
        for found in () if address else await asyncio.to_thread(_search, service.search):
            yield found
    capable = False
    if not address or settings.has_model_server:
        # Each server is tried alone, since one would stand in for another.
        for urls in [[url] for url in settings.model_url] or [[]]:
            model = choose_model(settings.model_copy(update={"model_url": urls}))
            for found in await _model(model, settings):
                yield found
            capable |= model.capable
    for found in () if capable else _examples(tools):  # A capable model reads descriptions.
        yield found
    for found in await _running(address, settings) if address else ():
        yield found


def _memory(settings: Settings, loaded: bool) -> Finding:
    free = free_memory()
    text = f"{free // MB:,} MB free, {cores()} cores."
    embedded = settings.model == "auto" and not settings.has_model_server
    if free < 250 * MB:
        remedy = "Add memory, or set `embedder` to `none` and `model_url` to another machine."
        return Finding("warn", "Memory", f"{text} {remedy}")
    if embedded and not loaded and free < 1800 * MB:
        remedy = "Only a small model fits. Free 2 GB for a better one, or set `model_url`."
        return Finding("warn", "Memory", f"{text} {remedy}")
    return Finding("ok", "Memory", text)


def _disk(path: Path) -> Finding:
    free = shutil.disk_usage(path).free
    size = sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*"))  # With its log.
    text = f"{free // MB:,} MB free beside {path}, which takes {size / MB:.1f} MB."
    if free < size + 50 * MB:
        return Finding("warn", "Disk", f"{text} Free some space, or move `data`.")
    return Finding("ok", "Disk", text)


def _index(settings: Settings, store: Store, search: Search) -> Iterator[Finding]:
    for source in settings.sources:
        if "://" not in source and not Path(source).expanduser().exists():
            yield Finding("FAIL", "Index", f"{source} does not exist. Correct `sources`.")
    for report in RefreshTable(store).reports():
        if report.problem:
            text = f"The last refresh of {report.source} failed. {report.problem}"
            yield Finding("warn", "Index", text)
    (verdict,) = store.db.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        yield Finding("FAIL", "Index", "The database is damaged. Restore a backup.")
    elif pages := search.count():
        yield Finding("ok", "Index", f"{pages:,} pages.")
    else:
        yield Finding("warn", "Index", "No pages. Run `toolrouter index SOURCE`, or check `data`.")


def _search(search: Search) -> list[Finding]:
    try:
        search.load()
    except ToolrouterError as error:
        return [Finding("FAIL", "Search", str(error))]
    way = "meaning and words" if search.embedder else "words alone"
    if search.loader.problem:
        return [Finding("warn", "Search", search.loader.problem)]
    return [Finding("ok", "Search", f"By {way}.")]


def _tools(tools: dict[str, Tool], settings: Settings) -> Iterator[Finding]:
    yield Finding("ok", "Tools", ", ".join(tools) + ".")
    for name, tool in tools.items():
        if tool.needs_visitor and not settings.identity_secret:
            text = f"{name} needs a signed-in visitor. Set `identity_secret`."
            yield Finding("warn", "Tools", text)


def _examples(tools: dict[str, Tool]) -> Iterator[Finding]:
    for name, tool in tools.items():
        if not tool.examples and name != "kb_search":
            text = f"{name} has no examples. Add a few questions, so it is chosen more surely."
            yield Finding("warn", "Tools", text)


def _redis(troubles: set[str], settings: Settings) -> Iterator[Finding]:
    if "redis" in troubles:
        yield Finding("FAIL", "Redis", "It takes no writes. Start it, or correct `redis_url`.")
    elif settings.redis_url:
        yield Finding("ok", "Redis", "It takes writes.")


async def _model(model: Model, settings: Settings) -> list[Finding]:
    running = asyncio.create_task(model.run())
    findings = []
    try:
        await model.settled()
        if model.state != "down":
            findings.append(Finding("ok", "Decider", model.describe_decider(settings.shortcuts)))
        if model.state == "none":
            findings.append(Finding("ok", "Model", "None is set, so every answer is quoted."))
        else:
            findings.append(await _try_calls(model, settings))
        if model.capable and model.limits.context_size < ROOMY_CONTEXT:
            text = (
                f"A context of {model.limits.context_size:,} tokens holds few tools and pages. "
                f"Give the server and `context_size` at least {ROOMY_CONTEXT:,}."
            )
            findings.append(Finding("warn", "Model", text))
    except ModelError as error:
        findings.append(Finding("FAIL", "Model", str(error)))
    except TimeoutError:
        text = "One short answer outlasted `deadline`. Raise it, or choose a smaller `model`."
        findings.append(Finding("FAIL", "Model", text))
    finally:
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running
    return findings


async def _try_calls(model: Model, settings: Settings) -> Finding:
    """Have the model write and decide, as it would for a visitor."""
    # A hosted model's time cannot be scaled up from a short prompt, so it gets a full one.
    is_full_size = settings.is_hosted and model.limits.context_size >= ROOMY_CONTEXT
    sample = _SENTENCE * (160 if is_full_size else 6)
    # The time at its start keeps the server from taking the prompt from its cache.
    text = f"Note {time.time_ns()}. {sample}\n\nDescribe the library in three sentences."
    for large in (True, False) if settings.large_model else (False,):
        began = time.monotonic()
        async with asyncio.timeout(settings.deadline):
            async for _ in model.write(Prompt("write", _messages(text), 32, large=large)):
                pass
    seconds = time.monotonic() - began

    prompt = Prompt("decide", _messages(DECIDE), model.limits.decision_tokens, SCHEMA)
    async with asyncio.timeout(settings.deadline):
        decision = await model.decide(prompt)
    if not re.search(r'\{\s*"\w+"\s*:', decision):
        text = f"{model.name} does not decide in JSON. Set `model` to an instruction-tuned one."
        return Finding("warn", "Model", text)
    if model.native_tools:
        clock = {"name": "clock", "description": "The time.", "parameters": {"type": "object"}}
        try:
            async with asyncio.timeout(settings.deadline):
                await model.decide(replace(prompt, tools=[clock]))
        except ToolsUnsupported as error:
            text = f"{model.name} refuses native tools: {error}. Turn `native_tools` off."
            return Finding("warn", "Model", text)

    if not settings.is_hosted:
        return _speed(model.name, model.speed, model.capable, settings)
    text = f"{model.name} answered from {len(sample):,} characters in {seconds:.1f} s."
    if seconds > min(15, settings.deadline / 2):
        return Finding("warn", "Model", f"{text} Choose a quicker `model`.")
    return Finding("ok", "Model", text)


def _messages(content: str) -> list[Json]:
    return [{"role": "user", "content": content}]


def _speed(name: str, speed: Speed, capable: bool, settings: Settings) -> Finding:
    seconds = speed.seconds(*(CAPABLE_ANSWER if capable else SMALL_ANSWER))
    text = (
        f"{name} reads {speed.read:,.0f} and writes {speed.write:,.1f} tokens a second: "
        f"about {seconds:.1f} s an answer."
    )
    wording = settings.answers if settings.shortcuts else "written"
    acceptable = min(15, settings.deadline / 2)
    if wording == "quoted" or (wording == "auto" and not capable):
        text += " Answers from pages are quoted, as intended, and do not wait for its wording."
        acceptable = settings.deadline / 2
    if seconds <= acceptable:
        return Finding("ok", "Model", text)
    if capable:
        remedy = "Run it on a GPU, or set `model_size` to `small` for quotes and buttons."
    elif settings.threads == 1:
        remedy = "Choose a smaller `model`."
    else:
        remedy = "Choose a smaller `model`, or on a busy machine set `threads` to 1."
    return Finding("warn", "Model", f"{text} {remedy}")


async def _running(address: str, settings: Settings) -> list[Finding]:
    """What a visitor's browser would get from the address."""
    base = (address if "://" in address else f"https://{address}").rstrip("/")
    base = base.partition("/agent/")[0].removesuffix("/agent")
    try:
        async with (
            asyncio.timeout(30),
            httpx.AsyncClient(follow_redirects=True, timeout=30) as client,
        ):
            response = (await client.get(f"{base}/agent/health")).raise_for_status()
            health, arrivals = response.json(), await _pulse(client, base)
        proxied = response.headers.get("server") != "uvicorn"
        return [
            _remote_model(health, arrivals, settings),
            *(Finding("warn", "Health", _describe_trouble(name)) for name in health["troubles"]),
            _streaming(arrivals),
            *_proxy(arrivals[-1][1]["forwarded"], proxied),
        ]
    except httpx.HTTPStatusError as exc:
        why = f"it answers {exc.response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as exc:
        why = str(exc) or "it timed out"
    except (ValueError, LookupError, TypeError):
        why = "another program answers"
    text = f"No toolrouter at {base}/agent/: {why}. Start it, and check the proxy's rule."
    return [Finding("FAIL", "Streaming", text)]


async def _pulse(client: httpx.AsyncClient, base: str) -> list[tuple[float, Json]]:
    async with client.stream("GET", f"{base}/agent/pulse") as response:
        return [
            (time.monotonic(), orjson.loads(line[5:]))
            async for line in response.raise_for_status().aiter_lines()
            if line.startswith("data:")
        ]


def _remote_model(health: Json, arrivals: list[tuple[float, Json]], settings: Settings) -> Finding:
    match health["model"]:
        case "ready":
            name, speed = arrivals[0][1]["text"], Speed(**arrivals[-1][1]["speed"])
            if settings.has_model_server:  # Its servers have just been timed directly.
                return Finding("ok", "Model", f"The service is using {name}.")
            if speed == Speed():
                return Finding("ok", "Model", "Ready. Its speed is known once a question needs it.")
            capable, _ = judge_capability(name, ModelInfo(), settings)
            return _speed(name, speed, capable, settings)
        case "down":
            return Finding("FAIL", "Model", "Down, so answers are quoted. The service logs why.")
        case "loading":
            return Finding("warn", "Model", "Still loading. Answers are quoted meanwhile.")
    return Finding("ok", "Model", "None is set, so every answer is quoted.")


def _describe_trouble(name: str) -> str:
    if name == "vectors":
        return "An encoder is missing or failing, so search finds less. The service logs why."
    return f"The service reports trouble with `{name}`. Its log says what to change."


def _streaming(arrivals: list[tuple[float, Json]]) -> Finding:
    (first, _), (last, facts) = arrivals[0], arrivals[-1]
    if last - first < facts["pause"] / 4:
        text = (
            "Events are held back until the answer ends. Turn off buffering and compression "
            "for /agent/ in the proxy or CDN (nginx: `proxy_buffering off`)."
        )
        return Finding("FAIL", "Streaming", text)
    return Finding("ok", "Streaming", "Events arrive as they are sent.")


def _proxy(forwarded: str, proxied: bool) -> Iterator[Finding]:
    if forwarded == "ignored":
        text = "All visitors share the proxy's quota. Add its address to `trusted_proxies`."
        yield Finding("FAIL", "Proxy", text)
    elif forwarded == "absent" and proxied:
        text = "Visitors behind a proxy share one quota. Have it send `X-Forwarded-For`."
        yield Finding("warn", "Proxy", text)
