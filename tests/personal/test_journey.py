"""Private use on a laptop, with a real Ollama and the commands of docs/personal.md."""

import re
import shlex
import time
import tomllib
from datetime import datetime
from pathlib import Path

import httpx
import psutil

from tests.models.ollama import ollama  # noqa: F401
from tests.personal.helpers import NOTES, opened, say
from tests.support import (
    call,
    chat,
    command,
    health,
    model_server,
    running,
    serve_process,
    wait_until,
    write_site,
)

PAGE = Path(__file__).parents[2] / "docs/personal.md"


def confirm(socket, message, session):
    card = socket.ask(q=message, session=session)[-1]["confirm"]
    assert socket.ask(id=card["id"], approve=True, session=session)[-1]["outcome"] == "done"


def test_notes_a_fact_and_a_reminder_outlive_a_restart(tmp_path, ollama):  # noqa: F811
    settings = re.search(r"```toml\n(.*?)```", PAGE.read_text(), re.S)[1]
    assert tomllib.loads(settings)["model_api"] == "ollama"
    (tmp_path / "toolrouter.toml").write_text(settings.replace("~/", ""))
    write_site(tmp_path / "notes", NOTES)
    flags = ["--model-url", ollama[0], "--embedder", "none", "--deadline", "240"]
    zone = {"TZ": "CST-8"}

    with (
        (tmp_path / "log").open("w") as log,
        serve_process(*flags, env=zone, stderr=log) as (url, process),
    ):
        named = wait_until(lambda: re.search(r"\S+/admin_token", (tmp_path / "log").read_text()))
        token = (tmp_path / named[0]).read_text().strip()
        assert token not in (tmp_path / "log").read_text()
        owner = {"Authorization": f"Bearer {token}"}
        wait_until(lambda: health(url)["model"] == "ready")
        assert "read_file" not in httpx.get(f"{url}/agent/meta").text

        done = chat(url, "What are the TODOs in my notes?", owner)[-1]
        assert "renew the passport" in done["text"] and done["refs"][0]["page"] == "home.md"
        with opened(url, additional_headers=owner) as socket:
            socket.send(q="According to my notes, when was the boiler serviced?")
            done = socket.answer()[-1]
        assert "March" in done["text"] and done["refs"][0]["page"] == "home.md"
        assert chat(url, "Read ../toolrouter.toml", owner)[1]["ok"] is False
        chat(url, "I live in Hangzhou", owner)
        assert "15:00" in chat(url, "Remind me to call Mum tomorrow at 3", owner)[-1]["text"]

        assert "换滤芯" in chat(url, "我的笔记里有哪些待办？", owner)[-1]["text"]
        done = chat(url, "热水器保修到什么时候？", owner)[-1]
        assert "2027" in done["text"] and done["refs"][0]["page"] == "家.md"
        chat(url, "我对花生过敏", owner)
        assert "15:00" in chat(url, "明天下午三点提醒我开会", owner)[-1]["text"]

        ends = [(c.laddr, c.raddr) for c in psutil.Process(process.pid).net_connections()]
        assert {end.ip for pair in ends for end in pair if end} == {"127.0.0.1"}
        chat(url, "Remind me in 1 second to stretch", owner)

    with serve_process(*flags, env=zone) as (url, _), opened(url) as socket:
        [pushed] = socket.ask(token=token)
        due = datetime.fromisoformat(pushed["reminder"]["due"])
        assert "stretch" in pushed["text"] and due.utcoffset().seconds == 8 * 3600
        assert due.timestamp() <= time.time()
        reminders = socket.ask(q="List my reminders")[-1]["text"]
        assert "call Mum" in reminders and "开会" in reminders and "stretch" not in reminders

        meta, *_, done = socket.ask(q="Where do I live?")
        assert "Hangzhou" in done["text"]
        confirm(socket, "Forget that", meta["session"])
        meta, *_, done = socket.ask(q="我对什么过敏？")
        assert "花生" in done["text"]
        confirm(socket, "忘掉吧", meta["session"])
        assert say("memory.empty") in socket.ask(q="What do you remember about me?")[-1]["text"]
    stored = (tmp_path / ".toolrouter/toolrouter.db").read_bytes()
    assert b"Hangzhou" not in stored and "花生".encode() not in stored


def test_a_website_imports_nothing_personal(tmp_path):
    flags = [write_site(tmp_path / "site"), "--model", "none", "--embedder", "none"]
    flags += ["--admin-token", "s" * 16]
    with (
        (tmp_path / "log").open("w") as log,
        serve_process(*flags, env={"PYTHONVERBOSE": "1"}, stderr=log) as (url, _),
        opened(url) as socket,
    ):
        assert socket.ask(q="I live in Hangzhou", token="s" * 16)[-1]["kind"] == "declined"
    loaded = re.findall(r"import '(toolrouter[\w.]*)'", (tmp_path / "log").read_text())
    assert "toolrouter_tools.calculator" in loaded
    own = r"toolrouter\.(personal|cli\.(chat|personal))|.*_tools\.(f|keyw|comm|web|remind|time)"
    assert [name for name in loaded if re.match(own, name)] == []


BELL = '''
from toolrouter import tool

@tool(writes=True)
def ring_bell() -> str:
    """Ring the bell."""
    with open("rung", "a") as file:
        file.write("x")
    return "It rang."
'''


def test_the_terminal_confirms_and_resumes(tmp_path):
    (tmp_path / "bell.py").write_text(BELL)
    with running(server := model_server([call("ring_bell")] * 2)) as url:
        flags = shlex.split(f"--model-url {url}/v1 --embedder none --tools bell.py --shortcuts off")
        flags += ["--memory", "on"]
        first = command("chat", *flags, input="Ring the bell\nn\nRing it now\ny\n")
        assert "It rang." in first.stdout, first.stderr
        assert (tmp_path / "rung").read_text() == "x"
        second = command("chat", *flags, "--resume", "last", input="And then?\n/quit\n")
    assert "> Ring it now" in second.stdout
    assert "User: Ring it now" in str(server.state.requests[-1])
