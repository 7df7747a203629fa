import pytest
from playwright.sync_api import expect

from tests.widget.stage import WATCH, Writer, staged

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def shared_stage(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("stage"), Writer()) as stage:
        yield stage


@pytest.fixture
def stage(shared_stage):
    shared_stage.reset()
    return shared_stage


@pytest.fixture
def visit(browser):
    """Opens an address in a fresh profile. Any script error or policy violation fails the test."""
    pages, errors = [], []

    def open_page(address, before="", **device):
        page = browser.new_context(**device).new_page()
        pages.append(page)
        page.requests = []
        page.on("request", lambda request: page.requests.append(request))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        page.add_init_script(WATCH + before)
        page.goto(address)
        return page

    yield open_page
    for page in pages:
        errors += page.evaluate("window.violations ?? []")
        page.context.close()
    assert errors == []
