"""The five events of an answer, and the values that they carry. See also docs/http.md.

An answer is `Meta`, a `Step` for each tool call, a `Delta` for each piece of text, and then `Done`
or `Error`.
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NotRequired

import orjson
from typing_extensions import TypedDict  # Before Python 3.12, pydantic reads only this one.

Json = dict[str, Any]
Message = dict[str, str]  # {"role": ..., "content": ...}
Kind = Literal["written", "direct", "quoted", "declined", "pinned", "clarify", "confirm"]
State = Literal["waiting", "refused", "expired", "done", "failed", "unknown"]  # Of an action.
# Why a step failed: bad arguments, a `ToolError`, or a crash or timeout.
Fault = Literal["arguments", "refused", "broke"]


@dataclass(frozen=True)
class Ref:
    """A source that the visitor can open."""

    title: str
    url: str
    snippet: str = ""
    page: str = ""
    heading: str = ""
    date: str = ""
    quote: str = ""  # Only in `Done.related`: the section's text, as Markdown.


class Shown(TypedDict, total=False):
    """Extra fields of a search's event, which a client can show before the answer arrives."""

    quote: str
    marks: list[str]  # The parts of the quote to highlight.
    sure: bool


@dataclass
class Result:
    """What a tool found: `text` for the model, `refs` for the visitor. Empty text means no result.

    `final` says that the text is already the answer, so no model needs to word it.
    `cut` says that some of it was left out, which makes the answer `incomplete`.
    """

    text: str
    refs: list[Ref] = field(default_factory=list)
    final: bool = field(default=False, kw_only=True)
    cut: bool = field(default=False, kw_only=True)
    uncut: str = field(default="", kw_only=True, repr=False)  # The text before it was cut.

    def quoted(self) -> "Result":
        """The form of this result that is shown when no model writes the answer."""
        return self

    def shown(self) -> Shown:
        """Extra fields for this result's event."""
        return {}


@dataclass(frozen=True)
class Visitor:
    """A signed-in user of the site."""

    id: str
    claims: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Call:
    """A request to run a tool with these arguments."""

    tool: str
    args: Json
    by: Literal["code", "model", "visitor"] = field(default="code", compare=False)
    cut: bool = field(default=False, compare=False)  # Parsed from a truncated model reply.
    # The model had read untrusted text, so the call may come from a prompt injection.
    after_untrusted: bool = field(default=False, compare=False)

    @property
    def key(self) -> str:
        """Equal for calls of the same tool with the same arguments."""
        return f"{self.tool} {sorted(self.args.items())}"


class Card(TypedDict):
    """A request that the visitor confirm a call that changes something."""

    id: str
    tool: str
    args: Json
    description: str
    labels: dict[str, str]  # Each argument's name, for display.
    details: dict[str, str]  # Each argument's value, for display.
    summary: str
    expires: int


class Choice(TypedDict):
    """A button. The client sends its `value` as the next question, or else `tool` and `args`."""

    label: str
    value: NotRequired[str]
    tool: NotRequired[str]
    args: NotRequired[Json]


class FormField(TypedDict):
    name: str
    label: str
    type: str
    required: bool
    value: NotRequired[Any]
    choices: NotRequired[list[Any]]


class Form(TypedDict):
    """A request that the visitor fill in a tool's arguments."""

    tool: str
    fields: list[FormField]


@dataclass
class Meta:
    """The first event. It is sent again whenever the place in the queue changes."""

    text: str  # The model's name.
    id: str
    session: str
    queue: int | None = None
    type: Literal["meta"] = "meta"


@dataclass
class Step:
    """One tool call and its outcome."""

    tool: str
    args: Json
    result: Result
    ok: bool = True
    fault: Fault | None = None
    type: Literal["tool"] = "tool"

    @property
    def text(self) -> str:
        return self.result.text

    @property
    def refs(self) -> list[Ref]:
        return self.result.refs

    @property
    def quote(self) -> str:
        return self.result.shown().get("quote", "")

    @property
    def marks(self) -> list[str]:
        return self.result.shown().get("marks", [])

    @property
    def sure(self) -> bool:
        return self.result.shown().get("sure", True)

    @property
    def call(self) -> Call:
        return Call(self.tool, self.args)

    @property
    def whole_text(self) -> str:
        return self.result.uncut or self.result.text

    @property
    def found(self) -> bool:
        return self.ok and bool(self.result.text.strip())


@dataclass
class Delta:
    """The next piece of the answer's text."""

    text: str
    type: Literal["delta"] = "delta"


@dataclass
class Done:
    """The last event of an answer, with its whole text."""

    text: str
    kind: Kind
    refs: list[Ref] = field(default_factory=list)
    incomplete: bool = False
    grounded: bool = True  # False if the text has a number or link that its sources lack.
    _: KW_ONLY
    sure: bool = True  # False if the text is only the closest match that the site has.
    related: list[Ref] = field(default_factory=list)  # Other sections that may help.
    # The fields below are left out of the JSON when they are None.
    confirm: Card | None = None
    outcome: State | None = None  # Of the action that was just approved or refused.
    cards: dict[str, State] | None = None  # The state of each of the conversation's cards.
    choices: list[Choice] | None = None
    form: Form | None = None
    code: str | None = None  # A tool's exact output for pasted input.
    changed: bool | None = None  # A write ran, so the request is not safe to repeat.
    unchanged: bool | None = None  # No write ran, whatever the model's text may claim.
    sign_in: bool | None = None  # The visitor must sign in to go on.
    handover: bool | None = None  # The client should offer to contact a person.
    cached: bool | None = None
    shared: bool | None = None  # Made once for several identical questions asked at the same time.
    cancelled: bool | None = None
    reminder: Json | None = None
    type: Literal["done"] = "done"


@dataclass
class Error:
    """The last event if there is no answer, and the body of an HTTP error."""

    err: str
    code: str
    type: Literal["error"] = "error"


Event = Meta | Step | Delta | Done | Error


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Every scalar in a JSON value, with the key of its nearest enclosing object."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield from leaves(member, name)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, key)
    else:
        yield key, value


def strings(value: Any) -> Iterator[str]:
    """Every string in a JSON value."""
    return (leaf for _, leaf in leaves(value) if isinstance(leaf, str))


def encode(event: Event) -> str:
    """The event as one line of JSON."""
    fields: Json = {"type": event.type}
    fields |= {name: value for name, value in vars(event).items() if value is not None}
    if isinstance(event, Step):
        del fields["result"]
        fields.update(text=event.result.text, refs=event.result.refs)
        fields.update(event.result.shown())
    return orjson.dumps(fields, _encode_ref, orjson.OPT_PASSTHROUGH_DATACLASS).decode()


def _encode_ref(ref: Ref) -> Json:
    optional = ("date", "quote")
    return {name: value for name, value in vars(ref).items() if value or name not in optional}
