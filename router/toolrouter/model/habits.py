"""What one model on one server has shown of itself since the service started."""

from dataclasses import dataclass, field

from toolrouter.model.faults import Rejected
from toolrouter.model.interface import Prompt

THINKING_ROOM = 1024  # Tokens on top of the cap, for a model that cannot stop thinking.
_REMEMBERED = 1000
# A server may ignore the cap's other name, so the cap is never changed on a guess.
_NEVER_GUESSED = ("max_tokens", "small_cap")


@dataclass
class Habits:
    rejects: set[str] = field(default_factory=set)  # Optional parts of a request, by `_key`.
    accepts: set[str] = field(default_factory=set)
    thinks: bool = False  # Its thoughts have filled a cap.
    starts_in_thought: bool | None = None  # Its template opens `<think>`. None until it is known.

    def without(self, prompt: Prompt) -> set[str]:
        """The features to leave out of this prompt's request."""
        bound = {name for name in ("json_schema", "tools") if _key(name, prompt) in self.rejects}
        return self.rejects | bound

    def guess(self, rejection: Rejected, features: list[str], prompt: Prompt) -> str:
        """What to leave out next, when the server has not said. It raises once nothing is left."""
        for name in features:
            if name not in _NEVER_GUESSED and _key(name, prompt) not in self.accepts:
                return name
        raise rejection

    def learn(self, prompt: Prompt, rejected: set[str], accepted: list[str]) -> None:
        """What worked before has failed for this prompt alone, and is not held against it."""
        if len(self.rejects) + len(self.accepts) < _REMEMBERED:
            self.rejects |= {_key(name, prompt) for name in rejected} - self.accepts
            self.accepts |= {_key(name, prompt) for name in accepted}


def _key(feature: str, prompt: Prompt) -> str:
    """A schema is judged on its own, since a server may reject one and take the others."""
    content = {"json_schema": prompt.schema, "tools": prompt.tools}.get(feature)
    return f"{feature} {hash(str(content))}" if content else feature
