"""`exclude` and `include`, as owners really type them."""

import shutil
from pathlib import Path

import pytest

from tests.cli.running import QUICK, run
from tests.ingest.sites import html
from tests.support import write_site

FILES = ["index.html", "staff.html", "staffing/a.html", "private/pay.html", "docs/internal/a.html"]


@pytest.fixture(autouse=True)
def site_folder():
    write_site(Path("site"), {name: html(f"About {name}") for name in FILES})


def index(*args):
    ended = run("index", *args, *QUICK)
    added = [line.split()[1] for line in ended.stdout.splitlines() if line.startswith("  added")]
    ended.left_out = sorted(set(FILES) - set(added))
    return ended


@pytest.mark.parametrize(
    ("pattern", "left_out"),
    [
        ("site/private", "private/pay.html"),
        ("./site/private/", "private/pay.html"),
        ("{here}/site/private", "private/pay.html"),
        ("site/private/*", "private/pay.html"),
        ("site/staff.html", "staff.html"),
        ("/staff", "staff.html"),
        ("/STAFF/", "staff.html"),
    ],
)
def test_a_pattern_may_be_a_path_as_the_shell_completes_it(pattern, left_out):
    pattern = pattern.format(here=Path.cwd())
    ended = index("site", "--exclude", pattern)
    assert (ended.returncode, ended.left_out, "warning" in ended.stdout) == (0, [left_out], False)
    assert f"added    {left_out}" in index("--lift", pattern).stdout


@pytest.mark.parametrize(
    ("pattern", "meant"),
    [
        ("/privat", "private/pay.html"),
        ("/privaet/*", "private/pay.html"),
        ("/site/private", "private/pay.html"),
        ("https://example.com/private", "private/pay.html"),
        ("/internal", "docs/internal/a.html"),
        ("docs\\internal", "docs/internal/a.html"),
        ("/staff.md", "staff.html"),
    ],
)
def test_a_near_miss_is_an_error_and_its_pages_stay_out(pattern, meant):
    ended = index("site", "--exclude", pattern)
    assert (ended.returncode, ended.left_out) == (2, [meant])
    assert f"`{pattern}` matches nothing, and nearly matches {meant}" in ended.stderr
    corrected = index("--exclude", f"/{meant}", "--lift", pattern)
    assert (corrected.returncode, "0 added" in corrected.stdout) == (0, True)


def test_a_near_miss_in_include_is_an_error():
    ended = index("site", "--include", "/docs", "--include", "/privat")
    assert (ended.returncode, "nearly matches private/pay.html" in ended.stderr) == (2, True)


def test_a_near_miss_on_a_site_is_held_until_the_crawl_ends(site, shelf):
    site.pages = {"/": html("home", "/drafts/a"), "/drafts/a": html("a", "/b"), "/b": html("b")}
    assert shelf.refresh(site.url, exclude=["/draft"]).is_refused
    assert site.paths(shelf.pages()) == ["/", "/b"]
    site.pages["/b"] = html("b", "/draft")
    assert (shelf.refresh().ok, site.paths(shelf.pages())) == (True, ["/", "/b", "/drafts/a"])


def test_any_other_pattern_that_matches_nothing_is_reported():
    ended = index("site", "--exclude", "/admin", "--exclude", "*.pdf")
    assert (ended.returncode, ended.left_out) == (0, [])
    assert ended.stdout.count("This pattern matches nothing.") == 2


def test_a_pattern_that_matches_in_another_source_or_once_did_is_no_slip():
    write_site(Path("other"), {"internal/a.md": "x", "b.md": "x"})
    assert index("site", "other", "--exclude", "/internal").left_out == []
    shutil.rmtree("other/internal")
    ended = index()
    assert (ended.returncode, "nothing" in ended.stdout) == (0, False)


def test_a_site_that_moves_keeps_its_include():
    index("site", "--include", "/docs")
    moved = index(shutil.copytree("site", "moved"), "--replace")
    assert set(FILES) - set(moved.left_out) == {"docs/internal/a.html"}
