"""A site with a strict policy that embeds the widget from a real service on another origin."""

import asyncio
import html
import time
from contextlib import contextmanager
from functools import partial

import jwt
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from tests.support import ScriptedModel, make_service, running, serving
from toolrouter.events import Delta, Done, Ref, Result, Step

SECRET = "a secret that only the site and the service know"
ADMIN = "the-owners-long-token"
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
REF = Ref("Refunds", "/refunds#cards", "Refunds to a card take five working days.")
SEARCH = Step("kb_search", {"q": "refunds"}, Result(REF.snippet, [REF]))

# Runs before the page's own scripts, and notes what the widget must never cause or must do once.
WATCH = """
window.violations = [];
window.keys = [];
window.spoken = [];
addEventListener("securitypolicyviolation", (event) => violations.push(event.violatedDirective));
for (const type of ["keydown", "keypress", "keyup"]) addEventListener(type, () => keys.push(type));
addEventListener("toolrouter:ready", () => {
  const {shadowRoot} = document.querySelector("toolrouter-chat");
  const note = ({target, addedNodes}) =>
    target.role === "status" && addedNodes.forEach((node) => spoken.push(node.textContent));
  new MutationObserver((changes) => changes.forEach(note))
    .observe(shadowRoot, {childList: true, subtree: true});
});
"""
LOUD_STYLES = """
body { color: #900; font: italic 30px serif; letter-spacing: 4px; text-transform: uppercase; }
* { word-spacing: 20px !important; }
#box { height: 400px; }
"""


def token(sub, seconds=3600, secret=SECRET):
    return jwt.encode({"sub": sub, "exp": int(time.time()) + seconds}, secret)


def answer(text, kind="written", step=SEARCH, **fields):
    """The events of an answer that used one step."""
    return [step, Delta(text), Done(text, kind, step.result.refs, **fields)]


def finding(quote, marks=(), sure=True, refs=(REF,)):
    """A search's event, with the site's words to show at once."""
    step = Step("kb_search", {"q": "refunds"}, Result(quote, list(refs)))
    vars(step).update(quote=quote, marks=list(marks), sure=sure)
    return step


def ending(text, kind, **fields):
    """A last event with any fields."""
    done = Done(text, kind)
    vars(done).update(fields)
    return done


def telling(page, **fields):
    """Have `/agent/meta` say just this."""
    page.route("**/agent/meta?*", lambda route: route.fulfill(json=fields))


class Writer(ScriptedModel):
    """Gives no readable decision, so every question is searched and then answered."""

    async def decide(self, prompt):
        return ""


class Stage:
    """`script` holds the next answer's events, and `threading.Event`s at which it waits.

    With no script, the service answers by itself.
    """

    def __init__(self):
        self.url = self.site = ""
        self.reset()

    def reset(self):
        self.script, self.asked, self.left = [], [], 0
        self.lang, self.options, self.styled, self.copies = "en", {}, False, 1
        self.content, self.files = "", {}

    async def answer(self, inner, question):
        self.asked.append(question)
        if not self.script:
            return await inner(question)
        *events, ending = self.script
        try:
            for event in events:
                while hasattr(event, "is_set") and not event.is_set():  # noqa: ASYNC110
                    await asyncio.sleep(0.01)
                if not hasattr(event, "is_set"):
                    question.emit(event(question) if callable(event) else event)
        except asyncio.CancelledError:
            self.left += 1
            raise
        return ending

    async def page(self, request):
        if file := self.files.get(name := request.path_params["path"]):
            return Response(file, media_type="text/javascript" if ".js" in name else "text/html")
        options = "".join(f' data-{k}="{html.escape(v)}"' for k, v in self.options.items())
        tag = f'<script src="{self.url}/agent/widget.js"{options}></script>'
        policy = f"default-src 'none'; script-src {self.url}; connect-src {self.url}"
        policy += "; require-trusted-types-for 'script'" + "; style-src 'self'" * self.styled
        return HTMLResponse(
            f'<!doctype html><html lang="{self.lang}"><title>A site</title>'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            + '<link rel="stylesheet" href="/loud.css">' * self.styled
            + tag * self.copies
            + '<main><h1>A site</h1><button id="help">Help</button><div id="box"></div>'
            + f"{self.content}</main>",
            headers={"Content-Security-Policy": policy},
        )

    async def styles(self, request):
        return Response(LOUD_STYLES, media_type="text/css")


@contextmanager
def staged(folder, model=None, **settings):
    stage = Stage()
    routes = [Route("/loud.css", stage.styles), Route("/{path:path}", stage.page)]
    with running(Starlette(routes=routes)) as stage.site:
        usual = {"origins": [stage.site], "identity_secret": SECRET}
        stage.service = make_service(folder, model, **usual | settings)
        stage.service.answer = partial(stage.answer, stage.service.answer)
        with serving(stage.service) as stage.url:
            yield stage


def ask(page, question="How long do refunds take?"):
    """Type a question into the widget, and give the turn that it starts."""
    page.evaluate("toolrouter.open()")
    page.locator(".composer textarea").fill(question)
    page.keyboard.press("Enter")
    return page.locator(".turn").last


def answered(page, question="How long do refunds take?"):
    """Ask through the script API, and give the finished turn."""
    page.evaluate("question => toolrouter.ask(question)", question)
    return page.locator(".turn").last


def press(within, name, **how):
    within.get_by_role("button", name=name, exact=True).click(**how)
