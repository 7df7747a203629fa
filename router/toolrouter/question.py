"""One question on its way to an answer: who asked, by when, and what has happened so far."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from enum import IntEnum
from typing import NotRequired, TypedDict

from toolrouter.catalogue import Catalogue
from toolrouter.events import Call, Done, Event, Json, Message, State, Step, Visitor
from toolrouter.search import Asker, Findings


class Awaited(TypedDict):
    """An argument that we have asked the visitor for."""

    tool: str
    args: Json  # Those that are settled.
    name: str
    choices: list[list[str]]  # Each an identifier, and what a tool said of it.
    needs_yes: NotRequired[bool]  # Naming the thing again is not enough to go on.


class Lookup(TypedDict):
    """What a tool, a card or a list of choices has shown the visitor."""

    tool: str
    args: Json
    text: str


class Deed(TypedDict):
    """An entry of the ledger."""

    id: str
    tool: str
    args: Json
    summary: str
    state: State


class Reach(IntEnum):
    """Which tools a caller is offered."""

    READING = -1  # A program: nothing that writes, or that needs a sign-in.
    PUBLIC = 0
    PERSONAL = 1


def new_id() -> str:
    return secrets.token_hex(16)


@dataclass
class Question:
    text: str
    history: list[Message] = field(default_factory=list)
    session: str = ""
    visitor: Visitor | None = None
    owner: bool = False  # The terminal, or a caller with `admin_token`.
    _: KW_ONLY
    client: str = ""  # Whose quota it spends: an identity or an address. Never stored as it is.
    page: str = ""  # Where the visitor is. It only ever selects among indexed pages.
    language: str = "en"  # Set when its conversation is resumed.
    channel: str = ""  # "mcp", or empty for a chat.
    owners_program: bool = False  # Over MCP: it reads private pages, and has no other right.
    large: bool = False  # The request asked for the larger model.
    id: str = field(default_factory=new_id)
    started: float = field(default_factory=time.monotonic)
    deadline: float = float("inf")  # On the monotonic clock.
    budget: int = 225  # Tokens of search results that the model has time to read.
    transcript: list[Message] = field(default_factory=list)  # `history` before it was shortened.
    background: list[str] = field(default_factory=list)  # Told to the model: a summary, memories.
    notes: Json = field(default_factory=dict)  # Kept with the conversation for its next question.
    call: Call | None = None  # Named by the request, in place of words.
    awaited: Awaited | None = None  # What the answer before this one asked for.
    pointed_at: Lookup | None = None  # What this one's card or choices show.
    searched: dict[str, Findings] = field(default_factory=dict)  # So that none runs twice,
    peeked: dict[str, Step] = field(default_factory=dict)  # nor any lookup behind a card.
    catalogue: Catalogue = field(default_factory=Catalogue)
    events: list[Event] = field(default_factory=list)
    trace: list[Json] = field(default_factory=list)
    listeners: list[Callable[[Event], None]] = field(default_factory=list)
    work: asyncio.Task[None] | None = None

    @property
    def asker(self) -> Asker:
        signed_in = bool(self.visitor or self.owner or self.owners_program)
        return Asker(self.history, self.language, self.page, signed_in, self.client)

    @property
    def reach(self) -> Reach:
        return Reach.READING if self.channel == "mcp" else Reach(self.owner)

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

    @contextmanager
    def listening(self) -> Iterator[asyncio.Queue[Event]]:
        """Its events from now on. The work stops when the last listener leaves."""
        events: asyncio.Queue[Event] = asyncio.Queue()
        self.listeners.append(events.put_nowait)
        try:
            yield events
        finally:
            self.listeners.remove(events.put_nowait)
            if self.work and not self.listeners:
                self.work.cancel()

    def note(self, what: str, **facts: object) -> None:
        """Add to the owner's trace. The facts must be plain JSON."""
        self.trace.append({"what": what, "at": round(time.monotonic() - self.started, 4), **facts})


Answerer = Callable[[Question], Awaitable[Done]]
