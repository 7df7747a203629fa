"""The pages of a site, found from an address, a sitemap or a feed."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from threading import Event

from rapidfuzz.fuzz import ratio

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.addresses import Scope, may_be_a_page, resolve, split
from toolrouter.ingest.browser import what_is_missing
from toolrouter.ingest.credentials import SIGNS_OUT
from toolrouter.ingest.fetch import MOST_REDIRECTS, Fetcher, Reply, SiteUnreachable
from toolrouter.ingest.frontier import Frontier
from toolrouter.ingest.listings import MOST_BYTES, MOST_ENTRIES, Listing, read_listing
from toolrouter.ingest.llms import key_of
from toolrouter.ingest.outcomes import (
    FORBIDDEN,
    LOGIN,
    Failed,
    Gone,
    Outcome,
    Skipped,
    Unchanged,
    Unreadable,
)
from toolrouter.ingest.scripted import Scripted
from toolrouter.ingest.visit import EXPIRED, PageVisit, as_before, conditions, interpret, is_a_login
from toolrouter.search.pages import Page
from toolrouter.visibility import EXCLUDED

_MOST_SITEMAPS = 500
_PATIENCE = 5  # Failures in a row, after which the site itself is doubted.
_MOST_FAILURES = 50  # In a row, after which a refresh gives up though the start answers.
_VISITS_A_PAGE = 5  # Redirects, copies and pages not included take requests too.
_COPY_SIMILARITY = 70  # Percent, between the openings of a page and of its canonical page.


def crawl(
    source: str, settings: Settings, known: Mapping[str, Json], stop: Event
) -> Iterator[Outcome]:
    if settings.render == "on" and (missing := what_is_missing()):
        raise ToolrouterError(f"`render` is on, so {missing}.")
    with _readers(settings, stop) as (fetcher, scripted):
        # A site may show other text with a login than without.
        known = {
            page: stamp | {"edition": 0, "hash": ""}
            if fetcher.credentials.cover(page) != stamp.get("private", False)
            else stamp
            for page, stamp in known.items()
        }
        try:
            start = _arrive(fetcher, source, known)
            if start.status in (404, 410) and start.address in known:
                yield Failed(start.address, start.complaint, emptied=True)
            if start.status >= 400:
                raise Unreadable(start.complaint)
            listing = read_listing(start)
        except _Closed:
            for address in known:  # Other pages may have been closed too.
                outcome = _read_one(fetcher, scripted, address)
                if isinstance(outcome, Skipped) and outcome.reason in (LOGIN, FORBIDDEN):
                    yield outcome
            raise
        except Unreadable as exc:
            raise ToolrouterError(f"{source} {exc}. Check it in a browser.") from exc
        yield from _Crawl(fetcher, scripted, settings, known, start, listing).run()


@contextmanager
def _readers(settings: Settings, stop: Event) -> Iterator[tuple[Fetcher, Scripted]]:
    with (
        closing(Fetcher(settings, stop)) as fetcher,
        closing(Scripted(fetcher, settings)) as scripted,
    ):
        yield fetcher, scripted


class _Closed(ToolrouterError):
    """The start asks for a login that we lack, or robots.txt forbids it."""


def read_address(address: str, settings: Settings) -> Outcome:
    """One page, as a crawl would read it."""
    with _readers(settings, Event()) as (fetcher, scripted):
        try:
            return interpret(_arrive(fetcher, address, {}), {}, scripted).outcome
        except Unreadable as exc:
            return Failed(address, str(exc))


def read_listed(address: str, settings: Settings) -> Outcome:
    """One page of a source. No redirect is followed, since it could leave the source."""
    with _readers(settings, Event()) as (fetcher, scripted):
        return _read_one(fetcher, scripted, address)


def _read_one(fetcher: Fetcher, scripted: Scripted, address: str) -> Outcome:
    if refusal := fetcher.rules.refusal(address):
        return Skipped(address, refusal)
    if not fetcher.allows(address):
        return Skipped(address, FORBIDDEN)
    try:
        return interpret(fetcher.get(address), {}, scripted).outcome
    except Unreadable as exc:
        return Failed(address, str(exc))


def _arrive(fetcher: Fetcher, source: str, known: Mapping[str, Json]) -> Reply:
    """The starting address's own redirects may lead anywhere."""
    address = resolve(source, source)
    if address is None:
        raise Unreadable("is not a valid address")
    for _ in range(MOST_REDIRECTS):
        if not fetcher.allows(address):
            raise _Closed(
                f"The site's robots.txt forbids {address}. "
                "Add the lines `User-agent: toolrouter` and `Allow: /` to it."
            )
        limit = MOST_BYTES if address.endswith((".xml", ".gz")) else 0
        reply = fetcher.get(address, conditions(known.get(address, {})), limit)
        if reply.status == 401 or (reply.target and is_a_login(reply.target) > is_a_login(address)):
            if fetcher.credentials.cover(source):
                raise ToolrouterError(f"{source} {EXPIRED}.")
            raise _Closed(f"{source} {LOGIN}. Give one in `login_headers`.")
        if not reply.target:
            return reply
        address = reply.target
    raise Unreadable("redirects without end")


