"""Telling a capable model from a small one, and the defaults that follow."""

import asyncio
import logging

import pytest

from tests.models.scripted import (
    SSE,
    STOP,
    Script,
    client,
    delta,
    error,
    plain,
    prompt,
    sound,
    written,
)
from tests.support import make_service
from toolrouter.config import Settings, load
from toolrouter.models import Limits, limits_for
from toolrouter.models.families import ModelInfo, judge_capability
from toolrouter.question import Question

pytestmark = pytest.mark.anyio
URL = ["http://127.0.0.1:1/v1"]  # Never called.

NAMES = [  # A name, and whether it is capable without a key and with one.
    ("gpt-4o-mini", True, True),
    ("Qwen/Qwen3-30B-A3B", True, True),
    ("Meta-Llama-3_1-8B", True, True),
    ("qwen2_5_7b_instruct", True, True),
    ("mixtral-8x7b", True, True),
    ("qwen-turbo-1m", True, True),
    ("acme-pro-latest", False, True),
    ("deepseek-coder", False, True),
    ("acme2_5-1_8b-chat", False, False),
    ("gemma-3n-e4b", False, False),
    ("gemma-3-270m", False, False),
    ("deepseek-r1:1.5b", False, False),
    ("tinyllama:latest", False, False),
]


@pytest.mark.parametrize(("name", "open_", "keyed"), NAMES)
def test_a_name_is_judged_by_its_size_then_its_family_then_the_key(name, open_, keyed):
    for key, expected in ((None, open_), ("a-key", keyed)):
        settings = Settings(model_url=URL, model_key=key, context_size=32_000)
        assert judge_capability(name, ModelInfo(), settings)[0] == expected


def test_limits_fit_the_model_and_the_owners_numbers_win():
    assert limits_for(Settings(), False, 131_072) == Limits(2048, 160, 300, 2)
    assert limits_for(Settings(), False, 1024) == Limits(1024, 160, 300, 2)
    assert limits_for(Settings(), True) == Limits(32_768, 2048, 2048, 3)
    assert limits_for(Settings(), True, 4096) == Limits(4096, 1024, 1024, 3)
    given = Settings(context_size=9000, decision_tokens=50, answer_tokens=60, rounds=5)
    for capable in (False, True):
        assert limits_for(given, capable, 4096) == Limits(9000, 50, 60, 5)


@pytest.mark.parametrize(
    ("given", "slots", "tokens"),
    [
        ({"model_url": URL}, 1, None),
        ({"model_url": URL, "model_key": "k"}, 8, 5_000_000),
        ({"model_url": URL, "model_key": "k", "slots": 1, "daily_tokens": "None"}, 1, None),
        ({"model_key": "k", "daily_tokens": "9"}, 1, 9),
    ],
)
def test_a_key_brings_more_slots_and_a_budget(given, slots, tokens):
    settings = load(**given)
    assert (settings.slots, settings.daily_tokens) == (slots, tokens)


def llama_cpp(request):
    if "/props" in request:
        return plain({"default_generation_settings": {"n_ctx": 12_288}})
    entry = {"id": "/model.gguf", "owned_by": "llamacpp", "meta": {"n_params": 6_738_000_000}}
    return plain({"data": [entry]})


def ollama(request):
    sizes = {"writer:latest": "8.0B", "coder-70b:latest": "134.52M"}
    models = [{"name": name, "details": {"parameter_size": size}} for name, size in sizes.items()]
    return plain({"models": models, "data": [{"id": "writer:latest", "owned_by": "library"}]})


VLLM = plain({"data": [{"id": "acme-14b", "max_model_len": 40_960}]})
OLLAMA = {"model_api": "ollama"}
REPORTS = {  # The listing, the settings, and the reason and context that follow.
    "llama.cpp": (llama_cpp, {}, "llama.cpp reports 6.7B parameters", 12_288),
    "llama.cpp, named": (llama_cpp, {"model": "any"}, "llama.cpp reports 6.7B parameters", 12_288),
    "vLLM": (VLLM, {}, "its name says 14.0B parameters", 40_960),
    "Ollama": (ollama, OLLAMA | {"model": "writer"}, "Ollama reports 8.0B parameters", 16_384),
    "Ollama's /v1": (ollama, {}, "Ollama reports 8.0B parameters", 4096),
}


