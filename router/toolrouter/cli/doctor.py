"""`toolrouter doctor`"""

import asyncio
import shutil
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import httpx
import orjson
import typer

from toolrouter.assembly import PARTS, assemble, choose_model
from toolrouter.cli.options import with_settings
from toolrouter.cli.terminal import plain
from toolrouter.config import Settings
from toolrouter.engine.selftest import DECIDE, SCHEMA
from toolrouter.errors import ModelError, ToolrouterError
from toolrouter.events import Json, Message
from toolrouter.ingest.reports import ReportBook
from toolrouter.machine import cores, free_memory
from toolrouter.model import Model, Prompt, Speed
from toolrouter.model.families import ModelInfo, judge_capability
from toolrouter.protocol.parsing import is_json
from toolrouter.service import Service

MB = 2**20
USUAL = 200, 40  # Tokens that a usual answer reads and writes.
_SAMPLE = "The library opens at nine, lends twelve books at a time, and has a garden. " * 6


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
    yield _disk(service)
    async with service:
        for found in (*_index(service), *_tools(service), *_redis(service)):
            yield found
        for found in () if address else await asyncio.to_thread(_search, service):
            yield found
    if not address or settings.has_model_server:
        # Each server alone, since one would stand in for another.
        for urls in [[url] for url in settings.model_url] or [[]]:
            yield await _model(settings.model_copy(update={"model_url": urls}))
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


def _disk(service: Service) -> Finding:
    path = service.store.path
    free = shutil.disk_usage(path).free
    size = sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*"))  # With its log.
    text = f"{free // MB:,} MB free beside {path}, which takes {size / MB:.1f} MB."
    if free < size + 50 * MB:
        return Finding("warn", "Disk", f"{text} Free some space, or move `data`.")
    return Finding("ok", "Disk", text)


def _index(service: Service) -> Iterator[Finding]:
    for source in service.settings.sources:
        if "://" not in source and not Path(source).expanduser().exists():
            yield Finding("FAIL", "Index", f"{source} does not exist. Correct `sources`.")
    for report in ReportBook(service.store).reports():
        if report.problem:
            text = f"The last refresh of {report.source} failed. {report.problem}"
            yield Finding("warn", "Index", text)
    (verdict,) = service.store.db.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        yield Finding("FAIL", "Index", "The database is damaged. Restore a backup.")
    elif pages := service.search.count():
        yield Finding("ok", "Index", f"{pages:,} pages.")
    else:
        yield Finding("warn", "Index", "No pages. Run `toolrouter index SOURCE`, or check `data`.")


def _search(service: Service) -> list[Finding]:
    knowledge = service.search
    try:
        knowledge.load()
    except ToolrouterError as error:
        return [Finding("FAIL", "Search", str(error))]
    way = "meaning and words" if knowledge.embedder else "words alone"
    problems = [Finding("warn", "Search", text) for text in knowledge.meaning.problems]
    return problems or [Finding("ok", "Search", f"By {way}.")]


def _tools(service: Service) -> Iterator[Finding]:
    tools = service.registry.tools
    yield Finding("ok", "Tools", ", ".join(tools) + ".")
    for name, tool in tools.items():
        if tool.needs_visitor and not service.settings.identity_secret:
            text = f"{name} needs a signed-in visitor. Set `identity_secret`."
            yield Finding("warn", "Tools", text)
        if not tool.examples and name != "kb_search":
            text = f"{name} has no examples. Add a few questions, so it is chosen more surely."
            yield Finding("warn", "Tools", text)


def _redis(service: Service) -> Iterator[Finding]:
    if "redis" in service.troubles:
        yield Finding("FAIL", "Redis", "It takes no writes. Start it, or correct `redis_url`.")
    elif service.settings.redis_url:
        yield Finding("ok", "Redis", "It takes writes.")


async def _model(settings: Settings) -> Finding:
    model = choose_model(settings)
    running = asyncio.create_task(model.run())
    try:
        await model.settled()
        if model.state == "none":
            return Finding("ok", "Model", "None is set, so every answer is quoted.")
        return await _try(model, settings)
    except ModelError as error:
        return Finding("FAIL", "Model", str(error))
    except TimeoutError:
        text = "One short answer outlasted `deadline`. Raise it, or choose a smaller `model`."
        return Finding("FAIL", "Model", text)
    finally:
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running


async def _try(model: Model, settings: Settings) -> Finding:
    # A start of its own keeps the server from reading the prompt from its cache.
    content = f"Note {time.time_ns()}. {_SAMPLE}\n\nDescribe the library in three sentences."
    for large in (False, True) if settings.large_model else (False,):
        async with asyncio.timeout(settings.deadline):
            async for _ in model.write(Prompt("write", _said(content), 32, large=large)):
                pass
    async with asyncio.timeout(settings.deadline):
        decision = await model.decide(
            Prompt("decide", _said(DECIDE), model.limits.decision_tokens, SCHEMA)
        )
    if not is_json(decision):
        text = f"{model.name} does not decide in JSON. Set `model` to an instruction-tuned one."
        return Finding("warn", "Model", text)
    return _pace(model.name, model.speed, settings)


def _said(content: str) -> list[Message]:
    return [{"role": "user", "content": content}]


def _pace(name: str, speed: Speed, settings: Settings) -> Finding:
    seconds = speed.seconds(*USUAL)
    text = (
        f"{name} reads {speed.read:,.0f} and writes {speed.write:,.1f} tokens a second: "
        f"about {seconds:.1f} s an answer."
    )
    wording = settings.answers if settings.shortcuts else "written"
    quotes = wording == "quoted" or (
        wording == "auto" and not judge_capability(name, ModelInfo(), settings)[0]
    )
    if quotes:  # Few visitors wait for it then, so it need only be in time.
        text += " Answers from pages are quoted, as intended, and do not wait for its wording."
    if seconds > min(settings.deadline if quotes else 15, settings.deadline / 2):
        remedy = "Choose a smaller `model`" + (
            "." if settings.threads == 1 else ", or on a busy machine set `threads` to 1."
        )
        return Finding("warn", "Model", f"{text} {remedy}")
    return Finding("ok", "Model", text)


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
            *(Finding("warn", "Health", _troubled(name)) for name in health["troubles"]),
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
            speed = Speed(**arrivals[-1][1]["speed"])
            if speed == Speed():
                return Finding("ok", "Model", "Ready. Its speed is known once a question needs it.")
            return _pace(arrivals[0][1]["text"], speed, settings)
        case "down":
            return Finding("FAIL", "Model", "Down, so answers are quoted. The service logs why.")
        case "loading":
            return Finding("warn", "Model", "Still loading. Answers are quoted meanwhile.")
    return Finding("ok", "Model", "None is set, so every answer is quoted.")


def _troubled(name: str) -> str:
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
