"""Settings and commands, as an owner meets them."""

import json
import socket
import sqlite3
from pathlib import Path

import pytest

from tests.cli.running import run
from tests.support import (
    SMALLEST_MODEL,
    chat,
    command,
    serve_process,
    settled,
    write_site,
)
from toolrouter.config import load
from toolrouter.errors import SettingsError

QUICK = ("--model", "none", "--embedder", "none")


def test_flags_beat_the_environment_which_beats_the_file(monkeypatch):
    Path("toolrouter.toml").write_text('\ufeffport = 1\nslots = 2\nqueue = 3\nshortcuts = "off"')
    monkeypatch.setenv("TOOLROUTER_PORT", "10")
    monkeypatch.setenv("TOOLROUTER_SLOTS", "20")
    monkeypatch.setenv("TOOLROUTER_ORIGINS", "https://a.example, https://b.example")
    settings = load(port="100")

    assert (settings.port, settings.slots, settings.queue, settings.shortcuts) == (
        100,
        20,
        3,
        False,
    )
    assert settings.origins == ["https://a.example", "https://b.example"]


def test_paths_in_a_file_are_relative_to_it(tmp_path):
    site = write_site(tmp_path / "etc" / "pages")
    (site.parent / "my.toml").write_text('sources = "pages"\ndata = "db"')
    settings = load(config=site.parent / "my.toml")
    assert (settings.sources, settings.data) == ([str(site)], site.parent / "db")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("modle_url = 1", "`modle_url` in toolrouter.toml. Did you mean `model_url`"),
        ("rounds = 11", "`rounds` in toolrouter.toml.*10"),
        ("port = ", "Cannot read toolrouter.toml"),
        ('origins = ["example.com"]', "origins.*https://"),
        ("# caf\udce9", "Save it as UTF-8"),
    ],
)
def test_a_bad_file_is_named(text, named):
    Path("toolrouter.toml").write_text(text, errors="surrogateescape")
    with pytest.raises(SettingsError, match=named):
        load()


@pytest.mark.parametrize(
    ("args", "env", "named"),
    [
        (["serve", "nowhere", "--port", "0"], {}, "nowhere"),
        (["ask", "hi", "--tools", "calculater"], {}, "`calculator`"),
        (["ask", "hi"], {"TOOLROUTER_DEADLIN": "5"}, "`deadline`"),
        (["eval", "nowhere"], {}, "cases.jsonl"),
    ],
)
def test_wrong_usage_is_one_message(args, env, named):
    ended = command(*args, *QUICK, env=env)
    assert (ended.returncode, ended.stderr.count("\n")) == (2, 1)
    assert named in ended.stderr


def test_a_taken_port_is_one_message():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ended = command("serve", "--port", taken.getsockname()[1], *QUICK)
    assert (ended.returncode, ended.stderr.count("\n")) == (1, 1)
    assert "--port" in ended.stderr


def test_ask_uses_what_index_stored_and_a_newer_format_is_refused(tmp_path):
    assert command("index", write_site(tmp_path / "site"), *QUICK).returncode == 0
    lines = command("ask", "退款要多久？", "--json", *QUICK).stdout.splitlines()
    assert json.loads(lines[-1])["refs"][0]["page"] == "zh/refunds.md"

    sqlite3.connect(".toolrouter/toolrouter.db").execute("PRAGMA user_version = 99")
    ended = command("ask", "hi", *QUICK)
    assert (ended.returncode, "Upgrade toolrouter" in ended.stderr) == (1, True)


def test_a_terminal_without_chinese_gets_escapes():
    ended = command("ask", "退款要多久？", *QUICK, env={"PYTHONIOENCODING": "ascii"})
    assert (ended.returncode, "\\u9000\\u6b3e" in ended.stdout) == (0, True)


def test_eval_scores_lists_misses_and_fails_a_build(tmp_path):
    write_site(tmp_path / "suite" / "pages")
    order = {"name": "track", "description": "Track a parcel.", "examples": ["Where is my order?"]}
    cases = [
        {"q": "How long do card refunds take?", "pages": ["refunds.md"], "answers": ["FIVE"]},
        {"q": "What does the team plan cost?", "pages": ["shipping.md"], "answers": ["$99"]},
        {"q": "Who painted the moon?", "decline": True},
        {"q": "Thanks!", "tool": None},
        {"q": "Where is my order?", "tool": "track", "tools": [order], "args": {"id": [""]}},
        {"q": "Past the first five", "tool": "track"},
    ]
    Path("suite/cases.jsonl").write_text("\n\n".join(map(json.dumps, cases)))
    ended = command("eval", "suite", "--json", "--first", 5, "--fail-under", "right=0.6", *QUICK)
    figures = json.loads(ended.stdout)

    wanted = {"cases": 5, "page_at_1": 0.5, "right": 0.5, "declined": 1, "tool": 1, "arguments": 1}
    assert wanted.items() <= figures.items()
    assert [miss["q"] for miss in figures["misses"]] == [cases[1]["q"]]
    assert ended.returncode == 1


def test_eval_reads_a_suites_pages_whatever_the_owners_site_needs(tmp_path):
    write_site(tmp_path / "suite" / "pages")
    case = {"q": "How long do card refunds take?", "pages": ["refunds.md"]}
    Path("suite/cases.jsonl").write_text(json.dumps(case))
    Path("toolrouter.toml").write_text(
        'refresh_minutes = 0\ninclude = ["/docs/*"]\nexclude = ["refunds.md"]\n'
    )
    assert json.loads(command("eval", "suite", "--json", *QUICK).stdout)["page_at_1"] == 1


def test_a_working_folder_closed_to_the_user_is_named(monkeypatch):
    """As after `sudo -u toolrouter` in root's home. No mode would keep out root, hence the mock."""

    def closed(path):
        raise PermissionError(13, "Permission denied", str(path))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "exists", closed)
        ended = run("backup", "copies/")
    assert f"no access to {Path.cwd()}" in ended.returncode


def test_eval_names_what_got_worse(tmp_path):
    pages = write_site(tmp_path / "suite" / "pages")
    cases = [
        {"q": "What does the team plan cost?", "answers": ["$40"]},
        {"q": "When do parcels leave?", "answers": ["midnight"]},
    ]
    Path("suite/cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    Path("before.json").write_text(command("eval", "suite", "--json", *QUICK).stdout)
    (pages / "plans.md").write_text("# Plans\n\nThe team plan costs $50 a month.\n")
    ended = command("eval", "suite", "--baseline", "before.json", *QUICK)

    assert ended.returncode == 1
    assert ended.stdout.partition("Regression: ")[2] == cases[0]["q"] + "\n"
    assert "seconds_before" in ended.stdout


def test_the_smallest_real_model_answers_on_the_demo_site():
    flags = "--model", SMALLEST_MODEL, "--threads", 1, "--answers", "written"
    with serve_process(*flags) as (url, _):
        settled(url)
        events = chat(url, "How long does a refund to a card take?")

    assert [event["type"] for event in events[:3]] == ["meta", "tool", "delta"]
    assert events[-1]["kind"] == "written"
    assert events[-1]["refs"][0]["url"].startswith("/refunds")
