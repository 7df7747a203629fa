"""One question on its way to an answer: who asked, by when, and what has happened so far."""

import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from toolrouter.catalogue import Catalogue
from toolrouter.events import Call, Done, Event, Json, Message, Step, Visitor
from toolrouter.language import language_of


def new_id() -> str:
    return secrets.token_hex(16)


@dataclass
class Question:
    text: str
    history: list[Message] = field(default_factory=list)
    session: str = ""
    visitor: Visitor | None = None
    owner: bool = False  # The terminal, or a caller with `admin_token`.
    client: str = ""  # Whose quota it spends: an identity or an address. Never stored as it is.
    page: str = ""  # Where the visitor is. It only ever selects among indexed pages.
    large: bool = False  # The request asked for the larger model.
    id: str = field(default_factory=new_id)
    started: float = field(default_factory=time.monotonic)
    deadline: float = float("inf")  # On the monotonic clock.
    budget: int = 225  # Tokens of search results that the model has time to read.
    background: list[str] = field(default_factory=list)  # Told to the model: a summary, memories.
    notes: Json = field(default_factory=dict)  # Kept with the conversation for its next question.
    planned: list[Call] = field(default_factory=list)  # Run in place of the first decision.
    searched: Json = field(default_factory=dict)  # The findings of each query, to search only once.
    memo: Json = field(default_factory=dict)  # Work done for this question, not to be done twice.
    catalogue: Catalogue = field(default_factory=Catalogue)
    events: list[Event] = field(default_factory=list)
    trace: list[Json] = field(default_factory=list)
    listeners: list[Callable[[Event], None]] = field(default_factory=list)

    @property
    def language(self) -> str:
        # "1042" or "3*4?" has no language of its own, so it takes the conversation's.
        said = [self.text, *(m["content"] for m in reversed(self.history) if m["role"] == "user")]
        return language_of(next((text for text in said if any(map(str.isalpha, text))), ""))

    @property
    def steps(self) -> list[Step]:
        return [event for event in self.events if isinstance(event, Step)]

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def say(self, key: str, /, **values: object) -> str:
        """One of the product's own sentences, in the visitor's language."""
        return self.catalogue.say(key, self.language, **values)

    def emit(self, event: Event) -> None:
        """Send an event to the visitor. It never waits, so a slow reader holds no slot."""
        self.events.append(event)
        for listener in self.listeners:
            listener(event)

    def note(self, what: str, **facts: object) -> None:
        """Add to the owner's trace. The facts must be plain JSON."""
        self.trace.append({"what": what, "at": round(time.monotonic() - self.started, 4), **facts})


Answerer = Callable[[Question], Awaitable[Done]]
# A feature wraps the loop: it answers by itself, or awaits the answerer that it is given.
Layer = Callable[[Question, Answerer], Awaitable[Done]]
