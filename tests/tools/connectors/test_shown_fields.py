"""A visitor sees only the fields that the owner named, and is told what was cut."""

import re

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.agent.studio import say
from tests.support import ScriptedModel, call, chat, events_of, make_service, running, serving
from tests.tools.connectors.shop import decide, declared, shop_api
from toolrouter import tool
from toolrouter.errors import SettingsError

ACCOUNT = {"plan": "team", "password_hash": "$2b$hash", "note": "a difficult customer"}
ORDERS = [{"number": 1000 + n, "item": "a large teapot,\nin green and gold"} for n in range(60)]


@pytest.fixture(scope="module")
def api():
    replies = {
        "account": JSONResponse(ACCOUNT),
        "broken": JSONResponse({"message": "SQL error near users.password"}, 400),
        "orders": JSONResponse(ORDERS),
    }

    async def reply(request):
        return replies[request.path_params["what"]]

    with running(Starlette(routes=[Route("/{what}", reply, methods=["GET", "POST"])])) as url:
        yield url


def shown(tmp_path, address, options, q="Show it"):
    """All that a guest receives of a tool, after confirming it if it is a write."""
    toml = f'[http.thing]\ndescription = "Show it."\nurl = "{address}"\n{options}'
    model = ScriptedModel([call("thing")], answer="Here it is.")
    with serving(declared(tmp_path, toml, model, shortcuts=False)) as url:
        events = chat(url, q)
        return events_of(decide(url, events)) if events[-1]["kind"] == "confirm" else events


def test_a_read_that_names_no_fields_stops_start_up(tmp_path, api):
    with pytest.raises(SettingsError, match=r'http.thing.fields.*`fields = \["\*"\]`'):
        shown(tmp_path, f"{api}/account", "")
    with running(shop_api()) as shop, pytest.raises(SettingsError, match=r"get_order\.fields"):
        declared(
            tmp_path,
            f'[openapi.shop]\nspec = "{shop}/openapi.json"\noperations = ["get_order"]\n'
            'headers = { X-Key = "key", X-Customer = "ann" }',
        )


@pytest.mark.parametrize(
    ("options", "seen"),
    [
        ('method = "POST"', []),
        ('fields = ["plan"]', ["team"]),
        ('text = "{plan}, since {missing}"', ["team"]),
        ('fields = ["*"]', [*ACCOUNT.values()]),
    ],
)
def test_only_named_fields_are_shown(tmp_path, api, options, seen):
    events = shown(tmp_path, f"{api}/account", options)
    assert [value for value in ACCOUNT.values() if value in str(events)] == seen
    assert seen or (events[-1]["outcome"], events[-1]["text"]) == ("done", say("action.done"))


def test_fields_that_the_reply_lacks_are_named_in_the_log(tmp_path, api, caplog):
    shown(tmp_path, f"{api}/account", 'fields = ["Plan"]')
    assert "http.thing: the reply has none of `fields`" in caplog.text


@pytest.mark.parametrize(("field", "named"), [("plan", False), ("*", False), ("message", True)])
def test_an_apis_error_goes_to_the_log_unless_it_is_named(tmp_path, api, caplog, field, named):
    events = shown(tmp_path, f"{api}/broken", f'fields = ["{field}"]')
    assert ("SQL" in str(events), "SQL" in caplog.text) == (named, not named)


@pytest.mark.parametrize(("q", "language"), [("Show it", "en"), ("给我看看", "zh")])
def test_a_long_list_keeps_whole_items_and_counts_the_rest(tmp_path, api, q, language):
    events = shown(tmp_path, f"{api}/orders", 'text = "Order {number}: {item}."', q)
    text = next(event["text"] for event in events if event["type"] == "tool")
    whole = re.findall(r"Order \d+: a large teapot,\nin green and gold\.\n", text)
    assert 30 < len(whole) == text.count("Order") < 60
    assert text.splitlines()[-1] == say("cut.items", language, count=60 - len(whole))
    assert events[-1]["incomplete"]


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        (
            "\n".join(f"Room {n:03} is free." for n in range(200)),
            "free.\n" + say("cut.lines", count=91),
        ),
        ("Rooms:\n" + "free " * 900, "…\n" + say("cut.text")),
    ],
    ids=["lines", "one paragraph"],
)
def test_any_tool_says_when_it_was_cut(tmp_path, text, ending):
    @tool(examples=["Which rooms are free?"])
    def rooms() -> str:
        """List the free rooms."""
        return text

    with serving(make_service(tmp_path, None, [rooms])) as url:
        done = chat(url, "Which rooms are free?")[-1]
    assert (done["text"][-len(ending) :], done["incomplete"]) == (ending, True)
    assert 1900 < len(done["text"]) <= 2000
