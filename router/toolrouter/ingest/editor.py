"""Putting, re-reading and removing one page. Every method blocks.

A page that is put at a source's address takes that page's place and keeps its stamp, so that the
source wins only when it next changes. Any other belongs to `PUT`, which no refresh reads.
"""

from dataclasses import replace
from threading import Event
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import ValidationError

from toolrouter.errors import Refusal, ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.addresses import Scope, split
from toolrouter.ingest.entries import Entry, fault
from toolrouter.ingest.library import Library
from toolrouter.ingest.outcomes import Failed, Gone, Outcome, Skipped
from toolrouter.ingest.sources import DEMO, PUT, is_address, is_same_link, outcomes
from toolrouter.knowledge import Page


class _Place(NamedTuple):
    source: str
    page: str


class Editor:
    def __init__(self, library: Library) -> None:
        self._library, self._knowledge = library, library.knowledge

    def put(self, fields: Json) -> Json:
        """Whether the page is indexed now, and if not, why. Raises `Refusal`."""
        entry = _entry(fields)
        place = self._place_of(entry.url)
        if entry.has_text:
            outcome = self._read(entry, place)
            source = place.source if place else PUT
        else:
            source, outcome = self._read_again(entry, place)
        if isinstance(outcome, Failed) and outcome.temporary and not entry.has_text:
            raise Refusal(502, "unreadable", f"{entry.url} {outcome.reason}. Try again later.")
        if isinstance(outcome, Skipped | Gone | Failed):
            if place:
                self._take_out(place, stays_out=entry.has_text)
            return {"url": entry.url, "indexed": False, "reason": outcome.reason}
        assert isinstance(outcome, Page)
        self._library.drop_demo()
        self._knowledge.update(source, [outcome])
        if place and place != (source, outcome.page):
            self._take_out(place, stays_out=False)
        if not entry.has_text:
            self._library.edits.keep_reading(source, outcome.page)
        return {"url": entry.url, "indexed": True}

    def remove(self, url: str) -> bool:
        """Whether there was such a page."""
        if place := self._place_of(_entry({"url": url}).url):
            self._take_out(place, stays_out=True)
        return bool(place)

    def _take_out(self, place: _Place, stays_out: bool) -> None:
        if stays_out and place.source != PUT:
            self._library.edits.keep_out(*place, self._stamp(place))
        self._knowledge.update(place.source, [], [place.page])

    def _read(self, entry: Entry, place: _Place | None) -> Outcome:
        library = self._library
        for source in library.sources():
            if not entry.is_wanted(library.settings_of(source).model_copy(update={"include": []})):
                return Skipped(entry.url, f"is excluded from {source}")
        outcome = entry.read(library.settings_of(PUT), {})
        if isinstance(outcome, Failed):
            raise Refusal(400, "malformed", f"The page {outcome.reason}.")
        old = self._knowledge.page(place.page) if place and place.source != PUT else None
        if isinstance(outcome, Page) and place and old:
            old.stamp = self._stamp(place)
            title, date = outcome.title, outcome.date or old.date
            return replace(old, title=title, date=date, sections=outcome.sections, description="")
        return outcome

    def _read_again(self, entry: Entry, place: _Place | None) -> tuple[str, Outcome]:
        owner = place.source if place and place.source != PUT else None
        for source in [owner] if owner else self._library.sources():
            try:
                read = self._fetch if is_address(source) else self._find
                if outcome := read(source, entry, place.page if place and owner else None):
                    return source, outcome
            except ToolrouterError as exc:
                raise Refusal(502, "unreadable", f"Cannot read {source}. {exc}") from exc
        sentence = f"{entry.url} is in no source. Send its text, as `markdown` or `html`."
        raise Refusal(400, "no_source", sentence)

    def _fetch(self, source: str, entry: Entry, page: str | None) -> Outcome | None:
        from toolrouter.ingest.crawl import read_listed

        # The crawl's own scope follows from redirects, so its pages carry it.
        stamps = self._knowledge.stamps(source).items()
        start, stamp = next((each for each in stamps if "scope" in each[1]), (source, {}))
        origin, folder = split(start)[0], urlsplit(source).path.rpartition("/")[0] + "/"
        address = entry.url if is_address(entry.url) else origin + entry.url
        if not (admitted := page or Scope(origin, stamp.get("scope", folder)).admit(address)):
            return None
        settings = self._library.settings_of(source)
        if not Entry(url=admitted).is_wanted(settings):
            return Skipped(admitted, "is excluded")
        return read_listed(admitted, settings)

    def _find(self, source: str, entry: Entry, page: str | None) -> Outcome | None:
        """Walk the whole folder, since only a walk knows which of its files are published."""
        known = self._knowledge.stamps(source)
        known.pop(page or "", None)
        for outcome in outcomes(source, self._library.settings_of(source), known, Event()):
            is_new = isinstance(outcome, Page) and is_same_link(outcome.url, entry.url)
            if outcome.page == page or (is_new and source != DEMO):
                return outcome
        return Gone(page, "is no longer in its source") if page else None

    def _place_of(self, url: str) -> _Place | None:
        rows = self._library.store.db.execute(
            "SELECT source, page, url FROM pages WHERE source != ? ORDER BY url != ?", [DEMO, url]
        ).fetchall()
        return next((_Place(*row[:2]) for row in rows if is_same_link(row[2], url)), None)

    def _stamp(self, place: _Place) -> Json:
        return self._knowledge.stamps(place.source).get(place.page, {})


def _entry(fields: Json) -> Entry:
    try:
        return Entry.model_validate(fields)
    except ValidationError as exc:
        raise Refusal(400, "malformed", f"The page {fault(exc)}.") from exc
