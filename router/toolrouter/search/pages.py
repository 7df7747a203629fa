"""What goes into the index, and what comes out."""

import hashlib
import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urljoin

from toolrouter.events import Json, Ref

_AROUND_PATH = re.compile(r"^\w+://[^/?#]*|[?#].*", re.DOTALL)
_ENDING = re.compile(r"(?:/(?:index|readme))?(?:\.\w{2,4})?/?$", re.IGNORECASE)


def path_of(address: str) -> str:
    """The words of an address that describe its page. Pages are told apart by `locations`."""
    return _ENDING.sub("", "/" + unquote(_AROUND_PATH.sub("", address)).lstrip("/"))


def page_id(source: str, name: str) -> str:
    """Names a page among all sources, without showing visitors the path of its source."""
    return f"{name}@{hashlib.sha256(source.encode()).hexdigest()[:6]}"


def link_to(url: str, anchor: str | None) -> str:
    """A section's address. An anchor in `<>` is a link of its own, as a product's row may have."""
    if anchor and anchor.startswith("<"):
        return urljoin(url, anchor[1:-1])
    return f"{url}#{anchor}" if anchor else url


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
    # When indexing: it was fetched with a login. When read back: guests may not see it.
    private: bool = False
    source: str = ""  # Set when it comes out of the index.

    @property
    def id(self) -> str:
        return page_id(self.source, self.page)


@dataclass
class Hit:
    """A passage that a search found."""

    ref: Ref
    text: str
    score: float
    page_id: str
