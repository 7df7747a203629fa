"""In every interface that shows only text, the text lists the choices and a number picks one."""

from pathlib import Path

import pytest
from mcp import Client

from tests.cli.running import QUICK, run, served
from tests.personal.helpers import opened
from tests.support import chat, checked, write_site

TOOLS = '''
from typing import Literal

from toolrouter import tool


@tool
def water_level(lake: Literal["north", "south"]):
    """Tell the water level."""
    return f"The {lake} lake stands at three metres."
'''
ASKED, LISTED = "Tell the water level", "\n\n1. north\n2. south"
ANSWER = "The south lake stands at three metres."


@pytest.fixture
def tools():
    Path("lakes.py").write_text(TOOLS)
    return "lakes.py"


@pytest.fixture
def url(tools):
    with served(sources=[write_site(Path("site"))], tools=[tools], serve_mcp=True) as url:
        yield url


def test_over_http_by_number_or_by_the_choices_own_call(url):
    meta, *_, done = chat(url, ASKED)
    assert done["text"].endswith(LISTED)
    assert chat(url, "2", session=meta["session"])[-1]["text"] == ANSWER
    call = {name: done["choices"][1][name] for name in ("tool", "args")}
    assert chat(url, "", session=meta["session"], **call)[-1]["text"] == ANSWER


def test_over_the_socket(url):
    with opened(url) as socket:
        meta, *_, done = checked(socket.ask(q=ASKED))
        assert done["text"].endswith(LISTED)
        assert socket.ask(q="2", session=meta["session"])[-1]["text"] == ANSWER


@pytest.mark.anyio
async def test_over_mcp(url):
    async with Client(f"{url}/agent/mcp") as client:
        first = (await client.call_tool("ask", {"question": ASKED})).structured_content
        assert first["text"].endswith(LISTED)
        second = await client.call_tool("ask", {"question": "2", "session": first["session"]})
    assert second.structured_content["text"] == ANSWER


def test_in_the_terminal(tools):
    flags = ("--sources", write_site(Path("site")), "--tools", tools, "--data", "data", *QUICK)
    printed = run("chat", *flags, input=f"{ASKED}\n2\n").stdout
    assert LISTED in printed and ANSWER in printed
    assert LISTED in run("ask", ASKED, *flags).stdout
    assert ANSWER in run("chat", "--resume", "last", *flags, input="2\n").stdout
