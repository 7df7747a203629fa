"""What code decides in the model's place, and what it leaves to the model."""

import pytest
from toolrouter.shortcuts.sums import evident_sum

from tests.support import PAGES, ScriptedModel, ask, call, final, make_service, tools_of
from toolrouter import Tool
from toolrouter.language import count_tokens

pytestmark = pytest.mark.anyio
BUNDLED = ["calculator", "current_time", "convert_units", "latest_posts"]
CITY = {"properties": {"city": {"type": "string"}}, "required": ["city"]}


def simple(name, description, *examples, parameters=None):
    return Tool(name, description, parameters or {}, lambda **_: f"From {name}.", examples)


async def answer(folder, model, q, *tools, history=(), **settings):
    async with make_service(folder, model, tools, **{"tools": BUNDLED} | settings) as service:
        return await ask(service, q, history=list(history))


def offered(prompt):
    shapes = [shape["properties"] for shape in prompt.schema["anyOf"]]
    return {shape["tool"]["const"] if "tool" in shape else "final" for shape in shapes}


SUM = call("calculator", expression="40 * 3")
ROUTES = {
    "How long do refunds to a card take?": ([], ["kb_search"], "written", ["write"]),
    "Hello there!": ([], [], "direct", []),
    "谢谢！": ([], [], "direct", []),
    "I'd like to know who you are": ([], [], "direct", []),
    "Could you tell me what time it is?": ([], ["current_time"], "quoted", []),
    "What can you do?": ([], [], "direct", []),
    "Hello, when do parcels leave?": ([], ["kb_search"], "written", ["write"]),
    "Who painted the Sistine Chapel?": ([], ["kb_search"], "declined", []),
    "What time is it?": ([], ["current_time"], "quoted", []),
    "现在几点了": ([], ["current_time"], "quoted", []),
    "What time is it in Lima?": (
        [call("current_time", zone="Lima")],
        ["current_time"],
        "quoted",
        ["decide"],
    ),
    "What is 40 * 3?": ([SUM], ["calculator"], "quoted", ["decide"]),
    "40乘以3等于几": ([SUM], ["calculator"], "quoted", ["decide"]),
    "What do three months of the team plan cost?": (
        [],
        ["kb_search", "calculator"],
        "written",
        ["write"],
    ),
    "What do three years of the team plan cost?": ([SUM], ["kb_search"], "written", ["write"]),
    "What does the team plan cost?": ([], ["kb_search"], "written", ["write"]),
}


@pytest.mark.parametrize("q", ROUTES)
async def test_the_model_is_asked_only_when_it_must_be(tmp_path, q):
    replies, ran, kind, calls = ROUTES[q]
    model = ScriptedModel(replies)
    events = await answer(tmp_path, model, q)
    assert (tools_of(events), events[-1]["kind"]) == (ran, kind)
    assert [prompt.purpose for prompt in model.prompts] == calls


async def test_two_questions_in_one_get_two_tools(tmp_path):
    q = "What time is it, and when do parcels leave the warehouse?"
    model = ScriptedModel([call("current_time")])
    assert set(tools_of(await answer(tmp_path, model, q))) == {"current_time", "kb_search"}


@pytest.mark.parametrize("reply", [final("It is 121."), final("About a hundred."), "I think 120"])
async def test_nothing_comes_from_memory(tmp_path, reply):
    events = await answer(tmp_path, ScriptedModel([reply]), "What is 17 * 7?")
    assert events[-1]["kind"] == "declined"


async def test_a_tool_with_no_examples_is_chosen_by_its_description(tmp_path):
    weather = simple("weather", "Give the weather forecast for a city.", parameters=CITY)
    model = ScriptedModel([call("weather", city="Oslo")])
    assert tools_of(await answer(tmp_path, model, "Forecast for Oslo?", weather)) == ["weather"]
    assert "weather" in offered(model.prompts[0])


async def test_tools_alike_go_to_the_model(tmp_path):
    twins = [simple(name, "Track it.", "Where is my delivery?") for name in ("van", "bike")]
    model = ScriptedModel([call("bike")])
    assert tools_of(await answer(tmp_path, model, "Where is my delivery?", *twins)) == ["bike"]
    assert offered(model.prompts[0]) == {"van", "bike"}


