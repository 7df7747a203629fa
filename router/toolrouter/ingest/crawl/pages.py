"""Turning the HTTP response for one page into its outcome and its links."""

import base64
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from threading import Event
from urllib.parse import unquote, urlsplit

from toolrouter.config import Settings
from toolrouter.decoding import UTF8
from toolrouter.events import Json
from toolrouter.ingest.crawl import listings
from toolrouter.ingest.crawl.browser import Browser, missing_requirements
from toolrouter.ingest.crawl.fetch import Fetcher, Response
from toolrouter.ingest.crawl.frontier import content_signature
from toolrouter.ingest.crawl.listings import MAX_LISTING_BYTES, Listing, page_key, page_url
from toolrouter.ingest.crawl.login import LOGIN_EXPIRED, is_login_url
from toolrouter.ingest.crawl.urls import Scope, is_same_site, resolve, resolve_route, split_origin
from toolrouter.ingest.formats.html import apply_robots_rules
from toolrouter.ingest.formats.reader import kind_of_response, read_document, to_text
from toolrouter.ingest.outcomes import (
    EXTRACTOR_VERSION,
    FORBIDDEN_BY_ROBOTS,
    NEEDS_JAVASCRIPT,
    NEEDS_LOGIN,
    ONLY_LISTS_PAGES,
    OUT_OF_MEMORY,
    USER_AGENT,
    Document,
    Failed,
    Gone,
    Outcome,
    Skipped,
    Unchanged,
    Unreadable,
    fingerprint,
)
from toolrouter.search.pages import Page

# Each response header that identifies a version, with the request header that sends it back.
_VALIDATORS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
_CACHED_STYLE_SHEETS = 100


@dataclass
class Visit:
    """What fetching one URL gave."""

    outcome: Outcome
    links: list[str] = field(default_factory=list)
    signature: str = ""  # See `content_signature`.
    redirect: str | None = None


def conditional_headers(stamp: Json) -> dict[str, str]:
    """The headers that ask for a page only if it has changed."""
    if stamp.get("edition") != EXTRACTOR_VERSION:
        return {}
    return {header: stamp[name] for name, header in _VALIDATORS.items() if name in stamp}


def with_stored_links(outcome: Outcome, stamp: Json) -> Visit:
    """A visit for a page that was not parsed this time, using the links in its stamp."""
    packed = stamp.get("links")
    links = zlib.decompress(base64.b64decode(packed)).decode().split() if packed else []
    return Visit(outcome, links, stamp.get("gist", ""))


