"""Keeping the index in step with a source that changes, breaks or is replaced."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.ingest.sites import html, redirect
from tests.support import write_site

PATHS = [f"/{letter}" for letter in "abcdefgh"]


@pytest.fixture
def indexed(site, shelf):
    site.pages = {"/": html("home", *PATHS)} | {path: html(f"old {path}") for path in PATHS}
    assert len(shelf.refresh(site.url).added) == 9
    site.log.clear()


def test_a_night_of_changes(site, shelf, indexed):
    site.pages |= {
        "/a": html("zebra", "/new"),
        "/new": html("new"),
        "/b": 410,
        "/c": redirect("/moved"),
        "/moved": html("old /c"),
        "/d": 500,
        "/e": html("old /e", head="<meta name=robots content=noindex>"),
        "/f": html("old /f", head="<meta name=nonce content=2>"),
    }
    report = shelf.refresh(site.url, exclude=["/g"])

    assert (report.ok, report.unchanged) == (True, 3)
    assert site.paths(report.added) == ["/moved", "/new"]
    assert site.paths(report.changed) == ["/a"]
    assert site.paths(report.removed) == ["/b", "/c", "/e", "/g"]
    assert site.paths(dict(report.failed)) == ["/d"]
    assert shelf.text(f"{site.url}/d") == "old /d"
    assert site.paths(hit.ref.page for hit in shelf.knowledge.search("zebra")) == ["/a"]
    assert {("/", 304), ("/h", 304)} <= set(site.log)


@pytest.mark.parametrize("has_etags", [True, False])
def test_an_unchanged_site_leaves_the_index_alone(site, shelf, indexed, has_etags):
    site.has_etags, version = has_etags, shelf.knowledge.version()
    assert shelf.refresh().unchanged == 9
    assert shelf.knowledge.version() == version


def test_a_page_that_nothing_links_to_any_more_goes(site, shelf, indexed):
    site.pages["/"] = html("home", *PATHS[1:])
    assert site.paths(shelf.refresh().removed) == ["/a"]


def test_most_pages_may_go_when_their_links_go_too(site, shelf, indexed):
    site.pages = {"/": html("home", "/a"), "/a": html("a")}
    report = shelf.refresh()
    assert (report.ok, site.paths(report.removed)) == (True, PATHS[1:])


EVERY = ["/", *PATHS]
OUTAGES = {
    "errors": dict.fromkeys(EVERY, 503),
    "errors behind the home page": dict.fromkeys(PATHS, 500),
    "nothing is found": dict.fromkeys(EVERY, 404),
    "nothing is found behind the home page": dict.fromkeys(PATHS, 404),
    "a firewall": dict.fromkeys(PATHS, 403),
    "empty pages": dict.fromkeys(EVERY, ""),
    "empty templates": dict.fromkeys(PATHS, html("", "/")),
    "some empty pages": dict.fromkeys(PATHS[:3], ""),
    "a notice on every page": dict.fromkeys(EVERY, html("Back soon")),
    "a redirect to a notice": dict.fromkeys(EVERY, redirect("/soon")) | {"/soon": html("Soon")},
    "a redirect to another folder": dict.fromkeys(EVERY, redirect("/x/")) | {"/x/": html("Soon")},
}


@pytest.mark.parametrize("pages", OUTAGES.values(), ids=OUTAGES)
def test_an_outage_leaves_the_content_as_it_was(site, shelf, indexed, pages):
    before, healthy = [shelf.text(page) for page in shelf.pages()], dict(site.pages)
    site.pages |= pages
    assert "earlier content stays" in shelf.refresh().problem
    assert [shelf.text(page) for page in shelf.pages()] == before
    site.pages = healthy
    assert shelf.refresh().ok


@pytest.mark.parametrize("links", [[], ["/a"]])
def test_a_notice_on_both_pages_of_a_site_is_an_outage(site, shelf, links):
    site.pages = {"/": html("home", "/a"), "/a": html("old")}
    shelf.refresh(site.url)
    before = [shelf.text(page) for page in shelf.pages()]
    site.pages = dict.fromkeys(site.pages, html("Back soon", *links))
    assert "earlier content stays" in shelf.refresh().problem
    assert [shelf.text(page) for page in shelf.pages()] == before


def test_a_server_in_trouble_is_spared_the_remaining_requests(site, shelf):
    paths = [f"/{number}" for number in range(80)]
    site.pages = {"/": html("home", *paths)} | {path: html(path) for path in paths}
    shelf.refresh(site.url)
    site.pages, site.log = site.pages | dict.fromkeys(paths, 500), []
    assert "Page after page fails" in shelf.refresh().problem
    assert (len(shelf.pages()), paths[-1] in site.asked) == (81, False)


def test_a_folder_in_step(folder, shelf):
    shelf.refresh(write_site(folder, {f"{name}.md": "old" for name in "abcde"}))
    (folder / "b.md").unlink()
    write_site(
        folder, {"a.md": "new", "c.md": "---\ndraft: true\n---\nold", "d.md": "", "f.md": "f"}
    )
    report = shelf.refresh(folder)
    assert (report.added, report.changed) == (["f.md"], ["a.md"])
    assert (report.removed, report.unchanged) == (["b.md", "c.md", "d.md"], 1)

    shelf.refresh(folder, public_url="https://example.com")
    assert shelf.knowledge.page("e.md").url == "https://example.com/e"


def test_a_folder_that_is_emptied_or_lost_keeps_its_pages(folder, shelf):
    shelf.refresh(write_site(folder, {"a.md": "a"}))
    (folder / "a.md").unlink()
    assert "No page" in shelf.refresh().problem
    shutil.rmtree(folder)
    assert "No such file" in shelf.refresh().problem
    assert shelf.pages() == ["a.md"]


def test_sources_are_remembered_with_their_options_and_replaced_at_once(folder, shelf, site):
    assert shelf.refresh(demo=True).source == "demo"
    shelf.refresh(write_site(folder, {"a.md": "a", "private.md": "p"}), exclude=["private.md"])
    assert (shelf.refresh().source, shelf.pages()) == (str(folder), ["a.md"])

    new, old = shelf.refresh_all(site.url)
    assert (new.ok, old.source, old.removed, shelf.pages()) == (False, str(folder), ["a.md"], [])

    site.pages = {"/": html("home")}
    assert shelf.refresh().added == shelf.pages() == [f"{site.url}/"]


def test_two_refreshes_at_once_take_turns(folder, shelf):
    write_site(folder, {f"{n}.md": "text" for n in range(50)})
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(shelf.refresh, [folder, folder]))
    assert sorted(len(report.added) for report in reports) == [0, 50]


def test_a_full_disk_is_named_and_loses_nothing(folder, shelf):
    shelf.refresh(write_site(folder, {"a.md": "old", "b.md": "old"}))
    write_site(folder, {"a.md": "new", "b.md": "new words " * 50_000})
    shelf.store.db.execute("PRAGMA max_page_count = 1")  # SQLite raises it to the present size.
    assert "disk is full" in shelf.refresh().problem
    assert [shelf.text(page) for page in shelf.pages()] == ["old", "old"]
    shelf.store.db.execute("PRAGMA max_page_count = 1000000")
    assert shelf.refresh().changed == ["a.md", "b.md"]
