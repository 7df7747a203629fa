"""Who may see a page. `audience_of` is the one place that decides it.

It is asked when pages are read out of the index, so it holds however a page got in, and a changed
setting needs no refresh to take effect.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import orjson

from toolrouter.config import Settings
from toolrouter.events import Json
from toolrouter.search.locations import Location, is_address, locate
from toolrouter.search.patterns import matches, paths_of
from toolrouter.storage.store import Store

# The sources of the demo site and of the publish hook. Others are whole paths or addresses.
DEMO, PUT = "demo", "put"
SETTINGS = {"exclude", "include", "login_headers", "public_sources"}
EXCLUDED, NOT_INCLUDED = "is excluded", "is not included"

# `refreshes` has each source's options and last report. In `page_edits`, `removed` is the
# fingerprint of a withdrawn page's text, as that `edition` of the extraction read it.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS refreshes (
  source TEXT PRIMARY KEY, report TEXT, options TEXT, started REAL);
CREATE TABLE IF NOT EXISTS page_edits (
  source TEXT, page TEXT, removed TEXT, edition INTEGER, PRIMARY KEY (source, page));
"""
_PAGES = """
SELECT id, source, page, url, private,
  removed IS NOT NULL AND removed = json_extract(stamp, '$.content')
FROM pages LEFT JOIN page_edits USING (source, page)
"""


class Audience(IntEnum):
    NOBODY = 0
    SIGNED_IN = 1
    EVERYONE = 2


class StoredPage(NamedTuple):
    source: str
    name: str
    url: str
    read_with_login: bool = False
    is_withdrawn: bool = False


@dataclass(frozen=True)
class Rules:
    """The settings that decide who sees the pages of one source."""

    exclude: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    login_origins: tuple[str, ...] = ()
    public: tuple[Location, ...] = ()
    origins: tuple[str, ...] = ()  # The sites that a link with no host may be on.

    @classmethod
    def of(cls, settings: Settings) -> "Rules":
        return cls.from_options(settings.model_dump(include=SETTINGS))

    @classmethod
    def from_options(cls, options: Json) -> "Rules":
        return cls(
            exclude=tuple(options.get("exclude", ())),
            include=tuple(options.get("include", ())),
            login_origins=tuple(_origin(line) for line in options.get("login_headers", ())),
            public=tuple(map(locate, options.get("public_sources", ()))),
        )

    def refusal(self, name: str, url: str = "") -> str:
        """Why the patterns keep this page out, or nothing. Readers ask, to spare requests."""
        return self._exclusion(name, url) or self._omission(name, url)

    def excludes(self, name: str, url: str = "") -> bool:
        return bool(self._exclusion(name, url))

    def needs_login(self, url: str, read_with_login: bool = False) -> bool:
        login_hosts = {locate(origin).host for origin in self.login_origins}
        if not login_hosts and not read_with_login:
            return False
        places = [locate(link) for link in self._links(url)]
        guarded = [place for place in places if place.host in login_hosts]
        # Text that was read with a login stays private after that login leaves the settings.
        if read_with_login and not guarded:
            guarded = places
        return not all(any(map(place.is_below, self.public)) for place in guarded)

    def _exclusion(self, name: str, url: str) -> str:
        # Many servers and disks ignore letter case, and a miss here would publish a page.
        if self.exclude and matches(self.exclude, paths_of(name, *self._links(url)), True):
            return EXCLUDED
        return ""

    def _omission(self, name: str, url: str) -> str:
        # A file is included by its path alone, since its link may lie elsewhere.
        links = self._links(url) if name == url else []
        if self.include and not matches(self.include, paths_of(name, *links)):
            return NOT_INCLUDED
        return ""

    def _links(self, url: str) -> list[str]:
        if url.startswith("/") and self.origins:
            return [origin + url for origin in self.origins]
        return [url]


def audience_of(page: StoredPage, rules: Rules) -> Audience:
    if page.is_withdrawn or rules.refusal(page.name, page.url):
        return Audience.NOBODY
    if rules.needs_login(page.url, page.read_with_login):
        return Audience.SIGNED_IN
    return Audience.EVERYONE


def rules_for(source: str, options: Mapping[str, Json], settings: Settings) -> Rules:
    """The rules of one source, given the options of all. `settings` stand in where it has none."""
    if source == DEMO:
        return Rules()
    own = Rules.of(settings)
    of_sources = {name: Rules.from_options(options[name]) for name in options if name != DEMO}
    # A login guards its site's addresses, whichever source holds a page there.
    logins = {origin for rules in (own, *of_sources.values()) for origin in rules.login_origins}
    if source != PUT:
        rules = replace(of_sources.get(source, own), login_origins=tuple(sorted(logins)))
        return replace(rules, include=()) if _is_one_page(source) else rules

    # A page that was put belongs to no source, so it obeys the rules of all.
    includes = [rules.include for rules in of_sources.values()]
    everyone = [own, *of_sources.values()]
    return Rules(
        exclude=tuple(pattern for rules in everyone for pattern in rules.exclude),
        include=own.include or (sum(includes, ()) if all(includes) else ()),
        login_origins=tuple(sorted(logins)),
        public=tuple(place for rules in everyone for place in rules.public),
        origins=tuple(sorted(logins.union(map(_origin, filter(is_address, of_sources))))),
    )


class Visibility:
    """Applies `audience_of` to the pages of an index. All calls are blocking."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        # A process that only reads the index does not store its options, yet obeys them too.
        self.unstored_options: Mapping[str, Json] | None = None
        self._judged: tuple[int, dict[StoredPage, Audience]] = (0, {})
        store.define(_SCHEMA)

    def stored_options(self) -> dict[str, Json]:
        rows = self._store.db.execute("SELECT source, options FROM refreshes WHERE options != ''")
        return {source: orjson.loads(options) for source, options in rows}

    def rules(self, source: str) -> Rules:
        """Those that are stored, by which every process reads the source."""
        return rules_for(source, self.stored_options(), self._settings)

    def revision(self) -> int:
        """A number that changes whenever any process changes an option or withdraws a page."""
        rows = self._store.db.execute(
            "SELECT source, options FROM refreshes WHERE options != '' "
            "UNION ALL SELECT page, removed FROM page_edits WHERE removed IS NOT NULL"
        )
        return hash((*rows, repr(self.unstored_options)))

    def pages(self) -> dict[int, tuple[StoredPage, Audience]]:
        """Each page by its key, with its audience. Call it within a transaction."""
        revision = self.revision()
        earlier = self._judged[1] if self._judged[0] == revision else {}
        layers = [self.stored_options(), *filter(None, [self.unstored_options])]
        rules: dict[str, list[Rules]] = {}
        pages = {}
        for key, source, name, url, private, withdrawn in self._store.db.execute(_PAGES):
            page = StoredPage(source, name, url, bool(private), bool(withdrawn))
            if source not in rules:
                rules[source] = [rules_for(source, options, self._settings) for options in layers]
            audience = earlier.get(page)
            if audience is None:
                audience = min(audience_of(page, layer) for layer in rules[source])
            pages[key] = page, audience
        self._judged = revision, dict(pages.values())
        return pages


def _origin(address: str) -> str:
    """The scheme and host with which an address, or a line of `login_headers`, starts."""
    return "/".join(address.split()[0].split("/")[:3])


def _is_one_page(source: str) -> bool:
    """A file that is named as a source needs no `include`."""
    return os.path.isfile(source) and not source.lower().endswith((".jsonl", ".ndjson"))
