"""Runs the widget's main journey in Firefox, over WebDriver BiDi. Needs `firefox-esr`."""

import argparse
import base64
import json
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from websockets.sync.client import connect

from tests.support import free_port, wait_until
from tests.widget.stage import REF, delta, done, ref, search, staged

ENTER, ESCAPE, DOWN, CONTROL = "\ue007", "\ue00c", "\ue015", "\ue009"
QUOTE = "## Cards\n\n1. Open your order.\n2. Wait five working days.\n\n```\nshop refund\n```"


class Tab:
    def __init__(self, socket):
        self._socket = socket
        self._send("session.new", capabilities={})
        self._id = self._send("browsingContext.getTree")["contexts"][0]["context"]

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        return json.loads(self._socket.recv(60)).get("result", {})

    def open(self, url):
        self._send("browsingContext.navigate", context=self._id, url=url, wait="complete")

    def value(self, expression):
        """`$` finds within the widget. An expression that throws gives None."""
        find = "(s) => document.querySelector('toolrouter-chat').shadowRoot.querySelector(s)"
        script = {"expression": f"(($) => {expression})({find})", "awaitPromise": True}
        reply = self._send("script.evaluate", target={"context": self._id}, **script)
        return reply.get("result", {}).get("value")

    def check(self, what, expression):
        wait_until(lambda: self.value(expression), 30)
        print("ok", what)

    def _perform(self, kind, actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self._send("input.performActions", context=self._id, actions=[source])

    def type(self, keys, held=""):
        strokes = [(kind, key) for key in keys for kind in ("keyDown", "keyUp")]
        strokes = [("keyDown", held), *strokes, ("keyUp", held)] if held else strokes
        self._perform("key", [{"type": kind, "value": key} for kind, key in strokes])

    def click(self, selector):
        box = json.loads(self.value(f"JSON.stringify($('{selector}').getBoundingClientRect())"))
        move = {"type": "pointerMove", "x": int(box["x"] + 12), "y": int(box["y"] + 12)}
        press = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._perform("pointer", [move, *press])

    def picture(self, file):
        shot = self._send("browsingContext.captureScreenshot", context=self._id)
        file.write_bytes(base64.b64decode(shot["data"]))


@contextmanager
def firefox(profile):
    port = free_port()
    line = ["firefox-esr", "--headless", "--profile", profile, "--remote-debugging-port", str(port)]

    def connected():
        with suppress(OSError):
            return connect(f"ws://127.0.0.1:{port}/session", max_size=None)

    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            with wait_until(connected) as socket:
                yield Tab(socket)
        finally:
            process.terminate()


def journey(tab, stage, pictures):
    writing = threading.Event()
    text = "It takes five days [1](/refunds#cards)."
    related = ref("Refunds", "/refunds#vouchers", "Vouchers", "At once.", quote="Never in cash.")
    choices = [{"label": "List your orders", "tool": "my_orders", "args": {}}]
    whole_text = f"{text}\n\n1. List your orders"
    stage.script = [
        search(quote=QUOTE, marks=["five working days"]),
        writing,
        delta(whole_text),
        done(whole_text, refs=[REF], related=[related], choices=choices),
    ]
    stage.options = {"search": ""}
    tab.open(stage.site)
    tab.check("the launcher is there", "!!$('.launcher')")
    tab.click(".launcher")
    tab.check("it opens with the field focused", "$('textarea').getRootNode().activeElement?.rows")
    tab.type("How long do refunds take?" + ENTER)
    tab.check("the quote comes first", "$('mark').textContent === 'five working days'")
    writing.set()
    tab.check("the answer replaces it", "!!$('.choices button') && !$('.answer li')")
    tab.click(".related summary")
    tab.check("a related section opens", "$('.related details').open")
    if pictures:
        tab.picture(pictures / "firefox-answer.png")
    tab.click(".sources a")
    tab.check("a source opens", "location.hash === '#cards' && !!$('.answer .citation')")
    tab.type(ESCAPE)
    tab.check("Escape closes it", "!$('.panel').open")
    tab.type("k", held=CONTROL)
    tab.check("Ctrl+K opens the search", "$('.search').open")
    tab.type("shiping")
    tab.check("a typo is forgiven", "$('#results b').textContent === 'Shipping'")
    if pictures:
        tab.picture(pictures / "firefox-search.png")
    tab.type(DOWN + ENTER)
    tab.check("Enter opens the section", "location.pathname === '/shipping'")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=Path, help="a folder for screenshots")
    pictures = parser.parse_args().pictures
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory() as profile,
        staged(Path(folder)) as stage,
        firefox(profile) as tab,
    ):
        journey(tab, stage, pictures)
