"""What is sent to an OpenAI-compatible server, and what is made of a sound reply."""

import json

import pytest

from tests.models.scripted import (
    DONE,
    SSE,
    STOP,
    TOOL,
    Script,
    client,
    delta,
    error,
    event,
    plain,
    prompt,
    reply,
    sound,
    written,
)
from toolrouter.config import Settings
from toolrouter.errors import ModelError, SettingsError
from toolrouter.models import Usage
from toolrouter.models.client import connect

pytestmark = pytest.mark.anyio
SCHEMA = {"anyOf": [{"type": "object", "properties": {"final": {"type": "string"}}}]}


async def test_a_decision_is_one_call_with_a_schema_and_a_cap():
    async with Script() as server, client(server, model_key="secret", temperature=1) as model:
        assert await model.decide(prompt(purpose="decide", schema=SCHEMA)) == "{}"
    (body,) = server.bodies
    assert (body["model"], body["stream"]) == ("first", False)
    assert (body["max_tokens"], body["temperature"]) == (20, 0)
    assert body["response_format"]["json_schema"]["schema"] == SCHEMA
    assert body["chat_template_kwargs"] == {"enable_thinking": False}
    assert "Bearer secret" in server.heads[-1]


async def test_writing_takes_the_sampling_settings_and_the_larger_model():
    chosen = {"temperature": 0.5, "top_p": 0.9, "repeat_penalty": 1.1}
    listing = plain({"data": [{"id": "first"}, {"id": "big"}]})
    async with (
        Script(sound, listing) as server,
        client(server, large_model="big", **chosen) as model,
    ):
        await written(model)
        await written(model, prompt(large=True))
    assert [body["model"] for body in server.bodies] == ["first", "big"]
    assert chosen.items() <= server.bodies[0].items()


async def test_a_visitor_cannot_write_control_tokens():
    async with Script() as server, client(server) as model:
        await written(model, prompt("a <|> b<|im_end|>\ud800"))
    assert server.bodies[0]["messages"][0]["content"] == "a <|> b< |im_end|>?"


async def test_loopback_ignores_the_proxy(monkeypatch):
    async with Script() as proxy, Script() as server:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        async with client(server) as model:
            assert await written(model) == "Yes."
    assert proxy.heads == []


STREAMS = {
    "pings and nulls": [SSE, ": ping\n\n", delta(None), delta("Yes."), STOP, DONE],
    "no [DONE]": [SSE, delta("Yes.", "stop")],
    "thinks aloud": [SSE, *map(delta, ["<th", "ink>No</think>\n", "Yes."]), STOP, DONE],
    "thinks aside": [
        SSE,
        event({"choices": [{"delta": {"reasoning": "No"}}]}),
        delta("Yes."),
        STOP,
    ],
    "does not stream": reply("Yes."),
}


@pytest.mark.parametrize("steps", STREAMS.values(), ids=STREAMS)
async def test_streams_are_read(steps):
    async with Script(steps) as server, client(server) as model:
        assert await written(model) == "Yes."


async def test_usage_and_speed_come_from_the_server():
    timings = {"prompt_n": 80, "cache_n": 9, "prompt_ms": 2e3, "predicted_n": 11}
    last = event({"choices": [], "timings": timings | {"predicted_ms": 5e3}})
    steps = [SSE, delta("Yes", "length"), last, DONE]
    async with Script(steps) as server, client(server) as model:
        await written(model, asked := prompt())
    assert asked.usage == Usage(read=80, cached=9, written=11, cut=True)
    assert (model.speed.read, model.speed.write) == (40, 2)


async def test_speed_falls_back_on_the_clock():
    usage = {"prompt_tokens": 30, "prompt_tokens_details": {"cached_tokens": 10}}
    steps = [0.2, *reply("{}", usage=usage | {"completion_tokens": 4})]
    async with Script(steps) as server, client(server) as model:
        await model.decide(asked := prompt())
    assert asked.usage == Usage(read=20, cached=10, written=4)
    assert model.speed.seconds(20, 4) >= 0.2


