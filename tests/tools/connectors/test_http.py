"""Declared HTTP tools against real servers."""

import asyncio
import json
import logging

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route

from tests.support import ScriptedModel, call, chat, free_port, running, serving
from tests.tools.connectors.shop import KEY, declared, outcome
from toolrouter import Visitor
from toolrouter.errors import SettingsError
from toolrouter.events import Call, encode
from toolrouter.question import Question

received = []


async def respond(request):
    what = request.path_params["what"]
    if what == "slow":  # Not recorded, since it may arrive after its test has ended.
        await asyncio.sleep(1.5)
        return JSONResponse({})
    received.append(
        {
            "path": request.scope["raw_path"].decode(),
            "query": request.query_params.multi_items(),
            "headers": dict(request.headers),
            "body": (await request.body()).decode(),
        }
    )
    port = request.url.port
    replies = {
        "html": Response("<p>Sign in</p>", media_type="text/html"),
        "huge": StreamingResponse(b" " * 1_000_000 for _ in range(50)),
        "away": RedirectResponse(f"http://localhost:{port}/api/landed"),
        "moved": RedirectResponse("/api/landed"),
        "circle": RedirectResponse("/api/circle"),
        "echo": JSONResponse(received[-1]),
        "no": JSONResponse({"ok": False, "message": "Too late."}),
        "unsuccessful": JSONResponse({"success": False}),
        "nested": JSONResponse({"order": {"ok": False}}),
        "unexpected": JSONResponse({"code": 7}),
        "list": JSONResponse({"rows": [{"id": "a/1", "tags": [{"name": "x"}, {"name": "y"}]}, {}]}),
        "empty": Response(status_code=204),
    }
    if what.isdigit():
        return JSONResponse({"detail": f"Not with {KEY}."}, int(what))
    return replies.get(what) or JSONResponse({"ok": True}, headers={"Set-Cookie": "who=ann"})


@pytest.fixture(scope="module")
def api():
    with running(Starlette(routes=[Route("/api/{what}", respond, methods=["GET", "POST"])])) as url:
        yield url


@pytest.fixture(autouse=True)
def environment(monkeypatch, api):
    monkeypatch.setenv("API", api)
    monkeypatch.setenv("KEY", KEY)
    received.clear()


BARE = """
[http.thing]
description = "Fetch a thing."
url = "${API}/api/{what}?key=${KEY}"
headers = { Authorization = "Bearer ${KEY}" }
parameters.what = "string"
"""
TOOL = BARE + 'fields = ["*"]\n'


def run(tmp_path, toml, *calls, visitor=None):
    async def steps():
        async with declared(tmp_path, toml) as service:
            question = Question("", visitor=visitor)
            return [await service.registry.run(Call("thing", a), question, True) for a in calls]

    return asyncio.run(steps())


def test_values_are_escaped_for_where_they_go(tmp_path):
    toml = """
    [http.thing]
    description = "Send a thing."
    method = "post"
    url = "${API}/api/{what}?in={what}"
    headers = { X-Who = "{visitor.id}" }
    fixed = { plan = "{visitor.plan}", key = "${KEY}" }
    parameters = { what = "string", note = "string", page = { type = "integer", in = "query" } }
    """
    text = "a?b#c&d=%2e 茶${KEY}{visitor.id}"
    args = {"what": text, "note": '", "plan": "x', "page": "2", "plan": 9, "visitor.id": "bo"}
    run(tmp_path, toml, args, args, visitor=Visitor("安\r\nX-Evil: 1", {"plan": 3}))
    request = received[1]
    assert request["path"].startswith("/api/a%3Fb%23c%26d%3D%252e%20%E8%8C%B6")
    assert request["query"] == [("in", text), ("page", "2")]
    assert request["headers"]["x-who"] == "%E5%AE%89%0D%0AX-Evil:%201"
    assert json.loads(request["body"]) == {"plan": 3, "key": KEY, "note": args["note"]}
    assert "cookie" not in request["headers"]


def test_form_body(tmp_path):
    toml = TOOL + 'method = "POST"\nform = true\nparameters.note = { default = "a&b" }'
    run(tmp_path, toml, {"what": "fine"})
    assert received[0]["body"] == "note=a%26b"


