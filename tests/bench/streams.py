"""Many open streams on a scripted model, and the rate of quoted answers on one core."""

import asyncio
import http.client
import multiprocessing
import os
import resource
import time
from collections import Counter
from contextlib import closing, contextmanager

from tests.bench.load import Questions, argument_parser, is_well_formed, percentile, server, show
from tests.ops.parts import ModelServer, Visit, address, until


def probe_health(url, started, stop, results):
    times = []
    with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)) as client:
        while not stop.wait(0.02) and len(times) < 10_000:
            began = time.monotonic()
            client.request("GET", "/agent/health")
            client.getresponse().read()
            times.append((began, 1000 * (time.monotonic() - began)))
            started.set()
    results.put(times)


@contextmanager
def probing(url):
    """Time the health route from another process, which the load on this one cannot delay."""
    context, times = multiprocessing.get_context("spawn"), []
    started, stop, results = context.Event(), context.Event(), context.Queue()
    prober = context.Process(target=probe_health, args=(url, started, stop, results), daemon=True)
    prober.start()
    assert started.wait(120), "the probing process did not start"
    try:
        yield times
    finally:
        stop.set()
        times += results.get(timeout=60)


async def open_streams(service, model, questions, options):
    """Open them all while the model holds back, keep them open, then let it write."""
    visits, marks = [], [time.monotonic()]  # When each phase began.
    for n in range(options.streams):
        visits.append(Visit(service.url, questions[n], address(n)).start())
        await asyncio.sleep(marks[0] + (n + 1) / options.arrivals - time.monotonic())
    await until(lambda: all(visit.events[1:] or visit.task.done() for visit in visits))
    marks.append(time.monotonic())
    await asyncio.sleep(3)
    show("Streams open at once", sum(not visit.task.done() for visit in visits))
    marks.append(time.monotonic())
    memory, model.held = service.megabytes(), False
    await asyncio.wait([visit.task for visit in visits], timeout=120)
    marks.append(time.monotonic())
    show("Lost or broken (target 0)", sum(not is_well_formed(visit) for visit in visits))
    show("Endings", dict(Counter(visit.kind for visit in visits)))
    show("Memory (target 400 MB)", f"{max(memory, service.megabytes()):.0f} MB")
    return marks


def streams(questions, options):
    limits = {"slots": options.slots, "queue": options.streams, "deadline": 3600}
    show("Arrivals a second; slots, at 50 words a second", f"{options.arrivals}; {options.slots}")
    with (
        ModelServer(pause=0.02, held=True, lead=0) as model,
        server(model_url=model.url, **limits, **questions.settings) as service,
    ):
        service.wait_until_ready()
        with probing(service.url) as times:
            marks = asyncio.run(open_streams(service, model, questions, options))
    spans = {"Health, 99th percentile (target 50 ms)": (0, 3), "  while they arrive": (0, 1)}
    spans |= {"  while all are open": (1, 2), "  while they are written": (2, 3)}
    for label, (first, last) in spans.items():
        within = [ms for at, ms in times if marks[first] <= at < marks[last]]
        show(label, f"{percentile(within, 0.99):.1f} ms, of {len(within)}")


async def ask_for(url, questions, seconds):
    visits, numbers, end = [], iter(range(100_000)), time.monotonic() + seconds

    async def visitor():
        for n in numbers:
            if time.monotonic() > end:
                break
            visits.append(await Visit(url, questions[n], address(n % 5000)).run())

    await asyncio.gather(*(visitor() for _ in range(8)))
    return visits


def quoted_rate(questions, embedder, seconds):
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:1])  # The server inherits it.
    with server(embedder=embedder, quota="1000/minute", **questions.settings) as service:
        os.sched_setaffinity(0, cores[1:] or cores)
        service.wait_until_ready()
        began, before = time.monotonic(), service.cpu_seconds()
        visits = asyncio.run(ask_for(service.url, questions, seconds))
        rate = sum(map(is_well_formed, visits)) / (time.monotonic() - began)
        cpu = 1000 * (service.cpu_seconds() - before) / len(visits)
        target = " (target 100)" * (embedder == "none")
        show(f"Answers a second on one core, embedder {embedder}{target}", f"{rate:.0f}")
        show("  endings", dict(Counter(visit.kind for visit in visits)))
        show("  CPU time for each; memory", f"{cpu:.1f} ms; {service.megabytes():.0f} MB")
    os.sched_setaffinity(0, cores)


def main():
    options = argument_parser(__doc__, streams=1000, arrivals=50, slots=8, seconds=8).parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65_536), most))
    questions = Questions(options.suite)
    if options.streams:
        streams(questions, options)
    for embedder in ("none", "auto") if options.seconds else ():
        quoted_rate(questions, embedder, options.seconds)


if __name__ == "__main__":
    main()
