"""What goes into the knowledge base, and what comes out."""

from dataclasses import dataclass, field

from toolrouter.events import Json, Ref, Result


@dataclass
class Section:
    """The text below one heading.

    Markdown blocks, parted by a blank line: prose, whose only markup is `code` and ~~struck~~
    text; lists; pipe tables, with a rule below the header; code, fenced with its language.
    """

    headings: list[str]  # From the outermost to its own, the page's title aside.
    anchor: str  # What follows `#` in its address, such as `cards` or `page=3`; may be empty.
    text: str


@dataclass
class Page:
    page: str  # Its path below the source folder, or its address.
    url: str
    title: str
    sections: list[Section]
    date: str = ""  # ISO 8601
    language: str = ""  # As the page states it, if it does.
    stamp: Json = field(default_factory=dict)  # For telling whether it changed: hash, ETag.
    description: str = ""  # As the page states it.
    facts: str = ""  # Contact details, address and hours, in Markdown. Most pages repeat them.


@dataclass
class Hit:
    """A passage that a search found."""

    ref: Ref
    heading: str
    text: str
    score: float


@dataclass
class Findings(Result):
    """The sentences that answer a question. `text` is empty when the site does not cover it."""

    quote: Result | None = None
    strength: float = 0.0  # How surely the site covers the question, from 0 to 1.
    signs: dict[str, float] = field(default_factory=dict)  # What the strength was made from.
    hits: list[Hit] = field(default_factory=list)

    def quoted(self) -> Result:
        return self.quote or self
