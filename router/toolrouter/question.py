"""One question on its way to an answer: who asked, by when, and what has happened so far."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from enum import IntEnum

from toolrouter.conversation import OWNER, Conversation, ToolCall, ToolResult, new_id
from toolrouter.events import Call, Done, Event, Json, Message, Step, Visitor
from toolrouter.language.catalogue import Catalogue
from toolrouter.language.detection import count_tokens
from toolrouter.search import Asker


class Reach(IntEnum):
    """Which tools a caller is offered."""

    READING = -1  # A program: nothing that writes, or that needs a sign-in.
    PUBLIC = 0
    PERSONAL = 1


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
    call: Call | None = None  # Named by the request, in place of words.
    conversation: Conversation = field(default_factory=Conversation)
    capable: bool = False  # A capable model reads its results, so they may be long.
    facts: list[ToolResult] = field(default_factory=list)  # What the owner has had remembered.
    ran: dict[str, Step] = field(default_factory=dict)  # By call, shown or not: none runs twice.
    results: list[ToolResult] = field(default_factory=list)  # Kept with the reply.
    read_untrusted: bool = False  # A model has read untrusted text for this answer.
    withdrew: ToolCall | None = None  # The card that this message withdrew.
    pasted: bool = False  # The message was input for a tool, and not the visitor's own words.
    catalogue: Catalogue = field(default_factory=Catalogue)
    events: list[Event] = field(default_factory=list)
    trace: list[Json] = field(default_factory=list)
    listeners: list[Callable[[Event], None]] = field(default_factory=list)
    work: asyncio.Task[None] | None = None

    @property
    def person(self) -> str:
        """Whose conversation this is. Empty for a visitor who is not signed in."""
        if self.visitor:
            return f"visitor:{self.visitor.id}"
        return OWNER if self.owner else ""

    @property
    def asker(self) -> Asker:
        signed_in = bool(self.visitor or self.owner or self.owners_program)
        turns = [turn for turn in self.conversation.turns if not turn.is_small_talk]
        history = [{"role": turn.role, "content": turn.content} for turn in turns]
        return Asker(history, self.language, self.page, signed_in, self.client)

    @property
    def reach(self) -> Reach:
        return Reach.READING if self.channel == "mcp" else Reach(self.owner)

    @property
    def steps(self) -> list[Step]:
        return [event for event in self.events if isinstance(event, Step)]

    @property
    def is_asking(self) -> bool:
        return self.text.rstrip().endswith(("?", "？"))

    @property
    def is_brief(self) -> bool:
        """Whether it is so short that it may lean on the message before."""
        return count_tokens(self.text) <= 8

    @property
    def result_chars(self) -> int:
        """How much of a result a model reads, unless its tool says otherwise."""
        return 12_000 if self.capable else 2000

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

    def note_shown(self, step: Step) -> None:
        """Mark a step in the trace as one that the visitor saw."""
        lookups = [note for note in self.trace if note["what"] == "lookup"]
        if same := [note for note in lookups if note["tool"] == step.tool]:
            same[-1]["what"] = "tool"
        else:
            self.note("tool", tool=step.tool, ok=step.ok)

    def note(self, what: str, **facts: object) -> None:
        """Add to the owner's trace. The facts must be plain JSON."""
        self.trace.append({"what": what, "at": round(time.monotonic() - self.started, 4), **facts})


Answerer = Callable[[Question], Awaitable[Done]]