class PageReader:
    """Reads the pages of one site. Close it afterwards."""

    def __init__(self, settings: Settings, stop: Event) -> None:
        self.fetcher = Fetcher(settings, stop)
        self.markdown_urls: dict[str, str] = {}  # Markdown versions of pages, by `page_key`.
        self.llms_folder = "/"  # Where the site keeps its llms.txt.
        self._may_render = settings.render != "off"
        self._browser = Browser(self.fetcher)
        self.llms_listing = cache(self._fetch_llms_listing)
        self._llms_texts = cache(self._fetch_llms_texts)
        self._cached_text = lru_cache(_CACHED_STYLE_SHEETS)(self._fetch_text)

    def close(self) -> None:
        self._browser.close()
        self.fetcher.close()

    def read(self, url: str) -> Outcome:
        """Fetch one page. No redirect is followed, since it could leave the source."""
        if refusal := self.fetcher.rules.refusal(url):
            return Skipped(url, refusal)
        if not self.fetcher.robots_allow(url):
            return Skipped(url, FORBIDDEN_BY_ROBOTS)
        try:
            return self.visit(self.fetcher.get(url), {}).outcome
        except Unreadable as exc:
            return Failed(url, str(exc))

    def visit(self, response: Response, stamp: Json) -> Visit:
        """Interpret a response. `stamp` is the indexed page's, or empty if the page is new."""
        visit = _visit_by_status(response, stamp) or self._visit_body(response, stamp)
        outcome = visit.outcome
        is_signed_in = self.fetcher.credentials.applies_to(response.url)
        if isinstance(outcome, Page):
            outcome.private = outcome.stamp["private"] = is_signed_in
        wants_login = isinstance(outcome, Skipped) and outcome.reason == NEEDS_LOGIN
        if (wants_login or response.status == 403) and is_signed_in and stamp:
            expired = Failed(response.url, LOGIN_EXPIRED, outdated=wants_login)
            return with_stored_links(expired, stamp)
        return visit

    def _visit_body(self, response: Response, stamp: Json) -> Visit:
        url, robots_tags = response.url, response.headers.get_list("x-robots-tag")
        new_stamp: Json = {"hash": fingerprint(response.body, EXTRACTOR_VERSION, robots_tags)}
        new_stamp |= {"edition": EXTRACTOR_VERSION, **_validators(response)}
        if stamp.get("hash") == new_stamp["hash"]:
            kept = {key: value for key, value in stamp.items() if key not in _VALIDATORS}
            return with_stored_links(Unchanged(url, kept | new_stamp), stamp)
        try:
            document = _with_robots_header(self._parse(response), response)
        except Unreadable as exc:
            return with_stored_links(Failed(url, str(exc), outdated=True), stamp)
        except MemoryError:
            return with_stored_links(Failed(url, OUT_OF_MEMORY, outdated=True), stamp)
        if not document.has_scripts or document.sections or document.unlisted or document.redirect:
            return _visit_document(url, document, stamp, new_stamp)

        # The page is built by JavaScript. Its HTML stays the same when its content changes, so no
        # hash is stored.
        try:
            content = self._read_markdown(url, document) or self._render(response, document)
        except Unreadable as exc:
            return replace(_visit_document(url, document, stamp, {}), outcome=Failed(url, str(exc)))
        return _visit_document(url, _with_robots_header(content, response), stamp, {})

    def _parse(self, response: Response) -> Document:
        name = unquote(urlsplit(response.url).path).rstrip("/") or response.url
        kind = kind_of_response(name, response.content_type)
        load_style = partial(self._style_sheet, response.url)
        return read_document(response.body, kind, name, response.content_type, load_style)

    def _read_markdown(self, url: str, shell: Document) -> Document | None:
        """The Markdown version of a page that is empty without JavaScript, if the site has one."""
        if "#" in url:
            return None
        origin, key = split_origin(url)[0], page_key(url)
        link = self.markdown_urls.get(key)
        if shell.markdown_url:
            link = resolve(url, shell.markdown_url)
        if not link and (listing := self.llms_listing(origin)):
            link = listing.markdown_urls.get(key)
        text = self._fetch_text(link) if link and is_same_site(link, url) else ""
        text = text or self._llms_texts(origin).get(key, "")
        if not text:
            return None
        document = read_document(text.encode(), "markdown", url, UTF8)
        document.links = shell.links + [page_url(link) for link in document.links]
        document.title, document.facts = document.title or shell.title, shell.facts
        document.name, document.canonical = shell.name, shell.canonical
        return document

    def _render(self, response: Response, shell: Document) -> Document:
        """Read a page in the browser. Raises `Unreadable`."""
        if not self._may_render:
            raise Unreadable(f"{NEEDS_JAVASCRIPT}, and `render` is off")
        if missing := missing_requirements():
            raise Unreadable(f"{NEEDS_JAVASCRIPT}; to read it, {missing}")
        url = response.url
        final_url, html = self._browser.render(response)
        load_style = partial(self._style_sheet, url)
        document = read_document(html.encode(errors="replace"), "html", url, UTF8, load_style)
        document.name, document.is_rendered = shell.name, True
        document.redirect = final_url if resolve_route(url, final_url) != url else ""
        if not (document.sections or document.redirect or document.unlisted or document.links):
            raise Unreadable("is empty, even with JavaScript run")
        if any(link.startswith(("#/", "#!/")) for link in document.links):
            # The site's router would mistake an anchor for a path.
            return document.without_anchors()
        return document

    def _style_sheet(self, page: str, href: str) -> str:
        """The text of a linked style sheet, if it is the site's own."""
        url = Scope(split_origin(page)[0]).admit(resolve(page, href))
        return self._cached_text(url) if url else ""

    def _fetch_llms_listing(self, origin: str) -> Listing | None:
        url = f"{origin}{self.llms_folder}llms.txt"
        return listings.read_llms_txt(self._fetch_text(url), url)

    def _fetch_llms_texts(self, origin: str) -> dict[str, str]:
        url = f"{origin}{self.llms_folder}llms-full.txt"
        texts = listings.split_llms_full(self._fetch_text(url), url)
        return {page_key(page): text for page, text in texts.items()}

    def _fetch_text(self, url: str) -> str:
        """Fetch a text file, if any. HTML is ignored, since many sites answer any URL with it."""
        with suppress(Unreadable):
            if self.fetcher.may_fetch(url):
                response = self.fetcher.follow(url, partial(is_same_site, url), MAX_LISTING_BYTES)
                stated = response.content_type
                if "html" not in stated:
                    return to_text(response.body, stated if "charset" in stated else UTF8)
        return ""


