"""A model behind one or more servers: each call goes to the least busy one that is up."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import httpx

from toolrouter.config import Settings
from toolrouter.errors import ModelError, SettingsError
from toolrouter.model.families import languages_of
from toolrouter.model.faults import Unfit
from toolrouter.model.interface import Model, Prompt, State
from toolrouter.model.link import Link
from toolrouter.model.openai import OpenAI
from toolrouter.model.pace import Pace
from toolrouter.model.replies import reply
from toolrouter.model.server import Server

TICK = 0.25  # Seconds between looks at whether a probe is due.


def connect(settings: Settings) -> Model:
    """The model at `model_url`. Nothing is sent until it runs."""
    if settings.model_api == "ollama":
        from toolrouter.model.ollama import ADDRESS, Ollama

        urls = [_base(url, "/api/chat", "/api", "/v1") for url in settings.model_url or [ADDRESS]]
        return Pool([Ollama(url, settings.model_key, settings) for url in urls], settings)
    urls = [_base(url, "/chat/completions") for url in settings.model_url]
    return Pool([OpenAI(url, settings.model_key, settings) for url in urls], settings)


class Pool(Model):
    def __init__(self, servers: list[Server], settings: Settings) -> None:
        super().__init__()
        self.state = "loading"
        self._call_it(settings.model)
        self._pace = Pace(self.speed, settings.deadline)
        self._links = [Link(server, self._pace, lambda n: self.spend(n)) for server in servers]
        self._settled = asyncio.Event()
        self._abandoned: tuple[Link, bool] | None = None
        self._suspended = ""

    async def decide(self, prompt: Prompt) -> str:
        return "".join([piece async for piece in self._call(prompt, stream=False)])

    def write(self, prompt: Prompt) -> AsyncGenerator[str, None]:
        return self._call(prompt, stream=True)

    def overdue(self) -> None:
        if self._abandoned:
            (link, stream), self._abandoned = self._abandoned, None
            link.failed(ModelError("it keeps missing the deadline"), stream)
            self._review()

    def suspend(self, why: str) -> None:
        self._suspended = why
        if self._links:
            self._review()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as watchers:
                for link in self._links:
                    watchers.create_task(self._watch(link))
        finally:
            for link in self._links:
                await link.server.close()

    async def settled(self) -> None:
        await self._settled.wait()

    async def _watch(self, link: Link) -> None:
        while True:
            due = link.doubted if link.state == "ready" else time.monotonic() >= link.retry_at
            if due and not self._suspended:
                await link.probe()
                self._review()
            self._pace.relax(time.monotonic())
            await asyncio.sleep(TICK)

    async def _call(self, prompt: Prompt, stream: bool) -> AsyncGenerator[str, None]:
        """Try each server in turn, for as long as the visitor has seen nothing."""
        untried = [] if self._suspended else list(self._links)
        failure = ModelError(self.problem or "The model is not ready.")
        while ready := [link for link in untried if link.state == "ready"]:
            link = min(ready, key=lambda link: (link.busy, link.used_at))
            untried.remove(link)
            link.busy, link.used_at, began = link.busy + 1, time.monotonic(), False
            try:
                async with aclosing(reply(link, prompt, stream)) as pieces:
                    async for piece in pieces:
                        began = True
                        yield piece
            except ModelError as error:
                link.failed(error, stream)
                self._review()
                failure = ModelError(link.describe(error))
                if began or isinstance(error, Unfit):
                    break
            except (asyncio.CancelledError, GeneratorExit):
                self._abandoned = link, stream
                raise
            else:
                link.succeeded(stream)
                return
            finally:
                link.busy -= 1
        raise failure

    def _review(self) -> None:
        if self._suspended:
            self._become("down", self._suspended)
        elif ready := [link for link in self._links if link.state == "ready"]:
            self._call_it(ready[0].server.model)
            self._become("ready")
        elif all(link.state == "down" for link in self._links):
            self._become("down", " ".join(link.problem for link in self._links))

    def _call_it(self, name: str) -> None:
        # llama.cpp names a model by its file's path, which is not for visitors.
        self.name = name.replace("\\", "/").split("/")[-1] if name.endswith(".gguf") else name
        self.languages = languages_of(self.name)

    def _become(self, state: State, problem: str = "") -> None:
        self.state, self.problem = state, problem
        self._settled.set()


def _base(address: str, *routes: str) -> str:
    """The address without a route that was pasted along with it."""
    with suppress(httpx.InvalidURL):
        url = httpx.URL(address.strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            path = url.path.rstrip("/")
            for route in routes:
                path = path.removesuffix(route)
            return str(url.copy_with(path=path))
    shown = address.rpartition("@")[2].partition("?")[0]  # The rest may be a key.
    raise SettingsError(
        f"`model_url` is not an address: {shown}. Write it like http://127.0.0.1:8080/v1."
    )
