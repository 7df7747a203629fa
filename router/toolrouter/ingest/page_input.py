"""Pages given as JSON objects: by the publish hook, from Python, or in a `.jsonl` file."""

import io
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from toolrouter.config import Settings
from toolrouter.decoding import UTF8, decode
from toolrouter.errors import ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.crawl.urls import resolve, split_origin
from toolrouter.ingest.formats.dates import iso_date
from toolrouter.ingest.formats.reader import read_document
from toolrouter.ingest.outcomes import (
    EXTRACTOR_VERSION,
    FILE_MISSING,
    Failed,
    Missing,
    Outcome,
    Skipped,
    Unchanged,
    Unreadable,
    fingerprint,
)
from toolrouter.search.locations import is_address
from toolrouter.search.visibility import Rules

_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f]")
_MAX_URL_LENGTH = 2000
_MAX_UTC_OFFSET = timedelta(hours=14)  # A date is in the future only if it is so in every zone.


class PageInput(BaseModel):
    # Unknown fields are refused, since ignoring one such as `draft` would publish the page.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    url: str
    title: str | None = None
    date: str | None = None
    markdown: str | None = None
    html: str | None = None

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        url = url.strip()
        is_path = url.startswith("/") and url[1:2] not in ("/", "\\")
        address = resolve("http://site.invalid/", url) if is_path or is_address(url) else None
        if not address or len(url) > _MAX_URL_LENGTH or not url.isprintable():
            raise ValueError("give an address such as https://example.com/a, or a path such as /a")
        if url.partition("#")[2]:  # Without the fragment, /faq#b would replace /faq#a.
            raise ValueError("what follows # is part of a page; give the whole page, without it")
        return split_origin(address)[1] if is_path else address

    @field_validator("title")
    @classmethod
    def _clean_title(cls, title: str | None) -> str:
        return " ".join(_CONTROL.sub(" ", title or "").split())

    @field_validator("date", mode="before")
    @classmethod
    def _check_date(cls, date: object) -> str:
        if date and not iso_date(date):
            raise ValueError("write it with the year first, such as 2026-03-05")
        return iso_date(date)

    @property
    def has_text(self) -> bool:
        return self.markdown is not None or self.html is not None

    def read(self, settings: Settings, stamp: Json) -> Outcome:
        """Parse the page's text. `stamp` is the indexed page's, or empty if the page is new."""
        if self.markdown and self.html:
            return Failed(self.url, "has both `markdown` and `html`; give one")
        data = (self.markdown or self.html or "").encode(errors="replace")
        if len(data) > settings.max_page_mb * 1e6:
            return Failed(self.url, f"is over {settings.max_page_mb:g} MB; raise `max_page_mb`")
        latest_today = (datetime.now(UTC) + _MAX_UTC_OFFSET).date().isoformat()
        if self.date and self.date > latest_today:
            return Skipped(self.url, f"is dated {self.date}, in the future")
        digest = fingerprint(data, EXTRACTOR_VERSION, self.title, self.date)
        if stamp.get("hash") == digest:
            return Unchanged(self.url, stamp)
        try:
            kind = "html" if self.html else "markdown"
            document = read_document(data, kind, unquote(self.url), UTF8)
        except Unreadable as exc:
            return Failed(self.url, str(exc))
        if document.unlisted:
            return Skipped(self.url, document.unlisted)
        if not document.sections:
            return Failed(self.url, "has no text in `markdown` or `html`", temporary=False)
        document.title, document.date = self.title or document.title, self.date or document.date
        return document.to_page(self.url, self.url, {"hash": digest})


def describe_error(exc: ValidationError) -> str:
    """The first validation error, as the end of a sentence that starts with "The page"."""
    problem = exc.errors()[0]
    if problem["type"] == "extra_forbidden":
        fields = ", ".join(PageInput.model_fields)
        return f"has the unknown field `{problem['loc'][0]}`; use {fields}"
    message = problem["msg"].removeprefix("Value error, ")
    subject = f"has no usable `{problem['loc'][0]}`" if problem["loc"] else "is not one JSON object"
    return f"{subject}: {message}"


def read_jsonl(file: Path, settings: Settings, known: Mapping[str, Json]) -> Iterator[Outcome]:
    """Yield an outcome for each line of a `.jsonl` file."""
    try:
        text = decode(file.read_bytes(), UTF8)
    except FileNotFoundError as exc:
        yield from map(Missing, known)
        raise ToolrouterError(FILE_MISSING) from exc
    except OSError as exc:
        raise ToolrouterError(f"Cannot open the file: {exc.strerror}.") from exc
    rules = Rules.of(settings)
    first_lines: dict[str, int] = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            page = PageInput.model_validate_json(line)
        except ValidationError as exc:
            yield Failed(f"line {number}", describe_error(exc))
            continue
        if (first := first_lines.setdefault(page.url, number)) != number:
            yield Failed(f"line {number}", f"has the `url` of line {first}; remove one of them")
        elif reason := rules.refusal(page.url, page.url):
            yield Skipped(page.url, reason)
        else:
            yield page.read(settings, known.get(page.url, {}))
