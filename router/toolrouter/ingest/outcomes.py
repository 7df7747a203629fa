"""What reading one page can come to."""

import hashlib
from dataclasses import dataclass, field

import orjson

from toolrouter.events import Json
from toolrouter.search.pages import Page, Section

# Part of every stamp. Raise it when extraction improves, and every page is read again.
EDITION = 6
LOGIN = "asks for a login"
FORBIDDEN = "is forbidden by robots.txt"
NO_FILE = "The file no longer exists. Restore it, or remove it from the sources."
OUT_OF_MEMORY = "does not fit in memory; split it"


@dataclass
class Document:
    """A file's content, before it has an address."""

    title: str
    sections: list[Section]
    name: str = ""  # Stands in for a missing title.
    date: str = ""
    language: str = ""
    description: str = ""
    facts: str = ""
    unlisted: str = ""  # Why its author keeps it out of searches, if so.
    canonical: str = ""
    redirect: str = ""
    base: str = ""
    links: list[str] = field(default_factory=list)
    twin: str = ""  # The address of its Markdown.
    scripted: bool = False
    is_rendered: bool = False
    lists_people: bool = False  # Then it is more likely an export than meant for visitors.

    def page(self, page: str, url: str, stamp: Json) -> Page:
        about = self.description[:500], self.facts
        content = fingerprint(orjson.dumps([self.title, self.sections]))
        facts = fingerprint(orjson.dumps([url, self.date, self.language, *about]))
        stamp = stamp | {"content": content, "facts": facts}
        title = (self.title or self.name)[:300]
        return Page(page, url, title, self.sections, self.date, self.language, stamp, *about)

    @property
    def why_empty(self) -> str:
        return "is empty without JavaScript" if self.scripted else "has no text"


@dataclass
class Unchanged:
    page: str
    stamp: Json
    url: str = ""  # A file's link.


@dataclass
class Failed:
    page: str
    reason: str
    temporary: bool = True  # Then its earlier content stays, for a time.
    outdated: bool = False  # It has changed, so its earlier content may be wrong.
    emptied: bool = False  # Its text may have been deleted, which the next refresh will confirm.


@dataclass
class Skipped:
    """Left out on purpose."""

    page: str
    reason: str
    suspicious: bool = False  # A run of these is an outage.
    url: str = ""  # A file's link.


@dataclass
class Gone:
    page: str
    reason: str
    suspicious: bool = False  # Not found, though the site still leads to it.


@dataclass
class Vanished:
    """A file that is no longer there, perhaps only for the length of a deploy."""

    page: str


Outcome = Page | Unchanged | Failed | Skipped | Gone | Vanished


class Unreadable(Exception):
    """The message continues a sentence that starts with the page's name."""


def fingerprint(data: bytes, *circumstances: object) -> str:
    digest = hashlib.sha256(data)
    digest.update(repr(circumstances).encode())
    return digest.hexdigest()[:24]
