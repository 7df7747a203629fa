"""A stand-in for each kind of server, answering as its own documentation says."""

import json
import logging

import pytest

from tests.admin.console.owner import stored
from tests.models.scripted import (
    DONE,
    HANG,
    SSE,
    STOP,
    Script,
    client,
    delta,
    error,
    event,
    plain,
    prompt,
    reply,
    sound,
    started,
    until,
    written,
)
from tests.models.test_ollama import TAGS, lines
from tests.ops.parts import ANSWER, REFUNDS
from tests.support import ask, make_service
from toolrouter.config import Settings
from toolrouter.errors import ModelError
from toolrouter.models.client import connect
from toolrouter.models.openai import OpenAI

pytestmark = pytest.mark.anyio
KEY = "sk-a-key-that-nobody-may-see"
SCHEMA = {"type": "object", "properties": {"final": {"type": "string"}}}
STANDARD = {"model", "messages", "stream", "stream_options", "response_format", "temperature"}
STANDARD |= {"max_tokens", "max_completion_tokens", "reasoning_effort"}
BELOW = "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16."


def cap(body):
    return body.get("max_completion_tokens") or body["max_tokens"]


def coded(status, code, message):
    return plain({"error": {"message": message, "code": code}}, status)


def thinking(body, tokens, usage):
    """The reply of a model whose unseen thoughts count against the cap."""
    if cap(body) > tokens:
        return sound(body)
    if body["stream"]:
        return [SSE, delta("", "length"), event({"choices": [], "usage": usage}), DONE]
    return reply("", "length", usage=usage)


def openai(body):
    if unknown := body.keys() - STANDARD:
        return error(400, f"Unknown parameter: '{min(unknown)}'.")
    if "max_tokens" in body:
        return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
    if body.get("reasoning_effort") == "none":
        return error(400, "Unsupported value: 'reasoning_effort' does not support 'none'.")
    usage = {"completion_tokens": 20, "completion_tokens_details": {"reasoning_tokens": 20}}
    return thinking(body, 0 if body.get("reasoning_effort") == "minimal" else 3000, usage)


def azure(body):
    if unknown := body.keys() - (STANDARD - {"reasoning_effort"}):
        return error(400, f"Unrecognized request argument supplied: {min(unknown)}")
    if cap(body) < 16:
        return coded(400, "integer_below_min_value", BELOW.replace("output_", ""))
    opening = event({"choices": [], "prompt_filter_results": [{"content_filter_results": {}}]})
    return [SSE, opening, *sound(body)[1:]] if body["stream"] else sound(body)


def relayed(status, message, **metadata):
    return plain({"error": {"code": status, "message": message, "metadata": metadata}}, status)


def openrouter(body):
    if cap(body) < 16:
        raw = json.dumps({"error": {"message": BELOW}})
        return relayed(400, "Provider returned error", raw=raw, provider_name="Azure")
    if body.get("reasoning_effort") == "none":
        return relayed(400, "Reasoning is mandatory for this endpoint and cannot be disabled.")
    return [SSE, ": OPENROUTER PROCESSING\n\n", *sound(body)[1:]] if body["stream"] else sound(body)


def listed(status, message):
    return plain([{"error": {"code": status, "message": message}}], status)


def gemini(body):
    if unknown := body.keys() - STANDARD:
        return listed(400, f'Invalid JSON payload. Unknown name "{min(unknown)}": Cannot find it.')
    if body.get("reasoning_effort") == "none":
        return listed(400, "Budget 0 is invalid. This model only works in thinking mode.")
    return thinking(body, 500, {"prompt_tokens": 5, "completion_tokens": 0, "total_tokens": 25})


def deepseek(body):
    if body.get("response_format", {}).get("type") == "json_schema":
        return error(400, "This response_format type is unavailable now")
    return thinking(body, 0 if body.get("thinking") == {"type": "disabled"} else 3000, {})


