"""The decision protocol, on a scripted model with no shortcuts."""

from typing import Literal

import pytest

from tests.support import ScriptedModel, ask, call, final, make_service, tools_of
from toolrouter import Ref, Result, tool
from toolrouter.errors import ModelError
from toolrouter.language.detection import count_tokens

pytestmark = pytest.mark.anyio


@tool
def hours(place: Literal["shop", "cafe"]) -> Result:
    """Look up when the shop or the cafe is open."""
    return Result(f"The {place} closes at 16:00.", [Ref("Hours", f"/visit#{place}")])


@tool
def stock() -> str:
    """Count the stock."""
    return '{"mugs": {"blue": 3}}'


CAFE, SHOP, FINAL = call("hours", place="cafe"), call("hours", place="shop"), final("At four.")
REFUNDS = "How long do refunds to a card take?"
DEAD = ModelError("dead")


async def answer(folder, model, q=REFUNDS, history=(), **settings):
    async with make_service(folder, model, [hours, stock], shortcuts="off", **settings) as service:
        return await ask(service, q, history=list(history))


PROTOCOL = {
    "answers directly": ([FINAL], [], "direct", 1),
    "calls a tool": ([CAFE, FINAL], ["hours"], "written", 3),
    "wraps its JSON in prose": ([f"Sure! {CAFE}", FINAL], ["hours"], "written", 3),
    "calls two tools": ([CAFE, SHOP], ["hours", "hours"], "written", 3),
    "repeats a call": ([CAFE, call("hours", place="Cafe")], ["hours"], "written", 3),
    "invents a tool": ([call("clock"), CAFE], ["clock", "hours"], "written", 3),
    "only invents tools": ([call("a"), call("b")], ["a", "b", "kb_search"], "written", 3),
    "gives up after a failure": ([call("a"), FINAL], ["a", "kb_search"], "written", 3),
    "ignores the protocol": (["Let me think."], ["kb_search"], "written", 2),
    "rambles after a result": ([CAFE, "Hmm."], ["hours"], "written", 3),
    "searches badly": ([call("kb_search", q="zzz"), FINAL], ["kb_search"] * 2, "written", 3),
    "dies deciding": ([DEAD], ["kb_search"], "quoted", 1),
    "dies after a result": ([CAFE, DEAD], ["hours"], "quoted", 2),
}


@pytest.mark.parametrize(("replies", "ran", "kind", "calls"), PROTOCOL.values(), ids=PROTOCOL)
async def test_visitor_gets_an_answer(tmp_path, replies, ran, kind, calls):
    model = ScriptedModel(replies)
    events = await answer(tmp_path, model)

    assert (tools_of(events), events[-1]["kind"], len(model.prompts)) == (ran, kind, calls)
    assert bool(events[-1]["refs"]) == (kind != "direct")
    assert all(p.max_tokens == (160 if p.purpose == "decide" else 300) for p in model.prompts)


@pytest.mark.parametrize(
    ("mistake", "choices"),
    [(call("clock"), "kb_search, hours, stock"), (call("hours", place="bar"), "'shop', 'cafe'")],
)
async def test_a_mistake_goes_back_with_the_valid_choices(tmp_path, mistake, choices):
    model = ScriptedModel([mistake, CAFE])
    events = await answer(tmp_path, model)

    assert events[1]["ok"] is False
    assert choices in model.prompts[1].messages[-1]["content"]


@pytest.mark.parametrize(
    ("q", "words"), [("Who won the moon race?", "nothing"), ("火星有多远？", "没有")]
)
async def test_nothing_found_is_declined_in_the_visitors_language(tmp_path, q, words):
    done = (await answer(tmp_path, ScriptedModel(["?"]), q))[-1]
    assert (done["kind"], done["refs"]) == ("declined", [])
    assert words in done["text"]


@pytest.mark.parametrize("state", ["none", "loading", "down"])
async def test_an_absent_model_is_not_called(tmp_path, state):
    model = ScriptedModel()
    model.state = state
    done = (await answer(tmp_path, model))[-1]

    assert (done["kind"], done["refs"][0]["url"], model.prompts) == ("quoted", "/refunds#cards", [])
    assert "five working days" in done["text"]


WRITING = {
    "is sound": ("Five working days.", "written", False, True),
    "invents a number": ("It takes 9 days.", "written", False, False),
    "is JSON": (CAFE, "quoted", False, True),
    "is blank": ([" ", "\n"], "quoted", False, True),
    "fails at once": ([DEAD], "quoted", False, True),
    "breaks off": (["Five", " working", DEAD], "written", True, True),
    "meets a fault of ours": (["Five", KeyError()], "written", True, True),
}


@pytest.mark.parametrize(("text", "kind", "incomplete", "grounded"), WRITING.values(), ids=WRITING)
async def test_writing_that(tmp_path, text, kind, incomplete, grounded):
    done = (await answer(tmp_path, ScriptedModel(["?"], text)))[-1]

    assert (done["kind"], done["incomplete"], done["grounded"]) == (kind, incomplete, grounded)
    assert done["refs"][0]["page"] == "refunds.md"
    assert "{" not in done["text"]


async def test_a_model_past_the_deadline_is_stopped_and_quoted(tmp_path):
    model = ScriptedModel([CAFE], pause=600)
    done = (await answer(tmp_path, model, deadline=4))[-1]
    assert (done["kind"], model.abandoned) == ("quoted", 1)


async def test_a_tools_json_is_quoted_as_lines(tmp_path):
    done = (await answer(tmp_path, ScriptedModel([call("stock"), DEAD])))[-1]
    assert done["text"] == "mugs blue: 3"


async def test_many_rounds_end_in_a_forced_answer(tmp_path):
    model = ScriptedModel([call("kb_search", q=f"refunds card {n}") for n in range(20)])
    events = await answer(tmp_path, model, rounds=10)
    assert [p.purpose for p in model.prompts] == ["decide"] * 10 + ["write"]
    assert events[-1]["kind"] == "written"


async def test_an_unreadable_decision_may_be_retried_once(tmp_path):
    model = ScriptedModel(["?", CAFE, "?", "?"])
    assert tools_of(await answer(tmp_path, model, retry_unreadable=True)) == ["hours"]
    assert len(model.prompts) == 5


async def test_prompts_start_alike_and_fit_the_context(tmp_path):
    model = ScriptedModel([CAFE, FINAL, CAFE, FINAL])
    turns = [{"role": role, "content": "很长的话 " * 300} for role in ("user", "assistant") * 20]
    await answer(tmp_path, model)
    await answer(tmp_path, model, "退款" * 2000, turns)

    for short, long in zip(model.prompts[:3], model.prompts[3:], strict=True):
        assert short.messages[:-1] == long.messages[:-1]
        assert sum(count_tokens(m["content"]) for m in long.messages) + long.max_tokens < 2048
