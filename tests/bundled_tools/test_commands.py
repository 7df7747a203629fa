"""Running the allowed commands."""

import shlex
import sys

import pytest

from tests.bundled_tools.helpers import is_sentence
from tests.personal.helpers import Talk, personal, run_tool, say
from tests.support import ScriptedModel, call

pytestmark = pytest.mark.anyio


def python(code):
    return shlex.join([sys.executable, "-Sc", code])


async def test_only_whole_allowed_commands_run(notes):
    allowed = ["echo hello", "wc -l *", "no-such-program"]
    refused = [
        "echo",
        "echo hello again",
        "echo hello; echo more",
        "wc -c todo.md",
        "wc -l --help",
        "wc -l ../notes-private/diary.txt",
        "wc -l link.txt",
        "wc -l .env",
        f"wc -l {notes.parent}/notes-private/diary.txt",
        "wc -l '$(echo todo.md)'",
        "wc -l 'open",
    ]
    settings = {"allowed_commands": allowed, "allowed_folders": [str(notes)]}
    async with personal(notes.parent, tools=["run_command"], **settings) as service:
        for line in refused:
            step = await run_tool(service, "run_command", command=line)
            assert not step.ok and is_sentence(step.text, "commands.not_allowed"), line
        assert await Talk(service)("Run `echo  hello`") == "```\nhello\n```"
        assert "4 todo.md" in await Talk(service)("运行 wc -l todo.md")
        assert is_sentence(await Talk(service)("run wc -l absent.md"), "commands.failed")
        assert is_sentence(await Talk(service)("no-such-program"), "commands.unstarted")


async def test_the_model_picks_a_command_from_the_list(tmp_path):
    model, allowed = ScriptedModel([call("run_command", command="echo 9G")]), ["echo 9G", "true"]
    async with personal(
        tmp_path, model, tools=["run_command"], allowed_commands=allowed
    ) as service:
        assert "9G" in await Talk(service)("How much disk space is left on this computer?")
    assert f"'enum': {allowed}" in str(model.prompts[0].schema)


@pytest.mark.parametrize(
    ("code", "seconds", "ok", "expected"),
    [
        (
            "import time; time.sleep(60)",
            0.2,
            False,
            say("commands.stopped", seconds=0.2).partition("}")[2],
        ),
        ("while True: print('spam')", 60, True, say("commands.cut")),
        ("import os; print(os.getenv('TOOLROUTER_MODEL_KEY', 'unset'))", 60, True, "unset"),
    ],
)
async def test_a_command_is_kept_within_bounds(tmp_path, monkeypatch, code, seconds, ok, expected):
    monkeypatch.setenv("TOOLROUTER_MODEL_KEY", "secret")
    settings = {"allowed_commands": [python(code)], "command_timeout": seconds}
    async with personal(tmp_path, tools=["run_command"], **settings) as service:
        step = await run_tool(service, "run_command", command=python(code))
    assert step.ok == ok and expected in step.result.text[-60:]
    assert len(step.result.text) < 4200


async def test_with_no_model_the_allowed_commands_are_buttons(tmp_path):
    settings = {"tools": ["run_command"], "allowed_commands": ["echo 9G", "true"]}
    async with personal(tmp_path, **settings) as service:
        await (talk := Talk(service))("How much disk space is left on this computer?")
        assert "9G" in await talk.press("echo 9G")
