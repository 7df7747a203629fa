"""The five events of an answer, and the values that they carry."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NotRequired

import orjson
from typing_extensions import TypedDict  # Before Python 3.12, pydantic reads only this one.

Json = dict[str, Any]
Message = dict[str, str]  # {"role": ..., "content": ...}
Kind = Literal["written", "direct", "quoted", "declined", "pinned", "clarify", "confirm"]
State = Literal["waiting", "refused", "expired", "done", "failed", "unknown"]  # Of an action.
# Why a step failed: the call was wrong, the tool said no, or it crashed or ran out of time.
Fault = Literal["arguments", "refused", "broke"]


@dataclass(frozen=True)
class Ref:
    """A source that the visitor can open."""

    title: str
    url: str
    snippet: str = ""
    page: str = ""
    heading: str = ""  # Of its section.
    date: str = ""
    quote: str = ""  # Of a related section: its own words, as Markdown.


class Shown(TypedDict, total=False):
    """What the event of a search carries for the visitor to see at once."""

    quote: str
    marks: list[str]
    sure: bool


@dataclass
class Result:
    """What a tool found: `text` for the model, `refs` for the visitor. No text means nothing.

    `final` says that the text is already the answer, so no model needs to word it.
    `cut` says that some of it was left out, which makes the answer `incomplete`.
    """

    text: str
    refs: list[Ref] = field(default_factory=list)
    final: bool = field(default=False, kw_only=True)
    cut: bool = field(default=False, kw_only=True)
    uncut: str = field(default="", kw_only=True, repr=False)  # The text before it was cut.

    def quoted(self) -> "Result":
        """What the visitor reads when no model words the answer."""
        return self

    def shown(self) -> Shown:
        """What its event carries for the visitor to see at once."""
        return {}


@dataclass(frozen=True)
class Visitor:
    """Someone the site has vouched for."""

    id: str
    claims: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Call:
    """A decision to run a tool."""

    tool: str
    args: Json
    by: Literal["code", "model", "visitor"] = field(default="code", compare=False)
    cut: bool = field(default=False, compare=False)  # Read from a reply that broke off.
    after_untrusted: bool = field(default=False, compare=False)  # Its decider read untrusted text.

    @property
    def key(self) -> str:
        return f"{self.tool} {sorted(self.args.items(), key=lambda item: item[0])}"


class Card(TypedDict):
    """An action that waits for the visitor's verdict."""

    id: str
    tool: str
    args: Json
    description: str
    labels: dict[str, str]
    details: dict[str, str]  # What to show for each argument.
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
    tool: str
    fields: list[FormField]


@dataclass
class Meta:
    text: str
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
    text: str
    type: Literal["delta"] = "delta"


@dataclass
class Done:
    text: str
    kind: Kind
    refs: list[Ref] = field(default_factory=list)
    incomplete: bool = False
    grounded: bool = True
    _: KW_ONLY
    sure: bool = True  # False when the text is only the nearest that the site has.
    related: list[Ref] = field(default_factory=list)  # Pages to try.
    # The rest are sent only where they apply.
    confirm: Card | None = None
    outcome: State | None = None
    cards: dict[str, State] | None = None  # The state of each of the conversation's cards.
    choices: list[Choice] | None = None
    form: Form | None = None
    code: str | None = None  # What a tool made of a paste, byte for byte.
    changed: bool | None = None  # Asking again would change something again.
    unchanged: bool | None = None  # A model worded it while writes were on offer, and none ran.
    sign_in: bool | None = None
    handover: bool | None = None
    cached: bool | None = None
    shared: bool | None = None
    cancelled: bool | None = None
    reminder: Json | None = None
    type: Literal["done"] = "done"


@dataclass
class Error:
    err: str
    code: str
    type: Literal["error"] = "error"


Event = Meta | Step | Delta | Done | Error


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Every scalar in a JSON value, with the key that it stands under."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield from leaves(member, name)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, key)
    else:
        yield key, value


def strings(value: Any) -> Iterator[str]:
    """Every text in a JSON value."""
    return (leaf for _, leaf in leaves(value) if isinstance(leaf, str))


def encode(event: Event) -> str:
    """The event as one line of JSON."""
    fields: Json = {"type": event.type}
    fields |= {name: value for name, value in vars(event).items() if value is not None}
    if isinstance(event, Step):
        del fields["result"]
        fields.update(text=event.result.text, refs=event.result.refs)
        fields.update(event.result.shown())
    return orjson.dumps(fields, _ref, orjson.OPT_PASSTHROUGH_DATACLASS).decode()


_OPTIONAL = ("date", "quote")  # Of a ref's fields.


def _ref(ref: Ref) -> Json:
    return {name: value for name, value in vars(ref).items() if value or name not in _OPTIONAL}
