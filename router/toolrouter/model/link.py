"""Calls to one server, watched and timed, and the breaker that rests it when they fail."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import astuple

from toolrouter.errors import ModelError
from toolrouter.model.dialects import SMALLEST_CAP
from toolrouter.model.faults import FILTERED, Exhausted, Refused, Throttled, Unfit, Unreachable
from toolrouter.model.interface import Prompt, State, Usage
from toolrouter.model.pace import Pace, Progress, size_of
from toolrouter.model.server import Part, Server

FAILURES = 3  # In a row, before the server counts as down.
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 15.0  # Seconds between probes.
LONGEST_LOAD = 600.0
log = logging.getLogger(__name__)


class Link:
    def __init__(self, server: Server, pace: Pace, spend: Callable[[int], object] = int) -> None:
        """`spend` is told the tokens of each call."""
        self.server, self.pace, self._spend = server, pace, spend
        self.doubted = False  # It refused a request, and a probe is to tell whether it refuses all.
        self.state: State = "loading"
        self.problem = ""
        self.busy = 0
        self.used_at = self.retry_at = 0.0
        # Streamed and whole calls count apart: good decisions must not hide broken writing.
        self._failures: Counter[bool] = Counter()
        self._suspect: bool | None = None  # Which of the two a probe must try, if either.
        self._pause, self._load_seconds = FIRST_PAUSE, server.load_seconds

    async def call(
        self, prompt: Prompt, stream: bool, least: float = 0
    ) -> AsyncGenerator[Part, None]:
        """The parts of a reply that keeps coming and ends properly. Fills in `prompt.usage`.

        Its start is awaited for at least `least` seconds.
        """
        usual, size = self.server.model_for(prompt) == self.server.model, size_of(prompt)
        patience = self.pace.patience(size, 1 if stream else prompt.max_tokens, usual)
        progress = Progress(max(patience, least), self.pace.grace)
        usage, finish, seconds, told = prompt.usage, None, None, None
        billed = 0
        try:
            async with aclosing(self.server.call(prompt, stream)) as parts:
                while part := await _next(parts, progress, stream):
                    finish, seconds = part.finish or finish, part.seconds or seconds
                    told = part.usage or told
                    counts = told or Usage(size, 0, progress.tokens)
                    usage.read, usage.cached, usage.written = astuple(counts)[:3]
                    billed = usage.read + usage.cached + usage.written
                    yield part
        except (asyncio.CancelledError, GeneratorExit):
            billed = billed or size
            if usual:  # Or a model that always misses the deadline would never be measured.
                self.pace.record("write", progress.tokens - 1, progress.writing)
            raise
        finally:
            self._spend(billed)
        _check_ending(finish)
        usage.cut = finish == "length"
        if usual:
            self._time(usage, seconds, progress, stream)

    def succeeded(self, stream: bool) -> None:
        self._failures[stream] = 0
        self._pause = FIRST_PAUSE

    def failed(self, error: ModelError, stream: bool) -> None:
        if isinstance(error, Unfit) or self.state != "ready":
            return
        if isinstance(error, Refused):
            self.doubted, self._suspect = True, stream
            return
        self._failures[stream] += 1
        if isinstance(error, Unreachable | Throttled):
            self._suspect = stream if isinstance(error, Exhausted) else self._suspect
            self._rest(error)
        elif self._failures[stream] >= FAILURES:
            self._suspect = stream
            self._rest(error)

    async def probe(self) -> None:
        """Look whether the server is back. It generates only if generating is what failed."""
        self.doubted = False
        try:
            await self.server.find_model()
            if self._suspect is not None:
                hello = Prompt("other", [{"role": "user", "content": "Say yes."}], SMALLEST_CAP)
                with suppress(Unfit):
                    async with asyncio.timeout(self._load_seconds):
                        async for _ in self.call(hello, self._suspect, 2 * self._load_seconds):
                            pass
        except TimeoutError:  # It may be loading a model, and start anew whenever we leave.
            self._load_seconds = min(self._load_seconds * 2, LONGEST_LOAD)
            self._rest(ModelError("it hangs"))
        except ModelError as error:
            self._rest(error)
        else:
            if self.state == "down":
                log.info("The model server at %s is back.", self.server.address)
                self.pace.forget()
            self.state, self.problem, self._suspect = "ready", "", None
            self._failures.clear()

    def describe(self, error: ModelError) -> str:
        return f"The model server at {self.server.address} failed: {error}."

    def _rest(self, error: ModelError) -> None:
        if self.state != "down":
            log.warning("%s", self.describe(error))
        self.state, self.problem = "down", self.describe(error)
        pause = error.seconds if isinstance(error, Throttled) else self._pause
        self.retry_at = time.monotonic() + pause
        self._pause = min(self._pause * 2, LONGEST_PAUSE)

    def _time(
        self, usage: Usage, seconds: tuple[float, float] | None, progress: Progress, stream: bool
    ) -> None:
        if seconds or stream:
            reading, writing = seconds or (progress.reading, progress.writing)
            self.pace.record("read", usage.read, reading)
            self.pace.record("write", usage.written - 1, writing)  # Reading yields the first.
        else:
            self.pace.record_whole(usage.read, usage.written, progress.reading)


async def _next(parts: AsyncGenerator[Part, None], progress: Progress, stream: bool) -> Part | None:
    """Only this wait is timed: a slow reader is not the server's fault."""
    asked = time.monotonic()
    try:
        async with asyncio.timeout(progress.allowed):
            part = await anext(parts, None)
    except TimeoutError:
        raise ModelError("it hangs, or writes too slowly") from None
    if part:
        words = part.thought + part.text
        # A whole reply that says something is worth reading, whatever blanks follow.
        progress.advance(words if stream else words.strip() or words, time.monotonic() - asked)
    return part


def _check_ending(finish: str | None) -> None:
    if finish is None:
        raise ModelError("its reply broke off")
    if finish.startswith("content_filter"):
        raise Unfit(FILTERED)
    if finish in ("error", "abort", "insufficient_system_resource"):
        raise ModelError("it gave up on its reply")
