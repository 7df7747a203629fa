"""The results of reading: a `Document` for a file's content, and an `Outcome` for each page."""

import hashlib
from dataclasses import dataclass, field, replace

import orjson

from toolrouter.events import Json
from toolrouter.search.pages import Page, Section

# Part of each page's stamp. Raise it when extraction changes, to have every page read again.
EXTRACTOR_VERSION = 6
# Reasons, here and in every outcome, complete a sentence that starts with the page's name.
ONLY_LISTS_PAGES = "only lists other pages"
NEEDS_LOGIN = "asks for a login"
FORBIDDEN_BY_ROBOTS = "is forbidden by robots.txt"
NEEDS_JAVASCRIPT = "is empty without JavaScript"
OUT_OF_MEMORY = "does not fit in memory; split it"

FILE_MISSING = "The file no longer exists. Restore it, or remove it from the sources."
USER_AGENT = "toolrouter"  # The crawler's name in robots.txt.


@dataclass
class Document:
    """A parsed file, before it is given a URL."""

    title: str
    sections: list[Section]
    name: str = ""  # A title made from the file's name, used if it has no other.
    date: str = ""
    language: str = ""
    description: str = ""
    facts: str = ""  # See `Page.facts`.
    unlisted: str = ""  # The reason, if its author keeps it out of search.
    canonical: str = ""
    redirect: str = ""
    base: str = ""
    links: list[str] = field(default_factory=list)
    markdown_url: str = ""  # Where the site offers this page as Markdown.
    has_scripts: bool = False
    has_link_list: bool = False  # In its main content. With no text, it is an index page.
    is_rendered: bool = False
    warnings: list[str] = field(default_factory=list)
    lists_people: bool = False  # It seems to hold personal data, such as a customer export.

    def to_page(self, name: str, url: str, stamp: Json) -> Page:
        """Build the page to store, adding fingerprints of its text and metadata to the stamp."""
        description = self.description[:500]
        metadata = [url, self.date, self.language, description, self.facts]
        stamp = stamp | {
            "content": fingerprint(orjson.dumps([self.title, self.sections])),
            "facts": fingerprint(orjson.dumps(metadata)),
            "warnings": self.warnings[:10],
        }
        title = (self.title or self.name)[:300]
        page = Page(name, url, title, self.sections, self.date, self.language, stamp)
        return replace(page, description=description, facts=self.facts)

    def without_anchors(self) -> "Document":
        for section in self.sections:
            section.anchor = ""
        return self

    @property
    def empty_reason(self) -> str:
        return NEEDS_JAVASCRIPT if self.has_scripts else "has no text"


@dataclass
class Unchanged:
    page: str
    stamp: Json
    url: str = ""  # Only for a file. A crawled page's name is its URL.


@dataclass
class Failed:
    """A page that could not be read."""

    page: str
    reason: str
    temporary: bool = True  # Its indexed text is kept for some days.
    outdated: bool = False  # It has changed, so its indexed text may be wrong.
    emptied: bool = False  # It has no text now, and is removed if the next refresh finds the same.


@dataclass
class Skipped:
    """A page that is left out on purpose."""

    page: str
    reason: str
    may_be_outage: bool = False  # Many such pages at once mean that the site is down.
    url: str = ""  # Only for a file.


@dataclass
class Gone:
    """A page that was deleted, such as one that answers 404 or 410."""

    page: str
    reason: str
    may_be_outage: bool = False  # Many such pages at once mean that the site is down.


@dataclass
class Missing:
    """A file that is no longer there, perhaps only while a deploy is under way."""

    page: str


Outcome = Page | Unchanged | Failed | Skipped | Gone | Missing


class Unreadable(Exception):
    """A page cannot be read. The message completes a sentence that starts with its name."""


def fingerprint(data: bytes, *context: object) -> str:
    """A short hash of the data, and of anything else that affects how it is read."""
    digest = hashlib.sha256(data)
    digest.update(repr(context).encode())
    return digest.hexdigest()[:24]
