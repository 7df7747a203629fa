"""Launch time, the router's own time for a question, and memory, all without models.

The router's own time runs from question to last event, search included, with a model in the same
process that replies at once. The time over HTTP adds a client, and a model server that does too.
"""

import asyncio
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from tests.bench.load import Questions, argument_parser, percentile, server, show
from tests.ops.parts import ANSWER, ModelServer, Visit
from tests.support import ScriptedModel, ask, make_service
from toolrouter.config import load


async def ask_in_turn(url, questions, count):
    return [await Visit(url, questions[n]).run() for n in range(count)]


async def own_times(questions, count):
    with tempfile.TemporaryDirectory() as folder:
        model, tools = ScriptedModel(answer=ANSWER), load().tools
        service = make_service(Path(folder), model, tools=tools, **questions.settings)
        async with service:
            await service.status.ready(timeout=100)
            times, before = [], time.process_time()
            for n in range(count):
                began = time.perf_counter()
                await ask(service, questions[n])
                times.append(1000 * (time.perf_counter() - began))
    return times, 1000 * (time.process_time() - before) / count


def main():
    options = argument_parser(__doc__, launches=5, questions=300).parse_args()
    questions = Questions(options.suite)
    own, cpu_ms = asyncio.run(own_times(questions, options.questions))
    show("The router's own time, median (target 10 ms)", f"{median(own):.1f} ms")
    show("  95th percentile", f"{percentile(own, 0.95):.1f} ms")
    show("  CPU time, recording included", f"{cpu_ms:.1f} ms")
    with ModelServer() as model:
        settings = questions.settings | {"model_url": model.url, "admin_token": None}
        launches = []
        for _ in range(options.launches):
            with server(**settings) as service:
                launches.append(service.launch_seconds)
        show("Launch to first reply, median (target 2 s)", f"{median(launches):.2f} s")
        show("  slowest", f"{max(launches):.2f} s")

        with server(**settings) as service:
            service.wait_until_ready()
            show("Memory when idle", f"{service.megabytes():.0f} MB")
            before = service.cpu_seconds()
            visits = asyncio.run(ask_in_turn(service.url, questions, options.questions))
            cpu = (service.cpu_seconds() - before) / len(visits)
            times = [1000 * visit.times[-1] for visit in visits]
            show("Endings", dict(Counter(visit.kind for visit in visits)))
            show("Over HTTP, request to last event, median", f"{median(times):.1f} ms")
            show("  95th percentile", f"{percentile(times, 0.95):.1f} ms")
            show("CPU time for a question", f"{1000 * cpu:.1f} ms")
            show("Memory afterwards (target 150 MB)", f"{service.megabytes():.0f} MB")


if __name__ == "__main__":
    main()
