"""Content that lives in a database: a publish hook, a file of objects, and `lastmod`."""

import json
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.cli.running import QUICK, found, run, served
from tests.ingest.sites import Site, html, redirect
from tests.support import health, write_site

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


def test_the_first_page_that_is_put_ends_the_demo():
    with hook(demo=True) as owner:
        put(owner, **KAYAKS)
        assert health(owner.url)["pages"] == 1
    assert "$9" in run("ask", "What do kayaks cost?", *QUICK).stdout


def test_a_source_wins_at_its_next_change_or_withdrawal(folder):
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
        assert {*site.asked} == {"/robots.txt", "/docs/a", "/docs/new", "/docs/out"}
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
def test_a_file_of_objects_is_a_source(shelf, encoding):
    tea = {"url": "https://example.com/茶", "title": None, "html": "<h1>茶</h1><p>龙井三十元。</p>"}
    lines = [KAYAKS, tea, KAYAKS, {"markdown": "x"}, KAYAKS | {"url": "/b", "status": "draft"}]
    text = "\r\n\r\n".join(json.dumps(line, ensure_ascii=False) for line in lines) + "\r\n{"
    (file := Path("pages.jsonl")).write_bytes(text.encode(encoding))
    report = shelf.refresh(file)
    assert [shelf.text(page) for page in report.added] == ["Kayaks cost $9.", "龙井三十元。"]
    assert [line for line, _ in report.failed] == ["line 5", "line 7", "line 9", "line 10"]

    file.write_text(json.dumps(KAYAKS))
    assert (shelf.refresh().unchanged, shelf.pages()) == (1, ["/kayaks"])


def dated(site, dates):
    entries = [f"<url><lastmod>{dates[p]}</lastmod><loc>{site.url}{p}</loc></url>" for p in dates]
    site.pages["/sitemap.xml"] = f"<urlset>{''.join(entries)}</urlset>"
    site.log = []


@pytest.mark.parametrize("start", ["/", "/sitemap.xml"])
def test_lastmod_spares_pages_but_for_samples(site, shelf, start):
    dates = {f"/p{n}": "2024-03-05" for n in range(100)}
    site.pages = {path: html(f"text {path}") for path in dates} | {"/": html("home", *dates)}
    dated(site, dates)
    shelf.refresh(site.url + start)

    dated(site, dates)
    assert shelf.refresh().unchanged >= 100
    assert len(site.log) <= 5
    sampled = {*site.asked} & dates.keys()

    site.pages["/p70"] = html("announced")
    dated(site, dates | {"/p70": "2024-03-06"})
    assert site.paths(shelf.refresh().changed) == ["/p70"]
    assert len({*site.asked} & dates.keys() - sampled) == 3

    site.pages |= {path: html(f"unannounced {path}") for path in dates}
    assert len(shelf.refresh().changed) == 100
