"""Putting, reading again and removing one page. Every method blocks.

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
from toolrouter.ingest.crawl.urls import Scope, split_origin
from toolrouter.ingest.entries import Entry, describe_error
from toolrouter.ingest.library import Library
from toolrouter.ingest.outcomes import EDITION, Failed, Gone, Outcome, Skipped
from toolrouter.ingest.sources import read_outcomes
from toolrouter.search import Page
from toolrouter.search.locations import is_address, locate
from toolrouter.search.pages import page_id
from toolrouter.search.visibility import DEMO, PUT


class _Indexed(NamedTuple):
    source: str
    page: str
    url: str


class Editor:
    def __init__(self, library: Library) -> None:
        self._library, self._search = library, library.search

    def put(self, fields: Json) -> Json:
        """Whether the page is indexed now, and if not, why. Raises `Refusal`."""
        entry = _parse(fields)
        at_address = self._indexed_at(entry.url)
        old = next((indexed for indexed in at_address if indexed.source != PUT), None)
        if entry.has_text:
            source, outcome = old.source if old else PUT, self._read_text(entry, old)
        else:
            source, outcome = self._read_again(entry, old)
        if isinstance(outcome, Failed) and outcome.temporary:
            raise Refusal(502, "unreadable", f"{entry.url} {outcome.reason}. Try again later.")
        if isinstance(outcome, Skipped | Gone | Failed):
            for indexed in at_address:
                self._remove_page(indexed, stays_out=entry.has_text)
            return {"url": entry.url, "indexed": False, "reason": outcome.reason}
        assert isinstance(outcome, Page)

        self._library.drop_demo()
        self._search.update(source, [outcome])
        for indexed in at_address:
            if indexed.source == PUT and (source, outcome.page) != (PUT, indexed.page):
                self._remove_page(indexed, stays_out=False)
        if not entry.has_text:
            self._library.edits.keep_reading(source, outcome.page)
        stored = self._search.page(page_id(source, outcome.page))
        audience = {"private": True} if stored and stored.private else {}
        return {"url": entry.url, "indexed": True} | audience

    def remove(self, url: str) -> bool:
        """Whether there was such a page."""
        at_address = self._indexed_at(_parse({"url": url}).url)
        for indexed in at_address:
            self._remove_page(indexed, stays_out=True)
        return bool(at_address)

    def _indexed_at(self, url: str) -> list[_Indexed]:
        """The pages at this address, by the closest spelling that any has. Raises `Refusal`."""
        wanted = locate(url)
        sql = "SELECT source, page, url FROM pages WHERE source != ? ORDER BY id"
        rows = self._library.store.db.execute(sql, [DEMO]).fetchall()
        found = [_Indexed(*row) for row in rows if locate(row[2]).may_be(wanted)]
        same_path = [indexed for indexed in found if locate(indexed.url).path == wanted.path]
        same_host = [indexed for indexed in same_path if locate(indexed.url) == wanted]
        same_url = [indexed for indexed in same_host if indexed.url == url]
        found = same_url or same_host or same_path or found
        if len({locate(indexed.url).host for indexed in found}) > 1:
            urls = " and ".join(indexed.url for indexed in found)
            raise Refusal(400, "malformed", f"{url} could be {urls}. Give the whole address.")
        return found

    def _remove_page(self, indexed: _Indexed, stays_out: bool) -> None:
        if stays_out and indexed.source != PUT:
            stamp = self._search.stamps(indexed.source).get(indexed.page, {})
            content, edition = stamp.get("content"), stamp.get("edition", EDITION)
            self._library.edits.withdraw(indexed.source, indexed.page, content, edition)
        self._search.update(indexed.source, [], [indexed.page])

    def _read_text(self, entry: Entry, old: _Indexed | None) -> Outcome:
        rules = self._search.visibility.rules(old.source if old else PUT)
        name, url = (old.page, old.url) if old else (entry.url, entry.url)
        if reason := rules.refusal(name, url):
            return Skipped(entry.url, reason)
        outcome = entry.read(self._library.settings_of(PUT), {})
        if isinstance(outcome, Failed):
            raise Refusal(400, "malformed", f"The page {outcome.reason}.")
        if not isinstance(outcome, Page):
            return outcome
        replaced = self._search.page(page_id(old.source, old.page)) if old else None
        if replaced is None:
            return replace(outcome, private=rules.needs_login(entry.url))
        return replace(
            replaced,
            title=outcome.title,
            date=outcome.date or replaced.date,
            sections=outcome.sections,
            description="",
            private=replaced.private or replaced.stamp.get("private", False),
        )

    def _read_again(self, entry: Entry, old: _Indexed | None) -> tuple[str, Outcome]:
        for source in [old.source] if old else self._library.sources():
            read = self._fetch if is_address(source) else self._find_file
            try:
                outcome = read(source, entry.url, old.page if old else "")
            except ToolrouterError as exc:
                raise Refusal(502, "unreadable", f"Cannot read {source}. {exc}") from exc
            if outcome:
                return source, outcome
        sentence = f"{entry.url} is in no source. Send its text, as `markdown` or `html`."
        raise Refusal(400, "no_source", sentence)

    def _fetch(self, source: str, url: str, page: str) -> Outcome | None:
        from toolrouter.ingest.crawl.crawler import read_page

        # The crawl's scope follows from redirects, so its pages' stamps carry it.
        stamps = self._search.stamps(source)
        start = next((name for name in stamps if "scope" in stamps[name]), source)
        folder = stamps.get(start, {}).get("scope", urlsplit(source).path.rpartition("/")[0] + "/")
        origin = split_origin(start)[0]
        address = page or Scope(origin, folder).admit(url if is_address(url) else origin + url)
        return read_page(address, self._library.settings_of(source)) if address else None

    def _find_file(self, source: str, url: str, page: str) -> Outcome | None:
        """Walk the whole folder, since only a walk knows which of its files are published."""
        known = self._search.stamps(source)
        known.pop(page, None)
        for outcome in read_outcomes(source, self._library.settings_of(source), known, Event()):
            is_new = isinstance(outcome, Page) and locate(outcome.url).may_be(locate(url))
            if outcome.page == page or (is_new and source != DEMO):
                return outcome
        return Gone(page, "is no longer in its source") if page else None


def _parse(fields: Json) -> Entry:
    try:
        return Entry.model_validate(fields)
    except ValidationError as exc:
        raise Refusal(400, "malformed", f"The page {describe_error(exc)}.") from exc
