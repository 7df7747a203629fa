"""The OpenAI chat API, which most servers speak with small differences."""

import re
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import suppress

import httpx

from toolrouter.errors import ModelError
from toolrouter.events import Json
from toolrouter.models.capabilities import EFFORTS, MIN_TOKEN_CAP, format_feature
from toolrouter.models.errors import Unreachable
from toolrouter.models.families import ModelInfo
from toolrouter.models.interface import Prompt, Usage
from toolrouter.models.ollama import reported_billions
from toolrouter.models.server import Server, add_tools, escape, objects_in
from toolrouter.models.streams import Chunk, read_sse, read_whole

# Ways to stop thinking, which costs seconds and counts against the token cap.
_NO_THINKING = {
    "chat_template_kwargs": {"enable_thinking": False},  # llama.cpp, vLLM
    "thinking": {"type": "disabled"},  # DeepSeek
    "enable_thinking": False,  # DashScope
}
_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|tts|dall-e|moderation", re.IGNORECASE)
# Where vLLM, OpenRouter, Groq and Mistral list a model's context.
_CONTEXT_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")
_OLLAMA_CONTEXT = 4096  # Its default, which only its own API can change.


class OpenAI(Server):
    chat_path = "chat/completions"

    async def discover(self) -> set[str]:
        is_named = self.settings.model != "auto"
        try:
            entries = objects_in(await self.fetch("models", timeout=5), "data", "id")
        except Unreachable:
            raise
        except ModelError as exc:
            if is_named:  # Many gateways have no such route, or keep it from this key.
                return set()
            raise ModelError(f"{exc}. If it lists no models, set `model` to a name") from exc
        if not is_named:
            self.model = self._choose([entry["id"] for entry in entries])
        if len(entries) == 1 and entries[0].get("owned_by") == "llamacpp":
            return await self._describe_llama_cpp(entries[0])

        names = {self.model, self.model_for(large=True)}
        listed = set()
        for entry in entries:
            for name in names & {entry["id"], entry["id"].removeprefix("models/")}:  # Gemini
                self.info[name] = await self._describe(entry)
                listed.add(name)
        # OpenRouter lists its models whatever the key.
        return set() if self.url.host == "openrouter.ai" else listed

    def _choose(self, listed: list[str]) -> str:
        names = [name for name in listed if not _NOT_FOR_CHAT.search(name)]
        if not names:
            raise ModelError("it lists no models that chat. Load one, or set `model` to a name")
        if len(names) > 1 and self.settings.model_key:  # They differ in price.
            raise ModelError(
                f"it offers {len(names)} models. Choose one: set `model` to a name such as "
                + " or ".join(f"`{name}`" for name in names[:3])
            )
        return names[0]

    async def _describe(self, entry: Json) -> ModelInfo:
        if entry.get("owned_by") == "library":
            with suppress(ModelError):
                for model in objects_in(await self.fetch("../api/tags"), "models", "name"):
                    if model["name"] == entry["id"]:
                        return ModelInfo("Ollama", reported_billions(model), _OLLAMA_CONTEXT)
        for name in _CONTEXT_FIELDS:
            if isinstance(entry.get(name), int):
                return ModelInfo(context=entry[name])
        return ModelInfo()

    async def _describe_llama_cpp(self, entry: Json) -> set[str]:
        """It serves its one model under any name, and may list it whatever the key."""
        billions = context = None
        properties: Json = {}
        with suppress(ModelError):
            properties = await self.fetch("../props")
        match entry:
            case {"meta": {"n_params": int(parameters)}}:
                billions = parameters / 1e9
        match properties:
            case {"default_generation_settings": {"n_ctx": int(tokens)}}:
                context = tokens
        match properties:
            case {"chat_template_caps": {"supports_tools": False}}:  # It would silently drop them.
                self._capabilities[self.model].unsupported.add("tools")
        self.info[self.model] = ModelInfo("llama.cpp", billions, context)
        return {self.model, self.model_for(large=True)} if properties else set()

    def body(self, prompt: Prompt, stream: bool, omitted: set[str]) -> tuple[Json, list[str]]:
        model = self.model_for(prompt.large)
        body: Json = {"model": model, "messages": escape(prompt.messages), "stream": stream}
        features = []

        cap = max(prompt.max_tokens, MIN_TOKEN_CAP if "small_cap" in omitted else 0)
        if cap < MIN_TOKEN_CAP:
            features.append("small_cap")
        if "max_tokens" in omitted:
            body["max_completion_tokens"] = cap
        if prompt.schema and not prompt.tools:  # A schema would rule out a native call.
            features += _add_format(body, prompt.schema, omitted)
        for effort in EFFORTS:
            if f"effort_{effort}" not in omitted:
                body["reasoning_effort"] = effort
                features.append(f"effort_{effort}")
                break

        fields: Json = _NO_THINKING | self.sampling(prompt)
        if "repeat_penalty" in fields:
            fields["repetition_penalty"] = fields["repeat_penalty"]  # vLLM's name for it.
        if stream:
            fields["stream_options"] = {"include_usage": True}
        fields["max_tokens"] = cap
        for name, value in fields.items():
            if name not in omitted:
                body[name] = value
                features.append(name)
        return body, features + add_tools(body, prompt)

    def split(self, response: httpx.Response, data: AsyncIterable[bytes]) -> AsyncIterator[Json]:
        # Some gateways answer a request for a stream with one plain object.
        is_plain = "application/json" in response.headers.get("content-type", "")
        return read_whole(data) if is_plain else read_sse(data)

    def parse(self, reply: Json) -> Chunk:
        chunk = Chunk()
        if choices := reply.get("choices"):  # The chunk that carries the usage has none.
            whole = choices[0].get("message")
            message = whole or choices[0].get("delta") or {}
            content = message.get("content") or ""
            chunk.thought = message.get("reasoning_content") or message.get("reasoning") or ""
            if isinstance(content, list):  # Mistral's reasoning models send typed parts.
                chunk.thought += "".join(_text_of(part.get("thinking")) for part in content)
                content = _text_of(content)
            chunk.text = content
            chunk.calls = message.get("tool_calls") or []
            if whole:
                chunk.calls = [call | {"index": n} for n, call in enumerate(chunk.calls)]
            chunk.finish = choices[0].get("finish_reason") or ("stop" if whole else None)
        if timings := reply.get("timings"):  # llama.cpp
            counts = [int(timings.get(name, 0)) for name in ("prompt_n", "cache_n", "predicted_n")]
            chunk.usage = Usage(read=counts[0], cached=counts[1], written=counts[2])
            chunk.seconds = timings.get("prompt_ms", 0) / 1e3, timings.get("predicted_ms", 0) / 1e3
        elif usage := reply.get("usage"):
            read = int(usage.get("prompt_tokens") or 0)
            cached = int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
            shown = int(usage.get("completion_tokens") or 0)
            written = max(shown, int(usage.get("total_tokens") or 0) - read)
            chunk.usage = Usage(read - cached, cached, written)
            # OpenAI counts thoughts apart, and Gemini only in the total.
            thoughts = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
            chunk.hidden_thought = bool(thoughts) or written > shown
        return chunk


def _add_format(body: Json, schema: Json, omitted: set[str]) -> list[str]:
    """Ask for JSON in a request. Returns the features that this uses."""
    feature = format_feature(schema, omitted)
    if not feature:
        return []
    if feature == "json_object":
        body["response_format"] = {"type": "json_object"}
        return [feature]
    named: Json = {"name": "reply", "schema": schema}
    body["response_format"] = {"type": "json_schema", "json_schema": named}
    if "loose_schema" in omitted:
        named["strict"] = True
        return [feature]
    return ["loose_schema", feature]


def _text_of(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""
