import json
from types import SimpleNamespace

import httpx
import pytest

from tests.models.ollama import ollama  # noqa: F401
from tests.models.scripted import (
    HISTORY,
    TOOL,
    Script,
    client,
    decided,
    head,
    plain,
    prompt,
    written,
)
from tests.support import ask, make_service, tools_of
from toolrouter.errors import ModelError
from toolrouter.models import Prompt, ToolCalls, ToolsUnsupported
from toolrouter.models.engine.selftest import DECIDE, SCHEMA, WRITE

pytestmark = pytest.mark.anyio
TAGS = plain({"models": [{"name": "small:latest", "size": 1}, {"name": "big", "size": 2**50}]})


def lines(*objects):
    return [head(kind="application/x-ndjson"), *(json.dumps(each) + "\n" for each in objects)]


async def test_a_real_ollama_decides_writes_and_names_what_to_pull(ollama):  # noqa: F811
    server, name = SimpleNamespace(url=ollama[0]), ollama[1]
    async with client(server, model_api="ollama", large_model="absent:7b") as model:
        assert (model.name, model.languages) == (name, {"en"})
        assert "tool" in json.loads(await model.decide(prompt(DECIDE, "decide", schema=SCHEMA)))
        assert "green" in await written(model, asked := prompt(WRITE, tokens=12))
        assert asked.usage.read > 10
        assert await model.decide(prompt(DECIDE, "decide", 4, tools=[TOOL]))
        for _ in range(3):
            with pytest.raises(ModelError, match="ollama pull absent:7b"):
                await written(model, prompt(large=True))
        assert model.state == "ready"
    async with client(server, model_api="ollama", model="absent") as model:
        assert model.state == "down"
        assert "ollama pull absent" in model.problem


async def test_a_real_ollama_reports_its_model_and_streams_decisions(ollama):  # noqa: F811
    server = SimpleNamespace(url=ollama[0])
    async with client(server, model_api="ollama", native_tools=True) as model:
        assert (model.capable, model.capable_reason) == (False, "Ollama reports 0.1B parameters")
        pieces = await decided(model, prompt(DECIDE, "decide", schema=SCHEMA))
        assert (len(pieces) > 1, "tool" in json.loads("".join(pieces))) == (True, True)
        await decided(model, first := Prompt("decide", HISTORY[:1], 8, tools=[TOOL]))
        await decided(model, second := Prompt("decide", HISTORY, 8, tools=[TOOL]))
        assert second.usage.read > first.usage.read + 10
        assert model.native_tools
    async with client(server, model_api="ollama", model_size="capable") as model:
        assert model.limits.context_size == 8192  # What SmolLM2 was trained for.
        async with httpx.AsyncClient(trust_env=False) as http:
            (loaded,) = (await http.get(f"{server.url}/api/ps")).json()["models"]
        assert loaded["context_length"] == 8192
    async with client(SimpleNamespace(url=f"{server.url}/v1"), model_size="capable") as model:
        assert model.limits.context_size == 4096


async def test_earlier_calls_are_translated_and_new_ones_are_streamed():
    calls = [{"name": "clock", "arguments": {"zone": zone}} for zone in ("CET", "JST")]
    steps = lines(*({"message": {"tool_calls": [{"function": call}]}} for call in calls))
    steps.append(json.dumps({"done": True}))
    async with Script(steps, TAGS) as server, client(server, model_api="ollama") as model:
        assert await decided(model, Prompt("decide", HISTORY, 9, tools=[TOOL])) == [
            ToolCalls(calls)
        ]
        server.answer = plain({"error": "small:latest does not support tools"}, 400)
        with pytest.raises(ToolsUnsupported):
            await decided(model, prompt(tools=[TOOL]))
    _, called, result = server.bodies[0]["messages"]
    assert called["tool_calls"][0]["function"] == {"name": "clock", "arguments": {"zone": "UTC"}}
    assert (called["content"], result["tool_name"]) == ("", "clock")
    assert isinstance(HISTORY[1]["tool_calls"][0]["function"]["arguments"], str)