async def test_a_short_follow_up_stays_with_its_tool(tmp_path):
    model = ScriptedModel([call("current_time", zone="Lima")])
    history = [{"role": "user", "content": "What time is it in Oslo?"}]
    events = await answer(tmp_path, model, "And in Lima?", history=history)
    assert "America/Lima" in events[-1]["text"]


async def test_a_short_follow_up_stays_with_the_pages(tmp_path):
    history = [{"role": "user", "content": "How long do refunds to a card take?"}]
    events = await answer(tmp_path, None, "And in days?", history=history)
    assert tools_of(events) == ["kb_search"] and "five working days" in events[-1]["text"]
    events = await answer(tmp_path, None, "And what time is it?", history=history)
    assert tools_of(events) == ["current_time"]


async def test_a_sum_needs_no_model(tmp_path):
    assert (await answer(tmp_path, None, "What is 6 * 7?"))[-1]["text"] == "6 * 7 = 42"


async def test_a_model_that_cannot_write_chinese_quotes_it(tmp_path):
    model = ScriptedModel()
    model.languages = frozenset({"en"})
    done = (await answer(tmp_path, model, "银行卡退款需要多久？"))[-1]
    assert (done["kind"], model.prompts) == ("quoted", [])


async def test_only_the_sources_used_are_cited(tmp_path):
    pages = PAGES | {"gifts.md": "# Gift cards\n\nRefunds of a gift card take a fortnight."}
    model = ScriptedModel(answer="Five working days.")
    done = (await answer(tmp_path, model, "How long do card refunds take?", pages=pages))[-1]
    assert [ref["page"] for ref in done["refs"]] == ["refunds.md"]


async def test_a_long_question_on_an_endless_sentence_stays_within_budget(tmp_path):
    pages = {"a.md": "# Kettles\n\n" + "kettles boil water and " * 5000}
    model = ScriptedModel()
    await answer(tmp_path, model, "do kettles boil water " * 180, pages=pages)
    assert count_tokens(model.prompts[0].messages[-1]["content"]) < 700


@pytest.mark.parametrize(
    ("q", "args"),
    [
        ("What time is it in Buenos Aires?", {"zone": "Buenos Aires"}),
        ("东京现在几点？", {"zone": "东京"}),
        ("What time is it now?", {}),
    ],
)
async def test_with_no_model_a_place_is_not_dropped(tmp_path, q, args):
    step = (await answer(tmp_path, None, q))[1]
    assert (step["tool"], step["args"], step["ok"]) == ("current_time", args, True)


async def test_an_invented_optional_argument_is_dropped(tmp_path):
    text = {"type": "string"}
    shape = {"properties": {"city": text, "sort": text, "kind": text}, "required": ["city"]}
    hotels = simple("hotels", "Find hotels.", "Find a hotel in Rome", parameters=shape)
    model = ScriptedModel([call("hotels", city="Oslo", sort="rating", kind="quiet")])
    events = await answer(tmp_path, model, "Find a quiet hotel in Oslo", hotels)
    assert events[1]["args"] == {"city": "Oslo", "kind": "quiet"}


async def test_an_invented_switch_or_list_is_dropped(tmp_path):
    switch, texts = {"type": "boolean"}, {"type": "array", "items": {"type": "string"}}
    pets = switch | {"description": "Only hotels that take a dog or a cat."}
    pool = switch | {"description": "Only hotels with a pool."}
    shape = {"properties": {"pets": pets, "pool": pool, "near": texts, "chains": texts}}
    hotels = simple("hotels", "Find hotels.", "Find a hotel in Rome", parameters=shape)
    model = ScriptedModel([call("hotels", pets=True, pool=True, near=["zoo"], chains=["Ibis"])])
    events = await answer(tmp_path, model, "Find a hotel by the zoo, with my dog", hotels)
    assert events[1]["args"] == {"pets": True, "near": ["zoo"]}


