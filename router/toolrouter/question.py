"""The state of one request while it is answered: who asked, the deadline, and the events."""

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
from toolrouter.language.text import ends_in_question_mark
from toolrouter.search import Asker


class ToolAccess(IntEnum):
    """Which tools a caller is offered."""

    READING = -1  # An MCP client: no tool that writes, or that needs a sign-in.
    PUBLIC = 0  # A visitor: every tool but the personal ones.
    PERSONAL = 1  # The owner: every tool.


@dataclass
class Question:
    """One message from a visitor, and everything that happens while it is answered."""

    # The request.
    text: str
    history: list[Message] = field(default_factory=list)
    session: str = ""
    visitor: Visitor | None = None
    owner: bool = False  # Asked in the terminal, or with `admin_token`.
    _: KW_ONLY
    client: str = ""  # The quota key: a visitor's id or an IP address. Never stored in the clear.
    page: str = ""  # The page that the visitor is on. It is looked up in the index, never fetched.
    channel: str = ""  # "mcp", or empty for a chat.
    reads_private_pages: bool = False  # The owner over MCP: may read private pages, and no more.
    large: bool = False  # The request asked for `large_model`.
    call: Call | None = None  # A tool that the request names, as a button or a form does.
    id: str = field(default_factory=new_id)
    started: float = field(default_factory=time.monotonic)
    deadline: float = float("inf")  # On the monotonic clock.

    # Set before the agent runs.
    conversation: Conversation = field(default_factory=Conversation)
    language: str = "en"
    catalogue: Catalogue = field(default_factory=Catalogue)
    facts: list[ToolResult] = field(default_factory=list)  # From the owner's memory.
    capable: bool = False  # A capable model answers it.

    # Set while it runs.
    ran: dict[str, Step] = field(default_factory=dict)  # By `Call.key`, so no call runs twice.
    results: list[ToolResult] = field(default_factory=list)  # Saved in the conversation.
    read_untrusted: bool = False  # The model has read text that may hold a prompt injection.
    withdrew: ToolCall | None = None  # The open card that this message cancelled.
    pasted: bool = False  # The message was input for a tool, and not the visitor's own words.
    events: list[Event] = field(default_factory=list)
    trace: list[Json] = field(default_factory=list)
    listeners: list[Callable[[Event], None]] = field(default_factory=list)
    work: asyncio.Task[None] | None = None  # The task that produces the answer.

    @property
    def person(self) -> str:
        """Whose conversation this is. Empty for a visitor who is not signed in."""
        if self.visitor:
            return f"visitor:{self.visitor.id}"
        return OWNER if self.owner else ""

    @property
    def asker(self) -> Asker:
        """What the search needs to know about the caller."""
        signed_in = bool(self.visitor or self.owner or self.reads_private_pages)
        turns = [turn for turn in self.conversation.turns if not turn.is_small_talk]
        history = [{"role": turn.role, "content": turn.content} for turn in turns]
        return Asker(history, self.language, self.page, signed_in, self.client, self.capable)

    @property
    def tool_access(self) -> ToolAccess:
        if self.channel == "mcp":
            return ToolAccess.READING
        return ToolAccess.PERSONAL if self.owner else ToolAccess.PUBLIC

    @property
    def steps(self) -> list[Step]:
        return [event for event in self.events if isinstance(event, Step)]

    @property
    def is_asking(self) -> bool:
        return ends_in_question_mark(self.text)

    @property
    def is_brief(self) -> bool:
        """Whether the message is short enough to be a follow-up to the one before."""
        return count_tokens(self.text) <= 8

    @property
    def result_chars(self) -> int:
        """The default limit on the characters of a tool result that the model reads."""
        return 12_000 if self.capable else 2000

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def sign_in(self, visitor: Visitor) -> None:
        """Ask as this visitor, and spend their quota."""
        self.visitor = visitor
        self.client = self.person

    def say(self, key: str, /, **values: object) -> str:
        """Return a message from the catalogue, in the visitor's language."""
        return self.catalogue.say(key, self.language, **values)

    def emit(self, event: Event) -> None:
        """Send an event to the visitor. It never blocks, so a slow client holds no model slot."""
        self.events.append(event)
        for listener in self.listeners:
            listener(event)

    @contextmanager
    def listening(self) -> Iterator[asyncio.Queue[Event]]:
        """Subscribe to later events. The answer is cancelled when the last listener leaves."""
        events: asyncio.Queue[Event] = asyncio.Queue()
        self.listeners.append(events.put_nowait)
        try:
            yield events
        finally:
            self.listeners.remove(events.put_nowait)
            if self.work and not self.listeners:
                self.work.cancel()

    def note_shown(self, step: Step) -> None:
        """Record in the trace that the visitor saw a step that first ran as a hidden lookup."""
        lookups = [note for note in self.trace if note["what"] == "lookup"]
        if matching := [note for note in lookups if note["tool"] == step.tool]:
            matching[-1]["what"] = "tool"
        else:
            self.note("tool", tool=step.tool, ok=step.ok)

    def note(self, what: str, **facts: object) -> None:
        """Add an entry to the trace that the console shows. The values must be plain JSON."""
        self.trace.append({"what": what, "at": round(time.monotonic() - self.started, 4), **facts})


Answerer = Callable[[Question], Awaitable[Done]]
