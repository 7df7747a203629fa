"""Many messages through each decider, with seeded model faults and visitors who leave early.

It fails if a stream breaks the event rules or ends late, or if anything is still held afterwards.
A stand-in for a capable model gets the model decider. A stand-in for a small one gets the button
decider, and is asked to write the answers. The site has a shop's three tools.
"""

import asyncio
import json
import random
import re
import time
from collections import Counter

from tests.bench.load import SHOP_TOOLS, Questions, argument_parser, is_well_formed, server, show
from tests.ops.parts import ModelServer, Visit, address, until
from tests.support import call, final, wait_until

SLOTS, VISITORS = 8, 12
FAULT_RATE = 0.05
MAX_GROWTH_MB = 50  # Over the second half of the run, when the caches have filled.
DECIDERS = {
    "model": {"model_size": "capable", "answers": None},
    "buttons": {"model_size": "small", "answers": "written"},
}


def capable_reply(body):
    """Call the tool that the message needs. Given a result, answer with its longest line."""
    message = body["messages"][-1]["content"]
    if results := re.findall(r"(?s)<result .*?>\n(.*?)\n</result>", message):
        line = max(results[-1].splitlines(), key=len, default="")
        return final(line.partition(". ")[0])
    message = message.rpartition("\n\n<context>")[0]
    if order := re.fullmatch(r"(Cancel|Where is) order (\d+)\??", message):
        return call("cancel_order" if order[1] == "Cancel" else "order_status", number=order[2])
    if message.startswith("Format this JSON"):
        return call("format_json")
    return call("kb_search", q=message)


class Crowd:
    """Visitors who ask, follow up, press buttons, decide cards and leave, by seeded chance."""

    def __init__(self, service, questions, options):
        self._service, self._questions, self._options = service, questions, options
        self._chance = random.Random(1)
        self.asked = 0  # Messages and pressed buttons. Deciding a card does not count.
        self.endings, self.failures, self.megabytes = Counter(), Counter(), []
        self.slowest = 0

    async def run(self):
        stop_at = time.monotonic() + self._options.seconds
        await asyncio.gather(*(self._visitor(stop_at) for _ in range(VISITORS)))
        self.megabytes.append(round(self._service.megabytes()))

    async def _visitor(self, stop_at):
        total = self._options.questions
        while time.monotonic() < stop_at and (number := self.asked) < total:
            if number >= len(self.megabytes) * total / 10:
                self.megabytes.append(round(self._service.megabytes()))
            visit = Visit(self._service.url, self._message(number), address(number % 5000))
            await self._send(visit)
            if visit.kind and (following := self._following(visit, number)):
                await self._send(following)

    def _message(self, number):
        roll = self._chance.random()
        if roll < 0.1:
            return f"Where is order {10_000 + number}?"
        if roll < 0.2:
            return f"Cancel order {10_000 + number}"
        if roll < 0.25:
            return f"Format this JSON: {json.dumps({'order': number})}"
        is_repeat = roll < 0.4
        return self._questions[number - number % 20 if is_repeat else number]

    def _following(self, visit, number):
        """What the visitor sends next in the same conversation, if anything."""
        done, roll = visit.events[-1], self._chance.random()
        following = Visit(visit.url, "", visit.source, session=visit.events[0]["session"])
        buttons = [choice for choice in done.get("choices") or () if "tool" in choice]
        if roll < 0.1:
            following.q = self._message(self.asked)
        elif "confirm" in done and roll < 0.9:
            following.route = "confirm"
            following.body = {"id": done["confirm"]["id"], "approve": roll < 0.7}
        elif buttons and roll < 0.5:
            following.body = {"tool": buttons[0]["tool"], "args": buttons[0]["args"]}
        else:
            return None
        return following

    async def _send(self, visit):
        self.asked += visit.route == "chat"
        leave_after = self._chance.randint(1, 4) if self._chance.random() < 0.1 else None
        await visit.run(leave_after)
        if visit.left and not visit.kind:
            self.endings["left"] += 1
        elif not is_well_formed(visit):
            self.failures["broken"] += 1
            print("Broken:", visit.q or visit.body, visit.status, visit.events)
        else:
            ending = "incomplete" if visit.events[-1]["incomplete"] else visit.kind
            self.endings["card decided" if visit.route == "confirm" else ending] += 1
            self.slowest = max(self.slowest, visit.times[-1])
            if visit.times[-1] > self._options.deadline:
                self.failures["late"] += 1
                print(f"Late: {visit.times[-1]:.2f} s, near question {self.asked}: {visit.q[:60]}")


