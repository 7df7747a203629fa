"""The assistant from Python, and inside an application with a login of its own."""

import gc
import json
import subprocess
import sys
from pathlib import Path
from runpy import run_path

import httpx
import psutil
import pytest
from starlette.exceptions import HTTPException
from websockets.sync.client import connect

from tests.cli.running import QUICK, STAFF, run, served
from tests.promises.test_docs import saved
from tests.support import chat, running, write_site
from toolrouter import Assistant, Visitor, tool
from toolrouter.errors import Refusal, SettingsError
from toolrouter.testing import ScriptedModel

TOKEN = "the-owners-token-of-some-length"
ACCOUNT = "What is my account name?"
WORDS_ONLY = {"model": "none", "embedder": "none"}


@tool(examples=[ACCOUNT])
def my_account(visitor: Visitor) -> str:
    """Say which account is signed in."""
    return f"You are {visitor.id}."


@pytest.fixture
def no_models(monkeypatch):
    monkeypatch.setenv("TOOLROUTER_MODEL", "none")
    monkeypatch.setenv("TOOLROUTER_EMBEDDER", "none")


async def answer(assistant, q, **fields):
    return [event async for event in assistant.ask(q, **fields)]


@pytest.mark.anyio
async def test_events_have_their_fields_as_attributes():
    site = write_site(Path("site"))
    async with Assistant(
        sources=[site], tools=[my_account, "calculator"], **WORDS_ONLY
    ) as assistant:
        meta, step, *_, done = await answer(assistant, "How much does the team plan cost?")
        assert (step.type, step.tool, step.ok) == ("tool", "kb_search", True)
        assert "$40" in step.text
        assert (done.kind, done.refs[0].page) == ("quoted", "plans.md")
        assert done.refs[0] in step.refs
        assert (await answer(assistant, "Thanks", session=meta.session))[0].session == meta.session
        assert (await answer(assistant, ACCOUNT, visitor=Visitor("7")))[-1].text == "You are 7."
        assert await assistant.remove("/plans")
        assert "$40" not in (await answer(assistant, "How much does the team plan cost?"))[-1].text
        with pytest.raises(Refusal, match="`url`"):
            await assistant.put("javascript:alert(1)", markdown="Text.")


@pytest.mark.anyio
async def test_a_script_on_other_sources_leaves_the_sites_index_alone():
    run("index", write_site(Path("site")), *QUICK)
    async with Assistant(sources=[write_site(Path("intranet"), STAFF)], **WORDS_ONLY) as assistant:
        assert "7731" in (await answer(assistant, "Which code opens the staff door?"))[-1].text
        with pytest.raises(SettingsError, match="`data`"):
            await assistant.put("/a", markdown="Text.")
    assert "site: 0 added" in run("index", *QUICK).stdout


def test_an_invalid_tool_is_named_in_the_error():
    with pytest.raises(SettingsError, match="Cannot use 5 in `tools`"):
        Assistant(tools=[5], model=ScriptedModel())


async def by_token(request):
    token = request.headers.get("authorization", "").removeprefix("Bearer ")
    if token == "expired":
        raise HTTPException(401)
    return {"good": Visitor(7), "wrong type": "7"}.get(token or request.cookies.get("session"))


def test_the_hosts_own_token_signs_in_and_is_never_refused():
    def reply(q, token="", **headers):
        return chat(url, q, headers | ({"Authorization": f"Bearer {token}"} if token else {}))[-1]

    site, settings = write_site(Path("site")), {"admin_token": TOKEN, "origins": ["*"]}
    with served(sources=[site], tools=[my_account], identify=by_token, **settings) as url:
        assert reply(ACCOUNT, "good")["text"] == reply(ACCOUNT, Cookie="session=good")["text"]
        assert reply(ACCOUNT, "good")["text"] == "You are 7."
        for token in "", "unknown", "expired", "wrong type":
            assert "$40" in reply("How much does the team plan cost?", token)["text"]
            assert reply(ACCOUNT, token)["kind"] == "clarify"

        for origin, kind in (url, "quoted"), ("https://example.org", "clarify"):
            cookie = {"Cookie": "session=good"}
            with connect(
                f"ws{url[4:]}/ws/chat", origin=origin, additional_headers=cookie
            ) as socket:
                socket.send(json.dumps({"q": ACCOUNT}))
                while (event := json.loads(socket.recv(120)))["type"] not in ("done", "error"):
                    pass
            assert event["kind"] == kind

        for _ in range(15):  # They still count as guesses at the owner's token.
            httpx.get(f"{url}/agent/meta", headers={"Authorization": "Bearer guess"})
        owner = {"Authorization": f"Bearer {TOKEN}"}
        assert httpx.get(f"{url}/metrics", headers=owner).status_code == 429


def test_the_manuals_script_answers(no_models, capsys):
    run_path(saved("ask.py"))
    assert capsys.readouterr().out == "## Kayaks\n\nA kayak costs $9 an hour. ['/kayaks']\n"


def test_the_manuals_website_signs_in_and_publishes(no_models):
    website = run_path(saved("website.py"))
    website["SESSIONS"]["abc"] = "visitor-1"
    website["app"].post("/save")(website["on_publish"])
    with running(website["app"]) as url:
        article = {"slug": "kayaks", "title": "Kayaks", "text": "A kayak costs $9 an hour."}
        httpx.post(f"{url}/save", params=article).raise_for_status()
        assert chat(f"{url}/help", "What does a kayak cost?")[-1]["refs"][0]["title"] == "Kayaks"
        assert "visitor-1" in chat(f"{url}/help", ACCOUNT, {"Cookie": "session=abc"})[-1]["text"]
        assert chat(f"{url}/help", ACCOUNT)[-1]["kind"] == "clarify"


def test_the_manuals_test_passes():
    saved("rooms.py")
    line = [sys.executable, "-m", "pytest", "-p", "no:xdist", saved("test_rooms.py")]
    result = subprocess.run(line, capture_output=True, text=True)
    assert "1 passed" in result.stdout, result.stdout


@pytest.mark.anyio
async def test_an_assistant_that_has_ended_keeps_no_file_open(no_models, tmp_path):
    async with Assistant(data=tmp_path / "data") as assistant:
        assert [event async for event in assistant.ask("Anything?")]
    gc.collect()
    assert [file for file in psutil.Process().open_files() if str(tmp_path) in file.path] == []


LEAVES_EARLY = """
import asyncio, sys, time
from toolrouter import Assistant

class Lingers:  # Delays the interpreter's exit until the encoder's call returns.
    def __del__(self, sleep=time.sleep):
        sleep(0.5)

def is_reached():
    frames = sys._current_frames().values()
    return any(f.f_code.co_name == sys.argv[1] and "onnxruntime" in f.f_code.co_filename
               for f in frames)

async def main():
    entering = asyncio.create_task(Assistant(model="none", sources=["site"]).__aenter__())
    while not (is_reached() or entering.done()):
        await asyncio.sleep(0.001)
    entering.cancel()

asyncio.run(main())
sys.modules["lingers"] = Lingers()
"""


@pytest.mark.parametrize("call", ["_create_inference_session", "run"])
def test_a_script_may_end_while_an_encoder_works(call):
    Path("site").mkdir()
    for n in range(20):
        Path(f"site/{n}.md").write_text(f"Boat {n} sails on the lake every morning. " * 20)
    line = [sys.executable, "-c", LEAVES_EARLY, call]
    result = subprocess.run(line, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
