"""Ollama's own API, which unlike its OpenAI one takes a context size and a keep-alive."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import replace

import httpx
import orjson

from toolrouter.errors import ModelError
from toolrouter.events import Json
from toolrouter.machine import free_memory
from toolrouter.models.capabilities import format_feature
from toolrouter.models.errors import BadPrompt, NotFound, UnknownModel, Unreachable
from toolrouter.models.families import billions_in, most_tokens
from toolrouter.models.interface import Limits, Prompt, Usage, limits_for
from toolrouter.models.server import Server, add_tools, escape, objects_in
from toolrouter.models.streams import Chunk, read_ndjson

ADDRESS = "http://127.0.0.1:11434"
SUGGESTED_MODEL = "qwen2.5:1.5b"
MEMORY_PER_FILE_BYTE = 1.3
MAX_CONTEXT = 16_384  # Ollama reserves memory for all of it: 2 GB for a typical 8B model.


class Ollama(Server):
    chat_path = "api/chat"
    start_hint = "Start it with `ollama serve`"
    probe_timeout = 600.0

    async def discover(self) -> set[str]:
        is_named = self.settings.model != "auto"
        try:
            installed = await self._list("api/tags")
        except Unreachable:
            raise
        except ModelError:
            if is_named:  # A proxy may publish only the chat route.
                return set()
            raise
        if not is_named:
            self.model = await self._largest_that_fits(installed)
        names = {self.model, self.model_for(large=True)}
        listed = {name for name in names if _tagged(name) in installed}
        if self.model not in listed:
            raise NotFound(_pull_advice(self.model))
        for name in listed:
            billions = reported_billions(installed[_tagged(name)])
            self.info[name] = replace(self.info[name], server="Ollama", billions=billions)
        with suppress(ModelError):
            await self._read_context()
        with suppress(ModelError):  # The first question will show what is wrong.
            await self._load()
        return listed

    def limits(self) -> Limits:
        context = min(self.info[self.model].context or MAX_CONTEXT, MAX_CONTEXT)
        return limits_for(self.settings, self.judge()[0], context)

    async def call(self, prompt: Prompt, stream: bool) -> AsyncGenerator[Chunk, None]:
        name = self.model_for(prompt.large)
        if sum(most_tokens(text, name) + 5 for text in prompt.texts()) > self.limits().context_size:
            # Ollama would silently drop the prompt's start.
            raise BadPrompt("the prompt does not fit. Raise `context_size`")
        start = ""
        try:
            async with aclosing(super().call(prompt, stream)) as chunks:
                async for chunk in chunks:
                    start = start or chunk.text.lstrip()[:1]
                    if prompt.schema and not prompt.tools and start not in ("", "{"):
                        # For some models, some releases ignore `format` if thinking is turned
                        # off (ollama/ollama#14645).
                        self.capabilities(prompt).unsupported.add("think_with_format")
                    yield chunk
        except UnknownModel as exc:
            raise (NotFound if name == self.model else BadPrompt)(_pull_advice(name)) from exc

    def body(self, prompt: Prompt, stream: bool, omitted: set[str]) -> tuple[Json, list[str]]:
        body = self._request_for(self.model_for(prompt.large))
        body |= {"messages": _translate(escape(prompt.messages)), "stream": stream}
        # The default penalty of 1.1 punishes an answer for copying from the page.
        body["options"] |= {"num_predict": prompt.max_tokens, "repeat_penalty": 1}
        body["options"] |= self.sampling(prompt)
        features = []
        if prompt.schema and not prompt.tools and (kind := format_feature(prompt.schema, omitted)):
            body["format"] = "json" if kind == "json_object" else prompt.schema
            features.append(kind)
        breaks_format = "format" in body and "think_with_format" in omitted
        if "think" not in omitted and not breaks_format:
            # gpt-oss cannot stop thinking, but takes a level (ollama/ollama#11751).
            body["think"] = "low" if "gpt-oss" in body["model"] else False
            features.append("think")
        return body, features + add_tools(body, prompt)

    def split(self, response: httpx.Response, data: AsyncIterable[bytes]) -> AsyncIterator[Json]:
        return read_ndjson(data)

    def parse(self, reply: Json) -> Chunk:
        message = reply.get("message") or {}
        chunk = Chunk(message.get("content") or "", message.get("thinking") or "")
        chunk.calls = message.get("tool_calls") or []
        if reply.get("done"):
            chunk.finish = reply.get("done_reason") or "stop"
        if "eval_count" in reply:
            chunk.usage = Usage(int(reply.get("prompt_eval_count", 0)), 0, int(reply["eval_count"]))
        if "eval_duration" in reply:
            chunk.seconds = reply.get("prompt_eval_duration", 0) / 1e9, reply["eval_duration"] / 1e9
        return chunk

    def _request_for(self, model: str) -> Json:
        """The fields that every request must agree on, or Ollama would load the model again."""
        keep_alive = self.settings.keep_alive
        return {
            "model": model,
            "keep_alive": keep_alive if keep_alive[-1].isalpha() else int(keep_alive),
            "options": {"num_ctx": self.limits().context_size},
        }

    async def _read_context(self) -> None:
        """Learn the context that a capable model was trained for."""
        if self.judge()[0] and not self.settings.context_size:
            shown = await self.fetch("api/show", body={"model": self.model})
            for key, value in (shown.get("model_info") or {}).items():
                if key.partition(".")[2] == "context_length":
                    self.info[self.model] = replace(self.info[self.model], context=value)

    async def _load(self) -> None:
        """Load the model now. Ollama stops loading when a caller leaves (ollama/ollama#8006)."""
        loaded = (await self._list("api/ps")).get(_tagged(self.model))
        context = self.limits().context_size
        if not loaded or loaded.get("context_length", context) != context:
            body = self._request_for(self.model) | {"stream": False}
            await self.fetch("api/generate", self.probe_timeout, body)

    async def _list(self, path: str) -> dict[str, Json]:
        models = objects_in(await self.fetch(path), "models", "name")
        return {_tagged(model["name"]): model for model in models}

    async def _largest_that_fits(self, installed: dict[str, Json]) -> str:
        models = [model for model in installed.values() if _is_local_chat_model(model)]
        if not models:
            raise NotFound(f"it has no chat model. Run `ollama pull {SUGGESTED_MODEL}`")
        large = _tagged(self.settings.large_model or "")  # It writes, and a smaller one decides.
        models = [model for model in models if _tagged(model["name"]) != large] or models
        models.sort(key=_size)
        room = float("inf")  # Another machine's memory cannot be seen from here.
        if self.is_local:
            room = free_memory()
            with suppress(ModelError):
                room += sum(map(_size, (await self._list("api/ps")).values()))
        fitting = [model for model in models if _size(model) * MEMORY_PER_FILE_BYTE <= room]
        return str((fitting[-1] if fitting else models[0])["name"])


def reported_billions(model: Json) -> float | None:
    """The billions of parameters of an entry in `api/tags`."""
    return billions_in(str((model.get("details") or {}).get("parameter_size")))


def _translate(messages: list[Json]) -> list[Json]:
    """Ollama takes a call's arguments as an object, and matches a result by the tool's name."""
    names = {}
    for message in messages:
        message["content"] = message.get("content") or ""
        for call in message.get("tool_calls") or []:
            function = call["function"]
            names[call.get("id")] = function["name"]
            function["arguments"] = _as_object(function["arguments"])
        if message["role"] == "tool":
            message["tool_name"] = names.get(message.get("tool_call_id"), "")
    return messages


def _as_object(arguments: str) -> Json:
    with suppress(orjson.JSONDecodeError):  # A model's own unreadable call may be sent back.
        if isinstance(value := orjson.loads(arguments), dict):
            return value
    return {}


def _is_local_chat_model(model: Json) -> bool:
    label = f"{model['name']} {(model.get('details') or {}).get('family')}".lower()
    return "embed" not in label and "bert" not in label and not model.get("remote_host")


def _size(model: Json) -> int:
    return int(model.get("size") or 0)


def _tagged(name: str) -> str:
    return name.lower() if ":" in name else f"{name.lower()}:latest"


def _pull_advice(name: str) -> str:
    return f"it has no model `{name}`. Run `ollama pull {name}`"
