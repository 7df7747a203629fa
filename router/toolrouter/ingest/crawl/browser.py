"""Rendering pages that need JavaScript, in a browser in a child process.

The browser has no network access. The crawler makes its requests for it, so that robots.txt and
`exclude` apply to them.
"""

import base64
import importlib.util
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from socket import getaddrinfo
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import orjson
import psutil

from toolrouter.errors import ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.crawl.fetch import Fetcher, Response
from toolrouter.ingest.crawl.urls import (
    is_same_site,
)
from toolrouter.ingest.outcomes import Unreadable
from toolrouter.ingest.threads import run_in_daemon_thread

PAGE_SECONDS = 20  # For one page, not counting the time spent on its requests.
_MAX_MEMORY = 2**30  # For any one of the browser's processes.
_START_SECONDS, _MAX_TOTAL_SECONDS = 60, 300
_MAX_REQUESTS, _MAX_CACHE_BYTES = 300, 50_000_000
_PROGRAM_NAMES = ("chromium", "chromium-browser", "google-chrome", "microsoft-edge")
_INSTALL = 'run `pip install ".[render]"` in the clone'
_MACOS_PROGRAM = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
_INHERITED_VARIABLES = ("PATH", "PYTHONPATH", "SYSTEMROOT", "LD_LIBRARY_PATH")
_FORWARDED_HEADERS = (
    "content-type",
    "access-control-allow-origin",
    "access-control-allow-credentials",
)


def _chromium() -> str | None:
    return next(filter(None, map(shutil.which, (*_PROGRAM_NAMES, _MACOS_PROGRAM))), None)


def missing_requirements() -> str:
    """What the owner must install before pages can be rendered, if anything."""
    steps = [] if importlib.util.find_spec("playwright") else [_INSTALL]
    if not _chromium():
        steps.append("install Chromium")
    return " and ".join(steps)


class Browser:
    """The child process, started when the first page needs it."""

    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._child: subprocess.Popen[bytes] | None = None
        self._cache: dict[str, Response] = {}  # Every page of a site loads the same scripts.
        self._seconds_left = 0.0
        self._failure = ""  # Why it did not start. It is not tried again.

    def render(self, shell: Response) -> tuple[str, str]:
        """Run the scripts of `shell`, the page as fetched, and return its final URL and HTML."""
        self._start()
        self._seconds_left, deadline = PAGE_SECONDS, time.monotonic() + _MAX_TOTAL_SECONDS
        try:
            message = self._exchange({"open": shell.url})
            for _ in range(_MAX_REQUESTS):
                if "get" not in message or time.monotonic() > deadline:
                    break
                reply = self._answer_request(message["get"], message["type"], shell)
                message = self._exchange(reply)
            if "get" in message:
                raise Unreadable("makes requests without end, and was stopped")
        except BaseException:
            self.close()
            raise
        if "problem" in message:
            raise Unreadable(message["problem"])
        return message["address"], message["html"]

    def close(self) -> None:
        if self._child:
            for process in self._processes():
                with suppress(psutil.Error):
                    process.kill()
            with suppress(OSError), self._child:
                self._child = None
            self._folder.cleanup()

    def _start(self) -> None:
        if not self._child and not self._failure:
            self._folder = TemporaryDirectory(ignore_cleanup_errors=True)
            script = Path(__file__).with_name("browser_process.py")
            # The site's scripts run in this process, so it gets no variable that may hold a secret.
            kept = {key: os.environ[key] for key in _INHERITED_VARIABLES if key in os.environ}
            self._child = subprocess.Popen(
                [sys.executable, "-P", str(script), str(_chromium())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=kept | dict.fromkeys(("HOME", "TMPDIR", "TEMP"), self._folder.name),
            )
            self._seconds_left = _START_SECONDS
            try:
                self._exchange({})
            except Unreadable:
                self.close()
                self._failure = f"needs a browser, and {_chromium()} does not start"
        if self._failure:
            raise Unreadable(self._failure)

    def _processes(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            assert self._child
            child = psutil.Process(self._child.pid)
            return [child, *child.children(recursive=True)]
        return []

    def _exchange(self, message: Json) -> Json:
        """Send a message and wait for the reply, enforcing the limits on time and memory."""
        child = self._child

        def exchange() -> bytes:
            assert child and child.stdin and child.stdout
            child.stdin.write(orjson.dumps(message) + b"\n")
            child.stdin.flush()
            return child.stdout.readline()

        answer = run_in_daemon_thread(exchange)
        while not answer.done():
            started = time.monotonic()
            wait([answer], 0.2)
            self._seconds_left -= time.monotonic() - started
            if self._seconds_left < 0:
                raise Unreadable("has a script that does not end, and was stopped")
            if not answer.done() and max(map(_memory, self._processes()), default=0) > _MAX_MEMORY:
                raise Unreadable("has a script that takes too much memory, and was stopped")
        if answer.exception() or not answer.result():
            raise Unreadable("made the browser fail")
        found: Json = orjson.loads(answer.result())
        return found

    def _answer_request(self, url: str, kind: str, shell: Response) -> Json:
        """Fetch what the browser asks for. An empty reply blocks the request."""
        is_the_page = kind == "document" and url == shell.url.partition("#")[0]
        response = shell if is_the_page else self._cache.get(url) or self._fetch(url, shell.url)
        if response is None:
            return {}
        cached_bytes = sum(len(cached.body) for cached in self._cache.values())
        if kind in ("script", "stylesheet") and cached_bytes < _MAX_CACHE_BYTES:
            self._cache[url] = response
        headers = {
            name: text for name, text in response.headers.items() if name in _FORWARDED_HEADERS
        }
        body = base64.b64encode(response.body).decode()
        return {"status": response.status, "headers": headers, "body": body}

    def _fetch(self, url: str, page: str) -> Response | None:
        with suppress(Unreadable, ToolrouterError, ValueError, OSError):
            if self._may_load(page, url):
                may_follow = partial(self._may_load, page)
                response = self._fetcher.follow(url, may_follow, headers={"Accept": "*/*"})
                return None if response.redirect else response
        return None

    def _may_load(self, page: str, url: str) -> bool:
        """A page may load from its own site, or from a public one such as a CDN."""
        fetcher = self._fetcher
        is_allowed = not fetcher.rules.excludes(url) if is_same_site(url, page) else _is_public(url)
        return is_allowed and fetcher.may_fetch(url)


def _memory(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _is_public(url: str) -> bool:
    """Whether the host is on the internet. HTTPS is required, to defeat DNS rebinding."""
    parts = urlsplit(url)
    if parts.scheme != "https":
        return False
    return all(ip_address(found[4][0]).is_global for found in getaddrinfo(parts.hostname, None))
