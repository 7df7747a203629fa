"""The browser's child process: a script that takes Chromium's path and speaks JSON lines.

Told to `open` a URL, it asks its parent to `get` each resource, and ends with the page's `html`.
"""

import base64
import json
import sys
import time
from typing import Any

from playwright.sync_api import Browser, Error, Page, Route, sync_playwright

Json = dict[str, Any]

# Block all traffic that is not routed through the parent, such as WebSockets.
_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
]
_LOADED_TYPES = ("document", "script", "stylesheet", "fetch", "xhr")
_POLL_MS, _STABLE_POLLS = 100, 3  # A page is loaded once this many polls in a row find no change.
# A page with less text than this is given this long to load more.
_MIN_TEXT_LENGTH, _LOADING_SECONDS = 40, 3.0
_MAX_WAIT_SECONDS = 8.0  # For a page that keeps changing, as one with a clock does.
_MAX_HTML_LENGTH = 20_000_000


def ask_parent(message: Json) -> Json:
    print(json.dumps(message), flush=True)
    return dict(json.loads(sys.stdin.readline()))


class Rendering:
    def __init__(self, page: Page) -> None:
        self._page, self._requests, self._seconds_in_requests = page, 0, 0.0
        self._early_result: Json = {}
        page.context.route("**/*", self._route)
        page.context.on("page", lambda _: self._stop("opens windows"))
        page.on("download", lambda _: self._stop("starts a download"))

    def _stop(self, behaviour: str) -> None:
        self._early_result = {"problem": f"has a script that {behaviour}, and was stopped"}

    def _route(self, route: Route) -> None:
        request, reply = route.request, {}
        kind, started = request.resource_type, time.monotonic()
        if kind == "document" and self._requests:
            # A script navigates away. The crawler treats that as a redirect.
            if self._is_main_frame(route) and not self._early_result:
                self._early_result = {"address": request.url, "html": ""}
        elif request.method == "GET" and kind in _LOADED_TYPES and not self._early_result:
            self._requests += 1
            reply = ask_parent({"get": request.url, "type": kind})
        self._seconds_in_requests += time.monotonic() - started
        if reply:
            body = base64.b64decode(reply["body"])
            route.fulfill(status=reply["status"], headers=reply["headers"], body=body)
        else:
            route.abort()

    def _is_main_frame(self, route: Route) -> bool:
        try:
            return route.request.frame == self._page.main_frame
        except Error:  # A window that has no frame yet.
            return False

    def read(self, url: str) -> Json:
        try:
            self._page.goto(url, wait_until="domcontentloaded", timeout=0)
            self._wait_until_stable()
            html = self._page.content()[:_MAX_HTML_LENGTH].encode(errors="replace").decode()
        except Error:
            return self._early_result or {"problem": "cannot be shown in a browser"}
        return self._early_result or {"address": self._page.url, "html": html}

    def _wait_until_stable(self) -> None:
        started = time.monotonic() - self._seconds_in_requests
        last_state, stable_polls = (0, 0), 0
        while not self._early_result:
            self._page.wait_for_timeout(_POLL_MS)
            text_length = self._page.evaluate("document.body?.innerText.length ?? 0")
            state = text_length, self._requests
            stable_polls = stable_polls + 1 if state == last_state else 0
            last_state = state
            elapsed = time.monotonic() - self._seconds_in_requests - started
            may_be_loading = text_length < _MIN_TEXT_LENGTH and elapsed <= _LOADING_SECONDS
            if elapsed > _MAX_WAIT_SECONDS or (
                stable_polls >= _STABLE_POLLS and not may_be_loading
            ):
                return


def render(browser: Browser, url: str) -> Json:
    with browser.new_context(accept_downloads=False, service_workers="block") as context:
        return Rendering(context.new_page()).read(url)


def main(path: str) -> None:
    with sync_playwright() as playwright:
        launch = playwright.chromium.launch
        try:
            browser = launch(executable_path=path, args=_FLAGS, chromium_sandbox=True)
        except Error:  # Chromium's sandbox does not work as root, or in most containers.
            browser = launch(executable_path=path, args=_FLAGS)
        sys.stdin.readline()
        answer: Json = {}
        while True:  # Until the parent kills this process or closes the pipe.
            answer = render(browser, ask_parent(answer)["open"])


if __name__ == "__main__":
    main(sys.argv[1])
