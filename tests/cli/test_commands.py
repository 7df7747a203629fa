"""The commands' output, exit status and error messages."""

import json
import socket
import sqlite3
from pathlib import Path

import pytest

from tests.cli.running import QUICK, run
from tests.support import SMALLEST_MODEL, chat, command, serve_process, settled, write_site


@pytest.mark.parametrize(
    ("args", "env", "named"),
    [
        (["serve", "nowhere", "--port", "0"], {}, "nowhere"),
        (["ask", "hi", "--tools", "calculater"], {}, "`calculator`"),
        (["ask", "hi"], {"TOOLROUTER_DEADLIN": "5"}, "`deadline`"),
        (["eval", "nowhere"], {}, "cases.jsonl"),
    ],
)
def test_wrong_usage_gives_a_one_line_error(args, env, named):
    result = command(*args, *QUICK, env=env)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert named in result.stderr


def test_a_port_in_use_gives_a_one_line_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = command("serve", "--port", taken.getsockname()[1], *QUICK)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "--port" in result.stderr


def test_ask_uses_what_index_stored_and_a_newer_format_is_refused(tmp_path):
    assert command("index", write_site(tmp_path / "site"), *QUICK).returncode == 0
    lines = command("ask", "退款要多久？", "--json", *QUICK).stdout.splitlines()
    assert json.loads(lines[-1])["refs"][0]["page"] == "zh/refunds.md"

    sqlite3.connect(".toolrouter/toolrouter.db").execute("PRAGMA user_version = 99")
    result = command("ask", "hi", *QUICK)
    assert result.returncode == 1
    assert "Upgrade toolrouter" in result.stderr


def test_a_terminal_without_chinese_gets_escapes():
    result = command("ask", "退款要多久？", *QUICK, env={"PYTHONIOENCODING": "ascii"})
    assert result.returncode == 0
    assert "\\u9000\\u6b3e" in result.stdout


def test_a_permission_error_names_the_working_folder(monkeypatch):
    """As after `sudo -u toolrouter` in root's home. Mocked, since the tests may run as root."""

    def closed(path):
        raise PermissionError(13, "Permission denied", str(path))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "exists", closed)
        result = run("backup", "copies/")
    assert f"no access to {Path.cwd()}" in result.returncode


def test_the_smallest_real_model_answers_on_the_demo_site():
    flags = "--model", SMALLEST_MODEL, "--threads", 1, "--answers", "written"
    with serve_process(*flags) as (url, _):
        settled(url)
        events = chat(url, "How long does a refund to a card take?")

    assert [event["type"] for event in events[:3]] == ["meta", "tool", "delta"]
    assert events[-1]["kind"] == "written"
    assert events[-1]["refs"][0]["url"].startswith("/refunds")
