"""Crawling a site, from a page, a sitemap or a feed."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from threading import Event

from rapidfuzz.fuzz import ratio

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.crawl.browser import missing_requirements
from toolrouter.ingest.crawl.fetch import MAX_REDIRECTS, Fetcher, Response, SiteUnreachable
from toolrouter.ingest.crawl.frontier import Frontier
from toolrouter.ingest.crawl.listings import (
    MAX_LISTING_BYTES,
    MAX_URLS,
    Listing,
    page_key,
    read_listing,
)
from toolrouter.ingest.crawl.login import LOGIN_EXPIRED, LOGOUT_URL, is_login_url
from toolrouter.ingest.crawl.pages import PageReader, Visit, conditional_headers, with_stored_links
from toolrouter.ingest.crawl.urls import Scope, is_same_site, may_be_page, resolve, split_origin
from toolrouter.ingest.outcomes import (
    FORBIDDEN_BY_ROBOTS,
    NEEDS_LOGIN,
    Failed,
    Gone,
    Outcome,
    Skipped,
    Unchanged,
    Unreadable,
)
from toolrouter.search.pages import Page
from toolrouter.search.visibility import EXCLUDED

_MAX_SITEMAPS = 500
# After this many failures in a row, check that the start page still answers.
_FAILURES_PER_CHECK = 5
_MAX_FAILURES = 50  # After this many in a row, give up even if it does.
_REQUESTS_PER_PAGE = 5  # Redirects, duplicates and pages outside `include` also cost requests.
# Percent similarity between the first words of a page and of its canonical page.
_COPY_SIMILARITY = 70


class _SiteClosed(ToolrouterError):
    """The start page asks for a login that is not configured, or robots.txt forbids it."""


def crawl(
    source: str, settings: Settings, known: Mapping[str, Json], stop: Event
) -> Iterator[Outcome]:
    """Yield an outcome for each page.

    `known` has each indexed page's stamp: its hashes, HTTP validators and links from last time.
    """
    if settings.render == "on" and (missing := missing_requirements()):
        raise ToolrouterError(f"`render` is on, so {missing}.")
    with closing(PageReader(settings, stop)) as reader:
        known = dict(known)
        for url, stamp in known.items():
            # If a login was added or removed, the site may show other text, so read it again.
            if reader.fetcher.credentials.applies_to(url) != stamp.get("private", False):
                known[url] = stamp | {"edition": 0, "hash": ""}  # So it cannot count as unchanged.
        try:
            start = _fetch_start(reader.fetcher, source, known)
            if start.status in (404, 410) and start.url in known:
                yield Failed(start.url, start.error, emptied=True)
            if start.status >= 400:
                raise Unreadable(start.error)
            listing = read_listing(start)
        except _SiteClosed:
            # Remove the indexed pages that are now closed too.
            for outcome in map(reader.read, known):
                if isinstance(outcome, Skipped) and outcome.reason in (
                    NEEDS_LOGIN,
                    FORBIDDEN_BY_ROBOTS,
                ):
                    yield outcome
            raise
        except Unreadable as exc:
            raise ToolrouterError(f"{source} {exc}. Check it in a browser.") from exc
        yield from _Crawl(reader, settings.max_pages, known, start, listing).run()


def read_address(url: str, settings: Settings) -> Outcome:
    """Read the page at the end of a URL's redirects, as a crawl would."""
    with closing(PageReader(settings, Event())) as reader:
        try:
            return reader.visit(_fetch_start(reader.fetcher, url, {}), {}).outcome
        except Unreadable as exc:
            return Failed(url, str(exc))


def read_page(url: str, settings: Settings) -> Outcome:
    """Read one page of a source, without following redirects."""
    with closing(PageReader(settings, Event())) as reader:
        return reader.read(url)


