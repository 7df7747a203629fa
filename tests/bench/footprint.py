"""Time to listen, the router's own time for a question, and memory, all without models.

The model is a server that replies at once. Times are taken at the client, so they also hold both
HTTP exchanges and that server's work: the router's own share is smaller.
"""

import asyncio
from collections import Counter
from statistics import median

from tests.bench.load import Questions, parser, percentile, server, show
from tests.ops.parts import ModelServer, Visit


async def ask_in_turn(url, questions, count):
    return [await Visit(url, questions[n]).run() for n in range(count)]


def main():
    options = parser(__doc__, launches=5, questions=300).parse_args()
    questions = Questions(options.suite)
    with ModelServer() as model:
        settings = questions.settings | {"model_url": model.url, "admin_token": None}
        launches = []
        for _ in range(options.launches):
            with server(**settings) as service:
                launches.append(service.launch)
        show("Launch to first reply, median (target 2 s)", f"{median(launches):.2f} s")
        show("  slowest", f"{max(launches):.2f} s")

        with server(**settings) as service:
            service.settle()
            show("Memory when idle", f"{service.megabytes():.0f} MB")
            before = service.cpu_seconds()
            visits = asyncio.run(ask_in_turn(service.url, questions, options.questions))
            each = (service.cpu_seconds() - before) / len(visits)
            times = [1000 * visit.times[-1] for visit in visits]
            show("Endings", dict(Counter(visit.kind for visit in visits)))
            show("Request to last event, median (target 10 ms)", f"{median(times):.1f} ms")
            show("  95th percentile", f"{percentile(times, 0.95):.1f} ms")
            show("Processor time a question", f"{1000 * each:.1f} ms")
            show("Memory afterwards (target 150 MB)", f"{service.megabytes():.0f} MB")


if __name__ == "__main__":
    main()
