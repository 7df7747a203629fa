"""Sites behind a login."""

import logging

import pytest

from tests.ingest.reading import read_source
from tests.ingest.sites import LOGIN_FORM, Site, html, redirect, sitemap
from toolrouter.config import Settings

COOKIE = "session=open-sesame"


@pytest.fixture
def login(site, monkeypatch):
    monkeypatch.setenv("SITE_COOKIE", COOKIE)
    site.pages = {"/": html("home", "/a", "/logout"), "/a": html("a")}
    return {"login_headers": [f"{site.url} Cookie: ${{SITE_COOKIE}}"]}


def test_the_login_is_sent_only_to_its_origin_and_never_stored_or_logged(
    site, index, login, caplog
):
    caplog.set_level(logging.DEBUG)
    with Site() as other:
        site.pages["/robots.txt"] = redirect(other.url)
        index.refresh(site.url, **login)
    assert (set(site.cookies), other.cookies, "/logout" in site.requested) == (
        {COOKIE},
        [None],
        False,
    )
    stored = b"".join(file.read_bytes() for file in index.data.glob("toolrouter.db*"))
    assert COOKIE.encode() not in stored + caplog.text.encode()


def test_its_pages_are_private_unless_the_source_is_public(site, login):
    for public, is_private in (([], True), ([site.url], False)):
        pages = read_source(site.url, Settings(**login, public_sources=public))
        assert [page.private for page in pages] == [is_private] * 2


@pytest.mark.parametrize("reply", [LOGIN_FORM, 401, redirect("/login")])
@pytest.mark.parametrize("paths", [["/", "/a"], ["/a"]])
def test_an_expired_login_leaves_the_content_and_tells_the_owner(site, index, login, reply, paths):
    index.refresh(site.url, **login)
    site.pages |= dict.fromkeys(paths, reply)
    assert "renew it" in index.refresh().problem
    assert [index.text(page) for page in index.pages()] == ["home", "a"]


def test_a_secret_is_only_taken_from_the_environment(site, index, login, monkeypatch):
    with pytest.raises(ValueError, match="environment variable") as refusal:
        Settings(login_headers=[f"{site.url} Cookie: {COOKIE}"])
    monkeypatch.setenv("SITE_COOKIE", f"{COOKIE}\nX: y")
    problem = index.refresh(site.url, **login).problem
    assert ("SITE_COOKIE" in problem, COOKIE in f"{problem}{refusal.value}") == (True, False)


def test_a_guest_finds_none_of_its_pages(site, index, login):
    for public, found in (([], 0), ([site.url], 1)):
        index.refresh(site.url, **login, public_sources=public)
        assert len(index.search.search("home")) == found


def test_text_read_with_a_login_stays_private_when_the_login_is_dropped(site, index, login):
    index.refresh(site.url, **login)
    site.pages["/"] = 500
    index.refresh(site.url)
    assert (len(index.pages()), index.search.search("home")) == (2, [])


ACTION_URLS = [
    "/notes/delete?id=7",
    "/notes/8/archive",
    "/?action=trash&post=3",
    "/x?_wpnonce=ab12",
]
ACTION_URLS += ["/deleteNote.php?noteId=7", "/orders/5120/cancel", "/list?remove=7", "/user/logout"]
PAGE_URLS = ["/archive/2024", "/help/cancel", "/help/delete-your-account", "/notes/8", "/?page=2"]
PAGE_URLS += ["/index.php?action=view&id=7", "/articles/123-add-a-user", "/address?id=7"]


def test_a_signed_in_crawl_follows_no_link_that_may_change_data(site, index, login):
    site.pages = {"/": html("home", *ACTION_URLS, *PAGE_URLS, "/api/delete")}
    site.pages["/sitemap.xml"] = sitemap(f"{site.url}/api/delete", f"{site.url}/user/logout")
    report = index.refresh(site.url, **login)
    assert set(site.requested) == {"/robots.txt", "/sitemap.xml", "/", "/api/delete", *PAGE_URLS}
    assert site.paths(dict(report.left_out)) == sorted(ACTION_URLS)
