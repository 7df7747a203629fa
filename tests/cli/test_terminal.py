"""An answer as a terminal shows it."""

import sys

import pytest

from toolrouter.cli.terminal import show_answer
from toolrouter.events import Delta, Done, Step
from toolrouter.search import Findings

QUOTE = "## 退款\n\n退款需要五天。款项原路退回。\n\nSat: 2*3*4 and 9**9**9\nSun: **shut**"


@pytest.mark.anyio
async def test_marks_are_bold_and_the_pages_own_asterisks_and_lines_stay(monkeypatch, capsys):
    async def events():
        yield Step("kb_search", {}, Findings(QUOTE, marks=["退款需要五天。"]), True)
        yield Delta(QUOTE)
        yield Done(QUOTE, "quoted")

    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr("rich._console", None)
    monkeypatch.setenv("TERM", "xterm")
    await show_answer(events())
    shown = capsys.readouterr().out
    assert "\x1b[1m退款需要五天。\x1b[0m款项" in shown
    lines = [line.strip() for line in shown.split("\n")]
    assert "Sat: 2*3*4 and 9**9**9" in lines
    assert "Sun: \x1b[1mshut\x1b[0m" in shown
