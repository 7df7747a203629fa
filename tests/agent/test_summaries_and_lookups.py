"""The `summary` and `lookups` of a tool, in Python and in the settings file."""

import json

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.agent.studio import Chat, card_of, chatting
from tests.support import ScriptedModel, call, running
from tests.tools.connectors import mcp_server
from tests.tools.connectors.shop import KEY, declared, shop_api
from toolrouter import Tool, Visitor, tool
from toolrouter.errors import SettingsError

pytestmark = pytest.mark.anyio
BOXES = {"properties": {"box": {"type": "string"}, "days": {"type": "integer", "default": 7}}}
BOXES["required"] = ["box"]


@tool
def whats_here():
    """Show what is here."""
    return "K-71: skis\nK-72: books"


def store_longer(**options):
    about = "Store something longer."
    return Tool("store_longer", about, BOXES, lambda **_: "Stored.", writes=True, **options)


def broken(box):
    raise KeyError(box)


SUMMARIES = {
    "a template": ("Store {box} for {days} days.", "Store K-72 for 7 days."),
    "one for each language": ({"zh": "保留 {box}。", "en": "Store {box}."}, "Store K-72."),
    "a function": (lambda box: f"Store {box.lower()}.", "Store k-72."),
    "a function of a default": (lambda days: f"Store it {days} days.", "Store it 7 days."),
    "a function that fails": (broken, "Store something longer."),
}


@pytest.mark.parametrize(("summary", "sentence"), SUMMARIES.values(), ids=SUMMARIES)
async def test_a_cards_summary_may_be(tmp_path, summary, sentence):
    tools = [whats_here, store_longer(summary=summary, lookups={"box": "whats_here"})]
    async with chatting(tmp_path, tools=tools) as chat:
        card = (await chat.say("Store the books longer"))["confirm"]
    assert (card["summary"], card["details"]["box"]) == (sentence, "K-72: books")


MISTAKES = [
    ({"summary": "Store {crate}."}, "`summary` of `store_longer` names `crate`.*box, days"),
    ({"summary": "Store {box!r}."}, "names `box!r`"),
    ({"summary": lambda crate: crate}, "names `crate`"),
    ({"summary": ["Store it."]}, "must be a text"),
    ({"lookups": {"crate": "whats_here"}}, "`lookups` of `store_longer` names `crate`"),
    ({"lookups": {"box": "what_here"}}, "`what_here`.*Did you mean `whats_here`"),
    ({"lookups": {"box": "store_longer"}}, "not one of your tools that only read"),
]


@pytest.mark.parametrize(("options", "cause"), MISTAKES, ids=range(len(MISTAKES)))
async def test_a_mistake_stops_the_start_with_its_cause(tmp_path, options, cause):
    with pytest.raises(SettingsError, match=cause):
        async with chatting(tmp_path, tools=[whats_here, store_longer(**options)]):
            pass


@pytest.fixture(scope="module")
def api():
    with running(shop_api()) as url:
        yield url


HEADERS = f'headers = {{ X-Key = "{KEY}", X-Customer = "{{visitor.id}}" }}'
TABLES = {
    "http": """
[http.purchases]
description = "Show what was bought."
url = "URL/api/orders"
HEADERS
each = "orders"
text = "{number}: {item}"
[http.send_back]
description = "Send something back."
method = "POST"
url = "URL/api/orders/{number}/cancel"
HEADERS
parameters.number = "string"
""",
    "openapi": """
[openapi.shop]
spec = "URL/openapi.json"
HEADERS
operations.list_orders = { name = "purchases", each = "orders", text = "{number}: {item}" }
[openapi.shop.operations.cancel_order]
name = "send_back"
description = "Send something back."
""",
}


def shop(folder, api, kind, options):
    return declared(folder, TABLES[kind].replace("URL", api).replace("HEADERS", HEADERS) + options)


@pytest.mark.parametrize("kind", TABLES)
async def test_a_table_takes_both(tmp_path, api, kind):
    options = 'summary = "Send back {number}."\nlookups = { number = "purchases" }'
    async with shop(tmp_path, api, kind, options) as service:
        card = (await Chat(service, Visitor("ann")).say("Send back the lamp"))["confirm"]
    assert (card["summary"], card["details"]) == ("Send back 1043.", {"number": "1043: lamp"})


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ('summary = "Send {numbr}."', r"\.summary` in .*shop.toml.*Did you mean `number`"),
        ('lookups = { numbr = "purchases" }', r"\.lookups` in .*Did you mean `number`"),
        ('lookups = { number = "purchase" }', "`send_back`.*Did you mean `purchases`"),
    ],
    ids=["summary", "parameter", "tool"],
)
async def test_a_mistake_in_a_table_is_named(tmp_path, api, kind, options, cause):
    with pytest.raises(SettingsError, match=cause):
        async with shop(tmp_path, api, kind, options):
            pass


async def test_an_mcp_table_takes_both(tmp_path):
    server = mcp_server.MCPServer("storage", log_level="ERROR")
    server.add_tool(whats_here)
    server.add_tool(lambda box: "Stored.", "store_longer", description="Store something longer.")
    with running(server.streamable_http_app()) as url:
        toml = f"""
        [mcp.storage]
        url = "{url}/mcp"
        tools.whats_here.writes = false
        tools.store_longer = {{ summary = "Store {{box}}.", lookups = {{ box = "whats_here" }} }}
        """
        async with declared(tmp_path, toml) as service:
            card = (await Chat(service, None).say("Store the books longer"))["confirm"]
        assert (card["summary"], card["details"]) == ("Store K-72.", {"box": "K-72: books"})
        with pytest.raises(SettingsError, match=r"mcp\.storage\.summary.*`crate`"):
            async with declared(tmp_path, toml.replace("{box}", "{crate}")):
                pass


@pytest.mark.parametrize("capable", [False, True], ids=["buttons", "a capable model"])
async def test_the_end_of_a_long_list_from_an_api_is_evidence_too(tmp_path, capable):
    rows = [{"number": 1000 + n, "item": "a large teapot in green and gold"} for n in range(600)]
    rows[-1]["item"] = "lamp"
    decisions = [call("purchases"), call("send_back", number="1599")]
    model = ScriptedModel(decisions, capable=True) if capable else None

    async def orders(request):
        return JSONResponse({"orders": rows})

    with running(Starlette(routes=[Route("/api/orders", orders)])) as url:
        toml = TABLES["http"].replace("URL", url).replace("HEADERS", HEADERS)
        async with declared(tmp_path, toml + 'lookups.number = "purchases"', model) as service:
            done = await (chat := Chat(service, Visitor("ann"))).say("Send back the lamp")
    assert "1599" not in json.dumps(chat.steps)
    assert card_of(done) == ("send_back", {"number": "1599"})
    assert done["confirm"]["details"] == {"number": "1599: lamp"}