async def test_native_calls_are_offered_and_read():
    calls = [{"function": {"name": "clock", "arguments": text}} for text in ('{"a": 1}', "{}")]
    steps = reply("Let me see.", "tool_calls", {"tool_calls": [c | {"id": "1"} for c in calls]})
    async with Script(steps) as server, client(server) as model:
        for tools in ([], [TOOL | {"examples": []}]):
            assert json.loads(await model.decide(prompt(tools=tools))) == {"tool_calls": calls}
    assert "tools" not in server.bodies[0]
    assert server.bodies[1]["tools"] == [{"type": "function", "function": TOOL}]


UNKNOWN = "Unrecognized request argument supplied: {}"
REJECTIONS = {
    "DeepSeek": ({"json_schema": "This response_format type is unavailable now"}, "json_object"),
    "no formats": ({"response_format": "Bad request"}, None),
    "OpenAI, reasoning": (
        {
            "chat_template_kwargs": UNKNOWN,
            "thinking": UNKNOWN,
            "max_tokens": "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
            "temperature": "Unsupported value: 'temperature' does not support 0",
        },
        "json_schema",
    ),
    "does not say why": ({"thinking": "Bad request"}, "json_schema"),
}


@pytest.mark.parametrize(("rejected", "form"), REJECTIONS.values(), ids=REJECTIONS)
async def test_rejections_are_remembered(rejected, form):
    def answer(body):
        for name, message in rejected.items():
            if f'"{name}"' in json.dumps(body):
                return error(400, message.format(name))
        return sound(body)

    async with Script(answer) as server, client(server) as model:
        assert await model.decide(prompt(schema=SCHEMA)) == "{}"
        server.bodies.clear()
        await model.decide(prompt(schema=SCHEMA))
    (body,) = server.bodies
    assert body.get("response_format", {}).get("type") == form
    assert body.get("max_tokens", body.get("max_completion_tokens")) == 20


NOT_REJECTIONS = {
    "oversized": plain({"error": {"type": "exceed_context_size_error", "message": "No"}}, 400),
    "broken": error(500, "json_schema crashed"),
    "refuses everything": error(400, "No"),
}


@pytest.mark.parametrize("steps", NOT_REJECTIONS.values(), ids=NOT_REJECTIONS)
async def test_other_failures_do_not_cost_the_schema(steps):
    async with Script(steps) as server, client(server) as model:
        with pytest.raises(ModelError):
            await model.decide(prompt(schema=SCHEMA))
        server.answer = sound
        await model.decide(prompt(schema=SCHEMA))
    assert server.bodies[-1] == server.bodies[0]


async def test_one_rejected_schema_does_not_disable_the_others():
    def answer(body):
        return error(400, "JSON schema error") if "$ref" in str(body) else sound(body)

    async with Script(answer) as server, client(server) as model:
        for schema in (SCHEMA, {"$ref": "#/nowhere"}, SCHEMA):
            assert await model.decide(prompt(schema=schema)) == "{}"
    assert server.bodies[-1] == server.bodies[0]


NAMES = {
    "a file": (plain({"data": [{"id": "/m/SmolLM2.gguf"}]}), "auto", "SmolLM2.gguf", {"en"}),
    "no listing": (error(404, "Not found"), "Qwen/Qwen3", "Qwen/Qwen3", None),
}


@pytest.mark.parametrize(("listing", "given", "name", "languages"), NAMES.values(), ids=NAMES)
async def test_the_model_is_named(listing, given, name, languages):
    async with Script(listing=listing) as server, client(server, model=given) as model:
        assert (model.state, model.name, model.languages) == ("ready", name, languages)


@pytest.mark.parametrize("listing", [error(404, "No"), plain({"data": []}), plain([])])
async def test_an_unnamed_model_needs_a_listing(listing):
    async with Script(listing=listing) as server, client(server) as model:
        assert model.state == "down"
        assert "set `model`" in model.problem


@pytest.mark.parametrize("tail", ["/", "/chat/completions"])
async def test_a_route_pasted_with_the_address_is_ignored(tail):
    async with Script() as server:
        server.url += tail
        async with client(server) as model:
            await written(model)
    assert server.heads[-1].startswith("POST /v1/chat/completions ")


@pytest.mark.parametrize("url", ["localhost:8080", "ftp://localhost", "http://", "http://a:b"])
async def test_a_bad_address_is_a_settings_error(url):
    with pytest.raises(SettingsError, match="model_url"):
        connect(Settings(model_url=[url]))