async def test_thinking_stays_on_for_decisions_where_turning_it_off_disables_the_schema():
    def answer(body):
        is_bound = "format" in body and "think" not in body
        return lines({"message": {"content": "{}" if is_bound else "Yes."}, "done": True})

    async with Script(answer, TAGS) as server, client(server, model_api="ollama") as model:
        assert await decided(model, prompt(schema=SCHEMA)) == ["Yes."]
        assert await decided(model, prompt(schema=SCHEMA)) == ["{}"]
        await written(model)
    assert server.bodies[-1]["think"] is False


@pytest.mark.parametrize(("given", "sent"), [("24h", "24h"), ("-1", -1)])
async def test_the_request_is_native(given, sent):
    calls = [{"function": {"name": "clock", "arguments": {"zone": "UTC"}}}] * 2
    steps = plain({"message": {"content": "Wait.", "tool_calls": calls}, "done": True})
    settings = {"model_api": "ollama", "model": "small", "keep_alive": given, "top_p": 0.5}
    async with Script(steps, TAGS) as server, client(server, **settings) as model:
        assert json.loads(await model.decide(prompt(schema=SCHEMA))) == {"tool_calls": calls}
    (body,) = server.bodies
    assert server.heads[-1].startswith("POST /api/chat ")
    assert (body["format"], body["keep_alive"]) == (SCHEMA, sent)
    assert body["think"] is body["stream"] is False
    sampling = {"temperature": 0, "top_p": 0.5, "repeat_penalty": 1}
    assert body["options"] == {"num_ctx": 2048, "num_predict": 20} | sampling


async def test_native_calls_all_run_and_the_larger_model_combines_them(tmp_path):
    sums = [
        {"function": {"name": "calculator", "arguments": {"expression": e}}} for e in ("1+1", "2*3")
    ]
    decisions = [{"content": "Let me see.", "tool_calls": sums}, {"content": "That is all."}]

    def answer(body):
        if body["stream"]:
            return lines({"message": {"content": "2 and 6."}, "done": True})
        return plain({"message": decisions.pop(0), "done": True})

    settings = {"model_api": "ollama", "large_model": "big", "native_tools": True}
    settings |= {"tools": ["calculator"], "shortcuts": False}
    async with (
        Script(answer, TAGS) as server,
        make_service(tmp_path, model_url=[server.url], **settings) as service,
    ):
        events = await ask(service, "What are 1+1 and 2*3?")
    assert (tools_of(events), events[-1]["text"]) == (["calculator"] * 2, "2 and 6.")
    assert [body["model"] for body in server.bodies] == ["small:latest", "small:latest", "big"]
    assert "calculator" in [tool["function"]["name"] for tool in server.bodies[0]["tools"]]


async def test_auto_takes_the_largest_chat_model_that_fits():
    models = [
        {"name": "small", "size": 10},
        {"name": "medium", "size": 1000},
        {"name": "all-minilm", "size": 2000, "details": {"family": "bert"}},
        {"name": "huge", "size": 2**50},
    ]

    def listing(request):
        return plain({"models": [] if "/api/ps" in request else models})

    async with Script(listing=listing) as server, client(server, model_api="ollama") as model:
        assert model.name == "medium"
    settings = {"model_api": "ollama", "large_model": "medium"}
    async with Script(listing=listing) as server, client(server, **settings) as model:
        assert model.name == "small"
    models.clear()
    async with Script(listing=listing) as server, client(server, model_api="ollama") as model:
        assert "ollama pull" in model.problem


FAULTS = {
    "error in a stream": (lines({"message": {"content": "A"}}, {"error": "Oops"}), "Hi", "Oops"),
    "cut": (lines({"message": {"content": "A"}, "done": False}), "Hi", "broke off"),
    "would overflow silently": (lines(), "word " * 2000, "context_size"),
    "would overflow by its digits": (lines(), "4711 " * 500, "context_size"),
}


@pytest.mark.parametrize(("steps", "text", "cause"), FAULTS.values(), ids=FAULTS)
async def test_a_fault_is_a_model_error(steps, text, cause):
    async with Script(steps, TAGS) as server, client(server, model_api="ollama") as model:
        with pytest.raises(ModelError, match=cause):
            await written(model, prompt(text))
