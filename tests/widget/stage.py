"""A site with a strict CSP that embeds the widget from a real service on another origin.

A test may script the events of the next answer. They are sent in the wire format of docs/http.md,
so the widget is tested against that contract, whatever the service would have decided.
"""

import asyncio
import html
import json
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import jwt
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Route

from tests.support import ScriptedModel, health, make_service, running, wait_until
from toolrouter.application import build_app
from toolrouter.language.catalogue import Catalogue

SECRET = "a secret that only the site and the service know"
ADMIN = "the-owners-long-token"
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
QUESTION = "How long do refunds take?"
CATALOGUE = Catalogue()

# Runs before the page's own scripts. It records CSP violations, the key events that reach the
# page, and what the widget announces to screen readers.
RECORDER = """
window.violations = [];
window.keys = [];
window.spoken = [];
addEventListener("securitypolicyviolation", (event) => violations.push(event.violatedDirective));
for (const type of ["keydown", "keypress", "keyup"]) addEventListener(type, () => keys.push(type));
addEventListener("toolrouter:ready", () => {
  const {shadowRoot} = document.querySelector("toolrouter-chat");
  const record = ({target, addedNodes}) =>
    target.role === "status" && addedNodes.forEach((node) => spoken.push(node.textContent));
  new MutationObserver((changes) => changes.forEach(record))
    .observe(shadowRoot, {childList: true, subtree: true});
});
"""
LOUD_STYLES = """
body { color: #900; font: italic 30px serif; letter-spacing: 4px; text-transform: uppercase; }
* { word-spacing: 20px !important; }
#box { height: 400px; }
"""


def say(key, language="en", **values):
    """One of the widget's messages."""
    return CATALOGUE.say(f"widget.{key}", language, **values)


def token(sub, seconds=3600, secret=SECRET):
    return jwt.encode({"sub": sub, "exp": int(time.time()) + seconds}, secret)


def ref(title, url, heading="", snippet="", **fields):
    return {"title": title, "url": url, "heading": heading, "snippet": snippet, **fields}


REF = ref("Refunds", "/refunds#cards", "Cards", "Refunds to a card take five working days.")


def step(tool, args=None, text="", refs=(), ok=True, **fields):
    event = {"type": "tool", "tool": tool, "args": args or {}, "text": text, "refs": list(refs)}
    return event | {"ok": ok, **fields}


def search(refs=(REF,), q=QUESTION, **fields):
    """A search's event. Its `quote`, if it has one, is shown at once."""
    return step("kb_search", {"q": q}, REF["snippet"], refs, **fields)


def delta(text):
    return {"type": "delta", "text": text}


def done(text, kind="written", refs=(), **fields):
    return {"type": "done", "text": text, "kind": kind, "refs": list(refs), **fields}


def answer(text, kind="written", after=None, **fields):
    """The events of an answer that used one step, by default a search, and all of its refs."""
    first = after or search()
    return [first, delta(text), done(text, kind, **{"refs": first["refs"]} | fields)]


def never():
    """In a script, a point at which the stream stays open and silent."""
    return threading.Event()


def mock_meta(page, **fields):
    """Have `/agent/meta` reply with just these fields."""
    page.route("**/agent/meta?*", lambda route: route.fulfill(json=fields))


class Writer(ScriptedModel):
    """Gives no readable decision, so every question is searched and then answered."""

    async def decide(self, prompt):
        return ""


@dataclass
class ChatRequest:
    """A request that `/agent/chat` accepted, with the `id` and `session` that its reply gave."""

    body: dict
    visitor: str | None
    id: str
    session: str


