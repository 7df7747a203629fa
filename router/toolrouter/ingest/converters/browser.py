"""Run as a script, with a browser's path. It speaks JSON, a line at a time.

Told to `open` an address, it asks to `get` each thing that the page loads, then gives its `html`.
"""

import base64
import json
import sys
import time
from typing import Any

from playwright.sync_api import Browser, Error, Page, Route, sync_playwright

Json = dict[str, Any]

# Whatever is not routed through the parent, such as a WebSocket, leads nowhere.
_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
]
_LOADED = ("document", "script", "stylesheet", "fetch", "xhr")
_GLANCE_MS, _STEADY = 100, 3  # A page is done when so many glances find nothing new.
_LITTLE, _PATIENCE = 40, 3.0  # With fewer characters it may be loading, and gets so many seconds.
_LONGEST_WAIT = 8.0  # For a page that keeps changing, as one with a clock does.
_MOST_CHARACTERS = 20_000_000


def ask(message: Json) -> Json:
    print(json.dumps(message), flush=True)
    return dict(json.loads(sys.stdin.readline()))


class Rendering:
    def __init__(self, page: Page) -> None:
        self._page, self._requests, self._waited = page, 0, 0.0
        self._ending: Json = {}
        page.context.route("**/*", self._route)
        page.context.on("page", lambda _: self._stop("opens windows"))
        page.on("download", lambda _: self._stop("starts a download"))

    def _stop(self, deed: str) -> None:
        self._ending = {"problem": f"has a script that {deed}, and was stopped"}

    def _route(self, route: Route) -> None:
        request, reply = route.request, {}
        kind, started = request.resource_type, time.monotonic()
        if kind == "document" and self._requests:
            if self._is_ours(route) and not self._ending:  # The crawler decides whether to follow.
                self._ending = {"address": request.url, "html": ""}
        elif request.method == "GET" and kind in _LOADED and not self._ending:
            self._requests += 1
            reply = ask({"get": request.url, "type": kind})
        self._waited += time.monotonic() - started
        if reply:
            body = base64.b64decode(reply["body"])
            route.fulfill(status=reply["status"], headers=reply["headers"], body=body)
        else:
            route.abort()

    def _is_ours(self, route: Route) -> bool:
        try:
            return route.request.frame == self._page.main_frame
        except Error:  # A window that has no frame yet.
            return False

    def read(self, address: str) -> Json:
        try:
            self._page.goto(address, wait_until="domcontentloaded", timeout=0)
            self._settle()
            html = self._page.content()[:_MOST_CHARACTERS].encode(errors="replace").decode()
        except Error:
            return self._ending or {"problem": "cannot be shown in a browser"}
        return self._ending or {"address": self._page.url, "html": html}

    def _settle(self) -> None:
        started, last, steady = time.monotonic() - self._waited, (0, 0), 0
        while not self._ending:
            self._page.wait_for_timeout(_GLANCE_MS)
            now = self._page.evaluate("document.body?.innerText.length ?? 0"), self._requests
            steady, last = steady + 1 if now == last else 0, now
            spent = time.monotonic() - self._waited - started
            is_done = steady >= _STEADY and (now[0] >= _LITTLE or spent > _PATIENCE)
            if is_done or spent > _LONGEST_WAIT:
                return


def render(browser: Browser, address: str) -> Json:
    with browser.new_context(accept_downloads=False, service_workers="block") as context:
        return Rendering(context.new_page()).read(address)


def main(path: str) -> None:
    with sync_playwright() as playwright:
        launch = playwright.chromium.launch
        try:
            browser = launch(executable_path=path, args=_FLAGS, chromium_sandbox=True)
        except Error:  # It has no sandbox as root, or in most containers.
            browser = launch(executable_path=path, args=_FLAGS)
        sys.stdin.readline()
        answer: Json = {}
        while True:  # Until the parent ends it, or closes the pipe.
            answer = render(browser, ask(answer)["open"])


if __name__ == "__main__":
    main(sys.argv[1])
