"""Which sources each command uses. Only `index` and `serve` may change the stored ones."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from tests.cli.running import QUICK, STAFF, found, run, served
from tests.ingest.sites import Site
from tests.support import PAGES, chat, command, health, serve_process, wait_until, write_site
from toolrouter import create_app
from toolrouter.errors import SettingsError

DOOR = "Which code opens the staff door?"


@pytest.fixture(autouse=True)
def folders():
    write_site(Path("site"))
    write_site(Path("intranet"), STAFF)
    Path("faq.csv").write_text("question,answer\nIs there parking?,Parking is free.\n")


def index(*args):
    result = run("index", *args, *QUICK)
    assert result.returncode == 0, result.stderr
    return result.stdout


def contents():
    with closing(sqlite3.connect(".toolrouter/toolrouter.db")) as db:
        return list(db.iterdump())


def stored(q):
    refs = json.loads(run("search", q, "--json", *QUICK).stdout)["refs"]
    return sorted({ref["page"] for ref in refs})


@pytest.mark.parametrize("line", [("ask", DOOR), ("search", DOOR), ("chat",), ("eval", "suite")])
def test_asking_other_sources_leaves_the_service_alone(line):
    write_site(Path("suite"), {"cases.jsonl": json.dumps({"q": DOOR, "answers": ["wrong"]})})
    with served(sources=["site"]) as url:
        result = run(*line, "--sources", "intranet", *QUICK, input=DOOR)
        assert "7731" in result.stdout
        assert (found(url, "staff door"), found(url, "team")) == ([], ["plans.md"])


def test_what_is_asked_once_is_not_served_later():
    assert "7731" in run("ask", DOOR, "--sources", "intranet", *QUICK).stdout
    with served(sources=[], tools=["calculator"]) as url:
        assert "refund" in run("ask", "How long do refunds take?", *QUICK).stdout
        assert health(url)["pages"] == 0


def test_a_second_service_cannot_take_the_index_over():
    with served(sources=["site"]) as url:
        for sources in ["intranet"], ["site", "intranet"]:
            result = command("serve", *sources, "--port", 0, *QUICK)
            assert result.returncode == 2
            assert "--data" in result.stderr
        with pytest.raises(SettingsError, match="Another process answers"):
            create_app(sources=["intranet"])
        with served(sources=["site"]):
            assert (found(url, "staff door"), found(url, "team")) == ([], ["plans.md"])


def test_an_exclusion_stays_until_it_is_lifted_by_name():
    write_site(Path("site"), STAFF)
    index("site", "--exclude", "/staff")
    with served(sources=["site"]) as url:
        assert found(url, "staff door") == []
    index("--exclude", "other")
    assert "7731" not in run("ask", DOOR, "--sources", "site", "--exclude", "x", *QUICK).stdout
    index(shutil.copytree("site", "moved"), "--replace")
    assert stored("staff door") == []

    mistyped = run("index", "--lift", "staff", *QUICK)
    assert mistyped.returncode == 2
    assert "/staff, other" in mistyped.stderr
    assert "added    staff/door.md" in index("--lift", "/staff")


@pytest.mark.parametrize(
    ("source", "advice"),
    [("faq.csv", "toolrouter index faq.csv --add"), ("site/plans.md", "holds: toolrouter index\n")],
)
def test_indexing_one_file_does_not_drop_the_stored_source(source, advice):
    index("site")
    before = contents()
    result = run("index", source, *QUICK)
    assert result.returncode == 2
    assert advice in result.stderr
    assert f"toolrouter index {source} --replace" in result.stderr
    assert contents() == before


def test_an_added_source_joins_a_running_service_and_stays():
    index("site", "--public-url", "https://example.com")
    with served() as url:
        index("faq.csv", "--add")
        assert found(url, "parking team") == ["faq.csv", "plans.md"]
    index("site")
    assert stored("parking team") == ["faq.csv", "plans.md"]
    assert "https://example.com/plans" in run("search", "team", *QUICK).stdout
    index("site", "--replace")
    assert stored("parking team") == ["plans.md"]


def test_the_settings_file_is_the_whole_list():
    index("site", "intranet")
    Path("toolrouter.toml").write_text('sources = ["site"]')
    assert "removed  staff/door.md" in index()
    result = run("index", "faq.csv", "--add", *QUICK)
    assert result.returncode == 2
    assert "Add the source there" in result.stderr


def test_a_first_source_that_failed_can_be_replaced_without_a_flag():
    with Site() as absent:
        assert run("index", absent.url, *QUICK).returncode == 1
    assert "5 added" in index("site")


def test_an_old_source_is_removed_even_if_the_new_one_is_down():
    index("intranet")
    with Site() as down:
        down.otherwise = 503
        with served(sources=[down.url]) as url:
            assert (found(url, "staff door"), health(url)["status"]) == ([], "degraded")


@pytest.mark.parametrize("line", [("serve", "--origins", "https://example.com"), ("index",)])
def test_the_demo_is_not_used_when_a_source_was_forgotten(line):
    result = command(*line, "--port", 0, *QUICK)
    assert result.returncode == 2
    assert "FOLDER_OR_ADDRESS" in result.stderr
    assert not Path(".toolrouter").exists()


def test_an_owners_tools_are_served_without_the_demo():
    Path("mine.py").write_text(
        'from toolrouter import tool\n@tool\ndef hours() -> str:\n "Opening hours."\n return "9-5"'
    )
    with serve_process("--tools", "mine.py", *QUICK) as (url, _):
        assert chat(url, "How long do refunds take?")[-1]["refs"] == []
        assert httpx.get(f"{url}/refunds").status_code == 404


@pytest.mark.parametrize("minutes", [60, 0])
def test_an_application_shows_no_demo_unless_it_asks(minutes):
    with served(demo=True) as url:
        assert "refunds.html" in found(url, "refund")
    with served(tools=["calculator"], refresh_minutes=minutes) as url:
        assert chat(url, "How long do refunds take?")[-1]["refs"] == []
        assert httpx.get(f"{url}/shop").status_code == 404


def test_a_repointed_symlink_is_followed():
    write_site(Path("next"), PAGES | {"plans.md": "# Plans\n\nThe team plan costs $50 a month.\n"})
    index("site")
    Path("current").symlink_to("site")
    with served(sources=["current"]) as url:
        Path("new").symlink_to("next")
        Path("new").replace("current")
        wait_until(lambda: "$50" in httpx.get(f"{url}/agent/search?q=team").text, 60)
        assert health(url)["pages"] == len(PAGES)


def test_a_folder_that_is_missing_at_a_restart_is_served_from_the_index():
    index("site")
    Path("site").rename("away")
    with serve_process("site", *QUICK) as (url, _):
        wait_until(lambda: health(url)["status"] == "degraded")
        assert found(url, "team") == ["plans.md"]
        Path("away").rename("site")
        wait_until(lambda: health(url)["status"] == "ok", 60)


def test_the_data_folder_is_kept_outside_the_sources_and_found_again(monkeypatch, tmp_path):
    Path("current").symlink_to("site")
    monkeypatch.chdir("current")
    monkeypatch.setenv("PWD", str(tmp_path / "current"))
    index(".")
    assert list(tmp_path.rglob("*.db")) == []
    assert stored("team") == ["plans.md"]

    (tmp_path / "current").unlink()
    (tmp_path / "current").symlink_to("intranet")
    monkeypatch.chdir(tmp_path / "intranet")
    monkeypatch.delenv("PWD")  # As a service manager starts it.
    assert stored("team") == ["plans.md"]
    assert "added    staff/door.md" in index(".")


def test_a_data_folder_is_not_moved_from_under_a_running_service():
    with serve_process("site", *QUICK) as (url, _):
        wait_until(lambda: found(url, "team"))
        command("index", ".", "--replace", *QUICK).check_returncode()
        assert (Path(".toolrouter").exists(), found(url, "parking")) == (True, ["faq.csv"])
    assert (stored("parking"), Path(".toolrouter").exists()) == (["faq.csv"], False)
