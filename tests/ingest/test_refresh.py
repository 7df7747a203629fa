"""Keeping the index in step with a source that changes, breaks or is replaced."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.ingest.sites import html, redirect
from tests.support import write_site
from toolrouter.ingest import formats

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


def test_a_folder_that_is_lost_keeps_its_pages(folder, shelf):
    shelf.refresh(write_site(folder, {"a.md": "a"}))
    shutil.rmtree(folder)
    for _ in range(2):
        assert ("No such file" in shelf.refresh().problem, shelf.pages()) == (True, ["a.md"])


@pytest.mark.parametrize("source", ["", "a.md", "a.jsonl"])
def test_a_sources_only_file_goes_once_two_refreshes_miss_it(folder, shelf, source):
    file = source or "a.md"
    shelf.refresh(write_site(folder, {file: '{"url": "/a", "markdown": "text"}'}) / source)
    (folder / file).unlink()
    assert (shelf.refresh().ok, len(shelf.pages())) == (False, 1)
    assert (len(shelf.refresh().removed), shelf.pages()) == (1, [])


def test_an_emptied_page_goes_once_the_next_refresh_agrees(site, shelf, indexed):
    counts = []
    for reply in html(""), html("old /a"), html(""), 500, html(""), html(""):
        site.pages["/a"] = reply
        assert shelf.refresh().ok
        counts.append(len(shelf.pages()))
    assert counts == [9, 9, 9, 9, 9, 8]


def test_many_emptied_pages_stay_however_often_it_is_seen(site, shelf, indexed):
    site.pages |= dict.fromkeys(PATHS[:4], html(""))
    assert ([shelf.refresh().ok for _ in range(3)], len(shelf.pages())) == ([False] * 3, 9)


@pytest.mark.parametrize("reply", [html(""), 404])
def test_a_site_of_one_page_can_lose_it(site, shelf, reply):
    site.pages = {"/": html("voucher")}
    shelf.refresh(site.url)
    site.pages = {"/": reply}
    assert [shelf.refresh().removed for _ in range(2)] == [[], [f"{site.url}/"]]


def test_a_site_that_robots_txt_closes_goes_at_once(site, shelf, indexed):
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /"
    assert shelf.refresh().problem.endswith("to it.")
    assert (shelf.pages(), site.asked) == ([], ["/robots.txt"])


def test_a_new_login_is_noticed_whatever_the_sitemap_says(site, shelf, indexed):
    entries = (f"<url><loc>{site.url}{p}</loc><lastmod>2024-03-05</lastmod></url>" for p in PATHS)
    site.pages["/sitemap.xml"] = f"<urlset>{''.join(entries)}</urlset>"
    shelf.refresh()
    site.pages["/e"] = 401
    assert site.paths(shelf.refresh().removed) == ["/e"]


@pytest.mark.parametrize("stage", ["reading", "storing"])
def test_a_file_that_does_not_fit_in_memory_is_named(folder, shelf, monkeypatch, stage):
    owner, name = (formats, "read_markup") if stage == "reading" else (shelf.knowledge, "update")
    work = getattr(owner, name)

    def short_of_memory(*args):
        if "enormous" in repr(args):
            raise MemoryError
        return work(*args)

    monkeypatch.setattr(owner, name, short_of_memory)
    report = shelf.refresh(write_site(folder, {"a.md": "a", "b.md": "enormous", "c.md": "c"}))
    assert (report.ok, shelf.pages()) == (True, ["a.md", "c.md"])
    assert report.failed == [("b.md", "does not fit in memory; split it")]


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