class _Crawl:
    def __init__(
        self,
        fetcher: Fetcher,
        scripted: Scripted,
        settings: Settings,
        known: Mapping[str, Json],
        start: Reply,
        listing: Listing | None,
    ) -> None:
        self._fetcher, self._settings, self._known = fetcher, settings, known
        self._start, self._listing = start, listing
        origin, rest = split(start.address)
        folder = rest.partition("?")[0].rpartition("/")[0] + "/"
        self._scope = Scope(origin, "/" if listing else folder)
        self._scripted, scripted.folder = scripted, folder
        self._frontier = Frontier(max(100_000, settings.max_pages * _VISITS_A_PAGE))
        self._listed: dict[str, None] = {}  # The addresses in the site's sitemaps, in order.
        self._visits = self._failures = 0
        self._kept: dict[str, str] = {}  # Each page, with the opening of its text.
        self._contents: dict[str, str] = {}  # The first page with each text.
        self._copies: list[tuple[Page | Unchanged, str]] = []  # Each with its canonical address.
        self._moves: dict[str, str] = {}
        self._redirects: list[Skipped] = []
        self._logins: set[str] = set()
        self._cut_short = False
        self._limits: set[str] = set()  # Those that the site went past.
        # A feed forgets its older posts, and so in effect does a sitemap that cannot be read.
        self._has_gaps = bool(listing and listing.is_feed)

    def run(self) -> Iterator[Outcome]:
        if self._listing:
            self._frontier.seen.add(self._start.address)
            yield from self._add_listed(self._listing)
        else:
            self._frontier.add([self._start.address])
            yield from self._add_sitemaps()
        yield from self._walk()
        if not self._cut_short:
            self._frontier.add(self._admitted(self._listed))
            yield from self._walk()
        # A notice of maintenance links nowhere, which does not mean that the other pages are gone.
        unreached = sorted(self._known.keys() - self._frontier.seen)
        if self._has_gaps or len(self._kept) == 1 or len(unreached) * 2 > len(self._known):
            self._frontier.add(self._admitted(unreached))
            for outcome in self._walk():
                yield replace(outcome, suspicious=False) if isinstance(outcome, Gone) else outcome
        yield from self._moved()
        if (
            len(self._kept) == 1
            and len(unreached) > 2
            and not any(map(self._scope.admit, unreached))
        ):
            raise ToolrouterError(f"The site now leads to one page, {self._start.address}.")
        for copy, canonical in self._copies:
            # Some templates name the home page as every page's canonical one.
            original = self._kept.get(self._moves.get(canonical, canonical), "")
            if (
                self._is_full()
                or ratio(original, copy.stamp.get("opening", "")) >= _COPY_SIMILARITY
            ):
                yield Skipped(copy.page, f"is a copy of {canonical}")
            else:
                yield self._keep(copy)
        yield from self._notices()

    def _moved(self) -> Iterator[Skipped]:
        """One page that moved is in order. All of them sent to one notice is an outage."""
        arrivals = Counter(self._moves.values())
        for redirect in self._redirects:
            target = self._moves[redirect.page]
            if target in self._logins:
                yield Skipped(redirect.page, LOGIN)
            else:
                yield replace(redirect, suspicious=arrivals[target] > 1)

    def _notices(self) -> Iterator[Outcome]:
        for address in self._frontier.traps.values():
            reason = "and those like it seem endless; list any that matter in a sitemap"
            yield Failed(address, reason, temporary=False)
        if self._cut_short:
            most = self._settings.max_pages
            self._limits.add(f"was read only up to the limit of {most} pages; raise `max_pages`")
        yield from (Failed(f"The site {self._scope.origin}", why) for why in sorted(self._limits))

    def _add_sitemaps(self) -> Iterator[Outcome]:
        start, host = self._start.address, Scope(self._scope.origin)
        # A staging site's robots.txt names the live site's sitemap.
        named = [
            name
            for name in self._fetcher.robots(start).sitemaps
            if host.admit(resolve(start, name))
        ]
        usual = f"{self._scope.origin}{self._scope.folder}sitemap.xml"
        failures = list(self._add_listed(Listing(False, sitemaps=named or [usual])))
        yield from failures if named else ()
        if not self._listed and (listing := self._scripted.listing(self._scope.origin)):
            yield from self._add_listed(listing)

    def _add_listed(self, listing: Listing) -> Iterator[Outcome]:
        host = Scope(self._scope.origin)
        waiting, read = deque([listing]), {self._start.address}
        stranger = ""
        while waiting:
            listing = waiting.popleft()
            self._scripted.twins |= listing.twins
            if listing.is_cut:
                self._limits.add(f"has a sitemap of over {MOST_ENTRIES:,} addresses; split it")
            for page in listing.pages:
                address = self._scope.admit(resolve(self._start.address, page))
                if address and len(self._listed) < self._frontier.capacity:
                    self._listed[address] = None
            stranger = stranger or next(iter(listing.pages + listing.sitemaps), "")
            for name in listing.sitemaps:
                address = host.admit(resolve(self._start.address, name))
                if address and address not in read and len(read) > _MOST_SITEMAPS:
                    self._limits.add(f"has over {_MOST_SITEMAPS} sitemaps; merge some")
                elif address and address not in read:
                    read.add(address)
                    try:
                        waiting.append(self._sitemap(address))
                    except Unreadable as exc:
                        yield Failed(address, str(exc))
        if self._listing and stranger and not host.admit(resolve(self._start.address, stranger)):
            reason = f"is listed, but lies outside {host.origin}"
            yield Failed(stranger, reason, temporary=False)

    def _sitemap(self, address: str) -> Listing:
        if not self._fetcher.allows(address):
            raise Unreadable(FORBIDDEN)
        had_gaps, self._has_gaps = self._has_gaps, True
        reply = self._fetcher.follow(address, MOST_BYTES)
        listing = read_listing(reply)
        if listing or address == f"{self._scope.origin}{self._scope.folder}sitemap.xml":
            self._has_gaps = had_gaps  # Many a site has no sitemap at the usual address.
        if listing is None:
            raise Unreadable(reply.complaint if reply.status >= 300 else "is not a sitemap")
        return listing

    def _admitted(self, addresses: Iterable[str | None]) -> Iterator[str]:
        for link in addresses:
            is_new = link not in self._frontier.seen
            if is_new and (address := self._scope.admit(link)) and may_be_a_page(address):
                yield address

    def _is_full(self) -> bool:
        most = self._settings.max_pages
        return len(self._kept) >= most or self._visits >= max(100, most * _VISITS_A_PAGE)

    def _walk(self) -> Iterator[Outcome]:
        for address in self._frontier:
            refusal = self._fetcher.rules.refusal(address)
            is_start = address == self._start.address
            is_a_page = is_start or (address in self._listed and not SIGNS_OUT.search(address))
            if refusal == EXCLUDED and not is_start:
                yield Skipped(address, refusal)
            elif not is_a_page and self._fetcher.credentials.may_act(address):
                yield Skipped(address, "may act when signed in; list it in a sitemap to read it")
            elif not self._fetcher.allows(address):
                yield Skipped(address, FORBIDDEN)
            elif self._is_full():
                self._cut_short = True
                return
            else:
                visit = self._visit(address)
                if refusal:
                    visit.outcome = Skipped(address, refusal)
                yield from self._settle(address, visit)

    def _visit(self, address: str) -> PageVisit:
        stamp = self._known.get(address, {})
        self._visits += 1
        is_start = address == self._start.address
        try:
            reply = self._start if is_start else self._fetcher.get(address, conditions(stamp))
        except Unreadable as exc:
            self._failures += isinstance(exc, SiteUnreachable)
            if self._failures >= max(_MOST_FAILURES, len(self._known) // 4) and stamp:
                raise ToolrouterError(f"Page after page fails. For one, {address} {exc}.") from exc
            if isinstance(exc, SiteUnreachable) and self._failures % _PATIENCE == 0:
                self._check_site()
            return as_before(Failed(address, str(exc)), stamp)
        self._failures = 0
        return interpret(reply, stamp, self._scripted)

    def _check_site(self) -> None:
        """Go on only if the start still answers, and spare a server in trouble the rest."""
        try:
            self._fetcher.get(self._start.address, limit=MOST_BYTES)
        except Unreadable as exc:
            raise ToolrouterError(f"The site went down: {self._start.address} {exc}.") from exc

    def _settle(self, address: str, visit: PageVisit) -> Iterator[Outcome]:
        outcome = visit.outcome
        links = [*visit.links, visit.moved_to]
        canonical = None
        if isinstance(outcome, Page | Unchanged):
            # A canonical address on another host is ignored, or no staging site could be read.
            links.append(canonical := self._scope.admit(outcome.stamp.get("canonical")))
        if isinstance(outcome, Gone):  # With no page for people, its twin is the page.
            self._frontier.add(self._admitted([self._scripted.twins.get(key_of(address))]))
        self._frontier.add_links(address, visit.gist, self._admitted(links))
        if visit.moved_to:
            self._moves[address] = visit.moved_to
        if isinstance(outcome, Skipped) and outcome.reason == LOGIN:
            self._logins.add(address)
            yield outcome
        elif isinstance(outcome, Skipped) and visit.moved_to:
            self._redirects.append(outcome)
        elif not isinstance(outcome, Page | Unchanged):
            yield outcome
        elif canonical and canonical != address:
            self._copies.append((outcome, canonical))  # It stands in if that page is missing.
        else:
            yield self._keep(outcome)

    def _keep(self, page: Page | Unchanged) -> Outcome:
        first = self._contents.setdefault(page.stamp["content"], page.page)
        if first != page.page:
            return Skipped(page.page, f"has the same text as {first}", suspicious=True)
        self._kept[page.page] = page.stamp.get("opening", "")
        page.stamp = page.stamp | {"scope": self._scope.folder}
        return page