def vllm(body):
    if body.get("reasoning_effort") in ("none", "minimal"):
        message = "('body', 'reasoning_effort'): Input should be 'low', 'medium' or 'high'"
        return plain({"object": "error", "message": message, "code": 400}, 400)
    pieces = ["Okay", ", the user", " wants a yes.</th", "ink>\n\n", "Yes."]
    return [SSE, *map(delta, pieces), STOP, DONE] if body["stream"] else reply("Hm.</think>{}")


def dashscope(body):
    if not body["stream"] and body.get("enable_thinking") is not False:
        return error(400, "parameter.enable_thinking must be set to false for non-streaming calls")
    return sound(body)


def llama_cpp(body):
    return thinking(body, 0 if body["chat_template_kwargs"] else 3000, {})


@pytest.mark.parametrize(
    "server", [openai, azure, openrouter, gemini, deepseek, dashscope, vllm, llama_cpp]
)
async def test_it_decides_writes_and_comes_back_after_an_outage(server):
    async with Script(server) as script, client(script) as model:
        for _ in range(2):
            script.bodies.clear()
            assert await model.decide(prompt(purpose="decide", tokens=4, schema=SCHEMA)) == "{}"
            assert await written(model) == "Yes."
        assert len(script.bodies) == 2  # By now nothing is sent in vain.
        assert "response_format" in script.bodies[0]

        script.answer = error(500, "Internal error")
        for _ in range(3):
            with pytest.raises(ModelError):
                await written(model)
        assert model.state == "down"
        script.answer = server
        await until(lambda: model.state == "ready", 20)


@pytest.mark.parametrize(
    ("address", "server"),
    [("https://api.deepseek.com", deepseek), ("https://api.openai.com/v1", openai)],
)
def test_a_known_address_is_not_sent_what_it_lacks(address, server):
    known = OpenAI(address, KEY, Settings(model="m", repeat_penalty=1.1))
    asked = prompt(schema=SCHEMA)
    body, _ = known.body(
        asked, False, known.capabilities(asked).omitted_for(SCHEMA) | {"effort_none"}
    )
    assert server(body) == reply("{}")


async def test_an_azure_deployment_gets_its_own_header_and_version():
    async with Script(azure, error(404, "Resource not found")) as script:
        script.url = script.url.replace("/v1", "/openai/deployments/d?api-version=2024-10-21")
        async with client(script, model="d", model_key=KEY) as model:
            assert await written(model) == "Yes."
    assert "/deployments/d/chat/completions?api-version=2024-10-21 " in script.heads[-1]
    assert f"api-key: {KEY}" in script.heads[-1]


FLAGGED = relayed(403, "It requires moderation", reasons=["x"], flagged_input="quagga")
FILTERS = {
    "Azure": (coded(400, "content_filter", "The response was filtered"), "content filter"),
    "OpenRouter": (FLAGGED, "content filter"),
    "OpenRouter, in a stream": ([SSE, f"data: {FLAGGED[1]}\n\n"], "content filter"),
    "DeepSeek": (error(400, "Content Exists Risk"), "content filter"),
    "an unknown 400": (error(400, "Not this one"), "Not this one"),
    "an unknown 403": (error(403, "Blocked by a guardrail"), "guardrail"),
}


@pytest.mark.parametrize(("refusal", "cause"), FILTERS.values(), ids=FILTERS)
async def test_a_refused_question_is_sent_once_and_is_no_outage(refusal, cause):
    async with (
        Script(lambda body: refusal if "quagga" in str(body) else sound(body)) as script,
        client(script) as model,
    ):
        await written(model)
        for _ in range(5):
            with pytest.raises(ModelError, match=cause) as caught:
                await written(model, prompt("quagga"))
        await until(lambda: not script.open)
        assert await written(model) == "Yes."
    assert "quagga" not in str(caught.value)
    assert sum("quagga" in str(body) for body in script.bodies) == 5
    assert script.bodies[-1] == script.bodies[0] or "Say yes" in str(script.bodies[-1])


