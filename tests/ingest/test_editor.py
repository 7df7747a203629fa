"""Content that lives in a database: a publish hook, and a file of objects."""

import json
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.cli.running import QUICK, found, run, served
from tests.ingest.sites import Site, html, redirect
from tests.support import health, write_site
from toolrouter.ingest import page_edits

TOKEN = "the-owners-token-of-some-length"
KAYAKS = {"url": "/kayaks", "title": "Kayaks", "date": "2024-03-05", "markdown": "Kayaks cost $9."}


@contextmanager
def hook(**settings):
    with (
        served(admin_token=TOKEN, **settings) as url,
        httpx.Client(base_url=url, headers={"Authorization": f"Bearer {TOKEN}"}) as owner,
    ):
        owner.url = url
        yield owner


def put(owner, **page):
    return owner.put("/admin/pages", json=page)


def snippets(owner, q):
    return " ".join(ref["snippet"] for ref in owner.get(f"/agent/search?q={q}").json()["refs"])


def refresh():
    ended = run("index", *QUICK)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


@pytest.mark.parametrize("text", [{}, {"markdown": None, "html": "<p>Kayaks cost $9.</p>"}])
def test_a_page_is_put_survives_and_is_removed(folder, text):
    with hook(sources=[write_site(folder)]) as owner:
        assert httpx.put(f"{owner.url}/admin/pages", json=KAYAKS).status_code == 401
        assert put(owner, **KAYAKS | text).json() == {"url": "/kayaks", "indexed": True}
        [ref] = owner.get("/agent/search?q=kayaks").json()["refs"]
        assert (ref["title"], ref["url"]) == ("Kayaks", "/kayaks")
        assert "2024-03-05" in owner.post("/debug/tool/run", json={"tool": "latest_posts"}).text
        put(owner, url="/kayaks", markdown="Kayaks cost $12.")
        refresh()
    with hook(sources=[folder]) as owner:
        assert snippets(owner, "kayaks") == "Kayaks cost $12."
        for was_there in True, False:
            assert owner.delete("/admin/pages?url=/kayaks").json() == {"removed": was_there}
        assert found(owner.url, "kayaks") == []


def test_a_coming_event_is_not_the_latest_post(folder):
    dated = '<meta property="article:published_time" content="{}"><title>{}</title>'
    pages = {"a.html": ("2999-06-01", "Regatta"), "b.html": ("2024-03-05", "New boat")}
    write_site(folder, {name: html("Text", head=dated.format(*pages[name])) for name in pages})
    with hook(sources=[folder]) as owner:
        ran = owner.post("/debug/tool/run", json={"tool": "latest_posts"}).json()
    assert ran["text"] == "- New boat (2024-03-05)"


def test_the_first_page_that_is_put_ends_the_demo():
    with hook(demo=True) as owner:
        put(owner, **KAYAKS)
        assert health(owner.url)["pages"] == 1
    assert "$9" in run("ask", "What do kayaks cost?", *QUICK).stdout


def test_a_sources_next_change_overrides_a_put_or_a_removal(folder):
    with hook(sources=[write_site(folder)]) as owner:
        put(owner, url="https://example.com/plans", markdown="The team plan costs $45.")
        put(owner, url="/shipping/", markdown="Parcels leave at dusk.")
        put(owner, **KAYAKS)
        owner.delete("/admin/pages?url=/refunds")
        assert "refunds.md was removed" in refresh()
        assert snippets(owner, "team") == "The team plan costs $45."
        assert (found(owner.url, "dusk"), found(owner.url, "voucher")) == (["shipping.md"], [])

        changes = {"plans.md": "The team plan costs $50.", "refunds.md": "A voucher is paid out."}
        write_site(folder, changes | {"kayaks.md": "Kayaks cost $20."})
        (folder / "shipping.md").unlink()
        refresh()
        assert [snippets(owner, q) for q in ("team", "voucher")] == [*changes.values()]
        assert (snippets(owner, "kayaks"), snippets(owner, "parcels")) == ("Kayaks cost $20.", "")


def test_a_page_is_known_with_or_without_its_file_extension(folder):
    files = {"a.html": html("canoes"), "b/index.html": html("rafts"), "c.html": html("Oars: $4")}
    with hook(sources=[write_site(folder, files)]) as owner:
        for url in "/a", "/b/index.html":
            assert owner.delete(f"/admin/pages?url={url}").json()["removed"]
        put(owner, url="/c", markdown="Oars: $5")
        assert snippets(owner, "canoes rafts oars") == "Oars: $5"


def test_a_file_is_read_again_alone(folder):
    with hook(sources=[write_site(folder)]) as owner:
        write_site(folder, {"plans.md": "Teams pay $50.", "new.md": "Canoes.", "b.md": "Rafts."})
        assert all(put(owner, url=url).json()["indexed"] for url in ("/plans", "/new"))
        assert found(owner.url, "$50 canoes rafts") == ["new.md", "plans.md"]
        (folder / "new.md").unlink()
        assert (put(owner, url="/new").json()["indexed"], found(owner.url, "canoes")) == (False, [])


