"""Slips in a suite or in a threshold are pointed out."""

from tests.support import command, write_site
from toolrouter.cli.evaluation.suite import read_suite


def test_a_misspelt_key_is_named(folder, caplog):
    write_site(folder, {"cases.jsonl": '{"q": "Why?", "answer": ["so"]}'})
    [case] = read_suite(folder).cases
    assert (case.answers, "'answer'. The keys" in caplog.text) == ([], True)


def test_a_threshold_is_a_share(folder):
    done = command("eval", folder, "--fail-under", "right=80")
    assert (done.returncode, "right=0.8" in done.stderr) == (2, True)