WRONG = {
    "a key": (error(401, f"Incorrect API key provided: {KEY}"), "Check `model_key`"),
    "a key at Gemini": (listed(400, "API key not valid."), "Check `model_key`"),
    "a key's rights": (error(403, f"{KEY} may not use this"), "`model_key` is allowed"),
    "a name": (coded(404, "model_not_found", "The model `m` does not exist"), "Set `model`"),
    "a name at OpenRouter": (relayed(400, "m is not a valid model ID"), "Set `model`"),
    "no credit": (coded(429, "insufficient_quota", "You exceeded your quota"), "Add credit"),
    "no credit at DeepSeek": (error(402, "Insufficient Balance"), "Balance. Add credit"),
    "no quota at Gemini": (listed(429, "You exceeded your current quota"), "429: You exceeded"),
    "a provider's reason": (relayed(400, "Error", raw='{"message": "Too hot"}'), "400: Too hot"),
}


@pytest.mark.parametrize(("refusal", "remedy"), WRONG.values(), ids=WRONG)
async def test_the_owner_gets_a_remedy_and_the_visitor_a_cited_answer(
    tmp_path, caplog, refusal, remedy
):
    caplog.set_level(logging.DEBUG, "toolrouter")
    settings = {"model_key": KEY, "shortcuts": False}
    async with (
        Script(refusal) as script,
        make_service(tmp_path, model_url=[script.url], **settings) as service,
    ):
        events = await ask(service, REFUNDS)
        await until(lambda: service.model.state == "down", 20)
        await service.store.flush()
        assert KEY not in caplog.text + str(events) + str(stored(service))
    assert (ANSWER in events[-1]["text"], events[-1]["refs"][0]["page"]) == (True, "refunds.md")
    assert remedy in service.model.problem
    assert remedy in caplog.text


async def test_a_key_in_the_address_is_hidden_when_the_server_echoes_it(tmp_path, caplog):
    async with (
        Script(error(500, f"No upstream for /v1?key={KEY}")) as script,
        make_service(tmp_path, model_url=[f"{script.url}?key={KEY}"], shortcuts=False) as service,
    ):
        await ask(service, REFUNDS)
    assert ("No upstream" in caplog.text, KEY in caplog.text) == (True, False)


async def test_a_model_that_only_thinks_says_so():
    async with Script(lambda body: thinking(body, 9999, {})) as script, client(script) as model:
        with pytest.raises(ModelError, match=r"cap on thinking.*`answer_tokens`"):
            await written(model)


THOUGHTS = {
    "known by its name": ("DeepSeek-R1-Distill", ["Refunds", " matter.", "</think>", "Yes."]),
    "known by its manner": ("local", ["嗯", "，用户问退款。", "</think>", "Yes."]),
    "in one piece": ("local", ["Refunds matter.</think>Yes."]),
    "Gemma's": ("local", ["<thought>", "No", "</thought>", "Yes."]),
    "Mistral's": ("local", ["[TH", "INK]No[/THINK]", "Yes."]),
    "known by its size": ("local-32b", ["Refunds", " matter.", "</think>", "Yes."]),
    "in typed parts": (
        "local",
        [
            [{"type": "thinking", "thinking": [{"type": "text", "text": "No"}]}],
            [{"type": "text", "text": "Yes"}],
            ".",
        ],
    ),
    "none after all": ("Qwen3", ["Yes", "."]),
}


@pytest.mark.parametrize(("name", "pieces"), THOUGHTS.values(), ids=THOUGHTS)
async def test_thoughts_never_reach_the_visitor(name, pieces):
    async with Script([SSE, *map(delta, pieces), STOP]) as s, client(s, model=name) as model:
        assert await written(model) == "Yes."


async def test_a_thought_without_an_opening_is_learnt_and_so_is_its_absence():
    async with Script(reply("Hm.</think>{}")) as script, client(script) as model:
        await model.decide(prompt())
        script.answer = [SSE, *map(delta, ["Refunds", " matter", "</think>Yes."]), STOP]
        assert await written(model) == "Yes."
        script.answer = [SSE, delta("Refunds"), delta(" matter", "length")]
        with pytest.raises(ModelError, match="thinking"):
            await written(model)
    async with Script() as script, client(script, model="Qwen3") as model:
        await written(model)
        script.answer = [SSE, delta("Yes"), HANG]
        pieces = model.write(prompt())
        assert await anext(pieces) == "Yes"
        await pieces.aclose()


