"""The interface of every language model, and the values that cross it."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from typing import Literal

from toolrouter.config import Settings
from toolrouter.errors import ModelError
from toolrouter.events import Json

State = Literal["ready", "loading", "down", "none"]


@dataclass
class Usage:
    read: int = 0  # Prompt tokens, less those that came from the server's cache.
    cached: int = 0
    written: int = 0
    cut: bool = False  # The token cap ended the reply.


@dataclass
class Prompt:
    """One call. The model fills in `usage`."""

    purpose: Literal["decide", "write", "other"]  # The embedded engine caches prompts by this.
    messages: list[Json]  # In OpenAI's shape. Tool calls and results only go with `tools`.
    max_tokens: int
    schema: Json | None = None  # Constrains the reply, where the server supports it.
    tools: list[Json] = field(default_factory=list)  # Name, description and parameters of each.
    large: bool = False  # Use `large_model`, if there is one.
    usage: Usage = field(default_factory=Usage)

    def texts(self) -> list[str]:
        """Everything that the model must read, for estimating its size."""
        texts = [str(tool) for tool in self.tools]
        for message in self.messages:
            texts.append(message.get("content") or "")
            texts += [str(call["function"]) for call in message.get("tool_calls") or []]
        return texts


@dataclass
class ToolCalls:
    """A reply's native calls: each a `name`, and `arguments` as a JSON string or an object."""

    calls: list[Json]


@dataclass
class Speed:
    """Tokens a second. Optimistic until measured, so that the model gets tried."""

    read: float = 200.0
    write: float = 40.0

    def seconds(self, read: int, written: int) -> float:
        return read / self.read + written / self.write


@dataclass(frozen=True)
class Limits:
    """The settings of these names, with the defaults that fit the model filled in."""

    context_size: int
    decision_tokens: int
    answer_tokens: int
    rounds: int


SMALL_LIMITS = Limits(context_size=2048, decision_tokens=160, answer_tokens=300, rounds=2)
# A capable model's decision may hold the whole answer, so the two caps are equal.
CAPABLE_LIMITS = Limits(context_size=32_768, decision_tokens=2048, answer_tokens=2048, rounds=3)


def limits_for(settings: Settings, capable: bool, reported_context: int | None = None) -> Limits:
    """The limits that the owner set, and for the others the defaults of this kind of model."""
    if capable:
        context = settings.context_size or reported_context or CAPABLE_LIMITS.context_size
        cap = min(CAPABLE_LIMITS.answer_tokens, context // 4)
        defaults = Limits(context, cap, cap, CAPABLE_LIMITS.rounds)
    else:
        defaults = SMALL_LIMITS
        context = min(defaults.context_size, reported_context or defaults.context_size)
    return Limits(
        settings.context_size or context,
        settings.decision_tokens or defaults.decision_tokens,
        settings.answer_tokens or defaults.answer_tokens,
        settings.rounds or defaults.rounds,
    )


class Model:
    """The base of every model. By itself it stands for no model. Failures are `ModelError`s."""

    def __init__(self) -> None:
        self.name = "none"
        self.state: State = "none"
        self.problem = ""  # Why it is down, and what the owner can do about it.
        self.downloaded: float | None = None  # From 0 to 1, during a download.
        self.languages: frozenset[str] | None = None  # Those that it writes, or None for any.
        # These four are valid once the model has been ready, and are kept while it is down.
        self.capable = False  # Whether it is trusted to choose tools and combine sources.
        self.capable_reason = "there is no model"
        self.large_capable = False  # The same, for the model that answers `large` prompts.
        self.limits = SMALL_LIMITS
        self.native_tools = False  # The owner asked for them, and the server has not refused.
        self.speed = Speed()
        self.warm_up: list[Prompt] = []  # Sent to the embedded engine to fill its prompt cache.
        self.spend: Callable[[int], object] = lambda tokens: None  # Called after each request.

    def configure(self, settings: Settings) -> None:
        """Apply `model_size`, `native_tools` and the limits, before the model runs."""
        if settings.model_size != "auto" and self.state != "none":
            self.capable = self.large_capable = settings.model_size == "capable"
            self.capable_reason = f"`model_size` is `{settings.model_size}`"
        self.native_tools = settings.native_tools
        self.limits = limits_for(settings, self.capable)

    def describe_decider(self, shortcuts: bool) -> str:
        """One sentence on who chooses the tools, and why."""
        if self.state == "none":
            return "There is no model, so visitors choose with buttons."
        size = "capable" if self.capable else "small"
        verdict = f"{self.name} counts as {size} ({self.capable_reason})"
        if self.capable:
            return f"{verdict}, so the model decides."
        if not shortcuts:
            return f"{verdict}, but `shortcuts` is off, so the model decides."
        return f"{verdict}, so visitors choose with buttons."

    def writes(self, language: str) -> bool:
        """Whether it is ready, and knows the language."""
        return self.state == "ready" and (not self.languages or language in self.languages)

    async def decide(self, prompt: Prompt) -> str:
        """The whole reply. Native tool calls come back as `{"tool_calls": [...]}`."""
        raise ModelError("There is no model.")

    async def stream_decision(self, prompt: Prompt) -> AsyncGenerator[str | ToolCalls, None]:
        """The reply's text piece by piece, without thoughts, and then any native calls."""
        yield await self.decide(prompt)

    def write(self, prompt: Prompt) -> AsyncGenerator[str, None]:
        """The reply, piece by piece. Closing the generator stops the model."""
        raise ModelError("There is no model.")

    def overdue(self) -> None:
        """Count the call that was last abandoned as a failure: it missed its deadline."""

    def suspend(self, reason: str) -> None:
        """Stay down for this reason. An empty reason ends the suspension."""

    async def run(self) -> None:
        """Load, watch and revive the model until cancelled, and then release everything."""

    async def settled(self) -> None:
        """Wait until the model is no longer `loading`."""
