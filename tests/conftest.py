import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support")
# Each new profile otherwise starts processes for an address bar that nobody sees.
IDLE = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton,"
    "PreloadTopChromeWebUI,SpareRendererForSitePerProcess,RenderDocument,PaintHolding"
)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI has every program, so a skip there is a test that silently stopped running."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def own_settings(monkeypatch, tmp_path, tmp_path_factory):
    """Keep the developer's variables and settings file out of the tests."""
    for name in [name for name in os.environ if name.startswith("TOOLROUTER_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("user-data")))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def browser():
    """Chromium, for one module: Playwright keeps an event loop that async tests cannot share."""
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[f"--disable-features={IDLE}"])
