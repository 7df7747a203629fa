"""Pages that are empty without JavaScript: read from their Markdown, or in a real browser."""

import shutil
from pathlib import Path

import psutil
import pytest

from tests.ingest.sites import Site, html
from toolrouter.ingest.crawl import browser

MODULES = Path(__file__).parents[3] / "node_modules"
SHELL = "<title>Kettles</title><body><div id=app></div>"
WORDS = "Descale the kettle every six weeks, or monthly in hard water."
needs_browser = pytest.mark.skipif(
    bool(browser.missing_requirements()), reason="There is no browser"
)


def plain(text, kind="text/plain"):
    return 200, {"Content-Type": kind}, text


def library(path):
    if not (MODULES / path).exists():
        pytest.skip("Run `npm install --no-save --no-package-lock docsify@4 react@18 react-dom@18`")
    return plain((MODULES / path).read_bytes(), "text/javascript")


def cited(index, question):
    return index.search.search(question)[0].ref.url


def test_a_markdown_version_is_cited_at_its_html_pages_url(site, index):
    shell = f"{SHELL}<script></script>"
    site.pages = dict.fromkeys(["/", "/care", "/lids"], shell) | {
        "/llms.txt": plain(
            "# Kettles\n- [Care](/care.md): how\n- [Jugs](/jugs.md)\n- [Cords](/cords.md)"
        ),
        "/llms-full.txt": plain(f"# Home\nSource: {site.url}/\n\nSee [the lids](/lids.md)."),
        "/care.md": plain(f"# Care\n## Scale\n{WORDS}"),
        "/lids": f"<link rel=alternate type=text/markdown href=/l.md>{shell}",
        "/l.md": plain("A lid costs $4."),
        "/jugs": html("Jugs are glass.", "/jugs.md"),
        "/jugs.md": plain("Jugs are **glass**, in Markdown."),
        "/cords.md": plain("Cords are long."),
    }
    report = index.refresh(site.url, render="off")
    assert (site.paths(report.added), report.failed) == (
        ["/", "/care", "/cords.md", "/jugs", "/lids"],
        [],
    )
    assert cited(index, "descale") == f"{site.url}/care#scale"
    site.pages["/l.md"] = plain("A lid costs $5.")
    assert site.paths(index.refresh().changed) == ["/lids"]


def test_the_report_says_what_to_install(site, index, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    site.pages = {"/": f"{SHELL}<script></script>"}
    assert "install Chromium" in index.refresh(site.url).problem


@needs_browser
def test_a_docsify_site(site, index):
    site.pages = {
        "/": f"{SHELL}<script>$docsify = {{loadSidebar: true}}</script><script src=d.js></script>",
        "/d.js": library("docsify/lib/docsify.min.js"),
        "/_sidebar.md": plain("- [Home](/)\n- [Care](care.md)"),
        "/README.md": plain("# Kettles\n\nWe have been making kettles by hand for years."),
        "/care.md": plain(f"# Care\n\n## Scale\n\n{WORDS}"),
    }
    before = psutil.Process().children(recursive=True)
    report = index.refresh(site.url)
    assert (site.paths(report.added), report.failed) == (["/", "/#/care"], [])
    assert cited(index, "how often to descale") == f"{site.url}/#/care"
    assert index.text(f"{site.url}/#/care") == WORDS
    assert psutil.Process().children(recursive=True) == before


APP = """
function App() {
  const [text, setText] = React.useState("Loading…")
  React.useEffect(() => { fetch("/api" + location.pathname).then(r => r.text()).then(setText) }, [])
  const e = React.createElement
  return [e("nav", {}, e("a", {href: "/care"}, "Care")), e("main", {}, e("p", {}, text))]
}
ReactDOM.createRoot(app).render(React.createElement(App))
"""


@needs_browser
def test_a_react_site_reaches_only_what_the_crawler_may(site, index):
    with Site() as other:
        reaching = (
            f"fetch('{other.url}/a'); new WebSocket('ws{other.url[4:]}/b'); fetch('/closed');"
            "fetch('/away'); fetch('/order', {method: 'POST'});"
        )
        scripts = f"<script src=/r.js></script><script src=/d.js></script><script>{reaching}{APP}"
        site.pages = dict.fromkeys(["/", "/care"], f"{SHELL}{scripts}</script>") | {
            "/robots.txt": "User-agent: *\nDisallow: /closed",
            "/away": (302, {"Location": other.url}, ""),
            "/r.js": library("react/umd/react.production.min.js"),
            "/d.js": library("react-dom/umd/react-dom.production.min.js"),
            "/api/": plain("We have been making kettles by hand for years."),
            "/api/care": plain(WORDS),
        }
        index.refresh(site.url)
    assert cited(index, "how often to descale") == f"{site.url}/care"
    assert (other.log, {"/closed", "/order"} & set(site.requested)) == ([], set())


@needs_browser
def test_a_rendered_page_that_declares_gbk_is_not_garbled(site, index):
    text = "退款需要五个工作日到账，请耐心等候。" * 3
    page = f"<meta charset=gbk>{SHELL}<script>app.textContent = '{text}'</script>"
    site.pages = {"/": page.encode("gbk")}
    index.refresh(site.url)
    assert index.text(f"{site.url}/") == text


@needs_browser
def test_a_script_that_misbehaves_is_stopped_and_reported(site, index, monkeypatch):
    monkeypatch.setattr(browser, "PAGE_SECONDS", 10)
    download = "a = document.createElement('a'); a.href = 'data:,x'; a.download = 'x'; a.click()"
    bad = {
        "/windows": ("open('/')", "opens windows"),
        "/download": (download, "starts a download"),
        "/endless": ("for (;;);", "does not end"),
    }
    site.pages = {path: f"{SHELL}<script>{code}</script>" for path, (code, _) in bad.items()}
    site.pages["/"] = html("home", *bad)
    report = index.refresh(site.url)
    reasons = {address.removeprefix(site.url): reason for address, reason in report.failed}
    assert {path: bad[path][1] in why for path, why in reasons.items()} == dict.fromkeys(bad, True)
    assert site.paths(report.added) == ["/"]
