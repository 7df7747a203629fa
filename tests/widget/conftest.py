import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from tests.support import health, running, wait_until
from tests.widget.stage import WATCH, Writer, staged
from toolrouter.app import build_app
from toolrouter.assembly import assemble
from toolrouter.config import load

expect.set_options(timeout=90_000)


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
    """The demo, mounted below another site."""
    plain = {"model": "none", "embedder": "none", "quota": "none"}
    service = assemble(load(data=tmp_path_factory.mktemp("demo"), demo=True, **plain))
    with running(Starlette(routes=[Mount("/help", build_app(service))])) as url:
        wait_until(lambda: (state := health(f"{url}/help"))["pages"] and not state["indexing"])
        yield f"{url}/help"


def watched(browser, before="", **device):
    """A tab in a fresh profile, which notes its requests, script errors and policy violations."""
    page = browser.new_context(**device).new_page()
    page.set_default_timeout(90_000)
    requests, errors = page.requests, page.errors = [], []
    page.on("request", lambda request: requests.append(request))
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
    page.add_init_script(WATCH + before)
    return page


@pytest.fixture(scope="module")
def usual_tab(browser):
    """A profile costs more than most tests do, so those that need no special one share this."""
    return watched(browser, reduced_motion="reduce")


@pytest.fixture
def visit(browser, usual_tab):
    """Opens an address with nothing stored. Any script error or policy violation fails the test."""
    pages = []

    def open_page(address, before="", **device):
        pages.append(watched(browser, before, **device) if before or device else usual_tab)
        pages[-1].requests.clear()
        pages[-1].errors.clear()
        pages[-1].goto(address)
        return pages[-1]

    yield open_page
    errors = [e for page in pages for e in page.evaluate("window.violations ?? []") + page.errors]
    for page in pages:
        if page is usual_tab:
            page.unroute_all(behavior="ignoreErrors")  # A request may still be on its way.
            # After the widget's own listener, which stores an answer that was cut.
            page.evaluate("onpagehide = () => { sessionStorage.clear(); localStorage.clear(); }; 0")
            page.goto("about:blank")
        else:
            page.context.close()
    assert errors == []
