"""Addresses in a form that compares equal however they are spelled."""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

_DEFAULT_PORTS = (None, 80, 443)
# The same page is often served as /guide, /guide.html and /guide/index.html.
_PAGE_ENDING = re.compile(r"(?i)(?:/(?:index|readme))?(?:\.(?:x?html?|php|aspx?|jsp|mdx?))?$")
_SERVED_ENDING = re.compile(r"(?:/index)?\.(?:html?|php)$")  # What a server lets a link leave off.


class Location(NamedTuple):
    host: str  # Without the scheme or `www.`. Empty for a path from the site's root.
    path: str  # Decoded, without a trailing slash.
    query: frozenset[tuple[str, str]] = frozenset()
    route: str = ""  # The `#/path` by which a single-page application tells its pages apart.

    @property
    def bare_path(self) -> str:
        """The path without `index` or a page's file extension."""
        return _PAGE_ENDING.sub("", self.path, count=1)

    def is_below(self, other: "Location") -> bool:
        """Whether this is `other` or lies under it, by whole segments."""
        return (
            self.host == other.host
            and f"{self.path}/".startswith(f"{other.path}/")
            and ".." not in re.split(r"[/\\]", self.path)
            and self.query >= other.query
        )

    def may_be(self, other: "Location") -> bool:
        """Whether both name one page, given that a path with no host fits any host."""
        hosts_fit = self.host == other.host or not (self.host and other.host)
        paths = {_SERVED_ENDING.sub("", place.path, count=1) for place in (self, other)}
        same_view = (self.query, self.route) == (other.query, other.route)
        return hosts_fit and len(paths) == 1 and same_view


def locate(address: str) -> Location:
    """The location of a whole address, or of a path from the site's root."""
    try:
        parts = urlsplit(address)
        host = (parts.hostname or "").encode("idna").decode().removeprefix("www.")
        if parts.port not in _DEFAULT_PORTS:
            host += f":{parts.port}"
    except ValueError:  # A visitor may send anything as their page.
        return Location("", address)
    # Bytes that are not UTF-8, as in a GBK address, must not all become one character.
    path = unquote(parts.path, errors="surrogateescape").strip("/")
    query = parse_qsl(parts.query, keep_blank_values=True, errors="surrogateescape")
    route = unquote(parts.fragment).lstrip("!").rstrip("/")
    return Location(host, path and f"/{path}", frozenset(query), route if route[:1] == "/" else "")


def is_address(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))
