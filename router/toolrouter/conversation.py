"""A conversation: its turns, and what the agent keeps from one message to the next."""

import secrets
import zlib
from dataclasses import dataclass, field

import orjson
from pydantic import TypeAdapter

from toolrouter.events import Choice, Json, Message, State

OWNER = "owner"  # The `person` of the owner's conversations.
MAX_VISITOR_TURNS = 40
MAX_RESULT_CHARS = 1_000_000  # Of all the results that one conversation keeps.


def new_id() -> str:
    return secrets.token_hex(16)


@dataclass
class ToolCall:
    tool: str
    args: Json


@dataclass
class ToolResult:
    """A call that was made in the conversation, with its whole result."""

    tool: str
    args: Json
    text: str
    ok: bool = True
    trusted: bool = False  # It holds no text from pages or pastes, and so no prompt injection.
    evidence: bool = False  # Later calls may take their identifiers from this result.
    card: str = ""  # The id of the confirmation card, if the call was proposed and not run.


@dataclass
class Turn:
    """One message. By default it is untrusted, as a turn that a client supplied must be."""

    role: str
    content: str
    pasted: bool = False  # The visitor's message was input for a tool, and not their own words.
    is_button: bool = False  # Its text is a label or a form's values, in the site's language.
    trusted: bool = False  # The reply was made from trusted text alone.
    is_small_talk: bool = False  # It is skipped when a follow-up is searched for.
    titles: list[str] = field(default_factory=list)  # Of the pages that the reply came from.
    results: list[ToolResult] = field(default_factory=list)


@dataclass
class CardRecord:
    id: str
    tool: str
    args: Json
    state: State = "waiting"
    queued: list[ToolCall] = field(default_factory=list)  # Calls to confirm after this one.


@dataclass
class Summary:
    """A summary of the first `turns` turns. `mark` is a checksum of the last two of them."""

    lines: list[str]
    turns: int
    mark: int


@dataclass
class Task:
    """What the visitor is doing with buttons and forms, which may take several messages."""

    request: str = ""  # The words that began it. They still name its items and dates.
    unfinished: ToolCall | None = None  # The call that waits for an item or an argument.
    asked: str = ""  # The parameter of that call which a typed reply would fill.
    goal: ToolCall | None = None  # The call to resume once its lookup, `unfinished`, has run.
    alternatives: list[Choice] = field(default_factory=list)  # Offered after a card's outcome.

    def begin(self, request: str) -> None:
        self.request, self.goal, self.alternatives = request, None, []


@dataclass
class Conversation:
    person: str = ""
    id: str = field(default_factory=new_id)
    turns: list[Turn] = field(default_factory=list)
    updated: float = 0.0
    older_results: list[ToolResult] = field(default_factory=list)  # Of turns that were dropped.
    cards: list[CardRecord] = field(default_factory=list)
    withdrawn: list[ToolCall] = field(default_factory=list)  # Cards that a new message cancelled.
    choices: list[Choice] = field(default_factory=list)  # Of the last reply: a number picks one.
    expects_reply: bool = False  # The last reply asked something, so a yes presses no button.
    focus: list[str] = field(default_factory=list)  # Identifiers of the item that was just shown.
    task: Task = field(default_factory=Task)
    summary: Summary | None = None

    @staticmethod
    def from_json(body: str | bytes) -> "Conversation":
        stored = orjson.loads(body)
        if notes := stored.pop("notes", None):  # Formats 1 and 2 kept these in one dictionary.
            proposed = [notes["proposed"]] if "proposed" in notes else []  # Format 1 had one card.
            stored["cards"] = notes.get("deeds", proposed)
            stored["summary"] = notes.get("summary")
        return _ADAPTER.validate_python(stored)

    @property
    def messages(self) -> list[Message]:
        return [{"role": turn.role, "content": turn.content} for turn in self.turns]

    @property
    def results(self) -> list[ToolResult]:
        """Every result that is kept, oldest first."""
        return [*self.older_results, *(result for turn in self.turns for result in turn.results)]

    @property
    def last_call(self) -> ToolResult | None:
        """The call that the last reply was made from, unless that was a card."""
        results = self.turns[-1].results if self.turns else []
        return results[-1] if results and not results[-1].card else None

    @property
    def open_card(self) -> CardRecord | None:
        return next((card for card in self.cards if card.state == "waiting"), None)

    @property
    def current_summary(self) -> Summary | None:
        """The summary, unless the turns behind it have been replaced."""
        is_current = self.summary and self.summary.mark == self.checksum(self.summary.turns)
        return self.summary if is_current else None

    def checksum(self, stop: int) -> int:
        texts = [turn.content for turn in self.turns[stop - 2 : stop]]
        return zlib.crc32("\n".join(texts).encode(errors="replace"))

    def replace_turns(self, history: list[Message]) -> None:
        """Use the turns that a client supplied. Earlier results remain as evidence."""
        self._drop_turns(len(self.turns))
        self.turns = [Turn(message["role"], message["content"]) for message in history]

    def trim(self, keep_all_turns: bool) -> None:
        """Drop the oldest turns and results that are past their limits."""
        if not keep_all_turns:
            self._drop_turns(len(self.turns) - MAX_VISITOR_TURNS)
        excess = sum(len(result.text) for result in self.results) - MAX_RESULT_CHARS
        for results in (self.older_results, *(turn.results for turn in self.turns)):
            while results and excess > 0:
                excess -= len(results.pop(0).text)

    def _drop_turns(self, count: int) -> None:
        for _ in range(count):
            self.older_results += [
                result for result in self.turns.pop(0).results if result.evidence
            ]


_ADAPTER = TypeAdapter(Conversation)