@pytest.mark.parametrize("leaves", [True, False], ids=["in turn", "at once"])
async def test_an_unmarked_thought_shows_at_most_once_however_its_reader_behaves(leaves):
    steps = [SSE, delta("Refunds matter."), HANG]
    async with Script(steps) as script, client(script) as model:
        first = model.write(prompt())
        assert await anext(first) == "Refunds matter."
        if leaves:
            await first.aclose()
        script.answer = [*steps[:2], 0.01, delta("</think>Yes."), STOP]
        assert [await written(model) for _ in range(2)] == ["Yes."] * 2
        await first.aclose()


async def test_a_grammar_error_disables_only_its_schema_even_on_the_first_call():
    def answer(body):
        return error(400, "failed to parse grammar") if "2000" in str(body) else sound(body)

    async with Script(answer) as script, client(script) as model:
        for schema in ({"maxLength": 2000}, SCHEMA):
            assert await model.decide(prompt(schema=schema)) == "{}"
    assert script.bodies[-1]["response_format"]["json_schema"]["schema"] == SCHEMA


async def test_no_familys_control_tokens_pass_and_vllm_gets_its_penalty():
    tokens = ["<start_of_turn>", "<end_of_turn>", "<|turn>", "[INST]", "[/INST]", "</s>", "<<SYS>>"]
    async with Script() as script, client(script, repeat_penalty=1.2) as model:
        await written(model, prompt(" ".join(tokens) + " <b>[1]"))
    sent = script.bodies[0]["messages"][0]["content"]
    assert ([token for token in tokens if token in sent], sent[-6:]) == ([], "<b>[1]")
    assert script.bodies[0]["repetition_penalty"] == 1.2


async def test_a_paid_model_is_never_chosen_by_chance():
    names = ["text-embedding-3", "dear", "cheap"]
    async with Script(listing=plain({"data": [{"id": name} for name in names]})) as script:
        async with client(script, model_key=KEY) as model:
            assert (model.state, "such as `dear` or `cheap`" in model.problem) == ("down", True)
        async with client(script) as model:
            assert model.name == "dear"


async def test_ollama_loads_the_model_before_it_counts_as_ready():
    loaded = []

    def listing(request):
        return plain({"models": loaded}) if "/api/ps" in request else TAGS

    def answer(body):
        if "messages" not in body:
            yield 1.0  # Five deadlines.
            loaded.append({"name": body["model"]})
        yield from lines({"message": {"content": "Yes."}, "done": True}) if loaded else [HANG]

    async with Script(answer, listing) as script:
        settings = Settings(model_url=[script.url], model_api="ollama", deadline=0.2)
        async with started(connect(settings)) as model:
            assert (model.state, bool(loaded)) == ("ready", True)
    assert script.bodies[0]["options"] == {"num_ctx": 2048}


async def test_a_probe_waits_ever_longer_for_a_server_that_loads_on_demand(monkeypatch):
    monkeypatch.setattr(OpenAI, "probe_timeout", 0.3)
    async with Script(error(500, "Restarting")) as script, client(script, deadline=0.1) as model:
        for _ in range(3):
            with pytest.raises(ModelError):
                await written(model)
        script.answer = lambda body: [0.4, *sound(body)]
        await until(lambda: model.state == "ready", 30)


async def test_gpt_oss_on_ollama_is_asked_to_think_little():
    listing = plain({"models": [{"name": "gpt-oss:20b"}]})
    steps = lines({"message": {"thinking": "Hm."}}, {"message": {"content": "Yes."}, "done": True})
    async with Script(steps, listing) as script, client(script, model_api="ollama") as model:
        assert await written(model) == "Yes."
    assert script.bodies[-1]["think"] == "low"
