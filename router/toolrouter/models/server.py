"""One model server over HTTP: what the OpenAI and Ollama APIs have in common."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any
from urllib.parse import quote_plus

import httpx
import orjson

from toolrouter.config import Settings
from toolrouter.errors import ModelError, SettingsError
from toolrouter.events import Json
from toolrouter.models.breaker import CircuitBreaker
from toolrouter.models.capabilities import ServerCapabilities
from toolrouter.models.errors import BadRequest, ToolsUnsupported, Unreachable, error_for
from toolrouter.models.families import ModelInfo, judge_capability
from toolrouter.models.interface import Limits, Prompt, limits_for
from toolrouter.models.reasoning import ReasoningProfile
from toolrouter.models.streams import Chunk, read_whole

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
# In a page or a question, an engine would read these as the start of a new turn: ChatML's, Llama's
# and DeepSeek's between bars, Gemma's, and Mistral's in square brackets.
_CONTROL_TOKEN = re.compile(
    r"<(?=[|｜][^\s<>|｜][^\s<>]{0,40}>|\w{1,20}\|>|</?SYS>>"
    r"|/?(?:s|bos|eos|think|(?:start|end)_of_\w+|tool_(?:call|response))>)"
    r"|\[(?=/?(?:INST|THINK|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_[A-Z]+)\])"
)


class Server(ABC):
    chat_path: str
    start_hint = "Start it"
    probe_timeout = 30.0  # Seconds at first. It grows for a server that loads on demand.

    def __init__(self, url: str, key: str | None, settings: Settings) -> None:
        self.url, self.settings = httpx.URL(url), settings
        self.address = str(self.url.copy_with(userinfo=b"", query=None))  # Safe to log.
        self.is_local = bool(_LOOPBACK.fullmatch(self.url.host))
        self.model = "" if settings.model == "auto" else settings.model
        self.info: dict[str, ModelInfo] = defaultdict(ModelInfo)  # By the model's name.
        self.breaker = CircuitBreaker(self.address)
        self.busy, self.used_at = 0, 0.0  # Calls in flight, and when the last one began.
        self._capabilities: dict[str, ServerCapabilities] = defaultdict(
            lambda: ServerCapabilities.of_address(f"{self.url.host}{self.url.path}/")
        )
        self._reasoning: dict[str, ReasoningProfile] = {}
        self._client: httpx.AsyncClient | None = None

        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise SettingsError("`model_key` holds a character that no key has. Paste it again.")
        self._headers = {"Content-Type": "application/json"}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
            if re.search(r"\.azure\.|/openai/deployments/", self.address):
                self._headers["api-key"] = key
        in_address = [value for name, value in self.url.params.items() if "version" not in name]
        secrets = (key, self.url.password, *in_address, *map(quote_plus, in_address))
        self._secrets = [secret for secret in secrets if len(secret) > 7]

    @abstractmethod
    async def discover(self) -> set[str]:
        """Set `model` and `info` without generating. Returns the names that are known to work."""

    @abstractmethod
    def body(self, prompt: Prompt, stream: bool, omitted: set[str]) -> tuple[Json, list[str]]:
        """The request, and the optional features in it, in the order in which to suspect them."""

    @abstractmethod
    def parse(self, reply: Json) -> Chunk: ...

    @abstractmethod
    def split(self, response: httpx.Response, data: AsyncIterable[bytes]) -> AsyncIterator[Json]:
        """The JSON objects in a streamed response."""

    def model_for(self, large: bool) -> str:
        return self.settings.large_model if large and self.settings.large_model else self.model

    def judge(self, large: bool = False) -> tuple[bool, str]:
        """Whether the model is capable, and why."""
        name = self.model_for(large)
        return judge_capability(name, self.info[name], self.settings)

    def limits(self) -> Limits:
        return limits_for(self.settings, self.judge()[0], self.info[self.model].context)

    def capabilities(self, prompt: Prompt) -> ServerCapabilities:
        return self._capabilities[self.model_for(prompt.large)]

    def reasoning(self, prompt: Prompt) -> ReasoningProfile:
        name = self.model_for(prompt.large)
        return self._reasoning.setdefault(name, ReasoningProfile.of_name(name))

    def sampling(self, prompt: Prompt) -> Json:
        if prompt.purpose == "decide":
            return {"temperature": 0}
        names = {"temperature", "top_p", "repeat_penalty"}
        return self.settings.model_dump(include=names, exclude_none=True)

    async def call(self, prompt: Prompt, stream: bool) -> AsyncGenerator[Chunk, None]:
        """The reply's chunks. Closing this closes the connection, which stops the server."""
        with self._as_model_errors():
            async with aclosing(await self._negotiate(prompt, stream)) as response:
                limit = 2**18 + 2048 * prompt.max_tokens  # Each token comes wrapped in an object.
                data = _limited(response, limit)
                replies = self.split(response, data) if stream else read_whole(data)
                async for reply in replies:
                    yield self._checked(reply)
                # Reading on past `[DONE]` lets the connection be reused, which saves a TLS
                # handshake. A bare llama.cpp hangs up after a stream, and gains nothing.
                if self.url.scheme == "https":
                    with suppress(TimeoutError, httpx.HTTPError):
                        async with asyncio.timeout(0.05):
                            await anext(data, None)

    async def fetch(self, path: str, timeout: float = 10, body: Json | None = None) -> Json:
        with self._as_model_errors():
            async with asyncio.timeout(timeout), aclosing(await self._send(path, body)) as response:
                (reply,) = [reply async for reply in read_whole(_limited(response, 2**23))]
                return reply

    async def close(self) -> None:
        if client := self._client:
            self._client = None
            await client.aclose()

    async def _negotiate(self, prompt: Prompt, stream: bool) -> httpx.Response:
        """Send the request, leaving out one more optional feature each time it is rejected."""
        capabilities = self.capabilities(prompt)
        omitted = capabilities.omitted_for(prompt.schema)
        if prompt.tools and "tools" in omitted:
            raise ToolsUnsupported("its chat template has no place for them")
        named: dict[str, ModelError] = {}
        guessed: dict[str, ModelError] = {}
        while True:
            body, features = self.body(prompt, stream, omitted)
            try:
                response = await self._send(self.chat_path, body)
            except BadRequest as error:
                feature, is_named = capabilities.blame(error, features)
                omitted.add(feature)
                # Success will prove only the last guess. JSON mode shares its field with the
                # schema that was tried just before it, so those two count as one guess.
                if feature != "json_object":
                    guessed.clear()
                (named if is_named else guessed)[feature] = error
            else:
                capabilities.learn(prompt.schema, named | guessed, features)
                return response

    async def _send(self, path: str, body: Json | None) -> httpx.Response:
        if not self._client:  # Loading certificates would block the event loop.
            client = await asyncio.to_thread(self._make_client)
            self._client = self._client or client
        url = self.url.copy_with(path=f"{self.url.path.rstrip('/')}/{path}")
        content = orjson.dumps(body) if body else None
        request = self._client.build_request("POST" if body else "GET", url, content=content)
        response = await self._client.send(request, stream=True)
        if response.is_success:
            return response
        async with aclosing(response):
            data = b"".join([piece async for piece in _limited(response, 2**18)])
        raise error_for(response, self._redact(data.decode(errors="replace")))

    def _make_client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            headers=self._headers,
            timeout=httpx.Timeout(None, connect=5),
            # Servers close an idle connection after about five seconds, so we close it first.
            limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
            trust_env=not self.is_local,  # A proxy cannot reach this machine's loopback.
        )

    def _checked(self, reply: Json) -> Chunk:
        if (error := reply.get("error")) or reply.get("object") == "error":
            # An error under status 200 may name the status that it stands for.
            code = error.get("code") if isinstance(error, dict) else None
            status = code if isinstance(code, int) and 400 <= code < 600 else 200
            raise error_for(httpx.Response(status), orjson.dumps(reply).decode())
        chunk = self.parse(reply)
        if not isinstance(chunk.text, str) or not isinstance(chunk.thought, str):
            raise TypeError("the content is not text")
        if not all(isinstance(call.get("function") or {}, dict) for call in chunk.calls):
            raise TypeError("a tool call is not an object")
        return chunk

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    @contextmanager
    def _as_model_errors(self) -> Iterator[None]:
        try:
            yield
        except ModelError as exc:
            exc.args = (self._redact(str(exc)),)
            raise
        except (httpx.ConnectError, httpx.ConnectTimeout) as exc:
            raise Unreachable(
                f"cannot connect ({str(exc) or 'no answer'}). "
                f"{self.start_hint}, or set `model_url` to the address where it listens"
            ) from exc
        except TimeoutError as exc:
            raise ModelError("it does not answer") from exc
        except httpx.HTTPError as exc:
            raise ModelError(f"the connection broke ({type(exc).__name__})") from exc
        except (ImportError, OSError) as exc:
            raise ModelError(f"{exc}. Check the proxy and certificate variables") from exc
        except (AttributeError, LookupError, TypeError, ValueError) as exc:
            raise ModelError(f"its reply has an unknown form ({exc!r}). Check `model_api`") from exc


