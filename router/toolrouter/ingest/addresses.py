"""Addresses: one spelling for each, and which of them a crawl may visit."""

import re
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address
from socket import getaddrinfo
from urllib.parse import quote, urljoin, urlsplit

from w3lib.url import canonicalize_url, safe_url_string

# Parameters that say where a visitor came from, or where a login is to send them back to.
_TRACKING = re.compile(
    r"(?i)(?:utm_\w+|fbclid|gclid|msclkid|spm|replytocom|\w*sess(?:ion)?_?id)="
    r"|(?:next|(?:redirect|return)_?(?:to|ur[il])?)=(?:/|%2f|http)"
)
_NOT_A_PAGE = re.compile(
    r"(?i)\.(?:png|jpe?g|gif|webp|avif|svg|ico|bmp|css|m?js|json|xml|rss|atom|woff2?|ttf|eot|zip"
    r"|t?gz|bz2|xz|7z|rar|tar|exe|dmg|msi|apk|deb|rpm|iso|whl|mp[34]|webm|mov|avi|ogg|wav|epub"
    r"|doc|xls|ppt|ya?ml)$"
)


def resolve(base: str, link: str) -> str | None:
    """Where a link leads, or None if not to the web."""
    link = link.strip().partition("#")[0]
    if link[:1] not in ("", "?"):
        # Every page of a folder repeats the same menu, so this makes the cache work.
        base = base.partition("?")[0].rpartition("/")[0] + "/"
    return _resolve(base, link)


def route(base: str, link: str) -> str | None:
    """Like `resolve`, for a site whose script shows another page for each `#/path`."""
    address, fragment = resolve(base.partition("#")[0], link), link.partition("#")[2]
    path = re.sub(r"\?id=[^&]*$", "", fragment)  # Docsify's way to name a heading.
    is_a_route = address and re.match(r"!?/.", path)
    return f"{address}#{quote(path, safe='/!?=&%:@,+')}" if is_a_route else address


def is_public(address: str) -> bool:
    """Only over HTTPS, whose certificate a name that is repointed after this check would fail."""
    parts = urlsplit(address)
    if parts.scheme != "https":
        return False
    return all(ip_address(found[4][0]).is_global for found in getaddrinfo(parts.hostname, None))


@lru_cache(maxsize=20_000)
def _resolve(base: str, link: str) -> str | None:
    try:
        parts = urlsplit(safe_url_string(urljoin(base, link.replace("\\", "/"))))
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            return None
        usual = ":443" if parts.scheme == "https" else ":80"
        origin = f"{parts.scheme}://{parts.netloc.lower().removesuffix(usual)}"
        # Dots are resolved last, since `%2e%2e` climbs out of a folder too.
        path = urlsplit(canonicalize_url(origin + parts.path)).path
        address = urljoin(origin, "/./" + re.sub(r"(?i);jsessionid=.*", "", path).lstrip("/"))
    except ValueError:
        return None
    pairs = [pair for pair in parts.query.split("&") if pair and not _TRACKING.match(pair)]
    query = "&".join(sorted(dict.fromkeys(pairs), key=lambda pair: pair.partition("=")[0]))
    return f"{address}?{query}" if query else address


def split(address: str) -> tuple[str, str]:
    """The origin of a resolved address, and the rest."""
    slash = address.index("/", len("https://"))
    return address[:slash], address[slash:]


def is_same_site(one: str, other: str) -> bool:
    """Whether two addresses differ in no more of their origin than `https` and `www.`."""
    first, second = (each.split("/", 3)[2].removeprefix("www.") for each in (one, other))
    return first == second


def may_be_a_page(address: str) -> bool:
    # A manual's page may well be called Node.js.
    path = re.split("[?#]", address)[0]
    return not _NOT_A_PAGE.search(path) or bool(
        re.search(r"/[A-Z][a-z]+\.js$|(?i:openapi|swagger)[^/]*$", path)
    )


@dataclass(frozen=True)
class Scope:
    origin: str
    folder: str = "/"

    def admit(self, address: str | None) -> str | None:
        """The address as this site spells it, or None if it lies outside."""
        if address is None or not is_same_site(address, self.origin):
            return None
        rest = split(address)[1]
        climbs = re.search(r"(?i)(?:/|%2f|%5c)\.\.(?:/|%2f|%5c|;|$)", rest.partition("?")[0])
        return self.origin + rest if rest.startswith(self.folder) and not climbs else None
