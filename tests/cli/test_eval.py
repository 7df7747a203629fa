"""`toolrouter eval`"""

import json
from pathlib import Path

from tests.cli.running import QUICK
from tests.support import command, write_site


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
    result = command("eval", "suite", "--json", "--first", 5, "--fail-under", "right=0.6", *QUICK)
    metrics = json.loads(result.stdout)

    wanted = {"cases": 5, "page_at_1": 0.5, "right": 0.5, "declined": 1, "tool": 1, "arguments": 1}
    assert wanted.items() <= metrics.items()
    assert [miss["q"] for miss in metrics["misses"]] == [cases[1]["q"]]
    assert result.returncode == 1


def test_eval_ignores_source_settings_for_a_suites_own_pages(tmp_path):
    write_site(tmp_path / "suite" / "pages")
    case = {"q": "How long do card refunds take?", "pages": ["refunds.md"]}
    Path("suite/cases.jsonl").write_text(json.dumps(case))
    Path("toolrouter.toml").write_text(
        'refresh_minutes = 0\ninclude = ["/docs/*"]\nexclude = ["refunds.md"]\n'
    )
    assert json.loads(command("eval", "suite", "--json", *QUICK).stdout)["page_at_1"] == 1


def test_eval_lists_regressions_against_a_baseline(tmp_path):
    pages = write_site(tmp_path / "suite" / "pages")
    cases = [
        {"q": "What does the team plan cost?", "answers": ["$40"]},
        {"q": "When do parcels leave?", "answers": ["midnight"]},
    ]
    Path("suite/cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    Path("before.json").write_text(command("eval", "suite", "--json", *QUICK).stdout)
    (pages / "plans.md").write_text("# Plans\n\nThe team plan costs $50 a month.\n")
    result = command("eval", "suite", "--baseline", "before.json", *QUICK)

    assert result.returncode == 1
    assert result.stdout.partition("Regression: ")[2] == cases[0]["q"] + "\n"
    assert "seconds_before" in result.stdout


def test_eval_plays_a_conversation_and_performs_no_write(tmp_path):
    (tmp_path / "acts.py").write_text(
        "from pathlib import Path\nfrom toolrouter import Visitor, tool\n"
        "@tool(writes=True)\ndef cancel_order(number: str, visitor: Visitor):\n"
        "    Path('ran').touch()\n"
    )
    approved = {"approve": True, "tool": "cancel_order", "args": {"number": ["8"]}}
    then = [{"approve": False, "tool": None}, {"q": "Cancel order 8"}, approved]
    (tmp_path / "cases.jsonl").write_text(
        json.dumps({"visitor": "ann", "q": "Cancel order 7", "then": then})
    )
    flags = (*QUICK, "--tools", "acts.py", "--json")
    metrics = json.loads(command("eval", tmp_path, *flags, cwd=tmp_path).stdout)
    assert (metrics["cases"], metrics["tool"], metrics["arguments"]) == (4, 1, 1)
    assert not (tmp_path / "ran").exists()
