"""The child processes: one that fetches a model, one that serves it."""

import asyncio
import logging
import os
import secrets
import sys
from asyncio.subprocess import PIPE, STDOUT, Process
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from toolrouter.engine.table import MB, Candidate
from toolrouter.errors import ModelError
from toolrouter.machine import cores

# `python -m tests.bench.engine` compares each of these with its alternatives.
MOST_THREADS = 8
SPINS = 1000  # Turns that a thread waits for its peers before it sleeps and frees its core.
BATCH = 128
CACHE_TYPE = "F16"
FLASH_ATTENTION = True
DRAFT: tuple[int, int] | None = 2, 3  # After n tokens found in the prompt, guess the next m.
LOAD_SECONDS = 600
log = logging.getLogger(__name__)


@dataclass
class Options:
    file: str
    context: int = 2048  # For each slot.
    slots: int = 2
    threads: int = field(default_factory=lambda: min(cores(), MOST_THREADS))
    spins: int = SPINS
    batch: int = BATCH
    cache_type: str = CACHE_TYPE
    flash: bool = FLASH_ATTENTION
    draft: tuple[int, int] | None = DRAFT
    port: int = 0
    key: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)
    template: str = ""  # Replaces the model's own chat template.


@dataclass
class Running:
    url: str
    process: Process


async def obtain(entry: Candidate, tell: Callable[[float | None], object] = bool) -> Path:
    """The entry's GGUF file, fetched if need be. `tell` hears what share has been downloaded."""
    if not (file := entry.file()).exists():
        log.info("Fetching %s, once. Answers are quoted meanwhile.", entry.source)
        try:
            said, status = await _fetch(entry, tell)
        finally:
            tell(None)
        if not file.exists():
            raise ModelError(
                said or f"Fetching {entry.source} ended with {status}. Is memory short?"
            )
    return file if entry.local else file.resolve()  # A split model's name is a link.


async def _fetch(entry: Candidate, tell: Callable[[float | None], object]) -> tuple[str, int]:
    line = "-u", "-m", "toolrouter.engine.fetch", entry.source, entry.ready
    said, work = [], entry.file().with_suffix(".partial")
    async with (
        _child(*line, env=os.environ | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"}) as process,
        AsyncExitStack() as downloading,
    ):
        assert process.stdout
        async for raw in process.stdout:
            match raw.decode(errors="replace").split():
                case ["downloading", size, repository, *name]:
                    log.info("Downloading %s from %s.", " ".join(name), repository)
                    downloading.callback(asyncio.create_task(_follow(work, int(size), tell)).cancel)
                case ["converting"]:
                    await downloading.aclose()
                    tell(None)
                    log.info("Converting %s, which can take a few minutes.", entry.name)
                case words:
                    said += words
        return " ".join(said), await process.wait()


async def _follow(work: Path, size: int, tell: Callable[[float | None], object]) -> None:
    def share() -> float:
        return min(1, sum(file.stat().st_size for file in work.rglob("*")) / size)

    tenths = 0
    while size:
        with suppress(OSError):  # A file has just got its name.
            tell(done := await asyncio.to_thread(share))
            if int(done * 10) > tenths:
                tenths = int(done * 10)
                log.info("Downloaded %d%% of %s MB.", done * 100, f"{size // MB:,}")
        await asyncio.sleep(0.5)


@asynccontextmanager
async def serving(options: Options) -> AsyncIterator[Running]:
    """llama.cpp with the model loaded, for as long as the block lasts."""
    script = str(Path(__file__).with_name("child.py"))
    # OpenMP's threads spin so long by default that they starve each other on a busy machine.
    environment = {"GOMP_SPINCOUNT": str(options.spins), **os.environ}
    async with _child(script, stderr=STDOUT, env=environment) as process:
        assert process.stdin and process.stdout
        process.stdin.write(orjson.dumps(options) + b"\n")
        address = await _address(process.stdout, options.file)
        drain = asyncio.create_task(_drain(process.stdout))
        try:
            yield Running(f"{address}/v1", process)
        finally:
            drain.cancel()


@asynccontextmanager
async def _child(*arguments: str, **options: Any) -> AsyncIterator[Process]:
    # In a group of its own, so that Ctrl-C lets the service finish its answers first.
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", *arguments, stdin=PIPE, stdout=PIPE, process_group=0, **options
    )
    try:
        yield process
    finally:
        assert process.stdin
        process.stdin.close()
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
        await process.wait()


async def _address(output: asyncio.StreamReader, file: str) -> str:
    said: deque[str] = deque(maxlen=20)
    with suppress(TimeoutError):
        async with asyncio.timeout(LOAD_SECONDS):
            async for raw in output:
                line = raw.decode(errors="replace").strip()
                if line.startswith("listening "):
                    return line.split()[1]
                said.append(line)
    if any("libgomp.so" in line for line in said):
        raise ModelError(
            "The engine needs the OpenMP library. Install it (`apt install libgomp1`, or "
            "`dnf install libgomp`), or set `model_url`."
        )
    cause = next((line for line in said if "error" in line.lower()), said[-1] if said else "")
    raise ModelError(
        f"The engine cannot load {file}: {cause or 'it ended without a word'}. "
        "Check that the file is whole, that memory suffices and that an x86 processor has AVX2."
    )


async def _drain(output: asyncio.StreamReader) -> None:
    """A full pipe would block the engine. Its errors may quote a prompt, hence the low level."""
    while chunk := await output.read(2**16):
        log.debug("llama.cpp: %s", chunk.decode(errors="replace").rstrip())
