"""The bundled tools beside the pages, and what a small model may and may not add."""

import pytest

from tests.agent.studio import chatting, say
from tests.support import PAGES, ScriptedModel, call, final
from toolrouter import Tool
from toolrouter.language.detection import count_tokens

pytestmark = pytest.mark.anyio
BUNDLED = ["calculator", "current_time", "convert_units", "latest_posts"]


async def answer(folder, model, q, *tools, pages=PAGES, **settings):
    """The tool events that succeeded, and the ending."""
    async with chatting(folder, model, tools, None, pages, BUNDLED, **settings) as chat:
        done = await chat.say(q)
    return [step for step in chat.steps if step["ok"]], done


ROUTES = {
    "How long do refunds to a card take?": (["kb_search"], "quoted"),
    "Hello, when do parcels leave?": (["kb_search"], "quoted"),
    "Who painted the Sistine Chapel?": (["kb_search"], "declined"),
    "What does the team plan cost after 10 days?": (["kb_search"], "quoted"),
    "Hello there!": ([], "direct"),
    "What can you do?": ([], "direct"),
    "Could you tell me what time it is?": (["current_time"], "quoted"),
    "现在几点了": (["current_time"], "quoted"),
    "今天几号": (["current_time"], "quoted"),
    "What is 40 * 3?": (["calculator"], "quoted"),
    "40乘以3等于几": (["calculator"], "quoted"),
}


@pytest.mark.parametrize(("q", "expected"), ROUTES.items(), ids=ROUTES)
async def test_a_clear_winner_needs_no_model(tmp_path, q, expected):
    model = ScriptedModel()
    steps, done = await answer(tmp_path, model, q)
    assert (([step["tool"] for step in steps], done["kind"]), model.prompts) == (expected, [])


@pytest.mark.parametrize(
    ("q", "args"),
    [
        ("What time is it in Buenos Aires?", {"zone": "Buenos Aires"}),
        ("东京现在几点？", {"zone": "东京"}),
        ("What time is it now?", {}),
    ],
)
async def test_with_no_model_a_place_is_not_dropped(tmp_path, q, args):
    steps, _ = await answer(tmp_path, None, q)
    assert [(step["tool"], step["args"]) for step in steps] == [("current_time", args)]


@pytest.mark.parametrize("price", ["€1.200", "$2k"])
async def test_no_sum_is_worked_out_from_a_page(tmp_path, price):
    pages = {"pricing.md": f"# Pricing\n\nThe Team plan costs {price} per seat.\n"}
    steps, done = await answer(tmp_path, None, "How much do 3 seats cost?", pages=pages)
    assert ([step["tool"] for step in steps], price in done["text"]) == (["kb_search"], True)


async def test_a_refusal_is_the_answer_when_the_pages_have_none(tmp_path):
    _, done = await answer(tmp_path, None, "What is 7 / 0?")
    assert done["text"] == say("calculator.zero")


def simple(name, description, parameters, *examples):
    return Tool(name, description, parameters, lambda **_: f"From {name}.", examples)


CITY = {"properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = simple("weather", "Give the weather forecast for a city.", CITY)


async def test_a_tool_with_no_examples_is_chosen_by_its_description(tmp_path):
    model = ScriptedModel([call("weather", city="Oslo")])
    steps, _ = await answer(tmp_path, model, "Forecast for Oslo?", WEATHER)
    assert [(step["tool"], step["args"]) for step in steps] == [("weather", {"city": "Oslo"})]


@pytest.mark.parametrize("reply", [final("It is sunny."), "I think it is sunny"])
async def test_a_small_models_own_answer_is_not_believed(tmp_path, reply):
    _, done = await answer(tmp_path, ScriptedModel([reply]), "Forecast for Oslo?", WEATHER)
    assert (done["form"]["tool"], "sunny" in done["text"]) == ("weather", False)


async def test_an_optional_argument_that_a_small_model_invents_is_dropped(tmp_path):
    text, switch = {"type": "string"}, {"type": "boolean"}
    options = {"sort": text, "kind": text, "pool": switch, "chains": {"type": "array"}}
    shape = CITY | {"properties": CITY["properties"] | options}
    hotels = simple("hotels", "Find hotels.", shape, "Find a hotel in Rome")
    decision = call("hotels", city="Oslo", kind="quiet", sort="rating", pool=True, chains=["Ibis"])
    steps, _ = await answer(
        tmp_path, ScriptedModel([decision]), "Find a quiet hotel in Oslo", hotels
    )
    assert steps[0]["args"] == {"city": "Oslo", "kind": "quiet"}


@pytest.mark.parametrize("q", ["多少钱", "几天能到", "What is the weather today?"])
@pytest.mark.parametrize(
    "copied",
    [
        call("calculator", expression="3 * (4 + 5)"),
        call("convert_units", value=100, from_unit="kg", to_unit="lbs"),
    ],
    ids=["calculator", "convert_units"],
)
async def test_no_tool_runs_on_numbers_that_the_visitor_did_not_give(tmp_path, q, copied):
    steps, _ = await answer(tmp_path, ScriptedModel([copied]), q)
    assert [step["tool"] for step in steps if step["tool"] != "kb_search"] == []


async def test_a_model_that_cannot_write_chinese_quotes_it(tmp_path):
    model = ScriptedModel()
    model.languages = frozenset({"en"})
    _, done = await answer(tmp_path, model, "银行卡退款需要多久？", answers="written")
    assert (done["kind"], model.prompts) == ("quoted", [])


async def test_only_the_sources_used_are_cited(tmp_path):
    pages = PAGES | {"gifts.md": "# Gift cards\n\nRefunds of a gift card take a fortnight."}
    model, q = ScriptedModel(answer="Five working days."), "How long do card refunds take?"
    _, done = await answer(tmp_path, model, q, pages=pages, answers="written")
    assert [ref["page"] for ref in done["refs"]] == ["refunds.md"]


async def test_a_long_question_on_an_endless_sentence_stays_within_budget(tmp_path):
    pages, model = {"a.md": "# Kettles\n\n" + "kettles boil water and " * 5000}, ScriptedModel()
    await answer(tmp_path, model, "do kettles boil water " * 180, pages=pages, answers="written")
    assert count_tokens(model.prompts[0].messages[-1]["content"]) < 700
