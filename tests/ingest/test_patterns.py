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


def run_index(*args):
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
    ended = run_index("site", "--exclude", pattern)
    assert (ended.returncode, ended.left_out, "warning" in ended.stdout) == (0, [left_out], False)
    assert f"added    {left_out}" in run_index("--lift", pattern).stdout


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
        ("example.com/private", "private/pay.html"),
        ("admin,private", "private/pay.html"),
        ("/{admin,private}", "private/pay.html"),
        ("'/private'", "private/pay.html"),
        ("^/private", "private/pay.html"),
        ("/private ", "private/pay.html"),
        ("/private/index.html", "private/pay.html"),
    ],
)
def test_a_near_miss_is_an_error_and_its_pages_stay_out(pattern, meant):
    ended = run_index("site", "--exclude", pattern)
    assert (ended.returncode, ended.left_out) == (2, [meant])
    assert f"`{pattern}` matches nothing, and nearly matches {meant}" in ended.stderr
    corrected = run_index("--exclude", f"/{meant}", "--lift", pattern)
    assert (corrected.returncode, "0 added" in corrected.stdout) == (0, True)


@pytest.mark.parametrize("pattern", ["?id=8", "?lang=de", "/p.php?id=8", "/p.php?lang=de&id=8"])
def test_a_pattern_may_name_some_parameters_in_any_order(site, index, pattern):
    paths = ["/p.php?id=8&lang=de", "/p.php?id=80&lang=en"]
    site.pages = {"/": html("home", *paths)} | {path: html(path) for path in paths}
    assert site.paths(index.refresh(site.url, exclude=[pattern]).added) == ["/", paths[1]]


def test_a_pattern_that_the_shell_expanded_publishes_nothing():
    write_site(Path("site"), {"private/rota.html": html("Rota")})
    ended = run_index("site", "--exclude", "site/private/pay.html", "site/private/rota.html")
    assert (ended.returncode, ended.stdout, "quotation marks" in ended.stderr) == (2, "", True)
    assert run_index("site", "--exclude", "site/private/pay.html").returncode == 0
    assert "added    rota.html" in run_index("--add", "site/private/rota.html").stdout


def test_a_near_miss_in_include_is_an_error():
    ended = run_index("site", "--include", "/docs", "--include", "/privat")
    assert (ended.returncode, "nearly matches private/pay.html" in ended.stderr) == (2, True)


def test_a_near_miss_on_a_site_is_held_until_the_crawl_ends(site, index):
    site.pages = {"/": html("home", "/drafts/a"), "/drafts/a": html("a", "/b"), "/b": html("b")}
    assert index.refresh(site.url, exclude=["/draft"]).is_refused
    assert site.paths(index.pages()) == ["/", "/b"]
    site.pages["/b"] = html("b", "/draft")
    assert (index.refresh().ok, site.paths(index.pages())) == (True, ["/", "/b", "/drafts/a"])


def test_any_other_pattern_that_matches_nothing_is_reported():
    ended = run_index("site", "--exclude", "/admin", "--exclude", "*.pdf")
    assert (ended.returncode, ended.left_out) == (0, [])
    assert ended.stdout.count("This pattern matches nothing.") == 2


def test_a_pattern_that_matches_in_another_source_or_once_did_is_no_typo():
    write_site(Path("other"), {"internal/a.md": "x", "b.md": "x"})
    assert run_index("site", "other", "--exclude", "/internal").left_out == []
    shutil.rmtree("other/internal")
    ended = run_index()
    assert (ended.returncode, "nothing" in ended.stdout) == (0, False)


def test_a_site_that_moves_keeps_its_include():
    run_index("site", "--include", "/docs")
    moved = run_index(shutil.copytree("site", "moved"), "--replace")
    assert set(FILES) - set(moved.left_out) == {"docs/internal/a.html"}


def test_exclude_applies_while_the_site_is_down(site, index):
    site.pages = {"/": html("home", "/staff"), "/staff": html("pay")}
    index.refresh(site.url)
    site.pages["/"] = 500
    report = index.refresh(site.url, exclude=["/staff"])
    assert (site.paths(index.pages()), site.paths(report.removed)) == (["/"], ["/staff"])


def test_a_duplicate_of_an_excluded_page_is_excluded(site, index):
    copy = html("pay", head="<link rel=canonical href=/staff/pay>")
    site.pages = {"/": html("home", "/?p=7", "/staff/pay"), "/?p=7": copy, "/staff/pay": copy}
    assert site.paths(index.refresh(site.url, exclude=["/staff"]).added) == ["/"]
