"""Normalising URLs, and deciding which of them a crawl may visit."""

import re
from dataclasses import dataclass
from functools import lru_cache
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
    """The normalised absolute URL of a link, or None if it is not HTTP."""
    link = link.strip().partition("#")[0]
    if link[:1] not in ("", "?"):
        # The pages of a folder repeat the same menu, so using the folder as base gives cache hits.
        base = base.partition("?")[0].rpartition("/")[0] + "/"
    return _resolve(base, link)


def resolve_route(base: str, link: str) -> str | None:
    """Like `resolve`, but keeps the `#/path` by which a single-page application routes."""
    url, fragment = resolve(base.partition("#")[0], link), link.partition("#")[2]
    path = re.sub(r"\?id=[^&]*$", "", fragment)  # Docsify's way to name a heading.
    is_route = url and re.match(r"!?/.", path)
    return f"{url}#{quote(path, safe='/!?=&%:@,+')}" if is_route else url


@lru_cache(maxsize=20_000)
def _resolve(base: str, link: str) -> str | None:
    try:
        parts = urlsplit(safe_url_string(urljoin(base, link.replace("\\", "/"))))
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            return None
        default_port = ":443" if parts.scheme == "https" else ":80"
        origin = f"{parts.scheme}://{parts.netloc.lower().removesuffix(default_port)}"
        # `..` is resolved after unquoting, since `%2e%2e` also leaves a folder.
        path = urlsplit(canonicalize_url(origin + parts.path)).path
        url = urljoin(origin, "/./" + re.sub(r"(?i);jsessionid=.*", "", path).lstrip("/"))
    except ValueError:
        return None
    pairs = [pair for pair in parts.query.split("&") if pair and not _TRACKING.match(pair)]
    query = "&".join(sorted(dict.fromkeys(pairs), key=lambda pair: pair.partition("=")[0]))
    return f"{url}?{query}" if query else url


def split_origin(url: str) -> tuple[str, str]:
    """The origin of a resolved URL, and the rest."""
    slash = url.index("/", len("https://"))
    return url[:slash], url[slash:]


def is_same_site(one: str, other: str) -> bool:
    """Whether two URLs have the same host, `www.` aside."""
    first, second = (url.split("/", 3)[2].removeprefix("www.") for url in (one, other))
    return first == second


def may_be_page(url: str) -> bool:
    # Exceptions: a page with a name like Node.js, and an OpenAPI document.
    path = re.split("[?#]", url)[0]
    is_exception = re.search(r"/[A-Z][a-z]+\.js$|(?i:openapi|swagger)[^/]*$", path)
    return bool(is_exception or not _NOT_A_PAGE.search(path))


@dataclass(frozen=True)
class Scope:
    """The part of a site that a crawl stays within."""

    origin: str
    folder: str = "/"

    def admit(self, url: str | None) -> str | None:
        """The URL with this scope's origin, or None if it lies outside the scope."""
        if url is None or not is_same_site(url, self.origin):
            return None
        rest = split_origin(url)[1]
        has_dot_dot = re.search(r"(?i)(?:/|%2f|%5c)\.\.(?:/|%2f|%5c|;|$)", rest.partition("?")[0])
        return self.origin + rest if rest.startswith(self.folder) and not has_dot_dot else None
