"""Fifty visitors within a minute, through nginx, on one slot of the default model."""

import asyncio
import random
import time
from collections import Counter
from contextlib import ExitStack
from itertools import pairwise

from tests.bench.load import Questions, lawful, parser, percentile, server, show
from tests.ops.parts import ModelServer, Visit, address, nginx
from tests.support import health


async def spike(service, url, questions, options):
    chance, peaks = random.Random(1), Counter()

    async def visitor(n):
        await asyncio.sleep(chance.uniform(0, options.within))
        return time.monotonic(), await Visit(url, questions[n], address(n)).run()

    crowd = asyncio.gather(*map(visitor, range(options.visitors)))
    while not crowd.done():
        figures = await asyncio.to_thread(service.metrics)
        peaks |= {name: figures[name] for name in ("slots_busy", "queue_length")}
        peaks |= {"memory": service.megabytes(children=True)}
        await asyncio.wait([crowd], timeout=1)
    return await crowd, peaks


def overlaps(arrivals):
    """How often two visitors saw the model writing for them at the same time."""
    spans = []
    for began, visit in arrivals:
        if visit.kind == "written" and not visit.events[-1].keys() & {"cached", "shared"}:
            events = zip(visit.times, visit.events, strict=True)
            times = [began + at for at, event in events if event["type"] == "delta"]
            spans.append((times[0], times[-1]))
    return sum(later[0] < earlier[1] for earlier, later in pairwise(sorted(spans)))


def report(arrivals, peaks, figures, options):
    visits = [visit for _, visit in arrivals]
    sources = [visit.first("refs") for visit in visits if visit.first("refs")]
    endings = [visit.times[-1] for visit in visits if visit.times]
    show("Endings", dict(Counter(visit.kind for visit in visits)))
    show("  incomplete", sum(bool(v.kind and v.events[-1]["incomplete"]) for v in visits))
    show("Lost or broken (target 0)", sum(not lawful(visit) for visit in visits))
    show("Sources within 2 s", f"{sum(t <= 2 for t in sources)} of {len(sources)} that had any")
    for label, times in (
        ("Sources", sources),
        (f"Ending (deadline {options.deadline} s)", endings),
    ):
        show(f"{label}: median, slowest", f"{percentile(times, 0.5):.2f} s, {max(times):.2f} s")
    show("Answers written at the same time (target 0)", overlaps(arrivals))
    show(
        "Most at the model; most waiting", f"{peaks['slots_busy']:.0f}; {peaks['queue_length']:.0f}"
    )
    show("Most memory, with the model", f"{peaks['memory']:.0f} MB")
    held = figures["slot_seconds_total"] / max(1, figures["turns_total"])
    show("Seconds at the model for an answer", f"{held:.2f}")
    show("Written answers a minute, at most", f"{60 / held:.1f}")
    show("Written answers a day, with the slot half busy", f"{43_200 / held:,.0f}")
    show(
        "Slots for a million a day, fourfold peak, 70% busy", f"{1e6 / 86_400 * 4 * held / 0.7:.0f}"
    )


def main():
    command = parser(__doc__, visitors=50, within=60, deadline=60)
    command.add_argument("--model", default="auto", help="a `model` setting, or `scripted`")
    options = command.parse_args()
    questions = Questions(options.suite)
    settings = {"model": options.model, "embedder": "auto", "quota": None}
    with ExitStack() as stack:
        if options.model == "scripted":
            settings = {"model_url": stack.enter_context(ModelServer(pause=0.25)).url}
        settings |= questions.settings | {"deadline": options.deadline}
        service = stack.enter_context(server(**settings))
        service.settle(900)  # The first run downloads the model.
        if (state := health(service.url)["model"]) != "ready":
            raise SystemExit(f"The model is {state}:\n{(service.folder / 'log').read_text()}")
        url = stack.enter_context(nginx(service.folder, service.url))
        arrivals, peaks = asyncio.run(spike(service, url, questions, options))
        show("Model", arrivals[0][1].events[0]["text"])
        report(arrivals, peaks, service.metrics(), options)


if __name__ == "__main__":
    main()
