"""OpenAPI's serialization styles, YAML 1.2, and the usual conventions of pagination."""

import json
from urllib.parse import unquote

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.agent.studio import say
from tests.support import running
from tests.tools.connectors.shop import declared
from toolrouter.events import Call
from toolrouter.question import Question

pytestmark = pytest.mark.anyio
LIST, OBJECT = ["a", "b"], {"r": 1, "g": 2}


@pytest.fixture(scope="module")
def api():
    """A server that responds with `api.reply`, and records the last request."""

    async def answer(request):
        state.address = f"{request.scope['raw_path'].decode()}?{request.url.query}".rstrip("?")
        state.sent = request.headers.get("content-type"), (await request.body()).decode()
        return state.reply

    app = Starlette(routes=[Route("/{path:path}", answer, methods=["GET", "PATCH"])])
    with running(app) as app.state.url:
        state = app.state
        yield state


async def run(tmp_path, toml, **args):
    service = declared(tmp_path, toml)
    return await service.registry.run(Call("thing", args), Question(""), approved=True)


async def call(tmp_path, api, operation, path="/t", method="get", **args):
    document = {
        "openapi": "3.1.0",
        "paths": {path: {method: {"operationId": "thing", **operation}}},
    }
    (tmp_path / "api.json").write_text(json.dumps(document))
    api.reply = JSONResponse({})
    toml = f'[openapi.a]\nspec = "api.json"\nurl = "{api.url}"\noperations.thing.fields = ["*"]'
    return await run(tmp_path, toml, **args)


STYLES = [  # From the specification's table of style examples.
    ("query", {}, LIST, "?c=a&c=b"),
    ("query", {}, OBJECT, "?r=1&g=2"),
    ("query", {"explode": False}, LIST, "?c=a,b"),
    ("query", {"explode": False}, OBJECT, "?c=r,1,g,2"),
    ("query", {"style": "spaceDelimited"}, LIST, "?c=a b"),
    ("query", {"style": "pipeDelimited"}, LIST, "?c=a|b"),
    ("query", {"style": "deepObject", "explode": True}, OBJECT, "?c[r]=1&c[g]=2"),
    ("query", {"content": {"application/json": {"schema": {}}}}, OBJECT, '?c={"r":1,"g":2}'),
    ("path", {}, LIST, "/a,b"),
    ("path", {"explode": True}, OBJECT, "/r=1,g=2"),
    ("path", {"style": "label", "explode": True}, LIST, "/.a.b"),
    ("path", {"style": "matrix"}, LIST, "/;c=a,b"),
    ("path", {"style": "matrix", "explode": True}, LIST, "/;c=a;c=b"),
]


@pytest.mark.parametrize(("place", "style", "value", "sent"), STYLES)
async def test_style_and_explode(tmp_path, api, place, style, value, sent):
    parameter = {"name": "c", "in": place, "schema": {}} | style
    path = "/t/{c}" if place == "path" else "/t"
    assert (await call(tmp_path, api, {"parameters": [parameter]}, path, c=value)).ok
    assert unquote(api.address) == f"/t{sent}"


async def test_a_separator_inside_a_value_is_escaped(tmp_path, api):
    parameter = {"name": "c", "in": "query", "schema": {}, "explode": False}
    await call(tmp_path, api, {"parameters": [parameter]}, c=["a,b", "c&d"])
    assert api.address == "/t?c=a%2Cb,c%26d"


async def test_a_body_has_its_own_type_and_a_siblings_required_field(tmp_path, api):
    name = {"type": "string", "pattern": r"^\p{L}+$"}
    schema = {
        "allOf": [{"properties": {"name": name}}, {"properties": {"x": {}}, "required": ["name"]}]
    }
    operation = {"requestBody": {"content": {"application/merge-patch+json": {"schema": schema}}}}
    assert "required" in (await call(tmp_path, api, operation, method="patch", x=1)).result.text
    await call(tmp_path, api, operation, method="patch", name="Zoë")
    assert api.sent == ("application/merge-patch+json", '{"name":"Zoë"}')


def test_yaml_is_version_1_2(tmp_path):
    (tmp_path / "api.yaml").write_text(
        "openapi: 3.0.3\npaths:\n  /t:\n    get:\n      parameters:\n"
        "        - name: on\n          in: query\n          schema:\n            enum:\n"
        + "".join(
            f"              - {value}\n" for value in ("10:30", "NO", "=", "2031-01-02", "true")
        )
    )
    toml = '[openapi.a]\nspec = "api.yaml"\nurl = "http://a.test"\noperations."GET /t".text = "x"'
    properties = declared(tmp_path, toml).registry.tools["GET_t"].parameters["properties"]
    assert properties == {"on": {"enum": ["10:30", "NO", "=", "2031-01-02", True]}}


ROWS = [{"n": 1}, {"n": 2}]
SOME = "n: 1\nn: 2"
NONE = say("api.empty")
MORE = f"{SOME}\n{say('cut.page')}"
COUNTED = f"{SOME}\n{say('cut.items', count=58)}"
PAGES = {
    "Django": ({"count": 60, "next": "/?page=2", "previous": None, "rows": ROWS}, {}, COUNTED),
    "Stripe": ({"has_more": True, "rows": ROWS}, {}, MORE),
    "Google": ({"nextPageToken": "abc", "rows": ROWS}, {}, MORE),
    "Laravel": ({"meta": {"per_page": 2, "total": 60}, "rows": ROWS}, {}, COUNTED),
    "GitHub": ({"rows": ROWS}, {"Link": '<http://a.test/?page=2>; rel="next"'}, MORE),
    "WordPress": ({"rows": ROWS}, {"X-WP-Total": "60"}, COUNTED),
    "the only page": ({"count": 2, "next": None, "has_more": False, "rows": ROWS}, {}, SOME),
    "an order's total": ({"total": 60, "next": "Monday", "rows": ROWS}, {}, SOME),
    "Go's empty list": ({"rows": None}, {}, NONE),
    "another reply": ({"items": ROWS}, {}, say("api.no_answer")),
}


@pytest.mark.parametrize(("body", "headers", "text"), PAGES.values(), ids=PAGES)
async def test_a_page_is_never_shown_as_the_whole_list(tmp_path, api, body, headers, text):
    api.reply = JSONResponse(body, headers=headers)
    toml = f'[http.thing]\ndescription = "x"\nurl = "{api.url}"\neach = "rows"\nfields = ["n"]'
    assert (await run(tmp_path, toml)).result.text == text
