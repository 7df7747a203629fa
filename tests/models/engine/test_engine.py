"""The embedded engine, on the smallest real model."""

import asyncio
import json
import os
import signal
import subprocess
import sys

import httpx
import psutil
import pytest

from tests.models.ollama import smallest_gguf
from tests.models.scripted import HISTORY, TOOL, client, decided, prompt, started, until, written
from tests.models.test_capable_path import TEMPLATE
from tests.support import SMALLEST_MODEL, wait_until
from toolrouter.config import Settings
from toolrouter.errors import ModelError, SettingsError
from toolrouter.models import Prompt, ToolsUnsupported
from toolrouter.models.engine.embedded import Embedded
from toolrouter.models.engine.process import Options, serving
from toolrouter.models.engine.selftest import DECIDE, SCHEMA, WRITE

pytestmark = pytest.mark.anyio
OPENINGS = {"decide": "You choose tools for a shop. " * 3, "write": "Answer from the text. " * 3}


@pytest.fixture(scope="module")
async def engine():
    model = Embedded(Settings(model=SMALLEST_MODEL, context_size=1024, threads=1))
    model.warm_up = [prompt(text, purpose) for purpose, text in OPENINGS.items()]
    async with started(model):
        assert model.state == "ready", model.problem
        yield model


async def test_it_restarts_and_each_purpose_finds_its_opening_cached(engine):
    os.kill(first := engine.pid, signal.SIGKILL)
    await until(lambda: engine.state == "down")
    with pytest.raises(ModelError):
        await written(engine)
    await until(lambda: engine.state == "ready")
    assert engine.pid != first

    deciding = prompt(OPENINGS["decide"] + DECIDE, "decide", schema=SCHEMA)
    writing = prompt(OPENINGS["write"] + WRITE, tokens=12)
    assert json.loads(await engine.decide(deciding))["tool"] in ("search", "clock")
    assert "green" in await written(engine, writing)
    template = 24  # Tokens that any two prompts share.
    assert min(deciding.usage.cached, writing.usage.cached) > template + 10
    assert (engine.name, engine.languages) == ("SmolLM2-135M-Instruct", {"en"})


async def test_it_reports_its_size_and_streams_decisions(engine):
    assert (engine.capable, engine.capable_reason) == (False, "llama.cpp reports 0.1B parameters")
    assert engine.limits.context_size == 1024
    pieces = await decided(engine, prompt(DECIDE, "decide", schema=SCHEMA))
    assert (len(pieces) > 1, "tool" in json.loads("".join(pieces))) == (True, True)
    with pytest.raises(ToolsUnsupported):  # SmolLM2's chat template would drop them.
        await decided(engine, prompt(tools=[TOOL]))


async def test_tools_and_their_results_reach_a_template_that_has_tools():
    options = Options(str(smallest_gguf()), slots=1, threads=1, key="", template=TEMPLATE)
    async with serving(options) as server, client(server, native_tools=True) as model:
        await decided(model, first := Prompt("decide", HISTORY[:1], 8, tools=[TOOL]))
        await decided(model, second := Prompt("decide", HISTORY, 8, tools=[TOOL]))
        assert second.usage.read + second.usage.cached > first.usage.read + 10
        assert model.native_tools


async def test_a_model_found_capable_once_loaded_gets_a_larger_context(tmp_path, monkeypatch):
    monkeypatch.setattr("toolrouter.models.families.CAPABLE_BILLIONS", 0.1)
    (file := tmp_path / "unnamed.gguf").symlink_to(smallest_gguf())
    async with started(Embedded(Settings(model=str(file), threads=1))) as model:
        assert (model.capable, model.limits.context_size) == (True, 8192)


async def test_it_listens_on_loopback_and_wants_its_key(engine):
    process = psutil.Process(engine.pid)
    (address,) = [each.laddr for each in process.net_connections() if each.status == "LISTEN"]
    assert address.ip == "127.0.0.1"
    assert process.cmdline()[-1].endswith("child.py")
    async with httpx.AsyncClient(trust_env=False, timeout=60) as stranger:
        url = f"http://127.0.0.1:{address.port}/v1/chat/completions"
        assert (await stranger.post(url, json={"messages": []})).status_code == 401


async def test_an_oversized_prompt_is_no_outage(engine):
    for _ in range(4):
        with pytest.raises(ModelError, match="context_size"):
            await engine.decide(prompt("word " * 2000, "decide", schema=SCHEMA))
    assert engine.state == "ready"


async def test_cancelling_stops_the_work(engine):
    def work():
        return sum(psutil.Process(engine.pid).cpu_times()[:2])

    async def cost(call):
        before = work()
        await call
        return work() - before

    def counting(tokens):
        schema = {"type": "array", "items": {"type": "integer"}, "minItems": 900}
        return engine.decide(prompt("Count.", "decide", tokens, schema=schema))

    usual = await cost(counting(20))
    call, before = asyncio.create_task(counting(950)), work()
    await until(lambda: work() > before + usual)
    assert call.cancel()
    # The same slot is needed again, so this would first wait out the other 900 tokens.
    assert await cost(counting(20)) < usual * 10


async def test_it_ends_with_a_killed_parent():
    line = [sys.executable, "-m", "toolrouter.engine", SMALLEST_MODEL, "--port", "0"]
    parent = await asyncio.create_subprocess_exec(*line, stdout=subprocess.PIPE)
    try:
        assert (await parent.stdout.readline()).startswith(b"http://127.0.0.1:")
        (child,) = psutil.Process(parent.pid).children()
    finally:
        parent.kill()
        await parent.wait()

    def ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_until(ended)


def cut_short(data):
    return data[: len(data) // 2]


def half_erased(data):
    return cut_short(data).ljust(len(data), b"\0")


@pytest.mark.parametrize(("damage", "cause"), [(cut_short, "whole"), (half_erased, "self-test")])
async def test_a_damaged_model_never_serves(damage, cause, tmp_path):
    (file := tmp_path / "model.gguf").write_bytes(damage(smallest_gguf().read_bytes()))
    async with started(Embedded(Settings(model=str(file), threads=1))) as model:
        assert model.state == "down"
        assert cause in model.problem
    file.unlink()


WRONG = {
    "a missing file": ({"model": "models/tiny.gguf"}, "no model at"),
    "a missing folder": ({"model": "./tiny"}, "no model at"),
    "a missing folder beside others": ({"model": "empty/tiny"}, "no model at"),
    "a server's name": ({"model": "qwen2.5:1.5b"}, "model_url"),
    "an empty folder": ({"model": "empty"}, "holds neither"),
    "a saved web page": ({"model": "page.gguf"}, "not a readable GGUF"),
    "a second model": ({"large_model": "big"}, "large_model"),
}


@pytest.mark.parametrize(("settings", "cause"), WRONG.values(), ids=WRONG)
async def test_wrong_settings_are_refused_at_once(settings, cause, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "page.gguf").write_text("<html>")
    with pytest.raises(SettingsError, match=cause):
        Embedded(Settings(**settings))
