"""The index as one visitor may see it. Every read for a visitor goes through a view."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import orjson

from toolrouter.events import Ref
from toolrouter.search.locations import Location, locate
from toolrouter.search.pages import Page, Section, page_id
from toolrouter.search.tables import PRIVATE_PINS, PUBLIC_PINS
from toolrouter.search.visibility import Audience, StoredPage
from toolrouter.storage.store import Store

_COLUMNS = "id, source, page, url, title, date, language, description, facts"


class View:
    """The pages of one version of the index that guests, or signed-in visitors, may see.

    Get it from `Index.view`, and use it only within that `with` block.
    """

    def __init__(
        self,
        store: Store,
        version: int,
        pages: Mapping[int, tuple[StoredPage, Audience]],
        signed_in: bool,
    ) -> None:
        self.store, self.version, self.signed_in = store, version, signed_in
        needed = Audience.SIGNED_IN if signed_in else Audience.EVERYONE
        self._all = pages
        self._visible = {key: page for key, (page, audience) in pages.items() if audience >= needed}
        shown = set(self._visible)
        # Where every page needs a sign-in, the owner's answers are as private as the pages.
        self.shows_public_pins = signed_in or bool(shown) or not any(a for _, a in pages.values())
        if self.shows_public_pins:
            shown |= {PUBLIC_PINS, PRIVATE_PINS} if signed_in else {PUBLIC_PINS}
        hidden = {*pages, PUBLIC_PINS, PRIVATE_PINS} - shown
        if hidden == {PRIVATE_PINS}:
            sql = "SELECT 1 FROM sections WHERE page = ?"
            self.hides_pages = bool(store.db.execute(sql, [PRIVATE_PINS]).fetchone())
        else:
            self.hides_pages = bool(hidden)
        if len(hidden) < len(shown):
            self._test = f"NOT IN ({','.join(map(str, hidden))})"
        else:
            self._test = f"IN ({','.join(map(str, shown))})"

    def __len__(self) -> int:
        return len(self._visible)

    def __contains__(self, key: int) -> bool:
        return key in self._visible

    def allows(self, column: str) -> str:
        """An SQL condition: the page whose key is in this column may be seen."""
        return f"+{column} {self._test}"  # The plus stops SQLite using the column's index.

    @cached_property
    def hidden_hashes(self) -> list[int]:
        """The hashes of the passages and questions that stand on hidden pages only."""
        if not self.hides_pages:
            return []
        rows = self.store.db.execute(
            "SELECT hash FROM (SELECT hash, page FROM passages UNION ALL SELECT questions.hash, "
            "page FROM passage_questions AS questions JOIN passages ON passages.id = passage) "
            f"GROUP BY hash HAVING NOT max({self.allows('page')})"
        )
        return [digest for (digest,) in rows]

    @cached_property
    def languages(self) -> dict[str, int]:
        """How many pages are in each language, the commonest first."""
        counts = Counter(self._languages.values())
        return dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0] != "en")))

    def language_at(self, address: str) -> str:
        """The language of the page at this address, or nothing."""
        key = self._key_at(address)
        return "" if key is None else self._languages[key]

    def language(self, address: str = "") -> str:
        """The language of the page at this address, or else of most pages."""
        return self.language_at(address) or next(iter(self.languages), "en")

    def of_pins(self) -> "View":
        """The same visitor's view with every page hidden."""
        nobody = {key: (page, Audience.NOBODY) for key, (page, _) in self._all.items()}
        return View(self.store, self.version, nobody, self.signed_in)

    def pages(self, limit: int | None = None, offset: int = 0) -> list[Page]:
        """Pages without their sections or stamps: the newest first, the undated last."""
        rows = self.store.db.execute(
            f"SELECT {_COLUMNS} FROM pages WHERE {self.allows('id')} "
            "ORDER BY date DESC, page, source LIMIT ? OFFSET ?",
            [-1 if limit is None else limit, offset],
        )
        return [self._page(*row) for row in rows]

    def page(self, name: str) -> Page | None:
        """A whole page by its `id`, or by its name, which two sources may share."""
        keys = self._keys_by_name.get(name)
        if keys:
            return self._whole(min(keys))
        for key in self._keys_by_name.get(name.rpartition("@")[0], ()):
            if page_id(self._visible[key].source, self._visible[key].name) == name:
                return self._whole(key)
        return None

    def page_at(self, address: str) -> Page | None:
        """The whole page that a visitor at this address is on. Nothing is ever fetched."""
        key = self._key_at(address)
        return None if key is None else self._whole(key)

    def id_of(self, ref: Ref, full_id: str = "") -> str:
        """What `page` takes for a cited page: its plain name, unless two sources share that."""
        pages = [self._visible[key] for key in self._keys_by_name.get(ref.page, ())]
        if len(pages) < 2:
            return ref.page
        linked = [page for page in pages if page.url == ref.url.partition("#")[0]] or pages
        return full_id or page_id(linked[0].source, ref.page)

    def _key_at(self, address: str) -> int | None:
        if not address:
            return None
        here = locate(address)
        places = self._places_by_path.get(here.bare_path, {})
        # On a host that the index does not know, such as a preview, the path has to do.
        if here.host in self._hosts:
            places = {key: place for key, place in places.items() if place.host in (here.host, "")}
        # A parameter that tells none of these pages apart, such as `ref`, is no part of the page.
        parameters = {name for place in places.values() for name, _ in place.query}
        query = {pair for pair in here.query if pair[0] in parameters}
        fitting = {
            key: place
            for key, place in places.items()
            if place.query == query and place.route in (here.route, "")
        }

        def exactness(key: int) -> tuple[bool, ...]:
            place = fitting[key]
            return place.host == here.host, place.route == here.route, place.path == here.path

        best = max(fitting, key=exactness, default=None)
        if best is None or best not in self._visible:
            return None
        rival_hosts = {fitting[key].host for key in fitting if exactness(key) == exactness(best)}
        return best if len(rival_hosts) == 1 else None

    @cached_property
    def _places_by_path(self) -> dict[str, dict[int, Location]]:
        """Includes hidden pages, lest one be mistaken for the same path on another host."""
        places: dict[str, dict[int, Location]] = defaultdict(dict)
        for key in sorted(self._all, key=lambda key: key not in self._visible):
            place = locate(self._all[key][0].url)
            places[place.bare_path][key] = place
        return places

    @cached_property
    def _hosts(self) -> set[str]:
        places = self._places_by_path.values()
        return {place.host for by_key in places for place in by_key.values() if place.host}

    @cached_property
    def _keys_by_name(self) -> dict[str, list[int]]:
        keys = defaultdict(list)
        for key, page in self._visible.items():
            keys[page.name].append(key)
        return keys

    @cached_property
    def _languages(self) -> dict[int, str]:
        rows = self.store.db.execute(f"SELECT id, language FROM pages WHERE {self.allows('id')}")
        return {key: language or "en" for key, language in rows}

    def _whole(self, key: int) -> Page:
        sql = f"SELECT {_COLUMNS}, stamp FROM pages WHERE id = ?"
        *row, stamp = self.store.db.execute(sql, [key]).fetchone()
        sections = read_sections(self.store, key)
        return replace(self._page(*row), sections=sections, stamp=orjson.loads(stamp))

    def _page(self, key: int, *row: str) -> Page:
        source, name, url, title, date, language, description, facts = row
        private = self._all[key][1] != Audience.EVERYONE
        return Page(name, url, title, [], date, language, {}, description, facts, private, source)


def read_sections(store: Store, key: int) -> list[Section]:
    rows = store.db.execute(
        "SELECT headings, anchor, text FROM sections "
        "WHERE page = ? AND anchor IS NOT NULL ORDER BY id",
        [key],
    )
    return [Section(orjson.loads(headings), anchor, text) for headings, anchor, text in rows]
