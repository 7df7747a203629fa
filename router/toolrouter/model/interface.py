"""The one interface behind which every model sits."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from typing import Literal

from toolrouter.errors import ModelError
from toolrouter.events import Json, Message

State = Literal["ready", "loading", "down", "none"]


@dataclass
class Usage:
    read: int = 0  # Prompt tokens worked through, those from the server's cache aside.
    cached: int = 0
    written: int = 0
    cut: bool = False  # The token cap ended the reply.


@dataclass
class Prompt:
    """One call. The model fills in `usage`."""

    purpose: Literal["decide", "write", "other"]  # Each of the first two has a cache slot.
    messages: list[Message]
    max_tokens: int
    schema: Json | None = None  # Binds the reply, where the server allows it.
    tools: list[Json] = field(default_factory=list)  # Name, description, parameters: native offer.
    large: bool = False  # For the larger model, if there is one.
    usage: Usage = field(default_factory=Usage)


@dataclass
class Speed:
    """Tokens a second, as measured lately. Hopeful until then, so that the model gets tried."""

    read: float = 200.0
    write: float = 40.0

    def seconds(self, read: int, written: int) -> float:
        return read / self.read + written / self.write


class Model:
    """The interface, and as it stands the absent model. Every failure is a `ModelError`."""

    def __init__(self) -> None:
        self.name = "none"
        self.state: State = "none"
        self.problem = ""  # Why it is down, and what the owner can do about it.
        self.downloaded: float | None = None  # The share of it, while it is being downloaded.
        self.languages: frozenset[str] | None = None  # Those it writes; None for any.
        self.speed = Speed()
        self.warm_up: list[Prompt] = []  # Sent to an engine on starting, to fill its cache.
        self.spend: Callable[[int], object] = int  # Told the tokens of each call to a server.

    def writes(self, language: str) -> bool:
        """Whether it is ready, and knows the language."""
        return self.state == "ready" and (not self.languages or language in self.languages)

    async def decide(self, prompt: Prompt) -> str:
        """The whole reply. Native tool calls come back as `{"tool_calls": [...]}`."""
        raise ModelError("There is no model.")

    def write(self, prompt: Prompt) -> AsyncGenerator[str, None]:
        """The reply, piece by piece. Closing the generator stops the model."""
        raise ModelError("There is no model.")

    def overdue(self) -> None:
        """Hear that a call was abandoned at its question's deadline."""

    def suspend(self, why: str) -> None:
        """Be down for this reason, or with an empty one, no longer."""

    async def run(self) -> None:
        """Load, watch and revive the model, until cancelled; then let go of everything."""

    async def settled(self) -> None:
        """Wait until the model is no longer `loading`."""