def test_a_path_value_cannot_traverse(tmp_path):
    values = ["..", ".", "../admin", "a/b", "//localhost", "..\\admin", "..;x", "", "a\nb"]
    steps = run(tmp_path, TOOL, *({"what": value} for value in values))
    assert ([step.ok for step in steps], received) == ([False] * len(values), [])


def test_bad_reply_is_a_failed_step_without_secrets(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    cases = ["400", "401", "403", "404", "500", "html", "huge", "away", "circle"]
    *steps, echo = run(tmp_path, TOOL, *({"what": what} for what in [*cases, "echo"]))
    assert not any(step.ok for step in steps)
    assert steps[2].result == steps[3].result  # Another's order looks like no order.
    assert "/api/landed" not in [request["path"] for request in received]
    assert "Bearer ***" in echo.result.text
    assert KEY not in caplog.text + "".join(map(encode, [*steps, echo]))


def test_timeout_and_same_origin_redirect(tmp_path):
    assert not run(tmp_path, TOOL + "timeout = 0.2", {"what": "slow"})[0].ok
    assert run(tmp_path, TOOL, {"what": "moved"})[0].result.text == "ok: true"


def test_fields_text_and_refs(tmp_path):
    options = 'each = "rows"\nrefs = [{ title = "Thing {id}", url = "/things/{id}" }]\n'
    (step,) = run(tmp_path, BARE + options + 'fields = ["tags.name"]', {"what": "list"})
    assert step.result.text == "tags name: x, y"
    assert [(ref.title, ref.url) for ref in step.result.refs] == [("Thing a/1", "/things/a%2F1")]
    assert run(tmp_path, TOOL, {"what": "list"})[0].result.text.startswith("id: a/1; tags name: x")
    (step,) = run(tmp_path, BARE + 'text = "First {what}: {rows.0.id}."', {"what": "list"})
    assert (step.result.text, step.result.final) == ("First list: a/1.", True)


def test_outcome_of_a_write(tmp_path):
    outcomes = {"fine": "done", "empty": "done", "409": "failed", "no": "failed", "shut": "failed"}
    outcomes |= {"unsuccessful": "failed", "nested": "done", "unexpected": "failed"}
    outcomes |= dict.fromkeys(["500", "html", "moved"], "unknown")
    toml = "".join(
        f"""
        [http.send_{what}]
        description = "Send."
        method = "POST"
        url = "{f"http://127.0.0.1:{free_port()}" if what == "shut" else "${API}"}/api/{what}"
        {"expect = { code = 0 }" if what == "unexpected" else ""}
        """
        for what in outcomes
    )
    model = ScriptedModel(call(f"send_{what}") for what in outcomes)
    with serving(declared(tmp_path, toml, model, shortcuts=False)) as url:
        got = {what: outcome(url, chat(url, "Send"))["outcome"] for what in outcomes}
    assert got == outcomes
    assert len(received) == len(outcomes) - 1


BROKEN = {
    "misspelt key": (TOOL + "exampels = []", "http.thing", "`examples`"),
    "no address": ('[http.thing]\ndescription = "x"', "http.thing.url", "required"),
    "bad method": (TOOL + 'method = "FETCH"', "http.thing.method", "'POST'"),
    "bad type": (TOOL + 'parameters.n = "int"', "parameters.n.type", "'integer'"),
    "bad pattern": (TOOL + 'parameters.n.pattern = "("', "parameters.n.pattern", "Correct"),
    "unset variable": (TOOL.replace("${KEY}", "${NONE}"), "http.thing.url", "NONE is not set"),
    "placeholder in the host": (TOOL.replace("${API}", "http://{what}"), "thing.url", "fixed host"),
    "placeholder after the host": (
        TOOL.replace("${API}", "${API}{what}"),
        "thing.url",
        "fixed host",
    ),
    "unfilled placeholder": (TOOL.replace("{what}", "{wat}"), "thing.parameters", "`what`"),
    "unknown identifier": (TOOL + 'identifiers = ["wat"]', "thing.identifiers", "`what`"),
    "taken name": (TOOL.replace("http.thing", "http.kb_search"), "kb_search.name", "Rename"),
}


@pytest.mark.parametrize(("toml", "key", "remedy"), BROKEN.values(), ids=BROKEN)
def test_broken_declaration_stops_start_up(tmp_path, toml, key, remedy):
    with pytest.raises(SettingsError) as caught:
        declared(tmp_path, toml)
    assert all(part in str(caught.value) for part in ("shop.toml", key, remedy)), caught.value
