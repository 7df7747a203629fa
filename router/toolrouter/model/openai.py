"""The OpenAI chat API, which most servers speak, each in its own dialect."""

import re
from collections.abc import AsyncIterable, AsyncIterator

import httpx

from toolrouter.errors import ModelError
from toolrouter.events import Json
from toolrouter.model.dialects import EFFORTS, SMALLEST_CAP, TEMPLATE_SWITCH, THINKING_SWITCH
from toolrouter.model.faults import Unreachable
from toolrouter.model.interface import Prompt, Usage
from toolrouter.model.server import Part, Server, as_functions, as_text, calls_in
from toolrouter.model.streams import read_sse

_NO_CHAT = re.compile(r"embed|rerank|whisper|tts|dall-e|moderation", re.IGNORECASE)


class OpenAI(Server):
    chat_path = "chat/completions"
    _looked = False

    async def find_model(self) -> None:
        named = self.settings.model != "auto"
        hurry, self._looked = named and not self._looked, True  # A first question may be waiting.
        try:
            listing = await self.fetch("models", 1.5 if hurry else 10)
        except Unreachable:
            raise
        except ModelError as exc:
            if named:  # Many gateways have no such route, or keep it from this key.
                return
            raise ModelError(f"{exc}. If it lists no models, set `model` to a name") from exc
        if not named:
            self.model = self._only_choice(listing.get("data"))

    def _only_choice(self, listed: object) -> str:
        entries = listed if isinstance(listed, list) else []
        names = [str(each["id"]) for each in entries if isinstance(each, dict) and each.get("id")]
        if not (names := [name for name in names if not _NO_CHAT.search(name)]):
            raise ModelError("it lists no models that chat. Load one, or set `model` to a name")
        if len(names) > 1 and self.settings.model_key:  # They differ in price, and in kind.
            raise ModelError(
                f"it offers {len(names)} models. Choose one: set `model` to a name such as "
                + " or ".join(f"`{name}`" for name in names[:3])
            )
        return names[0]

    def body(self, prompt: Prompt, stream: bool, without: set[str]) -> tuple[Json, list[str]]:
        body: Json = {
            "model": self.model_for(prompt),
            "messages": as_text(prompt.messages),
            "stream": stream,
        }
        features = []
        if prompt.tools and "tools" not in without:  # A schema would rule out a native call.
            body["tools"] = as_functions(prompt.tools)
            features.append("tools")
        elif prompt.schema and "json_schema" not in without:
            bound = {"name": "reply", "schema": prompt.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": bound}
            features.append("json_schema")
        elif prompt.schema and "json_object" not in without:
            body["response_format"] = {"type": "json_object"}
            features.append("json_object")

        optional: Json = TEMPLATE_SWITCH | THINKING_SWITCH | self.sampling(prompt)
        if "repeat_penalty" in optional:
            optional["repetition_penalty"] = optional["repeat_penalty"]
        if stream:
            optional["stream_options"] = {"include_usage": True}
        cap = max(prompt.max_tokens, SMALLEST_CAP if "small_cap" in without else 0)
        if cap < SMALLEST_CAP:
            features.insert(0, "small_cap")
        if "max_tokens" in without:
            body["max_completion_tokens"] = cap
        optional = {k: v for k, v in (optional | {"max_tokens": cap}).items() if k not in without}
        if effort := next((each for each in EFFORTS if f"effort_{each}" not in without), None):
            body["reasoning_effort"] = effort
            features.append(f"effort_{effort}")
        return body | optional, features + list(optional)

    def streams(self, response: httpx.Response) -> bool:
        """Some gateways answer a request for a stream with one plain object."""
        return "application/json" not in response.headers.get("content-type", "")

    def split(self, chunks: AsyncIterable[bytes]) -> AsyncIterator[Json]:
        return read_sse(chunks)

    def parse(self, reply: Json) -> Part:
        part = Part()
        if choices := reply.get("choices"):  # The chunk that carries usage has none.
            whole = choices[0].get("message")
            message = whole or choices[0].get("delta") or {}
            part.text = message.get("content") or ""
            part.thought = message.get("reasoning_content") or message.get("reasoning") or ""
            part.calls = calls_in(whole or {})
            part.finish = choices[0].get("finish_reason") or ("stop" if whole else None)
        if timings := reply.get("timings"):
            counts = (int(timings.get(name, 0)) for name in ("prompt_n", "cache_n", "predicted_n"))
            part.usage = Usage(next(counts), next(counts), next(counts))
            part.seconds = timings.get("prompt_ms", 0) / 1e3, timings.get("predicted_ms", 0) / 1e3
        elif usage := reply.get("usage"):
            cached = int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
            given, said, total = (
                int(usage.get(f"{name}_tokens") or 0) for name in ("prompt", "completion", "total")
            )
            part.usage = Usage(given - cached, cached, max(said, total - given))
            # OpenAI counts thoughts apart, and Gemini only in the total.
            thoughts = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
            part.thought_unseen = bool(thoughts) or total > given + said
        return part
