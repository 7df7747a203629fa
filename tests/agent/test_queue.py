import asyncio
import time

import pytest

from tests.ops.parts import until
from toolrouter.agent.queue import Gate
from toolrouter.errors import ModelError
from toolrouter.question import Question

pytestmark = pytest.mark.anyio


class Asker:
    def __init__(self, gate, client, seconds=1000, **fields):
        self.question = Question("q", client=client, deadline=time.monotonic() + seconds, **fields)
        self.state, self.places, self.finish = "waiting", [], asyncio.Event()
        self.task = asyncio.create_task(self.run(gate))

    async def run(self, gate):
        try:
            async with gate.slot(self.question, self.places.append):
                self.state = "served"
                await self.finish.wait()
        except ModelError:
            self.state = "quoted"


async def states(askers):
    for _ in range(10):
        await asyncio.sleep(0)
    return "".join(asker.state[0] for asker in askers)


async def leave(gate, askers):
    for asker in askers:
        asker.task.cancel()
    await asyncio.wait([asker.task for asker in askers])
    assert gate.tickets == []


IPV6 = [f"2001:db8::{n}" for n in range(13)]
LINES = {  # Slots, queue, each asker's address, and who is served, waits or is quoted.
    "in order": (2, 32, "abcd", "ssww"),
    "no queue": (1, 0, "ab", "sq"),
    "a full queue": (1, 2, "abcd", "swwq"),
    "an office": (1, 32, "a" * 8, "s" + "w" * 7),
    "a flood": (1, 32, "a" * 13 + "b", "s" + "w" * 10 + "qq" + "w"),
    "a flood from one IPv6 network": (1, 32, IPV6, "s" + "w" * 10 + "qq"),
    "a flood makes room for others": (1, 3, "aaaabcd", "swqqwwq"),
}


@pytest.mark.parametrize(("slots", "queue", "clients", "expected"), LINES.values(), ids=LINES)
async def test_who_waits(slots, queue, clients, expected):
    gate = Gate(slots, queue)
    askers = [Asker(gate, client) for client in clients]
    assert await states(askers) == expected
    await leave(gate, askers)


async def test_the_owner_has_no_share():
    gate = Gate(1, 32)
    askers = [Asker(gate, "owner", owner=True) for _ in range(20)]
    assert await states(askers) == "s" + "w" * 19
    await leave(gate, askers)


async def test_the_line_moves_up_when_one_leaves_or_ends():
    gate = Gate(1, 32)
    first, second, third = askers = [Asker(gate, client) for client in "abc"]
    await states(askers)
    second.task.cancel()
    await states(askers)
    first.finish.set()
    assert await states([third]) == "s"
    assert third.places == [2, 1]
    await leave(gate, askers)


@pytest.mark.parametrize(
    ("slots", "turn", "expected"),
    [(1, 18, "swwqqqq"), (2, 18, "sswwwwq"), (1, 500, "sqqqqqq"), (1, 0, "swwwwww")],
)
async def test_nobody_waits_for_a_turn_past_the_deadline(slots, turn, expected):
    gate = Gate(slots, 32)
    gate.hold_seconds = turn
    askers = [Asker(gate, client, seconds=60) for client in "abcdefg"]
    assert await states(askers) == expected
    assert all(asker.places == [] for asker in askers if asker.state == "quoted")
    await leave(gate, askers)


async def test_a_turn_that_comes_too_late_goes_to_the_next():
    gate = Gate(1, 32)
    first, late, patient = askers = [Asker(gate, client) for client in "abc"]
    await asyncio.sleep(0.1)
    late.question.deadline = time.monotonic() + 0.05
    first.finish.set()
    await until(lambda: patient.state == "served")
    assert late.state == "quoted"
    assert gate.hold_seconds > 0.05
    await leave(gate, askers)


async def test_a_model_that_recovers_is_measured_again():
    gate = Gate(1, 32)
    gate.hold_seconds = 500
    for _ in range(15):
        (asker := Asker(gate, "a", seconds=60)).finish.set()
        await asker.task
    askers = [Asker(gate, client, seconds=60) for client in "abc"]
    assert await states(askers) == "sww"
    turn = gate.hold_seconds
    await leave(gate, askers)
    assert gate.hold_seconds == turn  # Leaving is no measure of the model.
