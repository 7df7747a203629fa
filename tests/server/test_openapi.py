"""`/agent/openapi.json` matches what the routes really accept and send."""

import importlib
import json
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
from jsonschema import Draft202012Validator

from tests.support import chat, events_of, running, settled
from toolrouter import create_app

GENERATOR = shutil.which("openapi-python-client")


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    return create_app(demo=True, data=data, model="none", embedder="none", quota="none")


@pytest.fixture(scope="module")
def url(app):
    with running(app) as url:
        settled(url)
        yield url


@pytest.fixture(scope="module")
def document(url):
    return httpx.get(f"{url}/agent/openapi.json").json()


def validate(document, value, schema):
    """Validate a value. A field that is sent but not described fails too."""
    schemas = document["components"]["schemas"]
    closed = {name: {"unevaluatedProperties": False} | schema for name, schema in schemas.items()}
    Draft202012Validator(schema | {"components": {"schemas": closed}}).validate(value)


def test_every_route_of_a_visitor_is_described(app, document):
    others = {"/agent/openapi.json", "/agent/pulse"}
    served = {
        route.path: {method.lower() for method in route.methods} - {"head"}
        for route in app.routes
        if route.path.startswith("/agent/") and route.path not in others and ".js" not in route.path
    }
    assert {path: set(methods) for path, methods in document["paths"].items()} == served


def test_choices_and_cards_are_described_field_by_field(document):
    schemas = document["components"]["schemas"]
    assert {"choices", "unchanged"} <= schemas["Done"]["properties"].keys()
    assert list(schemas["Choice"]["properties"]) == ["label", "value", "tool", "args"]
    assert {"summary", "details"} <= set(schemas["Card"]["required"])


def test_real_events_and_responses_match_their_schemas(url, document):
    shopper = {"Authorization": f"Bearer {httpx.post(f'{url}/shop/api/sign-in').json()['token']}"}
    events = [
        event for q in ("How long do refunds take?", "Who painted Io?") for event in chat(url, q)
    ]
    events += chat(url, "Where is order 1042?") + chat(url, "", tool="convert_units")
    events += chat(url, "Cancel my order", shopper) + chat(url, "What can you do?")
    meta, *_, card = asked = chat(url, "Cancel order 1042", shopper)
    session = {"session": meta["session"]}
    approval = session | {"id": card["confirm"]["id"], "approve": True}
    events += asked + events_of(httpx.post(f"{url}/agent/confirm", json=approval, headers=shopper))
    assert {"form", "confirm", "outcome", "sign_in"} <= {name for event in events for name in event}
    for event in events:
        validate(document, event, {"$ref": "#/components/schemas/Event"})

    rating = {"id": meta["id"], "helpful": True}
    bodies = {"meta": None, "health": None, "search": {"q": "refunds"}, "cards": session}
    for name, body in (bodies | {"feedback": rating, "chat": {"question": "?"}}).items():
        method = "post" if body else "get"
        reply = httpx.request(method, f"{url}/agent/{name}", json=body, headers=shopper)
        promised = document["paths"][f"/agent/{name}"][method]["responses"][str(reply.status_code)]
        validate(document, reply.json(), promised["content"]["application/json"]["schema"])


@pytest.mark.skipif(not GENERATOR, reason="openapi-python-client is not on PATH")
def test_a_generated_client_asks_a_question(url, monkeypatch):
    Path("settings.yaml").write_text("post_hooks: []")
    line = ["generate", "--url", f"{url}/agent/openapi.json", "--meta", "none", "--fail-on-warning"]
    line += ["--config", "settings.yaml"]
    subprocess.run([GENERATOR, *line], check=True)
    monkeypatch.syspath_prepend(Path.cwd())
    client, models, route = (
        importlib.import_module(f"toolrouter_client{name}")
        for name in ("", ".models", ".api.default.chat")
    )
    stream = route.sync(
        client=client.Client(url), body=models.ChatRequest(q="How long do refunds take?")
    )
    done = models.Done.from_dict(json.loads(stream.rpartition("data:")[2]))
    assert done.refs[0].url.startswith("/refunds")
