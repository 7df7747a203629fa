"""Refreshing the index from a source that changes, breaks or is replaced."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.ingest.sites import LOGIN_FORM, PATHS, html, redirect
from tests.support import write_site
from toolrouter.ingest.formats import reader


def test_a_refresh_adds_changes_and_removes(site, index, indexed):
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
    report = index.refresh(site.url, exclude=["/g"])

    assert (report.ok, report.unchanged) == (True, 3)
    assert site.paths(report.added) == ["/moved", "/new"]
    assert site.paths(report.changed) == ["/a"]
    assert site.paths(report.removed) == ["/b", "/c", "/e", "/g"]
    assert site.paths(dict(report.failed)) == ["/d"]
    assert index.text(f"{site.url}/d") == "old /d"
    assert site.paths(hit.ref.page for hit in index.search.search("zebra")) == ["/a"]
    assert {("/", 304), ("/h", 304)} <= set(site.log)


@pytest.mark.parametrize("has_etags", [True, False])
def test_an_unchanged_site_leaves_the_index_alone(site, index, indexed, has_etags):
    site.has_etags, version = has_etags, index.search.version()
    assert index.refresh().unchanged == 9
    assert index.search.version() == version


def test_a_page_that_is_no_longer_linked_is_removed(site, index, indexed):
    site.pages["/"] = html("home", *PATHS[1:])
    assert site.paths(index.refresh().removed) == ["/a"]


def test_deleting_most_pages_with_their_links_is_not_an_outage(site, index, indexed):
    site.pages = {"/": html("home", "/a"), "/a": html("a")}
    report = index.refresh()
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
def test_an_outage_leaves_the_content_as_it_was(site, index, indexed, pages):
    before, healthy = [index.text(page) for page in index.pages()], dict(site.pages)
    site.pages |= pages
    assert "earlier content stays" in index.refresh().problem
    assert [index.text(page) for page in index.pages()] == before
    site.pages = healthy
    assert index.refresh().ok


@pytest.mark.parametrize("links", [[], ["/a"]])
def test_a_notice_on_both_pages_of_a_site_is_an_outage(site, index, links):
    site.pages = {"/": html("home", "/a"), "/a": html("old")}
    index.refresh(site.url)
    before = [index.text(page) for page in index.pages()]
    site.pages = dict.fromkeys(site.pages, html("Back soon", *links))
    assert "earlier content stays" in index.refresh().problem
    assert [index.text(page) for page in index.pages()] == before


def test_the_crawl_stops_after_many_failures_in_a_row(site, index):
    paths = [f"/{number}" for number in range(80)]
    site.pages = {"/": html("home", *paths)} | {path: html(path) for path in paths}
    index.refresh(site.url)
    site.pages, site.log = site.pages | dict.fromkeys(paths, 500), []
    assert "Page after page fails" in index.refresh().problem
    assert (len(index.pages()), paths[-1] in site.requested) == (81, False)


def test_a_folders_changes_reach_the_index(folder, index):
    index.refresh(write_site(folder, {f"{name}.md": "old" for name in "abcde"}))
    (folder / "b.md").unlink()
    write_site(
        folder, {"a.md": "new", "c.md": "---\ndraft: true\n---\nold", "d.md": "", "f.md": "f"}
    )
    report = index.refresh(folder)
    assert (report.added, report.changed) == (["f.md"], ["a.md"])
    assert (report.removed, report.unchanged) == (["b.md", "c.md", "d.md"], 1)

    index.refresh(folder, public_url="https://example.com")
    assert index.search.page("e.md").url == "https://example.com/e"


def test_a_missing_folder_keeps_its_pages(folder, index):
    index.refresh(write_site(folder, {"a.md": "a"}))
    shutil.rmtree(folder)
    for _ in range(2):
        assert ("No such file" in index.refresh().problem, index.pages()) == (True, ["a.md"])


@pytest.mark.parametrize("source", ["", "a.md", "a.jsonl"])
def test_a_sources_only_file_is_removed_once_two_refreshes_miss_it(folder, index, source):
    file = source or "a.md"
    index.refresh(write_site(folder, {file: '{"url": "/a", "markdown": "text"}'}) / source)
    (folder / file).unlink()
    assert (index.refresh().ok, len(index.pages())) == (False, 1)
    assert (len(index.refresh().removed), index.pages()) == (1, [])


def test_an_emptied_page_is_removed_once_the_next_refresh_agrees(site, index, indexed):
    counts = []
    for reply in html(""), html("old /a"), html(""), 500, html(""), html(""):
        site.pages["/a"] = reply
        assert index.refresh().ok
        counts.append(len(index.pages()))
    assert counts == [9, 9, 9, 9, 9, 8]


def test_many_emptied_pages_count_as_an_outage_at_every_refresh(site, index, indexed):
    site.pages |= dict.fromkeys(PATHS[:4], html(""))
    assert ([index.refresh().ok for _ in range(3)], len(index.pages())) == ([False] * 3, 9)


@pytest.mark.parametrize("reply", [html(""), 404])
def test_a_sites_only_page_can_be_removed(site, index, reply):
    site.pages = {"/": html("voucher")}
    index.refresh(site.url)
    site.pages = {"/": reply}
    assert [index.refresh().removed for _ in range(2)] == [[], [f"{site.url}/"]]


def test_a_site_that_robots_txt_forbids_is_removed_at_once(site, index, indexed):
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /"
    assert index.refresh().problem.endswith("to it.")
    assert (index.pages(), site.requested) == ([], ["/robots.txt"])


def test_a_new_login_is_noticed_whatever_the_sitemap_says(site, index, indexed):
    entries = (f"<url><loc>{site.url}{p}</loc><lastmod>2024-03-05</lastmod></url>" for p in PATHS)
    site.pages["/sitemap.xml"] = f"<urlset>{''.join(entries)}</urlset>"
    index.refresh()
    site.pages["/e"] = 401
    assert site.paths(index.refresh().removed) == ["/e"]


@pytest.mark.parametrize("stage", ["reading", "storing"])
def test_a_file_that_does_not_fit_in_memory_is_reported(folder, index, monkeypatch, stage):
    owner, name = (reader, "read_markup") if stage == "reading" else (index.search, "update")
    work = getattr(owner, name)

    def short_of_memory(*args):
        if "enormous" in repr(args):
            raise MemoryError
        return work(*args)

    monkeypatch.setattr(owner, name, short_of_memory)
    report = index.refresh(write_site(folder, {"a.md": "a", "b.md": "enormous", "c.md": "c"}))
    assert (report.ok, index.pages()) == (True, ["a.md", "c.md"])
    assert report.failed == [("b.md", "does not fit in memory; split it")]


def test_sources_are_remembered_with_their_options_and_replaced_at_once(folder, index, site):
    assert index.refresh(demo=True).source == "demo"
    index.refresh(write_site(folder, {"a.md": "a", "private.md": "p"}), exclude=["private.md"])
    assert (index.refresh().source, index.pages()) == (str(folder), ["a.md"])

    new, old = index.refresh_all(site.url)
    assert (new.ok, old.source, old.removed, index.pages()) == (False, str(folder), ["a.md"], [])

    site.pages = {"/": html("home")}
    assert index.refresh().added == index.pages() == [f"{site.url}/"]


def test_two_refreshes_at_once_take_turns(folder, index):
    write_site(folder, {f"{n}.md": "text" for n in range(50)})
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(index.refresh, [folder, folder]))
    assert sorted(len(report.added) for report in reports) == [0, 50]


def test_a_full_disk_is_reported_and_loses_nothing(folder, index):
    index.refresh(write_site(folder, {"a.md": "old", "b.md": "old"}))
    write_site(folder, {"a.md": "new", "b.md": "new words " * 50_000})
    index.store.db.execute("PRAGMA max_page_count = 1")  # SQLite raises it to the present size.
    assert "disk is full" in index.refresh().problem
    assert [index.text(page) for page in index.pages()] == ["old", "old"]
    index.store.db.execute("PRAGMA max_page_count = 1000000")
    assert index.refresh().changed == ["a.md", "b.md"]


LOGINS = {
    "401": dict.fromkeys(PATHS, 401),
    "a redirect to a provider": dict.fromkeys(PATHS, redirect("https://sso.example.invalid/")),
    "a redirect to a form": dict.fromkeys(PATHS, redirect("/members")) | {"/members": LOGIN_FORM},
    "a form in the page's place": dict.fromkeys(PATHS, LOGIN_FORM),
    "the start too": dict.fromkeys(PATHS, 401) | {"/": 401},
}


@pytest.mark.parametrize("pages", LOGINS.values(), ids=LOGINS)
def test_pages_that_start_to_need_a_login_are_removed_at_once(site, index, indexed, pages):
    site.pages |= pages
    index.refresh()
    assert site.paths(index.pages()) == ([] if "/" in pages else ["/"])


@pytest.mark.parametrize("reply", [403, ""])
def test_unreadable_pages_are_removed_after_a_week(site, index, indexed, monkeypatch, reply):
    site.pages |= dict.fromkeys(PATHS, reply)
    now, counts = time.time(), []
    for days in (0, 6, 8):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86_400)
        index.refresh()
        counts.append(len(site.paths(set(index.pages()) - {f"{site.url}/"})))
    assert (counts, site.paths(index.pages())) == ([8, 8, 0], ["/"])


def test_a_file_that_becomes_unreadable_fails_the_refresh(folder, index):
    index.refresh(write_site(folder, {"a.md": "text", "faq.csv": "q,a\nPrice?,$5"}))
    write_site(folder, {"faq.csv": "q,a\nPrice?,$6, with tax"})
    assert "faq.csv can no longer be read: it has more cells in row 2" in index.refresh().problem


def test_many_missing_files_are_removed_only_when_two_refreshes_agree(folder, index):
    files = {f"{number}.md": f"text {number}" for number in range(30)}
    index.refresh(write_site(folder, files))
    for name in list(files)[3:]:
        (folder / name).unlink()
    seen = []
    for copied in (3, 12, 12):
        write_site(folder, dict(list(files.items())[:copied]))
        seen.append((index.refresh().ok, len(index.pages())))
    assert seen == [(False, 30), (False, 30), (True, 12)]
