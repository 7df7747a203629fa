"""Indexing as part of a running service, and from the command line."""

import asyncio
import subprocess
import sys
import threading

import pytest

from tests.ingest.sites import html, redirect
from tests.support import command, write_site
from toolrouter.assembly import assemble
from toolrouter.config import Settings
from toolrouter.errors import SettingsError
from toolrouter.ingest.crawl import fetch

WORDS_ONLY = ("--data", "data", "--embedder", "none")


def service_on(*sources, **settings):
    usual = {"data": "data", "embedder": "none", "model": "none", "tools": ["none"]}
    return assemble(Settings(sources=list(map(str, sources)), **usual, **settings))


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def stall(site, path):
    """Make a page hang. One event is set when it is requested, and the other releases it."""
    requested, released = threading.Event(), threading.Event()

    def hang(_):
        requested.set()
        released.wait(600)
        return html("late")

    site.pages[path] = hang
    return requested, released


@pytest.mark.anyio
async def test_the_demo_serves_until_a_source_comes(folder, index):
    async with service_on(demo=True) as service:
        await until(lambda: not service.status.indexing)
        assert service.status.demo
        assert index.search.page("refunds.html").url == "/refunds"
    for sources in ([write_site(folder, {"a.md": "a"})], []):
        async with service_on(*sources) as service:
            await until(lambda: not service.status.indexing)
            assert (service.status.demo, index.pages()) == (False, ["a.md"])


@pytest.mark.anyio
async def test_the_schedule_follows_changes_and_reports_an_outage(site, index):
    site.pages = {"/": html("old")}
    async with service_on(site.url, refresh_minutes=0.001) as service:
        await service.status.searchable.wait()
        site.pages["/"] = 500
        await until(lambda: "refresh" in service.status.troubles)
        assert "500" in service.indexer.reports()[0].problem
        assert index.text(f"{site.url}/") == "old"
        site.pages["/"] = html("new")
        await until(lambda: index.text(f"{site.url}/") == "new")
        await until(lambda: "refresh" not in service.status.troubles)


@pytest.mark.anyio
@pytest.mark.parametrize("minutes", [60, 0])
async def test_a_recently_crawled_site_is_read_again_only_on_request(site, index, minutes):
    site.pages = {"/": html("old")}
    index.refresh(site.url)
    site.pages, site.log = {"/": html("new")}, []
    async with service_on(refresh_minutes=minutes) as service:
        await until(lambda: not service.status.indexing)
        assert site.log == []
        indexer = service.indexer
        indexer.refresh_now()
        await until(lambda: not indexer.running)
        assert indexer.reports()[0].changed == [f"{site.url}/"]


@pytest.mark.anyio
async def test_a_site_named_at_launch_is_read_at_launch(site, index):
    site.pages = {"/": html("old")}
    index.refresh(site.url)
    site.pages = {"/": html("new")}
    async with service_on(site.url) as service:
        await until(lambda: not service.status.indexing)
    assert index.text(f"{site.url}/") == "new"


@pytest.mark.anyio
async def test_closing_does_not_wait_for_a_crawl(site, monkeypatch):
    monkeypatch.setattr(fetch, "TIMEOUT_SECONDS", 600)
    requested, released = stall(site, "/")
    async with asyncio.timeout(120), service_on(site.url) as service:
        await until(requested.is_set)
        assert service.status.indexing
    released.set()


@pytest.mark.parametrize(
    ("source", "remedy"),
    [("nowhere", "Give a folder"), ("example.com", "https://example.com"), ("http://", "no host")],
)
def test_a_wrong_source_is_refused_at_once(source, remedy):
    with pytest.raises(SettingsError, match=remedy):
        service_on(source)


def test_a_killed_refresh_changes_nothing_and_an_outage_exits_1(site, index):
    site.pages = {"/": html("old", "/a"), "/a": html("a")}
    index.refresh(site.url)
    site.pages["/"] = html("new", "/a", "/b", "/x", "/y")
    site.pages |= dict.fromkeys(["/x", "/y"], redirect("/a"))
    requested, released = stall(site, "/a")
    reports = service_on().indexer.reports
    with subprocess.Popen([sys.executable, "-m", "toolrouter", "index", *WORDS_ONLY]) as process:
        assert requested.wait(60)
        assert reports()[0].ok
        process.kill()
    released.set()
    assert "interrupted" in reports()[0].problem
    assert index.text(f"{site.url}/") == "old"

    done = command("index", *WORDS_ONLY)
    assert (done.returncode, "interrupted" in done.stderr) == (0, True)
    assert "0 added, 2 changed, 0 removed, 0 unchanged, 0 failed. Dead links: 1." in done.stdout
    assert f"dead     {site.url}/b" in done.stdout
    assert f"left out {site.url}/x redirects to {site.url}/a" in done.stdout

    site.pages["/"] = 502
    done = command("index", *WORDS_ONLY)
    assert (done.returncode, "502 Bad Gateway" in done.stderr) == (1, True)


def test_an_unsupported_document_is_reported(folder):
    write_site(folder, {"a.md": "a", "faq.xls": "x", "logo.png": "x"})
    done = command("index", folder, *WORDS_ONLY)
    assert done.returncode == 0
    assert "left out faq.xls is not read; save it as" in done.stdout
    assert "more" not in done.stdout.splitlines()[-1]


def test_a_guessed_encoding_is_reported_at_every_refresh(site, folder):
    text = "退款需要五个工作日到账，请耐心等候。"
    (folder / "a.md").write_bytes(text.encode("gbk"))
    site.pages = {"/": html(text).encode("gbk")}
    for _ in range(2):
        lines = command("index", folder, site.url, *WORDS_ONLY).stdout.splitlines()
        warned = [line.split()[1] for line in lines if line.endswith("Save it as UTF-8.")]
        assert sorted(warned) == ["a.md:", f"{site.url}/:"]


def test_extract_prints_a_file_or_an_address(site, folder):
    write_site(folder, {"a/b.md": "# Refunds\n## Cards\nFive days."})
    done = command("extract", folder / "a/b.md", "--sources", folder)
    assert done.stdout == (
        "Title: Refunds\nLink: /a/b\nWarning: It has almost no text.\n"
        "\n## Cards  (#cards)\n\nFive days.\n"
    )
    site.pages = {"/": "<div id=app></div><script></script>"}
    done = command("extract", site.url, "--render", "off")
    assert (done.returncode, done.stderr) == (
        1,
        f"{site.url}/ is empty without JavaScript, and `render` is off.\n",
    )
