"""The crawler's HTTP client: one request at a time, obeying robots.txt and `Retry-After`."""

import gzip
import io
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from threading import Event

import httpx
from protego import Protego

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.ingest.crawl.login import Credentials
from toolrouter.ingest.crawl.urls import resolve, split_origin
from toolrouter.ingest.outcomes import USER_AGENT, Unreadable
from toolrouter.ingest.threads import Stopped, run_in_daemon_thread
from toolrouter.search.visibility import Rules
from toolrouter.version import VERSION

MAX_REDIRECTS = 8
TIMEOUT_SECONDS = 30  # For one whole response.
_MAX_ATTEMPTS = 4
_MAX_PAUSE_SECONDS = 120
_MAX_ROBOTS_BYTES = 2**21


class SiteUnreachable(Unreadable):
    """The server or the network failed, so other pages are likely to fail too."""


@dataclass
class Response:
    url: str
    status: int
    headers: httpx.Headers
    body: bytes

    @property
    def redirect(self) -> str | None:
        moved = self.status in (301, 302, 303, 307, 308) and "location" in self.headers
        return resolve(self.url, self.headers["location"]) if moved else None

    @property
    def content_type(self) -> str:
        return str(self.headers.get("content-type", "")).lower()

    @property
    def error(self) -> str:
        return f"answered {self.status} {httpx.codes.get_reason_phrase(self.status)}".rstrip()


class Fetcher:
    def __init__(self, settings: Settings, stop: Event) -> None:
        self.credentials, self.rules, self._stop = Credentials(settings), Rules.of(settings), stop
        self._limit = int(settings.max_page_mb * 1e6)
        self._delay = settings.crawl_delay
        self._backoff = 0.0  # Grows while the site answers 429.
        self._last_request = 0.0
        self._robots: dict[str, Protego] = {}
        headers = {
            "User-Agent": f"{USER_AGENT}/{VERSION}",
            "Accept": "text/html, */*;q=0.8",
            "Accept-Encoding": "gzip",
        }
        try:
            self._client = httpx.Client(headers=headers, timeout=TIMEOUT_SECONDS / 2)
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as exc:
            raise ToolrouterError(f"Check the proxy and certificate variables: {exc}") from exc

    def close(self) -> None:
        self._client.close()

    def get(self, url: str, limit: int = 0, headers: Mapping[str, str] = {}) -> Response:
        """Fetch one URL without following redirects, retrying on 429. Raises `Unreadable`."""
        pause = 0.0
        for attempt in range(_MAX_ATTEMPTS):
            due = self._last_request + max(pause, self._delay, self._backoff)
            if self._stop.wait(due - time.monotonic()):
                raise Stopped
            response = self._get(url, headers, limit or self._limit)
            retry_after = response.headers.get("retry-after", "")
            if response.status != 429 and not (response.status == 503 and retry_after):
                self._backoff *= 0.8
                break
            self._backoff = min(max(self._backoff * 2, 0.25), 10)
            pause = _retry_seconds(retry_after) if retry_after else 2**attempt
            if pause > _MAX_PAUSE_SECONDS:
                raise ToolrouterError(f"The site asks for a pause of {pause:.0f} s. Try later.")
        if response.status >= 500 or response.status in (408, 429):
            raise SiteUnreachable(response.error)
        return response

    def _get(self, url: str, headers: Mapping[str, str], limit: int) -> Response:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        login = self.credentials.headers(url)

        def exchange() -> Response:
            with self._client.stream("GET", url, headers={**headers, **login}) as stream:
                body = _read_body(stream, limit, deadline) if stream.is_success else b""
                return Response(url, stream.status_code, stream.headers, body)

        try:
            # httpx restarts its timeout with each byte, so a slow response could run forever.
            return run_in_daemon_thread(exchange).result(TIMEOUT_SECONDS)
        except httpx.TimeoutException as exc:
            raise SiteUnreachable("did not answer in time") from exc
        except TimeoutError as exc:
            raise SiteUnreachable(f"did not end within {TIMEOUT_SECONDS} seconds") from exc
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as exc:
            raise SiteUnreachable(f"cannot be reached ({str(exc).rstrip('.')})") from exc
        finally:
            self._last_request = time.monotonic()

    def follow(
        self,
        url: str,
        may_follow: Callable[[str], bool],
        limit: int = 0,
        headers: Mapping[str, str] = {},
    ) -> Response:
        """Fetch a URL, and follow its redirects for as long as `may_follow` accepts them."""
        for _ in range(MAX_REDIRECTS):
            response = self.get(url, limit, headers)
            if not response.redirect or not may_follow(response.redirect):
                break
            url = response.redirect
        return response

    def may_fetch(self, url: str) -> bool:
        """Whether robots.txt allows a page's resource, and fetching it seems to change nothing."""
        return not self.credentials.may_change_data(url) and self.robots_allow(url)

    def robots_allow(self, url: str) -> bool:
        return bool(self.robots(url).can_fetch(url, USER_AGENT))

    def robots(self, url: str) -> Protego:
        origin = split_origin(url)[0]
        if origin not in self._robots:
            try:
                # RFC 9309 says to follow redirects, even to other hosts.
                response = self.follow(f"{origin}/robots.txt", lambda _: True, _MAX_ROBOTS_BYTES)
            except Unreadable as exc:  # RFC 9309 says not to crawl when robots.txt fails.
                raise ToolrouterError(
                    f"{origin}/robots.txt {exc}. Check the address, and that the site is up."
                ) from exc
            self._robots[origin] = Protego.parse(response.body.decode("utf-8-sig", "replace"))
            site_delay = self._robots[origin].crawl_delay(USER_AGENT) or 0
            self._delay = max(self._delay, min(site_delay, _MAX_PAUSE_SECONDS))
        return self._robots[origin]


def _read_body(stream: httpx.Response, limit: int, deadline: float) -> bytes:
    # RFC 9309 says to ignore the rest of a long robots.txt.
    may_truncate = limit == _MAX_ROBOTS_BYTES
    length = stream.headers.get("content-length", "")
    if length.isdecimal() and not may_truncate:
        check_size(int(length), limit)
    body = bytearray()
    for chunk in stream.iter_raw():  # httpx would decompress without any limit on size.
        body += chunk
        if len(body) > limit:
            break
        if time.monotonic() > deadline:
            raise TimeoutError
    is_gzip = stream.headers.get("content-encoding", "").lower() in ("gzip", "x-gzip")
    data = gunzip(bytes(body), limit) if is_gzip and 0 < len(body) <= limit else bytes(body)
    if may_truncate and len(data) > limit:
        return data[:limit].rpartition(b"\n")[0]
    check_size(len(data), limit)
    return data


def gunzip(data: bytes, limit: int) -> bytes:
    """Decompress at most `limit` + 1 bytes, so that the caller can tell if there were more."""
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
    except (OSError, EOFError, zlib.error) as exc:
        raise Unreadable("is corrupt: it cannot be unpacked") from exc


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Unreadable(f"is larger than {limit / 1e6:g} MB")


def _retry_seconds(retry_after: str) -> float:
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 1
