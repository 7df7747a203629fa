"""A browser in a child process. It has no network: the crawler fetches for it, by its own rules."""

import base64
import importlib.util
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
import psutil

from toolrouter.errors import ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.fetch import MOST_REDIRECTS, Fetcher, Reply
from toolrouter.ingest.outcomes import Unreadable
from toolrouter.ingest.threads import detach

SECONDS = 20  # For one page, the time of its requests aside.
MEMORY = 2**30  # For any one of the browser's processes.
_START_SECONDS, _MOST_SECONDS = 60, 300
_MOST_REQUESTS, _CACHED = 300, 50_000_000
_NAMES = ("chromium", "chromium-browser", "google-chrome", "microsoft-edge")
_INSTALL = 'run `pip install ".[render]"` in the clone'
_ON_A_MAC = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
_VARIABLES = ("PATH", "PYTHONPATH", "SYSTEMROOT", "LD_LIBRARY_PATH")
_PASSED_ON = ("content-type", "access-control-allow-origin", "access-control-allow-credentials")


def _chromium() -> str | None:
    return next(filter(None, map(shutil.which, (*_NAMES, _ON_A_MAC))), None)


def what_is_missing() -> str:
    steps = [] if importlib.util.find_spec("playwright") else [_INSTALL]
    return " and ".join(steps if _chromium() else [*steps, "install Chromium"])


class Browser:
    """Started by the first page that needs it."""

    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._child: subprocess.Popen[bytes] | None = None
        self._cache: dict[str, Reply] = {}  # Every page of a site loads the same scripts.
        self._seconds = 0.0  # Left to the current page.
        self._failure = ""

    def render(self, shell: Reply) -> tuple[str, str]:
        """The address that the page ends at, and its HTML. Raises `Unreadable`."""
        self._start()
        self._seconds, until = SECONDS, time.monotonic() + _MOST_SECONDS
        try:
            message = self._ask({"open": shell.address})
            for _ in range(_MOST_REQUESTS):
                if "get" not in message or time.monotonic() > until:
                    break
                message = self._ask(self._answer(message["get"], message["type"], shell))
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
            script = Path(__file__).with_name("converters") / "browser.py"
            # The site's scripts run there, so it gets none of the owner's secrets.
            kept = {key: os.environ[key] for key in _VARIABLES if key in os.environ}
            self._child = subprocess.Popen(
                [sys.executable, "-P", str(script), str(_chromium())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=kept | dict.fromkeys(("HOME", "TMPDIR", "TEMP"), self._folder.name),
            )
            self._seconds = _START_SECONDS
            try:
                self._ask({})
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

    def _ask(self, message: Json) -> Json:
        child = self._child

        def exchange() -> bytes:
            assert child and child.stdin and child.stdout
            child.stdin.write(orjson.dumps(message) + b"\n")
            child.stdin.flush()
            return child.stdout.readline()

        answer = detach(exchange)
        while not answer.done():
            started = time.monotonic()
            wait([answer], 0.2)
            self._seconds -= time.monotonic() - started
            if self._seconds < 0:
                raise Unreadable("has a script that does not end, and was stopped")
            if not answer.done() and max(map(_memory, self._processes()), default=0) > MEMORY:
                raise Unreadable("has a script that takes too much memory, and was stopped")
        if answer.exception() or not answer.result():
            raise Unreadable("made the browser fail")
        found: Json = orjson.loads(answer.result())
        return found

    def _answer(self, address: str, kind: str, shell: Reply) -> Json:
        is_the_page = kind == "document" and address == shell.address.partition("#")[0]
        reply = shell if is_the_page else self._cache.get(address)
        if reply is None and (reply := self._fetch(address, shell.address)) is None:
            return {}
        is_shared = kind in ("script", "stylesheet")
        if is_shared and sum(len(each.body) for each in self._cache.values()) < _CACHED:
            self._cache[address] = reply
        headers = {name: reply.headers[name] for name in _PASSED_ON if name in reply.headers}
        body = base64.b64encode(reply.body).decode()
        return {"status": reply.status, "headers": headers, "body": body}

    def _fetch(self, address: str, page: str) -> Reply | None:
        with suppress(Unreadable, ToolrouterError, ValueError, OSError):
            for _ in range(MOST_REDIRECTS):
                if not self._fetcher.may_load(address, page):
                    break
                reply = self._fetcher.get(address, {"Accept": "*/*"})
                if not reply.target:
                    return reply
                address = reply.target
        return None


def _memory(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0
