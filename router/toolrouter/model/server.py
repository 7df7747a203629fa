"""One model server over HTTP: what the OpenAI and Ollama APIs have in common."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field
from urllib.parse import quote_plus

import httpx
import orjson

from toolrouter.config import Settings
from toolrouter.errors import ModelError, SettingsError
from toolrouter.events import Json, Message
from toolrouter.model.dialects import CONTROL_TOKEN, dialect_of
from toolrouter.model.faults import Rejected, Unreachable, fault_in, refusal
from toolrouter.model.habits import Habits
from toolrouter.model.interface import Prompt, Usage
from toolrouter.model.streams import read_object

LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")


@dataclass
class Part:
    """A whole reply, or one chunk of a stream, whichever API sent it."""

    text: str = ""
    thought: str = ""
    calls: list[Json] = field(default_factory=list)
    finish: str | None = None
    usage: Usage | None = None
    seconds: tuple[float, float] | None = None  # Reading and writing, by the server's clock.
    thought_unseen: bool = False  # It was billed for thoughts that it does not show.


class Server(ABC):
    chat_path: str
    start_hint = "Start it"
    load_seconds = 30.0  # For which a probe is first awaited.

    def __init__(self, url: str, key: str | None, settings: Settings) -> None:
        self.url, self.settings = httpx.URL(url), settings
        self.address = str(self.url.copy_with(userinfo=b"", query=None))  # Fit for a log.
        self.model = "" if settings.model == "auto" else settings.model
        dialect = dialect_of(self.url.host + self.url.path + "/")
        self._habits: dict[str, Habits] = defaultdict(lambda: Habits(set(dialect.lacks.split())))
        self._key = (key or "").strip()
        in_address = [value for name, value in self.url.params.items() if "version" not in name]
        secrets = (self._key, self.url.password, *in_address, *map(quote_plus, in_address))
        self._secrets = [each for each in secrets if len(each) > 7]  # Or it is no secret.
        self._headers = {"Content-Type": "application/json"}
        if key:
            if not (key.isascii() and key.strip().isprintable()):
                raise SettingsError(
                    "`model_key` holds a character that no key has. Paste it again."
                )
            self._headers["Authorization"] = f"Bearer {self._key}"
            if dialect.key_header:
                self._headers[dialect.key_header] = self._key
        self._client: httpx.AsyncClient | None = None

    @abstractmethod
    async def find_model(self) -> None:
        """Check, without making it generate, that the server answers; settle `model`."""

    @abstractmethod
    def body(self, prompt: Prompt, stream: bool, without: set[str]) -> tuple[Json, list[str]]:
        """The request, and the optional features in it, the likeliest to be rejected first."""

    @abstractmethod
    def parse(self, reply: Json) -> Part: ...

    @abstractmethod
    def split(self, chunks: AsyncIterable[bytes]) -> AsyncIterator[Json]: ...

    def streams(self, response: httpx.Response) -> bool:
        return True

    async def call(self, prompt: Prompt, stream: bool) -> AsyncGenerator[Part, None]:
        """The reply's parts. Closing this closes the connection, which stops the server."""
        with self._translated():
            async with aclosing(await self._negotiate(prompt, stream)) as response:
                limit = 2**18 + 2048 * prompt.max_tokens  # Each token comes wrapped in a chunk.
                if stream and self.streams(response):
                    async for reply in self.split(_bounded(response, limit)):
                        yield self._checked(reply)
                else:
                    yield self._checked(read_object(await _whole(response, limit)))

    async def fetch(self, path: str, seconds: float = 10, body: Json | None = None) -> Json:
        with self._translated():
            async with (
                asyncio.timeout(seconds),
                aclosing(await self._send(path, body)) as response,
            ):
                return read_object(await _whole(response, 2**23))

    async def close(self) -> None:
        if client := self._client:
            self._client = None
            await client.aclose()

    def model_for(self, prompt: Prompt) -> str:
        return (prompt.large and self.settings.large_model) or self.model

    def habits(self, prompt: Prompt) -> Habits:
        return self._habits[self.model_for(prompt)]

    def sampling(self, prompt: Prompt) -> Json:
        if prompt.purpose == "decide":
            return {"temperature": 0}
        names = {"temperature", "top_p", "repeat_penalty"}
        return self.settings.model_dump(include=names, exclude_none=True)

    async def _negotiate(self, prompt: Prompt, stream: bool) -> httpx.Response:
        """Send the request, giving up one optional feature each time it is rejected."""
        habits = self.habits(prompt)
        without, named, last = habits.without(prompt), set[str](), set[str]()
        while True:
            body, features = self.body(prompt, stream, without)
            try:
                response = await self._send(self.chat_path, body)
            except Rejected as rejection:
                if blamed := rejection.names(features):
                    named.add(blamed)
                without.add(blamed := blamed or habits.guess(rejection, features, prompt))
                last = {blamed, "json_schema"} if blamed == "json_object" else {blamed}
                continue
            habits.learn(prompt, named | last, features)  # Success proves only the last guess.
            return response

    async def _send(self, path: str, body: Json | None) -> httpx.Response:
        if not self._client:  # Loading certificates would hold up the event loop.
            made = await asyncio.to_thread(self._make_client)
            self._client = self._client or made
        url = self.url.copy_with(path=f"{self.url.path.rstrip('/')}/{path}")
        content = orjson.dumps(body) if body else None
        request = self._client.build_request("POST" if body else "GET", url, content=content)
        response = await self._client.send(request, stream=True)
        if response.is_success:
            return response
        async with aclosing(response):
            said = (await _whole(response, 2**18)).decode(errors="replace")
            raise refusal(response, self._without_key(said).encode())

    def _without_key(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    def _make_client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            headers=self._headers,
            timeout=httpx.Timeout(None, connect=5),
            # Servers close an idle connection after about five seconds; we must be first.
            limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
            trust_env=not LOOPBACK.fullmatch(self.url.host),  # A proxy cannot reach our loopback.
        )

    def _checked(self, reply: Json) -> Part:
        if reply.get("error") or reply.get("object") == "error":
            raise fault_in(reply)
        part = self.parse(reply)
        if not isinstance(part.text, str) or not isinstance(part.thought, str):
            raise TypeError("the content is not text")
        return part

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except ModelError as exc:
            exc.args = (self._without_key(str(exc)),)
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


def as_text(messages: list[Message]) -> list[Message]:
    """The messages as valid Unicode, with nothing that an engine would take for more than text."""

    def plain(text: str) -> str:
        return CONTROL_TOKEN.sub(r"\g<0> ", text).encode(errors="replace").decode()

    return [message | {"content": plain(message["content"])} for message in messages]


def as_functions(tools: list[Json]) -> list[Json]:
    names = ("name", "description", "parameters")
    return [
        {"type": "function", "function": {name: tool[name] for name in names if name in tool}}
        for tool in tools
    ]


def calls_in(message: Json) -> list[Json]:
    functions = [call["function"] for call in message.get("tool_calls") or []]
    return [
        {"function": {"name": function.get("name"), "arguments": function.get("arguments") or {}}}
        for function in functions
    ]


async def _bounded(response: httpx.Response, limit: int) -> AsyncIterator[bytes]:
    async for chunk in response.aiter_bytes():
        limit -= len(chunk)
        if limit < 0:
            raise ModelError("its reply does not end")
        yield chunk


async def _whole(response: httpx.Response, limit: int) -> bytes:
    return b"".join([chunk async for chunk in _bounded(response, limit)])