def test_only_an_address_within_a_source_is_fetched(site):
    site.pages = {"/docs": redirect("/docs/"), "/docs/": html("home", "a"), "/docs/a": html("old")}
    with Site() as other, hook(sources=[f"{site.url}/docs"], exclude=["staff"]) as owner:
        site.pages |= {"/docs/a": html("canoes"), "/docs/new": html("rafts")}
        site.pages["/docs/out"], site.log = redirect(f"{other.url}/"), []
        for url in f"{site.url}/docs/a", "/docs/new":
            assert put(owner, url=url).json()["indexed"]
        for url in f"{other.url}/docs/a", f"{site.url}/secret", "/docs/../secret":
            assert put(owner, url=url).json()["code"] == "no_source"
        for url in "/docs/out", "/docs/staff":
            assert not put(owner, url=url).json()["indexed"]
        assert {*site.requested} == {"/robots.txt", "/docs/a", "/docs/new", "/docs/out"}
        assert other.log == []

        refresh()  # Nothing links to the new page.
        assert site.paths(found(owner.url, "canoes rafts")) == ["/docs/a", "/docs/new"]
        site.pages |= {"/docs/a": 503, "/docs/new": 404}
        assert put(owner, url="/docs/a").status_code == 502
        refresh()
        assert site.paths(found(owner.url, "canoes rafts")) == ["/docs/a"]


def test_a_bad_page_is_refused_and_a_draft_withdraws_its_page():
    faults = [
        ({"url": None}, 400, "`url`"),
        ({"url": "javascript:alert(1)"}, 400, "`url`"),
        ({"url": "//example.org/a"}, 400, "`url`"),
        ({"url": KAYAKS["url"] + "#prices"}, 400, "whole page"),
        ({"draft": True}, 400, "`draft`"),
        ({"date": "03/05/2024"}, 400, "year first"),
        ({"html": "<p>Both.</p>"}, 400, "give one"),
        ({"markdown": " "}, 400, "no text"),
        ({"markdown": "long " * 60_000}, 413, "page is over 256 KiB"),
    ]
    with hook() as owner:
        put(owner, **KAYAKS)
        for change, status, named in faults:
            reply = put(owner, **KAYAKS | change)
            assert (reply.status_code, named in reply.json()["err"]) == (status, True), change
            assert snippets(owner, "kayaks") == "Kayaks cost $9."
        for change in {"markdown": "---\ndraft: true\n---\nKayaks"}, {"date": "2999-01-01"}:
            put(owner, **KAYAKS)
            assert not put(owner, **KAYAKS | change).json()["indexed"]
            assert health(owner.url)["pages"] == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_jsonl_file_is_a_source(index, encoding):
    tea = {"url": "https://example.com/茶", "title": None, "html": "<h1>茶</h1><p>龙井三十元。</p>"}
    lines = [KAYAKS, tea, KAYAKS, {"markdown": "x"}, KAYAKS | {"url": "/b", "status": "draft"}]
    text = "\r\n\r\n".join(json.dumps(line, ensure_ascii=False) for line in lines) + "\r\n{"
    (file := Path("pages.jsonl")).write_bytes(text.encode(encoding))
    report = index.refresh(file)
    assert [index.text(page) for page in report.added] == ["Kayaks cost $9.", "龙井三十元。"]
    assert [line for line, _ in report.failed] == ["line 5", "line 7", "line 9", "line 10"]

    file.write_text(json.dumps(KAYAKS))
    assert (index.refresh().unchanged, index.pages()) == (1, ["/kayaks"])


def test_a_withdrawn_page_stays_out_through_an_outage_and_an_upgrade(site, monkeypatch):
    healthy = {"/": html("home", "/a"), "/a": html("canoes")}
    site.pages = dict(healthy)
    with hook(sources=[site.url]) as owner:
        owner.delete("/admin/pages?url=/a")
        for reply in 404, html("Back soon"), healthy["/a"]:
            site.pages["/a"] = reply
            refresh()
            assert found(owner.url, "canoes") == []
        monkeypatch.setattr(page_edits, "EXTRACTOR_VERSION", page_edits.EXTRACTOR_VERSION + 1)
        site.pages["/a"] = html("canoes, as a later release extracts it")
        assert "was removed" in refresh()
        site.pages["/a"] = html("new canoes")
        refresh()
        assert site.paths(found(owner.url, "canoes")) == ["/a"]


def test_a_page_that_was_put_obeys_later_settings_and_is_not_lost(folder):
    with hook(sources=[write_site(folder)]) as owner:
        put(owner, **KAYAKS)
        assert "matches nothing" not in run("index", "--exclude", "/kayaks", *QUICK).stdout
        assert found(owner.url, "kayaks") == []
        assert put(owner, url="/kayaks/old", markdown="x").json()["reason"] == "is excluded"
        run("index", "--lift", "/kayaks", *QUICK)
        assert found(owner.url, "kayaks") == ["/kayaks"]


def test_two_sites_with_one_path_are_kept_apart(site):
    with Site() as other:
        for server, text in (site, "kettles"), (other, "webinars"):
            server.pages = {"/": html(f"home of {text}", "/pricing"), "/pricing": html(text)}
        with hook(sources=[site.url, other.url]) as owner:
            assert "whole address" in put(owner, url="/pricing", markdown="x").json()["err"]
            put(owner, url=f"{other.url}/pricing", markdown="Seminars")
            assert found(owner.url, "seminars") == [f"{other.url}/pricing"]
            put(owner, **KAYAKS)
            other.pages |= {"/": html("home", "/pricing", "/kayaks"), "/kayaks": html("History")}
            refresh()
            assert "$9" in snippets(owner, "kayaks")


def test_the_hook_is_told_when_its_page_is_private(site, monkeypatch):
    monkeypatch.setenv("SITE_COOKIE", "session=a")
    site.pages = {"/": html("home")}
    login = {"login_headers": [f"{site.url} Cookie: ${{SITE_COOKIE}}"]}
    with hook(sources=[site.url], **login, public_sources=[f"{site.url}/help"]) as owner:
        urls = [f"{site.url}/a", "/b", "/helpdesk", "/help/a", "https://example.com/a"]
        private = [put(owner, url=url, markdown="x").json().get("private") for url in urls]
    assert private == [True, True, True, None, None]
