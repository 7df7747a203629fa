"""Polite requests, one at a time, each bounded in time and size."""

import gzip
import io
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from threading import Event

import httpx
from protego import Protego

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.ingest.addresses import is_public, is_same_site, resolve, split
from toolrouter.ingest.credentials import Credentials
from toolrouter.ingest.outcomes import Unreadable
from toolrouter.ingest.site import AGENT
from toolrouter.ingest.threads import Stopped, detach
from toolrouter.version import VERSION
from toolrouter.visibility import Rules

MOST_REDIRECTS = 8
SECONDS = 30  # For one whole reply.
_TRIES = 4
_LONGEST_PAUSE = 120
_ROBOTS_BYTES = 2**21


class SiteUnreachable(Unreadable):
    """The fault is the server's or the network's, and not this page's."""


@dataclass
class Reply:
    address: str
    status: int
    headers: httpx.Headers
    body: bytes = b""
    is_signed_in: bool = False

    @property
    def target(self) -> str | None:
        """Where it redirects to."""
        moved = self.status in (301, 302, 303, 307, 308) and "location" in self.headers
        return resolve(self.address, self.headers["location"]) if moved else None

    @property
    def complaint(self) -> str:
        return f"answered {self.status} {httpx.codes.get_reason_phrase(self.status)}".rstrip()


class Fetcher:
    def __init__(self, settings: Settings, stop: Event) -> None:
        self.credentials, self.rules, self._stop = Credentials(settings), Rules.of(settings), stop
        self._limit = int(settings.max_page_mb * 1e6)
        self._delay = settings.crawl_delay
        self._slowed = 0.0  # The pause that the site asked for by refusing.
        self._last = 0.0
        self._robots: dict[str, Protego] = {}
        headers = {
            "User-Agent": f"{AGENT}/{VERSION}",
            "Accept": "text/html, */*;q=0.8",
            "Accept-Encoding": "gzip",
        }
        try:
            self._client = httpx.Client(headers=headers, timeout=SECONDS / 2)
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as exc:
            raise ToolrouterError(f"Check the proxy and certificate variables: {exc}") from exc

    def close(self) -> None:
        self._client.close()

    def get(self, address: str, headers: Mapping[str, str] = {}, limit: int = 0) -> Reply:
        """One reply, with no redirect followed. Raises `Unreadable`."""
        pause = 0.0
        for attempt in range(_TRIES):
            if self._stop.wait(
                max(pause, self._delay, self._slowed) + self._last - time.monotonic()
            ):
                raise Stopped
            reply = self._get(address, headers, limit or self._limit)
            asked = reply.headers.get("retry-after", "")
            if reply.status != 429 and not (reply.status == 503 and asked):
                self._slowed *= 0.8
                break
            self._slowed = min(max(self._slowed * 2, 0.25), 10)
            pause = _seconds(asked) if asked else 2**attempt
            if pause > _LONGEST_PAUSE:
                raise ToolrouterError(f"The site asks for a pause of {pause:.0f} s. Try later.")
        if reply.status >= 500 or reply.status in (408, 429):
            raise SiteUnreachable(reply.complaint)
        return reply

    def _get(self, address: str, headers: Mapping[str, str], limit: int) -> Reply:
        deadline = time.monotonic() + SECONDS
        login = self.credentials.headers(address)

        def exchange() -> Reply:
            with self._client.stream("GET", address, headers={**headers, **login}) as response:
                reply = Reply(address, response.status_code, response.headers)
                reply.is_signed_in = bool(login)
                if response.is_success:
                    reply.body = _body(response, limit, deadline)
                return reply

        try:
            # The client's timeouts start afresh with each byte, so a trickle would outlast them.
            return detach(exchange).result(SECONDS)
        except httpx.TimeoutException as exc:
            raise SiteUnreachable("did not answer in time") from exc
        except TimeoutError as exc:
            raise SiteUnreachable(f"did not end within {SECONDS} seconds") from exc
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as exc:
            raise SiteUnreachable(f"cannot be reached ({str(exc).rstrip('.')})") from exc
        finally:
            self._last = time.monotonic()

    def follow(self, address: str, limit: int = 0) -> Reply:
        """The reply at the end of the redirects that stay on the site."""
        for _ in range(MOST_REDIRECTS):
            reply = self.get(address, limit=limit)
            if not reply.target or not is_same_site(reply.target, address):
                break
            address = reply.target
        return reply

    def allows(self, address: str) -> bool:
        return bool(self.robots(address).can_fetch(address, AGENT))

    def may_load(self, address: str, page: str) -> bool:
        """What a page's script asks for: from its own site, or from a public one, such as a CDN."""
        if is_same_site(address, page):
            is_in_reach = not self.rules.excludes(address)
        else:
            is_in_reach = is_public(address)
        return is_in_reach and not self.credentials.may_act(address) and self.allows(address)

    def robots(self, address: str) -> Protego:
        origin = split(address)[0]
        if origin not in self._robots:
            try:
                reply = self.get(f"{origin}/robots.txt", limit=_ROBOTS_BYTES)
                for _ in range(5):  # RFC 9309 has them followed, to other hosts too.
                    reply = self.get(reply.target, limit=_ROBOTS_BYTES) if reply.target else reply
            except Unreadable as exc:  # By RFC 9309, this forbids everything.
                raise ToolrouterError(
                    f"{origin}/robots.txt {exc}. Check the address, and that the site is up."
                ) from exc
            rules = self._robots[origin] = Protego.parse(reply.body.decode("utf-8-sig", "replace"))
            self._delay = max(self._delay, min(rules.crawl_delay(AGENT) or 0, _LONGEST_PAUSE))
        return self._robots[origin]


def _body(response: httpx.Response, limit: int, deadline: float) -> bytes:
    is_packed = response.headers.get("content-encoding", "").lower() in ("gzip", "x-gzip")
    is_cut = limit == _ROBOTS_BYTES  # RFC 9309 has the excess ignored.
    length = response.headers.get("content-length", "")
    if length.isdecimal() and int(length) > limit and not is_cut:
        raise _too_large(limit)
    body = bytearray()
    for chunk in response.iter_raw():
        body += chunk
        if len(body) > limit:
            break
        if time.monotonic() > deadline:
            raise TimeoutError
    data = _unpacked(bytes(body), limit) if is_packed and 0 < len(body) <= limit else bytes(body)
    if len(data) > limit and not is_cut:
        raise _too_large(limit)
    return data if len(data) <= limit else data[:limit].rpartition(b"\n")[0]


def unpack(data: bytes, limit: int) -> bytes:
    if len(unpacked := _unpacked(data, limit)) > limit:
        raise _too_large(limit)
    return unpacked


def _unpacked(data: bytes, limit: int) -> bytes:
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
    except (OSError, EOFError, zlib.error) as exc:
        raise Unreadable("is corrupt: it cannot be unpacked") from exc


def _too_large(limit: int) -> Unreadable:
    return Unreadable(f"is larger than {limit / 1e6:g} MB")


def _seconds(retry_after: str) -> float:
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 1