@pytest.mark.parametrize(
    ("q", "replies"),
    [
        (
            "How much is 5 miles in km?",
            [call("convert_units", value=5, from_unit="mi", to_unit="km")],
        ),
        ("What does the team plan cost after 10 days?", []),
    ],
)
async def test_no_sum_is_forced_where_none_is_asked(tmp_path, q, replies):
    events = await answer(tmp_path, ScriptedModel([*replies, SUM]), q)
    assert "calculator" not in tools_of(events)


@pytest.mark.parametrize(
    ("q", "found", "expression"),
    [
        (
            "How much are 4 nights in the loft?",
            "The loft is €85 per night. Bikes are €9.",
            "4 * 85",
        ),
        ("阁楼住三天多少钱？", "阁楼每天 1,200 元。早餐每天 30 元。", "3 * 1,200"),
        ("租两个月车位多少钱？", "车位每月 300 元。", "2 * 300"),
        ("How much are twenty-one nights?", "The loft is €85 a night.", "21 * 85"),
        ("车位租十二个月多少钱？", "车位每月 300 元。", "12 * 300"),
        ("How much are two hundred nights?", "The loft is €85 a night.", "200 * 85"),
        (
            "How much is the loft for 3 nights?",
            "| Room | Price per night | Beds |\n|---|---|---|\n"
            "| Barn | €60 | 3 |\n| Loft | €85 | 2 |",
            "3 * 85",
        ),
        ("How much are 4 weeks in the loft?", "The loft is €85 per night.", None),
        ("How much are 4 nights for 2 adults?", "A room is €85 a night.", None),
        ("How much are 4 nights?", "The loft is €85 a night. The barn is €60 a night.", None),
    ],
)
def test_code_multiplies_only_a_plain_price(q, found, expression):
    assert evident_sum(q, found) == expression


@pytest.mark.parametrize("q", ["多少钱", "转人工", "几天能到", "What is the weather today?"])
@pytest.mark.parametrize(
    "copied",
    [
        call("calculator", expression="3 * (4 + 5)"),
        call("convert_units", value=100, from_unit="kg", to_unit="lbs"),
    ],
)
async def test_no_tool_runs_on_what_the_visitor_did_not_give(tmp_path, q, copied):
    events = await answer(tmp_path, ScriptedModel([copied]), q)
    assert not [e for e in events if e["type"] == "tool" and e["ok"] and e["tool"] != "kb_search"]
    assert events[-1]["kind"] in ("declined", "direct")


async def test_a_place_may_be_respelled_by_the_model(tmp_path):
    model = ScriptedModel([call("current_time", zone="Asia/Shanghai")])
    assert "Shanghai" in (await answer(tmp_path, model, "What time is it in Beijing?"))[-1]["text"]


@pytest.mark.parametrize("replies", [None, [call("calculator", expression="9**9**9")]])
async def test_a_tools_refusal_is_the_answer(tmp_path, replies):
    _, step, *_, done = await answer(
        tmp_path, replies and ScriptedModel(replies), "What is 9**9**9?"
    )
    assert (step["tool"], step["ok"], done["text"]) == ("calculator", False, step["text"])


@pytest.mark.parametrize("quotes", ["“”", "＂＂"])
async def test_a_decision_in_wide_quotation_marks_is_read(tmp_path, quotes):
    reply = "{<tool>：<calculator>，<args>：{<expression>：<6*7>}}"
    model = ScriptedModel([reply.translate(str.maketrans("<>", quotes))])
    assert "42" in (await answer(tmp_path, model, "What is 6*7?"))[-1]["text"]


async def test_with_no_handover_a_wish_for_a_person_gets_the_sites_contact(tmp_path):
    pages = PAGES | {"contact.md": "# Contact\n\nContact us by email at help@example.com.\n"}
    done = (await answer(tmp_path, None, "I want to talk to a human", pages=pages))[-1]
    assert "help@example.com" in done["text"]


@pytest.mark.parametrize(("size", "searches"), [("small", 1), ("capable", 2)])
async def test_only_a_capable_model_searches_again(tmp_path, size, searches):
    model = ScriptedModel([call("kb_search", q="refunds to a card")])
    events = await answer(
        tmp_path, model, "Reimbursement duration?", model_size=size, tools=["none"]
    )
    assert tools_of(events) == ["kb_search"] * searches
