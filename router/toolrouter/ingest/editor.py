"""The publish hook's work: adding, re-reading or removing one page. All calls are blocking.

A page put at the URL of a source's page replaces that page but keeps its stamp, so the source
overwrites it only when its own version next changes. Any other page is stored under the source
`PUT`, which refreshes leave alone.
"""

from dataclasses import replace
from threading import Event
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import ValidationError

from toolrouter.errors import Refusal, ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.crawl.crawler import read_page
from toolrouter.ingest.crawl.urls import Scope, split_origin
from toolrouter.ingest.manager import SourceManager
from toolrouter.ingest.outcomes import EXTRACTOR_VERSION, Failed, Gone, Outcome, Skipped
from toolrouter.ingest.page_input import PageInput, describe_error
from toolrouter.ingest.sources import read_outcomes
from toolrouter.search import Page
from toolrouter.search.locations import is_address, locate
from toolrouter.search.pages import page_id
from toolrouter.search.visibility import DEMO, PUT


class _IndexedPage(NamedTuple):
    source: str
    page: str
    url: str


class Editor:
    def __init__(self, manager: SourceManager) -> None:
        self._manager, self._search = manager, manager.search

    def put(self, fields: Json) -> Json:
        """Index the page, and return whether it is indexed and, if not, why. Raises `Refusal`."""
        given = _parse(fields)
        existing = self._pages_at(given.url)
        old = next((indexed for indexed in existing if indexed.source != PUT), None)
        if given.has_text:
            source = old.source if old else PUT
            outcome = self._read_text(given, old)
        else:
            source, outcome = self._reread(given, old)
        if isinstance(outcome, Failed) and outcome.temporary:
            raise Refusal(502, "unreadable", f"{given.url} {outcome.reason}. Try again later.")
        if isinstance(outcome, Skipped | Gone | Failed):
            for indexed in existing:
                self._remove_page(indexed, withdraw=given.has_text)
            return {"url": given.url, "indexed": False, "reason": outcome.reason}
        assert isinstance(outcome, Page)

        self._manager.drop_demo()
        self._search.update(source, [outcome])
        for indexed in existing:
            if indexed.source == PUT and (source, outcome.page) != (PUT, indexed.page):
                self._remove_page(indexed, withdraw=False)
        if not given.has_text:
            self._manager.edits.keep_reading(source, outcome.page)
        stored = self._search.page(page_id(source, outcome.page))
        audience = {"private": True} if stored and stored.private else {}
        return {"url": given.url, "indexed": True} | audience

    def remove(self, url: str) -> bool:
        """Remove the page, and return whether there was one."""
        existing = self._pages_at(_parse({"url": url}).url)
        for indexed in existing:
            self._remove_page(indexed, withdraw=True)
        return bool(existing)

    def _pages_at(self, url: str) -> list[_IndexedPage]:
        """The indexed pages whose URL matches this one most exactly. Raises `Refusal`."""
        wanted = locate(url)
        sql = "SELECT source, page, url FROM pages WHERE source != ? ORDER BY id"
        rows = self._manager.store.db.execute(sql, [DEMO]).fetchall()
        found = [_IndexedPage(*row) for row in rows if locate(row[2]).may_be(wanted)]
        same_path = [indexed for indexed in found if locate(indexed.url).path == wanted.path]
        same_host = [indexed for indexed in same_path if locate(indexed.url) == wanted]
        same_url = [indexed for indexed in same_host if indexed.url == url]
        found = same_url or same_host or same_path or found
        if len({locate(indexed.url).host for indexed in found}) > 1:
            urls = " and ".join(indexed.url for indexed in found)
            raise Refusal(400, "malformed", f"{url} could be {urls}. Give the whole address.")
        return found

    def _remove_page(self, indexed: _IndexedPage, withdraw: bool) -> None:
        """Remove a page. With `withdraw`, refreshes leave it out until its text changes."""
        if withdraw and indexed.source != PUT:
            stamp = self._search.stamps(indexed.source).get(indexed.page, {})
            content, version = stamp.get("content"), stamp.get("edition", EXTRACTOR_VERSION)
            self._manager.edits.withdraw(indexed.source, indexed.page, content, version)
        self._search.update(indexed.source, [], [indexed.page])

    def _read_text(self, given: PageInput, old: _IndexedPage | None) -> Outcome:
        """Parse the text that was sent, as a new page or as the new content of `old`."""
        rules = self._search.visibility.rules(old.source if old else PUT)
        name, url = (old.page, old.url) if old else (given.url, given.url)
        if reason := rules.refusal(name, url):
            return Skipped(given.url, reason)
        outcome = given.read(self._manager.settings_of(PUT), {})
        if isinstance(outcome, Failed):
            raise Refusal(400, "malformed", f"The page {outcome.reason}.")
        if not isinstance(outcome, Page):
            return outcome
        replaced = self._search.page(page_id(old.source, old.page)) if old else None
        if replaced is None:
            return replace(outcome, private=rules.needs_login(given.url))
        return replace(
            replaced,
            title=outcome.title,
            date=outcome.date or replaced.date,
            sections=outcome.sections,
            description="",
            private=replaced.private or replaced.stamp.get("private", False),
        )

    def _reread(self, given: PageInput, old: _IndexedPage | None) -> tuple[str, Outcome]:
        """Read the page from the source that has it, and return that source too."""
        for source in [old.source] if old else self._manager.sources():
            read = self._fetch if is_address(source) else self._find_file
            try:
                outcome = read(source, given.url, old.page if old else "")
            except ToolrouterError as exc:
                raise Refusal(502, "unreadable", f"Cannot read {source}. {exc}") from exc
            if outcome:
                return source, outcome
        sentence = f"{given.url} is in no source. Send its text, as `markdown` or `html`."
        raise Refusal(400, "no_source", sentence)

    def _fetch(self, source: str, url: str, page: str) -> Outcome | None:
        """Fetch the page, or return None if the URL lies outside the source."""
        # Redirects decide a crawl's scope, so it is taken from the stamps and not the source's URL.
        stamps = self._search.stamps(source)
        start = next((name for name in stamps if "scope" in stamps[name]), source)
        folder = stamps.get(start, {}).get("scope", urlsplit(source).path.rpartition("/")[0] + "/")
        origin = split_origin(start)[0]
        address = page or Scope(origin, folder).admit(url if is_address(url) else origin + url)
        return read_page(address, self._manager.settings_of(source)) if address else None

    def _find_file(self, source: str, url: str, page: str) -> Outcome | None:
        """Read the page from a folder. Only a walk of the whole folder tells if it is published."""
        known = self._search.stamps(source)
        known.pop(page, None)
        for outcome in read_outcomes(source, self._manager.settings_of(source), known, Event()):
            is_new = isinstance(outcome, Page) and locate(outcome.url).may_be(locate(url))
            if outcome.page == page or (is_new and source != DEMO):
                return outcome
        return Gone(page, "is no longer in its source") if page else None


def _parse(fields: Json) -> PageInput:
    try:
        return PageInput.model_validate(fields)
    except ValidationError as exc:
        raise Refusal(400, "malformed", f"The page {describe_error(exc)}.") from exc
