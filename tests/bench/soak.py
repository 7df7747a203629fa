"""Many questions with seeded model faults and disconnects: event rules, slots and memory."""

import asyncio
import random
import time
from collections import Counter

from tests.bench.load import Questions, lawful, parser, server, show
from tests.ops.parts import ModelServer, Visit, address, until
from tests.support import wait_until

SLOTS, DEADLINE = 8, 2


async def soak(service, questions, options):
    chance, tally, memory, sessions = random.Random(1), Counter(), [], [None]
    numbers, end = iter(range(options.questions)), time.monotonic() + options.seconds

    async def visitor():
        for n in numbers:
            if time.monotonic() > end:
                break
            if n % max(1, options.questions // 10) == 0:
                memory.append(round(service.megabytes()))
            # Some repeat a recent question, some go on with a conversation, and some leave.
            q = questions[n - n % 20 if chance.random() < 0.2 else n]
            session = sessions[0] if chance.random() < 0.1 else None
            visit = Visit(service.url, q, address(n % 5000), session=session)
            await visit.run(leave_after=chance.randint(1, 4) if chance.random() < 0.1 else None)
            tally["asked"] += 1
            if visit.left and not visit.kind:
                tally["left"] += 1
            elif not lawful(visit):
                tally["BROKEN"] += 1
            else:
                sessions[0] = visit.events[0]["session"]
                tally["incomplete" if visit.events[-1]["incomplete"] else visit.kind] += 1
                tally["LATE"] += visit.times[-1] > DEADLINE

    await asyncio.gather(*(visitor() for _ in range(16)))
    return tally, [*memory, round(service.megabytes())]


async def usable_slots(service, model, questions, first):
    model.fault, model.held = lambda: None, True
    visits = [Visit(service.url, questions[first + n]).start() for n in range(SLOTS + 4)]
    await until(lambda: model.busy >= SLOTS or all(visit.task.done() for visit in visits))
    busy, model.held = model.busy, False
    await asyncio.gather(*(visit.task for visit in visits))
    return busy


def main():
    options = parser(__doc__, questions=20_000, seconds=600).parse_args()
    questions, chance, faults = Questions(options.suite), random.Random(2), Counter()

    def fault():
        faults[name := chance.choice(ModelServer.FAULTS) if chance.random() < 0.05 else None] += 1
        return name

    with ModelServer() as model:
        limits = {"slots": SLOTS, "deadline": DEADLINE, "quota": "1000/minute"}
        with server(model_url=model.url, **limits, **questions.settings) as service:
            service.settle()
            model.fault, began = fault, time.monotonic()
            tally, memory = asyncio.run(soak(service, questions, options))
            show("Questions", f"{tally.pop('asked')} in {time.monotonic() - began:.0f} s")
            show("Streams that broke a rule (target 0)", broken := tally.pop("BROKEN", 0))
            show(f"Ended past the {DEADLINE} s deadline (target 0)", tally.pop("LATE", 0))
            show("Endings", dict(tally))
            show("Faults", {name: count for name, count in faults.items() if name})
            show("Memory at each tenth, MB", memory)

            time.sleep(DEADLINE)
            figures = service.metrics()
            kept = {name: figures[name] for name in ("slots_busy", "queue_length", "answers_open")}
            show("Still held afterwards (target 0)", kept)
            wait_until(lambda: service.metrics()["model_state ready"])
            usable = asyncio.run(usable_slots(service, model, questions, options.questions))
            show("Slots usable afterwards", f"{usable} of {SLOTS}")
            show("Tracebacks in the log", (service.folder / "log").read_text().count("Traceback"))
    raise SystemExit(bool(broken or any(kept.values())))


if __name__ == "__main__":
    main()
