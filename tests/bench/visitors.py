"""Visitors' questions on several sites together: `python -m tests.bench.visitors SUITE...`

Each suite is scored as `toolrouter eval --no-model` scores it, and then all as one. With
`--questions FOLDER`, the questions in FOLDER/SUITE.jsonl are first stored by the question writer.
"""

import argparse
import asyncio
from pathlib import Path

from tests.bench.sites import RecordedWriter
from toolrouter.agent.intents import Intents
from toolrouter.cli.evaluation.runner import run_case, suite_service
from toolrouter.cli.evaluation.scoring import summarise
from toolrouter.cli.evaluation.suite import read_suite
from toolrouter.config import load
from toolrouter.search.writer import QuestionWriter

SHOWN = (
    "useful",
    "within_one_tap",
    "answered",
    "useful_when_sure",
    "sure_when_useful",
    "owned_up",
    "page_at_1",
    "right",
    "declined",
)


async def run(folder, args):
    suite = read_suite(folder)
    settings = load(model="none", embedder=args.embedder, reranker=args.reranker)
    async with suite_service(suite, settings) as service:
        # A served site has done this long before a visitor asks.
        await asyncio.to_thread(Intents(lambda: service.search.embedder).prepare)
        if args.questions:
            model = RecordedWriter(args.questions / f"{folder.name}.jsonl")
            await QuestionWriter(service.search, model, settings).write_all()
            await asyncio.to_thread(service.search.embed_all)
        return [(case, await run_case(service, case)) for case in suite.cases[: args.first]]


def report(name, results):
    figures = summarise(results)
    scores = ", ".join(f"{score} {figures[score]:.3f}" for score in SHOWN if score in figures)
    print(f"{name} ({figures['cases']} cases, {figures.get('gaps', 0)} gaps): {scores}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", type=Path, nargs="+")
    parser.add_argument("--questions", type=Path)
    parser.add_argument("--embedder", default="auto")
    parser.add_argument("--reranker", default="none")
    parser.add_argument("--first", type=int)
    args = parser.parse_args()
    everything = []
    for folder in args.suites:
        results = asyncio.run(run(folder, args))
        report(folder.name, results)
        everything += results
    report("all", everything)


if __name__ == "__main__":
    main()
