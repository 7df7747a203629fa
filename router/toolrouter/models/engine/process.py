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

from toolrouter.errors import ModelError
from toolrouter.machine import cores
from toolrouter.models.engine.table import MB, Candidate

LOAD_SECONDS = 600
HUB_UNAVAILABLE = 75  # An exit status of `fetch.py`, after EX_TEMPFAIL.
NO_OPENMP = (
    "The engine needs the OpenMP library. Install it (`apt install libgomp1`, or "
    "`dnf install libgomp`), or set `model_url`."
)
log = logging.getLogger(__name__)

OnProgress = Callable[[float | None], object]


class HubUnavailable(ModelError):
    """The network or the hub has failed. Another model would fare no better, but a retry may."""


@dataclass
class Options:
    """`python -m tests.bench.engine` compares each of these defaults with its alternatives."""

    file: str
    context: int = 2048  # For each slot.
    slots: int = 2
    threads: int = field(default_factory=lambda: min(cores(), 8))
    spins: int = 1000  # GOMP_SPINCOUNT: how long an idle thread spins before it sleeps.
    batch: int = 128
    cache_type: str = "F16"
    flash: bool = True
    # N-gram speculative decoding: after n tokens that the prompt also has, draft its next m.
    draft: tuple[int, int] | None = 2, 3
    port: int = 0
    key: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)
    template: str = ""  # Replaces the model's own chat template.


@dataclass
class Engine:
    url: str
    process: Process


async def obtain(candidate: Candidate, on_progress: OnProgress = lambda share: None) -> Path:
    """The candidate's GGUF file, which is fetched if need be. Reports the share downloaded."""
    file = candidate.file()
    if not file.exists():
        try:
            await _fetch(candidate, on_progress)
        finally:
            on_progress(None)
    return file if candidate.is_local else file.resolve()  # A split model's name is a link.


async def _fetch(candidate: Candidate, on_progress: OnProgress) -> None:
    """Run `fetch.py` and log its stages. Raises `ModelError` if it leaves no model."""
    module = "toolrouter.models.engine.fetch"
    arguments = "-u", "-m", module, candidate.source, candidate.gguf_suffix
    folder = candidate.file().with_suffix(".partial")
    error_words: list[str] = []
    async with (
        _child(*arguments, env=os.environ | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"}) as process,
        AsyncExitStack() as downloading,
    ):
        assert process.stdout
        async for line in process.stdout:
            match line.decode(errors="replace").split():
                case ["downloading", size, repository]:
                    log.info(
                        f"Downloading the language model {repository} ({int(size) // MB:,} MB) "
                        f"into {folder.parent}, once, to read questions and word answers. Answers "
                        "are quoted meanwhile. To do without it, set `model` to `none`."
                    )
                    progress = asyncio.create_task(_report_progress(folder, int(size), on_progress))
                    downloading.callback(progress.cancel)
                case ["converting"]:
                    await downloading.aclose()
                    on_progress(None)
                    log.info("Converting %s, which can take a few minutes.", candidate.name)
                case words:
                    error_words += words
        status = await process.wait()
    if not candidate.file().exists():
        unexplained = f"Fetching {candidate.source} ended with {status}. Is memory short?"
        message = " ".join(error_words) or unexplained
        raise HubUnavailable(message) if status == HUB_UNAVAILABLE else ModelError(message)


async def _report_progress(work_folder: Path, size: int, on_progress: OnProgress) -> None:
    def measure() -> float:
        return min(1, sum(file.stat().st_size for file in work_folder.iterdir()) / size)

    logged_tenths = 0
    while size:
        with suppress(OSError):  # A file was renamed meanwhile.
            share = await asyncio.to_thread(measure)
            on_progress(share)
            if int(share * 10) > logged_tenths:
                logged_tenths = int(share * 10)
                log.info("Downloaded %d%% of %s MB.", share * 100, f"{size // MB:,}")
        await asyncio.sleep(0.5)


@asynccontextmanager
async def serving(options: Options) -> AsyncIterator[Engine]:
    """llama.cpp with the model loaded, for as long as the block lasts."""
    script = str(Path(__file__).with_name("child.py"))
    # OpenMP's threads spin so long by default that they starve each other on a busy machine.
    environment = {"GOMP_SPINCOUNT": str(options.spins), **os.environ}
    async with _child(script, stderr=STDOUT, env=environment) as process:
        assert process.stdin and process.stdout
        process.stdin.write(orjson.dumps(options) + b"\n")
        address = await _wait_for_address(process.stdout, options.file)
        drain = asyncio.create_task(_drain(process.stdout))
        try:
            yield Engine(f"{address}/v1", process)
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


async def _wait_for_address(output: asyncio.StreamReader, file: str) -> str:
    lines: deque[str] = deque(maxlen=20)
    with suppress(TimeoutError):
        async with asyncio.timeout(LOAD_SECONDS):
            async for raw in output:
                line = raw.decode(errors="replace").strip()
                if line.startswith("listening "):
                    return line.split()[1]
                lines.append(line)
    if any("libgomp.so" in line for line in lines):
        raise ModelError(NO_OPENMP)
    cause = next((line for line in lines if "error" in line.lower()), lines[-1] if lines else "")
    raise ModelError(
        f"The engine cannot load {file}: {cause or 'it gave no reason'}. "
        "Check that the file is whole, that memory suffices and that an x86 processor has AVX2."
    )


async def _drain(output: asyncio.StreamReader) -> None:
    """A full pipe would block the engine. Its errors may quote a prompt, hence the low level."""
    while chunk := await output.read(2**16):
        log.debug("llama.cpp: %s", chunk.decode(errors="replace").rstrip())
