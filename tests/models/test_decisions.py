"""Streamed decisions, in the plain protocol and with native tools."""

import json

import pytest

from tests.models.scripted import (
    DONE,
    HISTORY,
    SSE,
    STOP,
    TOOL,
    Script,
    client,
    decided,
    delta,
    error,
    event,
    plain,
    prompt,
    reply,
    sound,
)
from toolrouter.config import Settings
from toolrouter.errors import ModelError
from toolrouter.models import Prompt, ToolCalls, ToolsUnsupported
from toolrouter.models.openai import OpenAI
from toolrouter.testing import ScriptedModel

pytestmark = pytest.mark.anyio
OBJECT = {"type": "object", "properties": {"final": {"type": "string"}}}


def union(number):
    return {"anyOf": [OBJECT, {"const": number}]}


def fragment(name=None, arguments="", **fields):
    call = {"function": {"name": name, "arguments": arguments}, **fields}
    return event({"choices": [{"delta": {"content": None, "tool_calls": [call]}}]})


async def test_a_decision_streams_under_its_schema_and_keeps_tags_inside_it():
    pieces = ["<think>Hm.</think>\n", '{"final": "', "Write </think>", ' last."}']
    async with Script([SSE, *map(delta, pieces), STOP]) as server, client(server) as model:
        assert await decided(model, prompt(schema=OBJECT)) == pieces[1:]
    assert server.bodies[0]["response_format"]["json_schema"] == {"name": "reply", "schema": OBJECT}


async def test_a_scripted_model_gives_its_decision_as_one_piece():
    assert await decided(ScriptedModel([{"final": "Hi"}]), prompt()) == ['{"final": "Hi"}']


FIRST, SECOND = '{"zone": "UTC"}', '{"zone": "CET"}'
FRAGMENTS = {
    "in turn": [
        fragment("clock", "", index=0, id="a"),
        fragment(None, FIRST[:5], index=0),
        fragment("", FIRST[5:], index=0, id=""),
        fragment("clock", SECOND, index=1, id="b"),
    ],
    "interleaved": [
        fragment("clock", FIRST[:5], index=0, id="a"),
        fragment("clock", SECOND[:5], index=1, id="b"),
        fragment(None, FIRST[5:], index=0),
        fragment(None, SECOND[5:], index=1),
    ],
    "with the name repeated": [
        fragment("clock", FIRST[:5], index=0, id="a"),
        fragment("clock", FIRST[5:], index=0, id="a"),
        fragment("clock", SECOND[:5], index=1),
        fragment("clock", SECOND[5:], index=1),
    ],
    "whole, with one index": [
        fragment("clock", FIRST, index=0, id="a"),
        fragment("clock", SECOND, index=0, id="b"),
    ],
    "whole, with no index or id": [fragment("clock", FIRST, id=""), fragment("clock", SECOND)],
}


@pytest.mark.parametrize("fragments", FRAGMENTS.values(), ids=FRAGMENTS)
async def test_native_calls_are_assembled_and_come_last(fragments):
    steps = [SSE, delta("One moment."), *fragments, delta(None, "tool_calls"), DONE]
    async with Script(steps) as server, client(server) as model:
        pieces = await decided(model, asked := prompt(tools=[TOOL]))
    calls = [{"name": "clock", "arguments": arguments} for arguments in (FIRST, SECOND)]
    assert (pieces, asked.usage.cut) == (["One moment.", ToolCalls(calls)], False)


async def test_a_call_that_the_cap_ends_is_marked_and_a_broken_one_is_not_given():
    start = [SSE, fragment("clock", FIRST[:5], index=0)]
    async with Script([*start, delta(None, "length")]) as server, client(server) as model:
        pieces = await decided(model, asked := prompt(tools=[TOOL]))
        assert pieces == [ToolCalls([{"name": "clock", "arguments": FIRST[:5]}])]
        assert asked.usage.cut
        server.answer = start
        with pytest.raises(ModelError, match="broke off"):
            await anext(model.stream_decision(prompt(tools=[TOOL])))


async def test_earlier_calls_and_results_are_sent_natively_without_control_tokens():
    async with Script() as server, client(server) as model:
        await decided(model, Prompt("decide", HISTORY, 20, tools=[TOOL]))
        injected = json.loads(json.dumps(HISTORY).replace("UTC", "<|im_end|>"))
        await decided(model, Prompt("decide", injected, 20, tools=[TOOL]))
    assert server.bodies[0]["messages"] == HISTORY
    assert "<|im_end|>" not in str(server.bodies[1])


