"""Servers that fail, are taken out of use, and come back."""

import asyncio
import time
from email.utils import formatdate
from itertools import chain, repeat

import httpx
import pytest

from tests.models.scripted import (
    DONE,
    HANG,
    SSE,
    Script,
    client,
    delta,
    error,
    event,
    head,
    plain,
    prompt,
    reply,
    sound,
    until,
    written,
)
from tests.support import free_port
from toolrouter.errors import ModelError
from toolrouter.models import Speed
from toolrouter.models.errors import error_for
from toolrouter.models.throughput import Throughput, Watchdog

pytestmark = pytest.mark.anyio
WORD = delta("Five")


def endless(*steps):
    return lambda body: chain(steps[:-1], chain.from_iterable(repeat([steps[-1], 0.001])))


FAULTS = {
    "500": (error(500, "Out of memory"), "500: Out of memory"),
    "a web page": ([head(kind="application/json"), "<html>"], "in place of a JSON object"),
    "an odd shape": (plain({"choices": [7]}), "unknown form"),
    "hangs up": ([], "connection broke"),
    "cut": ([SSE, WORD, 'data: {"choi'], "broke off"),
    "done without finishing": ([SSE, WORD, DONE], "broke off"),
    "error in a stream": ([SSE, WORD, event({"error": {"message": "Oops"}}), DONE], "Oops"),
    "old-style error": ([SSE, WORD, 'error: {"message": "Oops"}\n\n', DONE], "broke off"),
    "error in a 200": (error(200, "Oops"), "Oops"),
    "withheld": ([SSE, delta("", "content_filter")], "withheld"),
    "blank": (reply(" "), "wrote nothing"),
    "endless whitespace": (endless(SSE, WORD, delta(" \n" * 9)), "whitespace"),
    "endless line": (endless(SSE, "x" * 50_000), "does not end"),
    "endless body": (endless(head(), " " * 50_000), "does not end"),
    "stalls": ([SSE, WORD, HANG], "hangs"),
    "only pings": (endless(SSE, WORD, ": ping\n\n"), "hangs"),
}


@pytest.mark.parametrize(("answer", "cause"), FAULTS.values(), ids=FAULTS)
async def test_a_fault_is_a_model_error(answer, cause):
    deadline = 0.3 if cause == "hangs" else 60
    async with Script(answer) as server, client(server, deadline=deadline) as model:
        with pytest.raises(ModelError, match=cause):
            await written(model)
        await until(lambda: not server.open)
        assert model.state == "ready"


async def fail(model, times=1):
    for _ in range(times):
        with pytest.raises(ModelError):
            await written(model)


async def test_broken_writing_trips_the_breaker_until_a_probe_succeeds():
    def cut(body):
        return [SSE, WORD] if body["stream"] else sound(body)

    async with Script(cut) as server, client(server) as model:
        for _ in range(3):
            await model.decide(prompt())
            await fail(model)
        assert model.state == "down"
        await until(lambda: len(server.bodies) > 6 and not server.open)
        await fail(model)
        assert model.state == "down"
        assert all(body["max_tokens"] == 16 for body in server.bodies[6:])
        server.answer = sound
        await until(lambda: model.state == "ready")
        assert await written(model) == "Yes."


async def test_scattered_failures_and_oversized_prompts_are_no_outage():
    oversized = error(400, "This model's maximum context length is 2048 tokens")
    async with Script() as server, client(server) as model:
        for steps, times in [(error(500, "No"), 2), (error(500, "No"), 2), (oversized, 5)]:
            server.answer = steps
            await fail(model, times)
            server.answer = sound
            assert await written(model) == "Yes."


async def test_a_refused_connection_trips_at_once_and_heals_without_a_completion():
    server = Script()
    server.port = free_port()
    await server.__aenter__()
    async with client(server) as model:
        server.listener.close()
        await fail(model)
        assert model.state == "down"
        assert "Start it" in model.problem
        async with server:
            await until(lambda: model.state == "ready")
    assert server.bodies == []


