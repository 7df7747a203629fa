"""Typos in an evaluation suite or in a threshold are reported."""

from tests.support import command, write_site
from toolrouter.cli.evaluation.suite import read_suite


def test_a_misspelt_key_is_reported(tmp_path, caplog):
    write_site(tmp_path, {"cases.jsonl": '{"q": "Why?", "answer": ["so"]}'})
    [case] = read_suite(tmp_path).cases
    assert (case.answers, "'answer'. The keys" in caplog.text) == ([], True)


def test_a_threshold_must_be_a_fraction(tmp_path):
    done = command("eval", tmp_path, "--fail-under", "right=80")
    assert (done.returncode, "right=0.8" in done.stderr) == (2, True)