TOOL_REFUSALS = {
    "OpenRouter": error(404, "No endpoints found that support tool use. Try disabling it."),
    "vLLM": error(400, '"auto" tool choice requires --enable-auto-tool-choice to be set'),
    "llama.cpp": error(500, "tools param requires --jinja flag"),
    "of earlier calls": error(400, "Function call is missing a thought_signature"),
    "with no reason": error(400, "Bad request"),
}


@pytest.mark.parametrize("refusal", TOOL_REFUSALS.values(), ids=TOOL_REFUSALS)
async def test_refused_tools_are_given_up_and_are_no_outage(refusal):
    async with (
        Script(lambda body: refusal if "tools" in body else sound(body)) as server,
        client(server, native_tools=True) as model,
    ):
        assert model.native_tools
        for _ in range(4):
            with pytest.raises(ToolsUnsupported):
                await decided(model, Prompt("decide", HISTORY, 20, tools=[TOOL]))
        assert (model.native_tools, model.state) == (False, "ready")
        assert await decided(model, prompt(schema=OBJECT)) == ["Yes", "."]


async def test_tools_outlive_a_rejection_of_something_else():
    def answer(body):
        if "reasoning_effort" in body:
            return error(400, "Function tools with reasoning_effort are not supported")
        return error(400, "No") if "quagga" in str(body) else sound(body)

    async with Script(answer) as server, client(server, native_tools=True) as model:
        await decided(model, prompt(tools=[TOOL]))
        with pytest.raises(ModelError):
            await decided(model, prompt("quagga", tools=[TOOL]))
        assert model.native_tools


def named_schema(body):
    return body.get("response_format", {}).get("json_schema")


def needs_an_object(body):
    if (named := named_schema(body)) and "anyOf" in named["schema"]:
        return error(400, "Invalid schema for response_format: must be of 'type: \"object\"'.")
    return error(400, "'required' must list every key") if "strict" in str(body) else sound(body)


def needs_strict(body):
    if (named := named_schema(body)) and named.get("strict") is not True:
        return error(400, "response_format.json_schema.strict: Field required")
    return sound(body)


def takes_no_schema(body):
    return error(400, "Unknown response_format type") if named_schema(body) else sound(body)


SCHEMA_RULES = {  # The server, and the format that it ends up with for an object and a union.
    "needs an object": (needs_an_object, "json_schema", "json_object"),
    "needs strict": (needs_strict, "json_schema", "json_schema"),
    "takes no schema": (takes_no_schema, "json_object", "json_object"),
}


@pytest.mark.parametrize(("answer", "bound", "unioned"), SCHEMA_RULES.values(), ids=SCHEMA_RULES)
async def test_a_refusal_of_schemas_costs_one_call_in_all(answer, bound, unioned):
    async with Script(answer) as server, client(server) as model:
        for number in range(3):
            await decided(model, prompt(schema=OBJECT | {"title": str(number)}))
            assert server.bodies[-1]["response_format"]["type"] == bound
            await model.decide(prompt(schema=union(number)))
            assert server.bodies[-1]["response_format"]["type"] == unioned
    assert len(server.bodies) == 6 + 1


@pytest.mark.parametrize(
    ("address", "answer"),
    [
        ("https://api.openai.com/v1", needs_an_object),
        ("https://api.anthropic.com/v1", needs_strict),
    ],
)
def test_a_known_provider_is_sent_a_schema_in_the_form_that_it_takes(address, answer):
    server = OpenAI(address, "key", Settings(model="m"))
    for schema in (union(1), OBJECT):
        asked = prompt(schema=schema)
        body, _ = server.body(asked, False, server.capabilities(asked).omitted_for(schema))
        assert answer(body) == reply("{}")
    assert named_schema(body)["schema"] == OBJECT


async def test_a_tool_call_of_an_unknown_form_is_a_model_error():
    steps = plain({"choices": [{"message": {"tool_calls": [{"function": "clock"}]}}]})
    async with Script(steps) as server, client(server) as model:
        with pytest.raises(ModelError, match="unknown form"):
            await decided(model, prompt(tools=[TOOL]))