class Stage:
    """The embedding site, and a layer in front of the service that records and scripts answers.

    `script` holds the next answer's events, and `threading.Event`s at which the stream waits.
    With no script, the service answers.
    """

    def __init__(self, service):
        self.service = service
        self._app = build_app(service)
        self.url = self.site = ""
        self.reset()

    def reset(self):
        self.script = []
        self.asked = []
        self.disconnects = 0
        self.lang = "en"
        self.options = {}  # The tag's `data-` attributes.
        self.loud_styles = False
        self.tag_count = 1
        self.content = ""
        self.files = {}

    async def __call__(self, scope, receive, send):
        if (scope.get("method"), scope.get("path")) != ("POST", "/agent/chat"):
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        raw_body = await request.body()
        unread = [{"type": "http.request", "body": raw_body}]
        has_meta = False

        async def receive_again():
            return unread.pop() if unread else await receive()

        async def record_and_send(message):
            nonlocal has_meta
            _, prefix, data = message.get("body", b"").partition(b"data: ")
            if prefix and not has_meta:
                has_meta = True
                self._record(request, json.loads(raw_body), json.loads(data.splitlines()[0]))
            await send(message)

        app = self._scripted_reply(json.loads(raw_body)) if self.script else self._app
        return await app(scope, receive_again, record_and_send)

    def _record(self, request, body, meta):
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        claims = jwt.decode(bearer, options={"verify_signature": False}) if "." in bearer else {}
        self.asked.append(ChatRequest(body, claims.get("sub"), meta["id"], meta["session"]))

    def _scripted_reply(self, body):
        number = len(self.asked)
        session = body.get("session") or f"session-{number}"
        meta = {"type": "meta", "text": "scripted", "id": f"answer-{number}", "session": session}

        async def stream(events):
            try:
                for event in events:
                    if isinstance(event, threading.Event):
                        while not event.is_set():  # noqa: ASYNC110
                            await asyncio.sleep(0.01)
                    else:
                        fields = meta | event if event["type"] == "meta" else event
                        yield f"data: {json.dumps(fields)}\n\n"
            except asyncio.CancelledError:
                self.disconnects += 1
                raise

        headers = {"Access-Control-Allow-Origin": "*", "Content-Type": "text/event-stream"}
        return StreamingResponse(stream([meta, *self.script]), headers=headers)

    async def page(self, request):
        name = request.path_params["path"]
        if name == "loud.css":
            return Response(LOUD_STYLES, media_type="text/css")
        if name in self.files:
            media_type = "text/javascript" if name.endswith(".js") else "text/html"
            return Response(self.files[name], media_type=media_type)

        options = [f'data-{key}="{html.escape(value)}"' for key, value in self.options.items()]
        tag = f'<script src="{self.url}/agent/widget.js" {" ".join(options)}></script>'
        policy = f"default-src 'none'; script-src {self.url}; connect-src {self.url}"
        policy += "; require-trusted-types-for 'script'"
        styles = ""
        if self.loud_styles:
            policy += "; style-src 'self'"
            styles = '<link rel="stylesheet" href="/loud.css">'
        return HTMLResponse(
            f'<!doctype html><html lang="{self.lang}"><title>A site</title>'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"{styles}{tag * self.tag_count}"
            '<main><h1>A site</h1><button id="help">Help</button><div id="box"></div>'
            f"{self.content}</main>",
            headers={"Content-Security-Policy": policy},
        )


@contextmanager
def staged(folder, model=None, **settings):
    async def page(request):
        return await stage.page(request)

    with running(Starlette(routes=[Route("/{path:path}", page)])) as site:
        defaults = {"origins": [site], "identity_secret": SECRET, "answers": "written"}
        stage = Stage(make_service(folder, model, **defaults | settings))
        stage.site = site
        with running(stage) as stage.url:
            wait_until(lambda: not health(stage.url)["indexing"])
            yield stage


def ask(page, question=QUESTION):
    """Type a question into the widget, and return the turn that it starts."""
    page.evaluate("toolrouter.open()")
    page.locator(".composer textarea").fill(question)
    page.keyboard.press("Enter")
    return page.locator(".turn").last


def answered(page, question=QUESTION):
    """Ask through the script API, and return the finished turn."""
    page.evaluate("question => toolrouter.ask(question)", question)
    return page.locator(".turn").last


def named_button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def press(within, name, **options):
    named_button(within, name).click(**options)
