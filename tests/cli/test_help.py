import pytest

from tests import support
from tests.cli.running import run
from toolrouter.cli import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_help_is_short_and_starts_with_the_commands_own_options(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = run(command, "--help").stdout
    assert len(text.splitlines()) <= 60
    assert text.index("─ Options ─") < text.index("─ Settings ─") < text.index("--help-all")
    assert "--slots" not in text


def test_every_flag_can_be_listed():
    assert "--slots" in support.command("serve", "--help-all").stdout
