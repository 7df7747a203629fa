"""Ollama's native API, which unlike its OpenAI one takes a context size and a keep-alive."""

import re
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import aclosing, suppress

from toolrouter.errors import ModelError
from toolrouter.events import Json
from toolrouter.model.families import most_tokens
from toolrouter.model.faults import Missing, Unfit, Unreachable
from toolrouter.model.interface import Prompt, Usage
from toolrouter.model.machine import free_memory
from toolrouter.model.server import LOOPBACK, Part, Server, as_functions, as_text, calls_in
from toolrouter.model.streams import read_ndjson

ADDRESS = "http://127.0.0.1:11434"
SUGGESTED = "qwen2.5:1.5b"
OVERHEAD = 1.3  # Memory that a loaded model takes, to the size of its file.


class Ollama(Server):
    chat_path = "api/chat"
    start_hint = "Start it with `ollama serve`"
    load_seconds = 600.0

    async def find_model(self) -> None:
        named = self.settings.model != "auto"
        try:
            installed = await self._listed("api/tags")
        except Unreachable:
            raise
        except ModelError:
            if named:  # A proxy may publish the chat route alone.
                return
            raise
        if not named:
            self.model = await self._largest_fitting(installed)
        elif _tagged(self.model) not in {_tagged(model["name"]) for model in installed}:
            raise Missing(_pull(self.model))
        with suppress(ModelError):  # The first question will show what is wrong.
            await self._load()

    async def _load(self) -> None:
        """Wait out the loading here: it would start anew after each question that gave up."""
        if _tagged(self.model) not in {_tagged(m["name"]) for m in await self._listed("api/ps")}:
            options = {"num_ctx": self.settings.context_size}  # Another size would load it again.
            body = {"model": self.model, "keep_alive": self._keep_alive, "options": options}
            await self.fetch("api/generate", self.load_seconds, body | {"stream": False})

    @property
    def _keep_alive(self) -> str | int:
        alive = self.settings.keep_alive
        return alive if alive[-1].isalpha() else int(alive)

    async def call(self, prompt: Prompt, stream: bool) -> AsyncGenerator[Part, None]:
        name = self.model_for(prompt)
        texts = [*(message["content"] for message in prompt.messages), *map(str, prompt.tools)]
        # Ollama would drop its start, silently.
        if sum(most_tokens(text, name) + 5 for text in texts) > self.settings.context_size:
            raise Unfit("the prompt does not fit. Raise `context_size`")
        try:
            async with aclosing(super().call(prompt, stream)) as parts:
                async for part in parts:
                    yield part
        except Missing as exc:
            if "model" not in re.split(r"\. (Check|Set) `", str(exc))[0]:
                raise
            raise (Missing if name == self.model else Unfit)(_pull(name)) from exc

    def body(self, prompt: Prompt, stream: bool, without: set[str]) -> tuple[Json, list[str]]:
        limits = {"num_ctx": self.settings.context_size, "num_predict": prompt.max_tokens}
        body: Json = {
            "model": self.model_for(prompt),
            "messages": as_text(prompt.messages),
            "stream": stream,
            "keep_alive": self._keep_alive,
            # Its default penalty of 1.1 punishes an answer for copying from the page.
            "options": {"repeat_penalty": 1} | self.sampling(prompt) | limits,
        }
        features = []
        if prompt.tools and "tools" not in without:
            body["tools"] = as_functions(prompt.tools)
            features.append("tools")
        elif prompt.schema and "json_schema" not in without:
            body["format"] = prompt.schema
            features.append("json_schema")
        elif prompt.schema and "json_object" not in without:
            body["format"] = "json"
            features.append("json_object")
        if "think" not in without:
            body["think"] = "low" if "gpt-oss" in body["model"] else False
            features.append("think")
        return body, features

    def split(self, chunks: AsyncIterable[bytes]) -> AsyncIterator[Json]:
        return read_ndjson(chunks)

    def parse(self, reply: Json) -> Part:
        message = reply.get("message") or {}
        part = Part(message.get("content") or "", message.get("thinking") or "", calls_in(message))
        if reply.get("done"):
            part.finish = reply.get("done_reason") or "stop"
        if "eval_count" in reply:
            part.usage = Usage(int(reply.get("prompt_eval_count", 0)), 0, int(reply["eval_count"]))
        if "eval_duration" in reply:
            part.seconds = reply.get("prompt_eval_duration", 0) / 1e9, reply["eval_duration"] / 1e9
        return part

    async def _listed(self, path: str) -> list[Json]:
        models = (await self.fetch(path)).get("models") or []
        if not isinstance(models, list):
            raise ModelError("its list of models has an unknown form. Check `model_api`")
        return [model for model in models if isinstance(model, dict) and model.get("name")]

    async def _largest_fitting(self, installed: list[Json]) -> str:
        sizes = {model["name"]: model.get("size") or 0 for model in installed if _chats(model)}
        if not sizes:
            raise Missing(f"it has no chat model. Run `ollama pull {SUGGESTED}`")
        large = _tagged(self.settings.large_model or "")  # It writes, and a smaller one decides.
        sizes = {name: size for name, size in sizes.items() if _tagged(name) != large} or sizes
        room = float("inf")  # Another machine's memory cannot be seen from here.
        if LOOPBACK.fullmatch(self.url.host):
            try:
                loaded = await self._listed("api/ps")
            except ModelError:
                loaded = []
            room = free_memory() + sum(model.get("size") or 0 for model in loaded)
        ranked: list[str] = sorted(sizes, key=sizes.__getitem__)
        fitting = [name for name in ranked if sizes[name] * OVERHEAD <= room]
        return fitting[-1] if fitting else ranked[0]


def _chats(model: Json) -> bool:
    """Not an embedder, nor a model that Ollama only relays to its cloud."""
    label = f"{model['name']} {(model.get('details') or {}).get('family')}".lower()
    return "embed" not in label and "bert" not in label and not model.get("remote_host")


def _tagged(name: str) -> str:
    return name.lower() if ":" in name else f"{name.lower()}:latest"


def _pull(name: str) -> str:
    return f"it has no model `{name}`. Run `ollama pull {name}`"