async def usable_slots(service, model, questions, first):
    """How many questions reach the model at once, while it holds back its replies."""
    model.held = True
    visits = [Visit(service.url, questions[first + n], address(n)) for n in range(4 * SLOTS)]
    for visit in visits:
        visit.start()
    await until(lambda: model.busy >= SLOTS or all(visit.task.done() for visit in visits))
    busy, model.held = model.busy, False
    await asyncio.gather(*(visit.task for visit in visits))
    return busy


def still_held(service, model):
    metrics = service.metrics()
    held = {name: int(metrics[name]) for name in ("slots_busy", "queue_length", "answers_open")}
    held["model_calls"] = model.busy
    # A socket whose other end has gone, and which the service has not closed.
    held["sockets"] = sum(c.status == "CLOSE_WAIT" for c in service.process.net_connections())
    return held


def soak(decider, questions, options):
    """Print one decider's figures, and return whether it met every target."""
    chance, faults = random.Random(2), Counter()

    def choose_fault():
        if chance.random() >= FAULT_RATE:
            return None
        faults[fault := chance.choice(ModelServer.FAULTS)] += 1
        return fault

    settings = {"slots": SLOTS, "deadline": options.deadline, "quota": "1000/minute"}
    settings |= {"tools": SHOP_TOOLS, **DECIDERS[decider], **questions.settings}
    with (
        ModelServer(lead=0, script=capable_reply if decider == "model" else None) as model,
        server(model_url=model.url, **settings) as service,
    ):
        service.wait_until_ready()
        crowd, model.fault = Crowd(service, questions, options), choose_fault
        began, cpu_before = time.monotonic(), service.cpu_seconds()
        asyncio.run(crowd.run())
        seconds, cpu = time.monotonic() - began, service.cpu_seconds() - cpu_before
        model.fault = lambda: None
        time.sleep(options.deadline)
        held = still_held(service, model)
        wait_until(lambda: service.metrics()["model_state ready"])
        usable = asyncio.run(usable_slots(service, model, questions, crowd.asked))
        tracebacks = service.log().count("Traceback")
        if tracebacks:
            print("Traceback" + service.log().partition("Traceback")[2][:3000])

    broken, late, memory = crowd.failures["broken"], crowd.failures["late"], crowd.megabytes
    growth = memory[-1] - memory[len(memory) // 2]
    show("Decider", decider)
    show("Questions", f"{crowd.asked} in {seconds:.0f} s, with {cpu:.0f} s of the service's CPU")
    show("Endings", dict(crowd.endings))
    show(f"Faults in {model.calls} model calls", dict(faults))
    show("Streams that broke a rule (target 0)", broken)
    show(f"Ended past the {options.deadline} s deadline (target 0)", late)
    show("  slowest", f"{crowd.slowest:.2f} s")
    show("Memory at each tenth, MB", memory)
    show(f"  growth in the second half (target {MAX_GROWTH_MB} MB)", f"{growth} MB")
    show("Still held afterwards (target 0)", held)
    show("Slots usable afterwards", f"{usable} of {SLOTS}")
    show("Tracebacks in the log (target 0)", f"{tracebacks}\n")
    has_leaked = any(held.values()) or usable < SLOTS or growth > MAX_GROWTH_MB
    return not (broken or late or tracebacks or has_leaked)


def main():
    parser = argument_parser(__doc__, questions=10_000, seconds=600, deadline=2)
    parser.add_argument("--only", nargs="+", choices=DECIDERS, default=list(DECIDERS))
    parser.epilog = "--questions and --seconds are the limits for each decider."
    options = parser.parse_args()
    passed = [soak(decider, Questions(options.suite), options) for decider in options.only]
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    main()
