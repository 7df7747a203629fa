"""Declaring, loading and running tools."""

import asyncio
import datetime
import sys
from typing import Literal

import pytest

from tests.support import PAGES, make_service
from toolrouter import Context, Tool, ToolError, Visitor, tool
from toolrouter.errors import SettingsError
from toolrouter.events import Call
from toolrouter.question import Question

pytestmark = pytest.mark.anyio


async def run(folder, name, args, *tools, **settings):
    async with make_service(folder, None, tools, **settings) as service:
        await service.status.ready()
        return await service.registry.run(Call(name, args), Question("?"))


@tool
def book(
    seats: int,
    room: Literal["Hall", "Loft"] = "Hall",
    day: datetime.date | None = None,
    quiet: bool = False,
    names: list[str] = (),
):
    """Book seats.

    This paragraph is not part of the description.
    """
    return repr((seats, room, day, quiet, list(names)))


@pytest.mark.parametrize(
    ("args", "received"),
    [
        ({"seats": "5"}, (5, "Hall", None, False, [])),
        ({"Seats": 5.0, "room": "'loft'", "invented": 1}, (5, "Loft", None, False, [])),
        ({"seats": "1,200", "quiet": "Yes", "room": None}, (1200, "Hall", None, True, [])),
        ({"seats": 1, "day": "2030-01-02"}, (1, "Hall", datetime.date(2030, 1, 2), False, [])),
        ({"seats": 1, "names": 7}, (1, "Hall", None, False, ["7"])),
    ],
)
async def test_arguments_are_coerced(tmp_path, args, received):
    assert (await run(tmp_path, "book", args, book)).result.text == repr(received)


@pytest.mark.parametrize(
    ("args", "named"),
    [
        ({}, "'seats' is a required"),
        ({"seats": "many"}, "seats"),
        ({"seats": 2.5}, "integer"),
        ({"seats": 1, "room": "cellar"}, "'Hall', 'Loft'"),
        ({"seats": 1, "day": "soon"}, "day"),
    ],
)
async def test_bad_arguments_are_named(tmp_path, args, named):
    step = await run(tmp_path, "book", args, book)
    assert not step.ok
    assert named in step.result.text


def leaks():
    raise RuntimeError("password hunter2")


def explains():
    raise ToolError("The shop is shut.")


async def hangs():
    await asyncio.sleep(600)


def signed_in(visitor: Visitor):
    return visitor.id


@pytest.mark.parametrize(
    ("function", "options", "text"),
    [
        (leaks, {}, "t failed (RuntimeError)."),
        (lambda: sys.exit(1), {}, "t failed (RuntimeError)."),
        (explains, {}, "The shop is shut."),
        (hangs, {"timeout": 0.01}, "t did not finish in time."),
        (signed_in, {}, "t needs a signed-in visitor."),
        (lambda: "done", {"writes": True}, "t runs only once the visitor has confirmed it."),
        (lambda: "mine", {"personal": True}, "There is no tool 't'. The tools are: kb_search."),
    ],
)
async def test_a_tool_that_cannot_run_is_a_failed_step(tmp_path, function, options, text):
    step = await run(tmp_path, "t", {}, Tool("t", "A tool.", {}, function, **options))
    assert (step.ok, step.result.text) == (False, text)


async def test_the_model_reads_a_capped_result(tmp_path):
    step = await run(tmp_path, "t", {}, Tool("t", "A tool.", {}, lambda: "x" * 99_999))
    assert len(step.result.text) == 2000


async def test_context_gives_pages_and_a_lasting_store(tmp_path):
    @tool
    def visits(context: Context):
        context.store["n"] = context.store.get("n", 0) + 1
        return f"{context.store['n']} {len(context.pages())} {context.search('parcels')[0].page}"

    await run(tmp_path, "visits", {}, visits)
    step = await run(tmp_path, "visits", {"context": "forged"}, visits)
    assert step.result.text == f"2 {len(PAGES)} shipping.md"


def test_a_file_offers_its_marked_functions_and_its_list(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from __future__ import annotations\n"
        "from toolrouter import Context, Tool, tool\n"
        "@tool\ndef a(n: int, c: Context):\n  'First.'\n"
        "TOOLS = [Tool('b', 'Second.', {}, lambda: '')]\n"
    )
    tools = make_service(tmp_path, tools=["mine.py"]).registry.tools
    assert list(tools) == ["kb_search", "a", "b"]
    assert tools["a"].parameters["properties"] == {"n": {"type": "integer"}}


@pytest.mark.parametrize(
    ("source", "named"), [("x = 1\n1 / 0", "line 2"), ("def (", "SyntaxError"), ("", "@tool")]
)
def test_a_broken_tools_file_is_named(tmp_path, source, named):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(SettingsError, match=f"mine.py.*{named}"):
        make_service(tmp_path, tools=["mine.py"])


async def test_a_tool_that_awaits_a_cancelled_task_is_a_failed_step(tmp_path):
    @tool
    async def abandoned():
        (task := asyncio.create_task(asyncio.sleep(9))).cancel()
        await task

    async with make_service(tmp_path, None, [abandoned]) as service:
        assert not (await service.registry.run(Call("abandoned", {}), Question(""))).ok
