"""Choosing a model that fits, and keeping its engine running."""

import asyncio
import logging
import time
from contextlib import aclosing, suppress
from dataclasses import replace
from itertools import takewhile

from toolrouter.config import Settings
from toolrouter.engine.client import Llama
from toolrouter.engine.process import Options, Running, obtain, serving
from toolrouter.engine.table import MB, TABLE, Candidate, choices, named
from toolrouter.errors import ModelError, SettingsError
from toolrouter.model import Prompt, Usage
from toolrouter.model.link import Link
from toolrouter.model.machine import free_memory
from toolrouter.model.pool import TICK, Pool
from toolrouter.model.selftest import self_test

RESERVE = 250 * MB  # What the service grows by once its embedder and index are loaded.
RESTART_PAUSES = 0.5, 30.0  # Seconds, first and longest.
SEARCH_PAUSES = 30.0, 3600.0  # The same, when no model could be started at all.
STEADY = 60  # Seconds of service after which a crash is a new matter.
log = logging.getLogger(__name__)


class Embedded(Pool):
    def __init__(self, settings: Settings) -> None:
        if settings.large_model:
            raise SettingsError(
                "`large_model` needs a server that holds both models. "
                "Set `model_url`, or `model_api` to `ollama`, or remove `large_model`."
            )
        self._named = None if settings.model == "auto" else named(settings.model)
        super().__init__([], settings)
        self._call_it(self._named.name if self._named else "auto")
        self._settings = settings
        self._proven: Candidate | None = None  # Has passed its self-test.
        self.pid: int | None = None

    async def run(self) -> None:
        pause = 0.0
        while True:
            began = time.monotonic()
            problems: list[str] = []
            for entry in [self._proven] if self._proven else self._choices():
                if problems:
                    log.info("Trying %s instead.", entry.name)
                try:
                    await self._serve(entry)
                except (ModelError, OSError) as error:
                    log.warning("%s", error)
                    problems.append(str(error))
                if self._proven:
                    break
            if not problems:
                problems = [
                    f"No model fits in the {free_memory() // MB} MB of free memory, so answers "
                    "are quoted. Lower `slots` or `context_size`, or set `model_url`."
                ]
                log.warning("%s", problems[0])
            self._become("down", " ".join(problems))
            first, longest = RESTART_PAUSES if self._proven else SEARCH_PAUSES
            steady = self._proven and time.monotonic() - began > STEADY
            pause = first if steady else min(max(first, pause * 2), longest)
            await asyncio.sleep(pause)

    def _choices(self) -> list[Candidate]:
        tokens = 2 * self._settings.slots * self._settings.context_size
        return [self._named] if self._named else choices(free_memory() - RESERVE, tokens)

    async def _serve(self, entry: Candidate) -> None:
        """Run one engine until it fails, which is the only way out."""
        settings = self._settings
        file = await obtain(entry, lambda share: setattr(self, "downloaded", share))
        options = Options(str(file), settings.context_size, 2 * settings.slots)
        options.threads = settings.threads or options.threads
        better = [] if self._named or self._proven else self._better_than(entry)
        async with serving(options) as engine:
            link = Link(Llama(engine.url, options.key, entry.name, settings), self._pace)
            upgrade = asyncio.create_task(_fetch_for_next_start(better))
            try:
                if not self._proven:
                    self._pace.forget()
                    await self_test(link)
                    self._proven = entry
                await self._warm(link)
                link.state, self._links, self.pid = "ready", [link], engine.process.pid
                self._call_it(entry.name)
                self._become("ready")
                log.info("The model %s is ready.", entry.name)
                await self._supervise(link, engine)
            finally:
                link.state, self.pid = "down", None
                self._links = []
                upgrade.cancel()
                await link.server.close()

    async def _warm(self, link: Link) -> None:
        async def send(prompt: Prompt) -> None:
            with suppress(ModelError):  # A cold slot is only slower.
                brief = replace(prompt, max_tokens=1, usage=Usage())
                async with aclosing(link.call(brief, stream=False)) as parts:
                    async for _ in parts:
                        pass

        for prompt in self.warm_up:  # Copies in flight together land in different slots.
            await asyncio.gather(*(send(prompt) for _ in range(self._settings.slots)))

    async def _supervise(self, link: Link, engine: Running) -> None:
        while engine.process.returncode is None:
            if link.state == "down" and time.monotonic() >= link.retry_at:
                await link.probe()
                if link.problem:
                    raise ModelError("The engine stopped answering, and is being restarted.")
                await self._warm(link)  # The probe took a slot's prefix.
                self._become("ready")
            self._pace.relax(time.monotonic())
            await asyncio.sleep(TICK)
        raise ModelError(
            f"The engine ended with status {engine.process.returncode}, and is being restarted. "
            "If this repeats, free some memory or choose a smaller `model`."
        )

    def _better_than(self, entry: Candidate) -> list[Candidate]:
        fitting = self._choices()
        above = takewhile(lambda other: other != entry, TABLE)
        return [other for other in above if other in fitting and other.due()]


async def _fetch_for_next_start(entries: list[Candidate]) -> None:
    """One bad day on the network must not settle the choice of model for ever."""
    for entry in entries:
        with suppress(ModelError, OSError):
            await obtain(entry)
            log.info("%s is now in the cache, and will be used from the next start.", entry.name)
            return