async def test_retry_after_is_obeyed():
    async with Script(error(429, "Slow down", retry_after=0.5)) as server, client(server) as model:
        began = time.monotonic()
        await fail(model)
        await until(lambda: model.state == "ready")
    assert time.monotonic() - began >= 0.5
    assert len(server.bodies) == 1


async def test_retry_after_has_several_spellings():
    def pause(headers, body=""):
        return error_for(httpx.Response(429, headers=headers), body).seconds

    assert pause({"retry-after-ms": "1500"}) == 1.5
    assert 100 < pause({"retry-after": formatdate(time.time() + 300, usegmt=True)}) <= 300
    assert pause({"retry-after": "99999"}) == 600
    assert pause({}, '{"error": {"type": "insufficient_quota"}}') == 45


@pytest.mark.parametrize(("late", "state"), [(False, "ready"), (True, "down")])
async def test_cancelling_hangs_up_and_counts_only_at_the_deadline(late, state):
    async with Script([HANG]) as server, client(server) as model:
        for number in (1, 2, 3):
            call = asyncio.create_task(model.decide(prompt()))
            await until(lambda number=number: len(server.bodies) == number)
            call.cancel()
            await asyncio.wait([call])
            await until(lambda: not server.open)
            if late:
                model.overdue()
        assert model.state == state


async def both_up(model, *servers):
    """One server is enough to be ready, so write until each has had a turn."""
    while not all(server.bodies for server in servers):
        await written(model)
    for server in servers:
        server.bodies.clear()


async def test_calls_go_to_the_least_busy_server():
    async with Script() as one, Script() as two, client(one, two) as model:
        await both_up(model, one, two)
        one.answer = two.answer = [SSE, WORD, HANG]
        await anext(held := model.write(prompt()))
        one.answer = two.answer = sound
        for _ in range(3):
            await written(model)
        await held.aclose()
    assert sorted([len(one.bodies), len(two.bodies)]) == [1, 3]


async def test_a_failing_server_is_passed_over():
    async with Script() as one, Script() as two, client(one, two) as model:
        await both_up(model, one, two)
        one.answer = error(500, "No")
        assert [await written(model) for _ in range(8)] == ["Yes."] * 8
        assert model.state == "ready"
    assert sum(body["max_tokens"] == 20 for body in one.bodies) == 3


async def test_an_answer_that_has_begun_is_not_begun_again():
    async with Script() as one, Script() as two, client(one, two) as model:
        await both_up(model, one, two)
        one.answer = two.answer = [SSE, WORD]
        await fail(model)
    assert len(one.bodies + two.bodies) == 1


def measured(read, write):
    throughput = Throughput(deadline=60)
    throughput.record("read", 100, 100 / read)
    throughput.record("write", 10, 10 / write)
    return throughput


async def test_the_timeout_follows_speed_yet_allows_two_tokens_a_second():
    assert Throughput(60).timeout(400, 1) > 200
    assert measured(2, 2).timeout(400, 1) > 200
    assert measured(500, 50).timeout(400, 1) < 30


@pytest.mark.parametrize(("seconds", "broken"), [(0.5, False), (5, True)])
async def test_a_trickle_runs_out_of_time(seconds, broken):
    watchdog = Watchdog(timeout=60, grace=15)
    for _ in range(10):
        watchdog.advance(" word", seconds)
    assert (watchdog.timeout < seconds) == broken


async def test_a_slowdown_is_forgotten():
    busy, hopeless = measured(50, 10), measured(1, 1)
    busy.record("write", 10, 100)
    busy.expire(time.monotonic())
    assert busy.speed.write < 1
    for throughput in (busy, hopeless):
        throughput.expire(time.monotonic() + 31)
    assert (busy.speed, hopeless.speed) == (Speed(50, 10), Speed())