def _fetch_start(fetcher: Fetcher, source: str, known: Mapping[str, Json]) -> Response:
    """Fetch the source's own URL. Unlike a link's, its redirects may lead to any host."""
    url = resolve(source, source)
    if url is None:
        raise Unreadable("is not a valid address")
    for _ in range(MAX_REDIRECTS):
        if not fetcher.robots_allow(url):
            raise _SiteClosed(
                f"The site's robots.txt forbids {url}. "
                "Add the lines `User-agent: toolrouter` and `Allow: /` to it."
            )
        limit = MAX_LISTING_BYTES if url.endswith((".xml", ".gz")) else 0
        response = fetcher.get(url, limit, conditional_headers(known.get(url, {})))
        target = response.redirect
        if response.status == 401 or (target and is_login_url(target) and not is_login_url(url)):
            if fetcher.credentials.applies_to(source):
                raise ToolrouterError(f"{source} {LOGIN_EXPIRED}.")
            raise _SiteClosed(f"{source} {NEEDS_LOGIN}. Give one in `login_headers`.")
        if not target:
            return response
        url = target
    raise Unreadable("redirects without end")


class _Crawl:
    """One pass over a site. `listing` is what the start lists, if it is a sitemap or a feed."""

    def __init__(
        self,
        reader: PageReader,
        max_pages: int,
        known: Mapping[str, Json],
        start: Response,
        listing: Listing | None,
    ) -> None:
        self._reader, self._fetcher, self._max_pages = reader, reader.fetcher, max_pages
        self._known, self._start, self._listing = known, start, listing
        origin, path = split_origin(start.url)
        folder = path.partition("?")[0].rpartition("/")[0] + "/"
        reader.llms_folder = folder
        self._host, self._scope = Scope(origin), Scope(origin, "/" if listing else folder)
        self._usual_sitemap = f"{origin}{self._scope.folder}sitemap.xml"
        self._frontier = Frontier(max(100_000, max_pages * _REQUESTS_PER_PAGE))
        self._listed: dict[str, None] = {}  # The URLs in the site's sitemaps, in order.
        self._requests = self._failures_in_a_row = 0
        self._kept: dict[str, str] = {}  # The first words of each page to index, by its URL.
        # The first URL with each text, by the text's fingerprint.
        self._first_with_text: dict[str, str] = {}
        # Pages that name another as canonical.
        self._with_canonical: list[tuple[Page | Unchanged, str]] = []
        self._redirect_targets: dict[str, str] = {}
        self._redirects: list[Skipped] = []
        self._login_pages: set[str] = set()
        self._hit_page_limit = False
        self._limit_messages: set[str] = set()
        # A feed lists only recent posts, and a sitemap may fail to load. An indexed page that is
        # missing from such a list may still exist.
        self._list_is_incomplete = bool(listing and listing.is_feed)

    def run(self) -> Iterator[Outcome]:
        if self._listing:
            self._frontier.seen.add(self._start.url)
            yield from self._add_listing(self._listing)
            yield from self._report_other_host(self._listing)
        else:
            self._frontier.add([self._start.url])
            yield from self._add_sitemaps()
        yield from self._visit_frontier()
        if not self._hit_page_limit:
            self._frontier.add(self._new_in_scope(self._listed))
            yield from self._visit_frontier()
        yield from self._visit_unreached()
        yield from self._resolve_canonical_links()
        yield from self._report_limits()

    def _add_sitemaps(self) -> Iterator[Outcome]:
        """Add the sitemaps that robots.txt names, or else the usual one, or else llms.txt."""
        # Other hosts are ignored, since a staging site's robots.txt names the live site's sitemap.
        named = list(filter(self._on_host, self._fetcher.robots(self._start.url).sitemaps))
        failures = list(self._add_listing(Listing(sitemaps=named or [self._usual_sitemap])))
        if named:
            yield from failures
        if not self._listed and (listing := self._reader.llms_listing(self._host.origin)):
            yield from self._add_listing(listing)

    def _add_listing(self, listing: Listing) -> Iterator[Outcome]:
        """Record the pages of a listing, and of the sitemaps that it links to."""
        queue, fetched = deque([listing]), {self._start.url}
        while queue:
            listing = queue.popleft()
            self._reader.markdown_urls |= listing.markdown_urls
            if listing.is_truncated:
                self._limit_messages.add(f"has a sitemap of over {MAX_URLS:,} addresses; split it")
            for page in listing.pages:
                url = self._scope.admit(resolve(self._start.url, page))
                if url and len(self._listed) < self._frontier.capacity:
                    self._listed[url] = None
            for url in map(self._on_host, listing.sitemaps):
                if not url or url in fetched:
                    continue
                if len(fetched) > _MAX_SITEMAPS:
                    self._limit_messages.add(f"has over {_MAX_SITEMAPS} sitemaps; merge some")
                    break
                fetched.add(url)
                try:
                    queue.append(self._fetch_sitemap(url))
                except Unreadable as exc:
                    yield Failed(url, str(exc))

    def _report_other_host(self, listing: Listing) -> Iterator[Failed]:
        """Explain why a listing whose URLs are on another host gives no pages."""
        urls = listing.pages or listing.sitemaps
        if urls and not self._on_host(urls[0]):
            reason = f"is listed, but lies outside {self._host.origin}"
            yield Failed(urls[0], reason, temporary=False)

    def _fetch_sitemap(self, url: str) -> Listing:
        if not self._fetcher.robots_allow(url):
            raise Unreadable(FORBIDDEN_BY_ROBOTS)
        try:
            response = self._fetcher.follow(url, partial(is_same_site, url), MAX_LISTING_BYTES)
            listing = read_listing(response)
        except Unreadable:
            self._list_is_incomplete = True
            raise
        if listing is None:
            # It is normal to have no sitemap.xml.
            self._list_is_incomplete |= url != self._usual_sitemap
            raise Unreadable(response.error if response.status >= 300 else "is not a sitemap")
        return listing

    def _on_host(self, link: str) -> str | None:
        return self._host.admit(resolve(self._start.url, link))

    def _new_in_scope(self, links: Iterable[str | None]) -> Iterator[str]:
        for link in links:
            is_new = link not in self._frontier.seen
            if is_new and (url := self._scope.admit(link)) and may_be_page(url):
                yield url

    def _is_at_limit(self) -> bool:
        max_requests = max(100, self._max_pages * _REQUESTS_PER_PAGE)
        return len(self._kept) >= self._max_pages or self._requests >= max_requests

    def _visit_frontier(self) -> Iterator[Outcome]:
        for url in self._frontier:
            refusal = self._fetcher.rules.refusal(url)
            is_start = url == self._start.url
            is_start_or_listed = is_start or (url in self._listed and not LOGOUT_URL.search(url))
            if refusal == EXCLUDED and not is_start:
                yield Skipped(url, refusal)
            elif not is_start_or_listed and self._fetcher.credentials.may_change_data(url):
                yield Skipped(
                    url, "may change data when signed in; list it in a sitemap to read it"
                )
            elif not self._fetcher.robots_allow(url):
                yield Skipped(url, FORBIDDEN_BY_ROBOTS)
            elif self._is_at_limit():
                self._hit_page_limit = True
                return
            else:
                visit = self._visit(url)
                if refusal:  # A page outside `include` is fetched for its links alone.
                    visit.outcome = Skipped(url, refusal)
                yield from self._record(url, visit)

    def _visit(self, url: str) -> Visit:
        stamp = self._known.get(url, {})
        self._requests += 1
        try:
            if url == self._start.url:
                response = self._start
            else:
                response = self._fetcher.get(url, headers=conditional_headers(stamp))
        except Unreadable as exc:
            if isinstance(exc, SiteUnreachable):
                self._count_failure(url, exc)
            return with_stored_links(Failed(url, str(exc)), stamp)
        self._failures_in_a_row = 0
        return self._reader.visit(response, stamp)

    def _count_failure(self, url: str, error: SiteUnreachable) -> None:
        """End the crawl if the server seems to be down, to spare it the remaining requests."""
        self._failures_in_a_row += 1
        allowed = max(_MAX_FAILURES, len(self._known) // 4)
        if self._failures_in_a_row >= allowed and url in self._known:
            raise ToolrouterError(f"Page after page fails. For one, {url} {error}.") from error
        if self._failures_in_a_row % _FAILURES_PER_CHECK == 0:
            try:
                self._fetcher.get(self._start.url, MAX_LISTING_BYTES)
            except Unreadable as exc:
                raise ToolrouterError(f"The site went down: {self._start.url} {exc}.") from exc

    def _record(self, url: str, visit: Visit) -> Iterator[Outcome]:
        """Queue a page's links, and yield its outcome unless that depends on pages yet to come."""
        outcome, canonical = visit.outcome, None
        if isinstance(outcome, Page | Unchanged):
            # A canonical URL on another host is ignored, or no staging site could be read.
            canonical = self._scope.admit(outcome.stamp.get("canonical"))
        if isinstance(outcome, Gone):  # llms.txt may list a page that exists only as Markdown.
            self._frontier.add(self._new_in_scope([self._reader.markdown_urls.get(page_key(url))]))
        links = self._new_in_scope([*visit.links, visit.redirect, canonical])
        self._frontier.add_links(url, visit.signature, links)
        if visit.redirect:
            self._redirect_targets[url] = visit.redirect
        match outcome:
            case Skipped() if outcome.reason == NEEDS_LOGIN:
                self._login_pages.add(url)
                yield outcome
            case Skipped() if visit.redirect:
                self._redirects.append(outcome)
            case Page() | Unchanged() if canonical and canonical != url:
                self._with_canonical.append((outcome, canonical))
            case Page() | Unchanged():
                yield self._keep_unless_duplicate(outcome)
            case _:
                yield outcome

    def _keep_unless_duplicate(self, page: Page | Unchanged) -> Outcome:
        first = self._first_with_text.setdefault(page.stamp["content"], page.page)
        if first != page.page:
            return Skipped(page.page, f"has the same text as {first}", may_be_outage=True)
        self._kept[page.page] = page.stamp.get("opening", "")
        page.stamp = page.stamp | {"scope": self._scope.folder}
        return page

    def _visit_unreached(self) -> Iterator[Outcome]:
        """Fetch indexed pages that the crawl missed, if an outage or a partial list may be why."""
        unreached = sorted(self._known.keys() - self._frontier.seen)
        # During maintenance, the start page is a notice with no links.
        may_be_outage = len(self._kept) == 1 or len(unreached) * 2 > len(self._known)
        if self._list_is_incomplete or may_be_outage:
            self._frontier.add(self._new_in_scope(unreached))
            for outcome in self._visit_frontier():
                yield (
                    replace(outcome, may_be_outage=False) if isinstance(outcome, Gone) else outcome
                )
        yield from self._report_redirects()
        all_out_of_scope = not any(map(self._scope.admit, unreached))
        if len(self._kept) == 1 and len(unreached) > 2 and all_out_of_scope:
            raise ToolrouterError(f"The site now leads to one page, {self._start.url}.")

    def _report_redirects(self) -> Iterator[Skipped]:
        """Yield the redirects. Several that lead to one page may mean an outage."""
        arrivals = Counter(self._redirect_targets.values())
        for redirect in self._redirects:
            target = self._redirect_targets[redirect.page]
            if target in self._login_pages:
                yield Skipped(redirect.page, NEEDS_LOGIN)
            else:
                yield replace(redirect, may_be_outage=arrivals[target] > 1)

    def _resolve_canonical_links(self) -> Iterator[Outcome]:
        """Keep a page that has a canonical link only if the target is missing or has other text."""
        for copy, canonical in self._with_canonical:
            original = self._kept.get(self._redirect_targets.get(canonical, canonical), "")
            is_alike = ratio(original, copy.stamp.get("opening", "")) >= _COPY_SIMILARITY
            # Some templates name the home page as every page's canonical one.
            is_excluded = canonical != self._start.url and self._fetcher.rules.excludes(canonical)
            if is_alike or is_excluded or self._is_at_limit():
                yield Skipped(copy.page, f"is a copy of {canonical}")
            else:
                yield self._keep_unless_duplicate(copy)

    def _report_limits(self) -> Iterator[Failed]:
        for url in self._frontier.traps.values():
            reason = "and those like it seem endless; list any that matter in a sitemap"
            yield Failed(url, reason, temporary=False)
        if self._hit_page_limit:
            self._limit_messages.add(
                f"was read only up to the limit of {self._max_pages} pages; raise `max_pages`"
            )
        for message in sorted(self._limit_messages):
            yield Failed(f"The site {self._host.origin}", message)
