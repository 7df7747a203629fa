"""The OpenAI chat API, as llama.cpp, vLLM, LM Studio, DeepSeek and OpenAI itself speak it."""

from collections.abc import AsyncIterable, AsyncIterator

import httpx

from toolrouter.errors import ModelError
from toolrouter.events import Json
from toolrouter.model import Prompt, Usage
from toolrouter.model.faults import Unreachable
from toolrouter.model.server import Part, Server, as_functions, as_text, calls_in
from toolrouter.model.streams import read_sse

THINKING_OFF = {
    "chat_template_kwargs": {"enable_thinking": False},  # llama.cpp, vLLM
    "thinking": {"type": "disabled"},  # DeepSeek
}


class OpenAI(Server):
    chat_path = "chat/completions"
    _looked = False

    async def find_model(self) -> None:
        named = self.settings.model != "auto"
        hurry, self._looked = named and not self._looked, True  # A first question may be waiting.
        try:
            listing = await self.get("models", 1.5 if hurry else 10)
        except Unreachable:
            raise
        except ModelError as exc:
            if named:  # Many gateways have no such route, or keep it from this key.
                return
            raise ModelError(f"{exc}. If it lists no models, set `model` to a name") from exc
        if not named:
            match listing:
                case {"data": [{"id": str(name)}, *_]}:
                    self.model = name
                case _:
                    raise ModelError("it lists no models. Load one, or set `model` to a name")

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

        optional: Json = dict(THINKING_OFF)
        if stream:
            optional["stream_options"] = {"include_usage": True}
        optional |= self.sampling(prompt) | {"max_tokens": prompt.max_tokens}
        optional = {name: value for name, value in optional.items() if name not in without}
        if "max_tokens" in without:
            body["max_completion_tokens"] = prompt.max_tokens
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
            read = int(usage.get("prompt_tokens") or 0) - cached
            part.usage = Usage(read, cached, int(usage.get("completion_tokens") or 0))
        return part
