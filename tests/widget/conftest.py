import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from tests.support import health, running, wait_until
from tests.widget.stage import RECORDER, Writer, staged
from toolrouter.application import build_app
from toolrouter.assembly import assemble
from toolrouter.config import load

TIMEOUT_MS = 90_000
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="module")
def shared_stage(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("stage"), Writer()) as stage:
        yield stage


@pytest.fixture
def stage(shared_stage):
    shared_stage.reset()
    return shared_stage


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The URL of the demo, mounted below another site."""
    settings = {"model": "none", "embedder": "none", "quota": "none"}
    service = assemble(load(data=tmp_path_factory.mktemp("demo"), demo=True, **settings))
    with running(Starlette(routes=[Mount("/help", build_app(service))])) as url:
        wait_until(lambda: (state := health(f"{url}/help"))["pages"] and not state["indexing"])
        yield f"{url}/help"


def new_tab(browser, init_script="", **device):
    """A tab in a fresh profile, which records its requests, script errors and CSP violations."""
    page = browser.new_context(**device).new_page()
    page.set_default_timeout(TIMEOUT_MS)
    page.requests = []
    page.errors = []

    def record_violation(message):
        if "Security Policy" in message.text:
            page.errors.append(message.text)

    page.on("request", lambda request: page.requests.append(request))
    page.on("pageerror", lambda error: page.errors.append(error.message))
    page.on("console", record_violation)
    page.add_init_script(RECORDER + init_script)
    return page


@pytest.fixture(scope="module")
def shared_tab(browser):
    """A new profile takes longer than most tests, so those that need no special one share this."""
    return new_tab(browser, reduced_motion="reduce")


@pytest.fixture
def visit(browser, shared_tab):
    """Opens a URL with nothing stored. Any script error or CSP violation fails the test."""
    pages = []

    def open_page(url, init_script="", **device):
        page = new_tab(browser, init_script, **device) if init_script or device else shared_tab
        pages.append(page)
        page.requests.clear()
        page.errors.clear()
        page.goto(url)
        return page

    yield open_page
    errors = []
    for page in set(pages):
        errors += page.evaluate("window.violations ?? []") + page.errors
        if page is shared_tab:
            page.unroute_all(behavior="ignoreErrors")  # A request may still be on its way.
            # This runs after the widget's own listener, which stores an answer that was cut off.
            page.evaluate("onpagehide = () => { sessionStorage.clear(); localStorage.clear(); }; 0")
            page.goto("about:blank")
        else:
            page.context.close()
    assert errors == []
