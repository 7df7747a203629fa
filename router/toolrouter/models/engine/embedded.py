"""Choosing a model that fits, and keeping its engine running."""

import asyncio
import logging
import time
from asyncio.subprocess import Process
from contextlib import aclosing, suppress
from dataclasses import replace
from itertools import takewhile

from toolrouter.config import Settings
from toolrouter.errors import ModelError, SettingsError
from toolrouter.machine import free_memory
from toolrouter.models import Prompt, Usage, limits_for
from toolrouter.models.client import POLL_SECONDS, ModelClient
from toolrouter.models.engine.client import LlamaCpp
from toolrouter.models.engine.process import HubUnavailable, Options, obtain, serving
from toolrouter.models.engine.selftest import self_test
from toolrouter.models.engine.table import MB, TABLE, Candidate, choices, named
from toolrouter.models.families import ModelInfo, judge_capability

RESERVED_MEMORY = 250 * MB  # What the service grows by once its embedder and index are loaded.
MAX_CONTEXT = 8192  # By default, for a capable model. Each of `slots` holds two contexts.
RESTART_PAUSES = 0.5, 30.0  # Seconds, the first and the longest.
RETRY_PAUSES = 15.0, 3600.0  # The same, when no model could be started at all.
STABLE_SECONDS = 60  # An engine that ran this long is restarted after the shortest pause.
log = logging.getLogger(__name__)


class Embedded(ModelClient):
    def __init__(self, settings: Settings) -> None:
        if settings.large_model:
            raise SettingsError(
                "`large_model` needs a server that holds both models. "
                "Set `model_url`, or `model_api` to `ollama`, or remove `large_model`."
            )
        self._configured = None if settings.model == "auto" else named(settings.model)
        super().__init__([], settings)
        self._set_name(self._configured.name if self._configured else "auto")
        self._context = self._context_for(judge_capability(self.name, ModelInfo(), settings)[0])
        self._tested: Candidate | None = None  # The model that has passed its self-test.
        self.pid: int | None = None

    async def run(self) -> None:
        pause = 0.0
        while True:
            began = time.monotonic()
            self._set_state("down", await self._serve_best())
            first, longest = RESTART_PAUSES if self._tested else RETRY_PAUSES
            was_stable = self._tested and time.monotonic() - began > STABLE_SECONDS
            pause = first if was_stable else min(max(first, pause * 2), longest)
            await asyncio.sleep(pause)

    async def _serve_best(self) -> str:
        """Serve the best model that starts, until it fails. Returns what went wrong."""
        problems: list[str] = []
        is_offline = False
        for candidate in [self._tested] if self._tested else self._choices():
            if is_offline and not candidate.file().exists():
                continue
            if problems:
                log.info("Trying %s instead.", candidate.name)
            try:
                while True:
                    await self._serve(candidate)
            except (ModelError, OSError) as error:
                is_offline = is_offline or isinstance(error, HubUnavailable)
                if str(error) not in problems:
                    log.warning("%s", error)
                    problems.append(str(error))
            if self._tested:
                break
        if not problems:
            problems.append(
                f"No model fits in the {free_memory() // MB} MB of free memory, so answers are "
                "quoted. Lower `slots` or `context_size`, or set `model_url`."
            )
            log.warning("%s", problems[0])
        return " ".join(problems)

    def _choices(self) -> list[Candidate]:
        tokens = 2 * self._settings.slots * self._context
        return (
            [self._configured]
            if self._configured
            else choices(free_memory() - RESERVED_MEMORY, tokens)
        )

    def _context_for(self, capable: bool) -> int:
        return limits_for(self._settings, capable, MAX_CONTEXT).context_size

    async def _serve(self, candidate: Candidate) -> None:
        """Run one engine until it fails. Returns only to be started with a larger context."""
        settings = self._settings
        file = await obtain(candidate, lambda share: setattr(self, "downloaded", share))
        options = Options(str(file), self._context, 2 * settings.slots)
        options.threads = settings.threads or options.threads
        better = [] if self._configured or self._tested else self._better_than(candidate)
        async with serving(options) as engine:
            server = LlamaCpp(engine.url, options.key, candidate.name, self._context, settings)
            upgrade = asyncio.create_task(_fetch_for_next_start(better))
            try:
                await server.discover()
                # A file's name need not give the model's size, which shows once it is loaded.
                if (context := self._context_for(server.judge()[0])) > self._context:
                    self._context = context
                    return
                if not self._tested:
                    self._throughput.reset()
                    await self_test(candidate.name, lambda prompt: self._ask(server, prompt))
                    self._tested = candidate
                await self._warm_up_slots(server)
                server.breaker.close()
                self._servers, self.pid = [server], engine.process.pid
                log.info("The model %s is ready.", candidate.name)
                self._update_state()
                await self._supervise(server, engine.process)
            finally:
                self._servers, self.pid = [], None
                upgrade.cancel()
                await server.close()

    async def _ask(self, server: LlamaCpp, prompt: Prompt) -> str:
        try:
            async with aclosing(self._call(server, prompt, stream=False)) as chunks:
                return "".join([chunk.text async for chunk in chunks])
        except ModelError as error:
            raise ModelError(server.breaker.describe(error)) from error

    async def _warm_up_slots(self, server: LlamaCpp) -> None:
        async def send(prompt: Prompt) -> None:
            with suppress(ModelError):  # A cold slot is only slower.
                await self._ask(server, replace(prompt, max_tokens=1, usage=Usage()))

        for prompt in self.warm_up:  # Copies in flight together land in different slots.
            await asyncio.gather(*(send(prompt) for _ in range(self._settings.slots)))

    async def _supervise(self, server: LlamaCpp, process: Process) -> None:
        while process.returncode is None:
            if server.breaker.is_probe_due():
                await self._probe(server)
                if server.breaker.problem:
                    raise ModelError("The engine stopped answering, and is being restarted.")
                await self._warm_up_slots(server)  # The probe replaced a slot's cached prompt.
                self._update_state()
            self._throughput.expire(time.monotonic())
            await asyncio.sleep(POLL_SECONDS)
        raise ModelError(
            f"The engine ended with status {process.returncode}, and is being restarted. "
            "If this repeats, free some memory or choose a smaller `model`."
        )

    def _better_than(self, candidate: Candidate) -> list[Candidate]:
        """The better models that fit in memory, and whose failed download is due for a retry."""
        fitting = self._choices()
        above = takewhile(lambda other: other != candidate, TABLE)
        return [other for other in above if other in fitting and other.is_retry_due()]


async def _fetch_for_next_start(candidates: list[Candidate]) -> None:
    """Retry a better model, so that one failed download does not decide the choice for good."""
    for candidate in candidates:
        with suppress(ModelError, OSError):
            await obtain(candidate)
            log.info(
                "%s is now in the cache, and will be used from the next start.", candidate.name
            )
            return