def escape(value: Any) -> Any:
    """Messages or tools as valid Unicode, with nothing that an engine reads as a control token."""
    if isinstance(value, str):
        return _CONTROL_TOKEN.sub(r"\g<0> ", value).encode(errors="replace").decode()
    if isinstance(value, list):
        return [escape(item) for item in value]
    if isinstance(value, dict):
        return {key: escape(item) for key, item in value.items()}
    return value


def add_tools(body: Json, prompt: Prompt) -> list[str]:
    """Offer the prompt's tools in a request. Returns the features that this uses."""
    if not prompt.tools:
        return []
    fields = ("name", "description", "parameters")
    body["tools"] = [
        {"type": "function", "function": {name: tool[name] for name in fields if name in tool}}
        for tool in escape(prompt.tools)
    ]
    has_results = any(message["role"] == "tool" for message in prompt.messages)
    return ["tools", "tool_messages"] if has_results else ["tools"]


async def _limited(response: httpx.Response, limit: int) -> AsyncIterator[bytes]:
    async for data in response.aiter_bytes():
        limit -= len(data)
        if limit < 0:
            raise ModelError("its reply does not end")
        yield data


def objects_in(listing: Json, field: str, name: str) -> list[Json]:
    """The entries in a listing's `field` that have text under `name`."""
    entries = listing.get(field)
    if not isinstance(entries, list):
        return []
    return [item for item in entries if isinstance(item, dict) and isinstance(item.get(name), str)]