def _visit_by_status(response: Response, stamp: Json) -> Visit | None:
    """The visit for a redirect, a 304 or an error. None if there is a body to parse."""
    url, status = response.url, response.status
    if response.redirect:
        return _redirected(url, response.redirect)
    if status == 304 and stamp:
        reason = _with_robots_header(Document("", []), response).unlisted
        return with_stored_links(Skipped(url, reason) if reason else Unchanged(url, stamp), stamp)
    if status in (404, 410):
        return Visit(Gone(url, response.error, may_be_outage=status == 404))
    if status == 401:
        return with_stored_links(Skipped(url, NEEDS_LOGIN), stamp)
    if status >= 300:
        # A 403 removes the page, unless so many come at once that the refresh sees an outage.
        return with_stored_links(Failed(url, response.error, temporary=status != 403), stamp)
    return None


def _visit_document(url: str, document: Document, stamp: Json, new_stamp: Json) -> Visit:
    resolve_link = resolve_route if document.is_rendered else resolve
    base = resolve(url.partition("#")[0], document.base) or url
    if document.redirect and (target := resolve_link(base, document.redirect)) and target != url:
        return _redirected(url, target)
    resolved = dict.fromkeys(resolve_link(base, link) for link in dict.fromkeys(document.links))
    links = [link for link in resolved if link and is_same_site(link, url)]
    # A link to the page's own Markdown version would index it twice.
    links = [link for link in links if link == page_url(link) or page_key(link) != page_key(url)]
    signature = content_signature(document, url)

    if document.unlisted == NEEDS_LOGIN and stamp:  # A login form lacks the page's old links.
        return with_stored_links(Skipped(url, NEEDS_LOGIN), stamp)
    if document.unlisted:
        return Visit(Skipped(url, document.unlisted), links, signature)
    if not document.sections and document.has_link_list and not stamp:
        return Visit(Skipped(url, ONLY_LISTS_PAGES), links, signature)
    if not document.sections:
        emptied = with_stored_links(Failed(url, document.empty_reason, emptied=True), stamp)
        return Visit(emptied.outcome, links + emptied.links, signature)
    has_canonical = document.canonical and "#" not in url
    new_stamp |= {
        "links": base64.b64encode(zlib.compress(" ".join(links).encode())).decode(),
        "gist": signature,
        "canonical": resolve(base, document.canonical) if has_canonical else None,
        "opening": " ".join(section.text[:300] for section in document.sections[:5])[:300],
    }
    return Visit(document.to_page(url, url, new_stamp), links, signature)


def _redirected(url: str, target: str) -> Visit:
    reason = NEEDS_LOGIN if is_login_url(target) else f"redirects to {target}"
    return Visit(Skipped(url, reason), redirect=target)


def _with_robots_header(document: Document, response: Response) -> Document:
    """Apply each line of X-Robots-Tag, unless it starts with the name of another crawler."""
    for line in response.headers.get_list("x-robots-tag"):
        named = re.match(r"(?i)\s*(?!max-|unavailable_after)([\w-]+)\s*:(.*)", line)
        if not named or named[1].lower() == USER_AGENT:
            apply_robots_rules(document, named[2] if named else line)
    return document


def _validators(response: Response) -> dict[str, str]:
    found = {name: response.headers.get(name, "") for name in _VALIDATORS}
    # Last-Modified has whole seconds, so it would miss a further change within this second.
    if found["last-modified"] == response.headers.get("date"):
        del found["last-modified"]
    return {name: value for name, value in found.items() if value and value.isascii()}
