"""The router's own time for a message, with no model, beside few tools and beside many.

It runs from the question to its last event. The search's share is shown apart.
"""

import argparse
import asyncio
import json
import tempfile
import time
from itertools import product
from pathlib import Path
from statistics import median

from toolrouter import Tool
from toolrouter.assembly import assemble
from toolrouter.config import load
from toolrouter.question import Question

VERBS = ["list", "find", "count", "rate", "share", "print", "copy", "check", "sort", "track"]
KINDS = ["old", "shared", "weekly", "private", "draft"]
NOUNS = [
    "invoice",
    "ticket",
    "parcel",
    "lesson",
    "photo",
    "report",
    "room",
    "coupon",
    "note",
    "key",
]


def made_up_tools(count):
    names = list(product(VERBS, KINDS, NOUNS))[:: 500 // count]
    schema = {"properties": {"note": {"type": "string"}}}
    return [
        Tool(f"{verb}_{kind}_{noun}", f"{verb} a {kind} {noun}.", schema, lambda note="": "Done.")
        for verb, kind, noun in names
    ]


async def measure(count, questions, options):
    with tempfile.TemporaryDirectory() as scratch:
        data = options.data or scratch
        pages = [str(options.suite / "pages")]
        settings = load(sources=pages, data=data, model="none", embedder=options.embedder)
        async with assemble(settings, tools=made_up_tools(count)) as service:
            await service.status.ready(timeout=600)
            await asyncio.to_thread(service.answers.agent.tools.prepare, Question("").tool_access)
            await asyncio.to_thread(service.answers.agent.intents.prepare)
            totals, searches = [], []
            for q in questions:
                question, began = Question(q), time.perf_counter()
                [event async for event in service.answers.ask(question)]
                totals.append(1000 * (time.perf_counter() - began))
                notes = [note for note in question.trace if note.get("tool") == "kb_search"]
                searches.append(1000 * sum(note.get("seconds", 0) for note in notes))
    own = median(total - search for total, search in zip(totals, searches, strict=True))
    print(f"{count} tools: {median(totals):.1f} ms in all, {own:.1f} ms without the search")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--data", type=Path, help="keeps the index between runs")
    parser.add_argument("--embedder", default="none", help="`auto` is the shipped default")
    parser.add_argument("--questions", type=int, default=200)
    parser.add_argument("--tools", type=int, nargs="+", default=[5, 500], help="at most 500")
    options = parser.parse_args()
    lines = (options.suite / "cases.jsonl").read_text().splitlines()
    questions = [json.loads(line)["q"] for line in lines[: options.questions]]
    for count in options.tools:
        await measure(count, questions, options)


if __name__ == "__main__":
    asyncio.run(main())