@pytest.mark.parametrize(("listing", "given", "reason", "context"), REPORTS.values(), ids=REPORTS)
async def test_what_a_server_reports_is_used_and_logged(listing, given, reason, context, caplog):
    caplog.set_level(logging.INFO, "toolrouter")
    shown = plain({"model_info": {"llama.context_length": 131_072}})
    async with Script(shown, listing) as server, client(server, **given) as model:
        assert (model.capable, model.capable_reason) == (True, reason)
        assert model.limits.context_size == context
    assert caplog.messages == [f"{model.name} counts as capable ({reason}), so the model decides."]


async def test_the_report_beats_the_name_and_the_owner_beats_both():
    given = OLLAMA | {"model": "coder-70b", "large_model": "writer"}
    async with Script(plain({}), ollama) as server:
        async with client(server, **given) as model:
            assert (model.capable, model.large_capable) == (False, True)
        async with client(server, **given, model_size="capable") as model:
            assert (model.capable, model.limits.rounds) == (True, 3)


NO_SUCH_MODEL = plain({"error": {"code": "model_not_found", "message": "No such model"}}, 404)
MISTAKES = {  # The listing, the reply to a call, and the remedy.
    "a wrong key": (error(401, "Bad key"), error(401, "Bad key"), "Check `model_key`"),
    "a wrong name": (None, NO_SUCH_MODEL, "Set `model` to a name that it serves"),
    "a wrong path": (error(404, "No"), error(404, "No"), "usually ends in /v1"),
}


@pytest.mark.parametrize(("listing", "answer", "remedy"), MISTAKES.values(), ids=MISTAKES)
async def test_a_mistake_is_reported_before_any_question(listing, answer, remedy, caplog):
    async with Script(answer, listing) as server, client(server, model="m", model_key="k") as model:
        assert model.state == "down"
        assert remedy in model.problem and model.problem in caplog.messages


async def test_an_unlisted_name_is_tried_and_a_listed_one_costs_no_call(caplog):
    async with Script(
        lambda body: NO_SUCH_MODEL if body["model"] == "big" else sound(body)
    ) as server:
        async with client(server, model="first") as model:
            assert (model.state, server.bodies) == ("ready", [])
        async with client(server, model="an-alias", large_model="big") as model:
            assert (model.state, len(server.bodies)) == ("ready", 2)
    assert "`large_model` cannot be used" in caplog.text


async def test_a_hosted_models_delay_is_not_taken_for_slow_reading():
    async with (
        Script([SSE, 0.3, delta("Yes."), STOP]) as server,
        client(server, model_key="k") as model,
    ):
        await written(model, prompt("word " * 20))
    assert model.speed.seconds(3000, 0) < 2


async def test_thirty_visitors_at_once_all_get_a_hosted_models_words(tmp_path):
    most_open = 0

    def answer(body):
        nonlocal most_open
        most_open = max(most_open, server.open)
        text = "Refunds to a card take five working days. [1]"
        return [SSE, 0.3, delta(text), STOP] if body["stream"] else sound(body)

    async def ending(number):
        text = f"How long do refunds to a card take{'?' * (number + 1)}"
        events = [event async for event in service.answers.ask(Question(text, client=str(number)))]
        return events[-1].kind

    async with (
        Script(answer) as server,
        make_service(tmp_path, model_url=[server.url], model_key="k", answers="auto") as service,
    ):
        await service.status.ready(timeout=120)
        assert await asyncio.gather(*map(ending, range(30))) == ["written"] * 30
    assert 1 < most_open <= 8
