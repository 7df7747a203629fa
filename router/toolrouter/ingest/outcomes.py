"""What reading a page gives: a document, and then an outcome for the refresh to act on."""

import hashlib
from dataclasses import dataclass, field

import orjson

from toolrouter.events import Json
from toolrouter.search.pages import Page, Section

# The version of the extraction. It is part of each page's stamp, the record by which a refresh
# tells whether the page changed, so raising it has every page read again.
EDITION = 6
LOGIN = "asks for a login"
FORBIDDEN = "is forbidden by robots.txt"
NEEDS_JAVASCRIPT = "is empty without JavaScript"
NO_FILE = "The file no longer exists. Restore it, or remove it from the sources."
OUT_OF_MEMORY = "does not fit in memory; split it"

USER_AGENT = "toolrouter"  # The name by which robots.txt addresses us.


@dataclass
class Document:
    """A file's content, before it has an address."""

    title: str
    sections: list[Section]
    name: str = ""  # From the file's name. It stands in for a missing title.
    date: str = ""
    language: str = ""
    description: str = ""
    facts: str = ""
    unlisted: str = ""  # Why its author keeps it out of searches, if so.
    canonical: str = ""
    redirect: str = ""
    base: str = ""
    links: list[str] = field(default_factory=list)
    markdown_url: str = ""  # Of its Markdown version.
    has_scripts: bool = False
    is_rendered: bool = False
    warnings: list[str] = field(default_factory=list)
    lists_people: bool = False  # Then it is more likely an export than meant for visitors.

    def to_page(self, name: str, url: str, stamp: Json) -> Page:
        about = self.description[:500], self.facts
        stamp = stamp | {
            "content": fingerprint(orjson.dumps([self.title, self.sections])),
            "facts": fingerprint(orjson.dumps([url, self.date, self.language, *about])),
            "warnings": self.warnings[:10],
        }
        title = (self.title or self.name)[:300]
        return Page(name, url, title, self.sections, self.date, self.language, stamp, *about)

    def without_anchors(self) -> "Document":
        for section in self.sections:
            section.anchor = ""
        return self

    @property
    def why_empty(self) -> str:
        return NEEDS_JAVASCRIPT if self.has_scripts else "has no text"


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
    suspicious: bool = False  # Many of these mean an outage.
    url: str = ""  # A file's link.


@dataclass
class Gone:
    page: str
    reason: str
    suspicious: bool = False  # The site still links to it, so many of these mean an outage.


@dataclass
class Vanished:
    """A file that is no longer there, perhaps only for the length of a deploy."""

    page: str


Outcome = Page | Unchanged | Failed | Skipped | Gone | Vanished


class Unreadable(Exception):
    """The message continues a sentence that starts with the page's name."""


def fingerprint(data: bytes, *context: object) -> str:
    digest = hashlib.sha256(data)
    digest.update(repr(context).encode())
    return digest.hexdigest()[:24]
