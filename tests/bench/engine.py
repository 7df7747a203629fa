"""Compare the embedded engine's defaults with their alternatives, one change at a time.

    python -m tests.bench.engine [--model NAME] [--only GROUP...] [--suite FOLDER --questions N]

Every variant answers the same questions from three sentences, after a cached instruction.
"Time" is wall time against the defaults in the same group. "CPU" is the engine's processor
seconds a question, which a busy machine disturbs far less.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import psutil

from toolrouter.config import Settings
from toolrouter.models import Prompt
from toolrouter.models.engine.client import LlamaCpp
from toolrouter.models.engine.convert import convert
from toolrouter.models.engine.fetch import download
from toolrouter.models.engine.process import Options, obtain, serving
from toolrouter.models.engine.table import named

INSTRUCTION = "Answer the question in one short sentence, using only the text."
QUESTIONS = [
    (
        "The harbour ferry leaves the north pier every forty minutes from six in the morning "
        "until the lamps are lit. Bicycles travel free on the lower deck, but motorcycles need a "
        "vehicle ticket from the kiosk beside the customs house. In fog or a gale the crossing is "
        "replaced by a bus that goes round by the swing bridge and takes about an hour longer.",
        "What happens to the crossing in fog?",
        ["bus"],
    ),
    (
        "Orders placed before noon on a working day are packed the same afternoon and handed to "
        "the courier that evening. A damaged parcel must be reported with a photograph of the box "
        "within fourteen days of delivery. Refunds go back to the card that paid for the order, "
        "and most banks show them on a statement after five working days, or ten from abroad.",
        "How must a damaged parcel be reported?",
        ["photograph"],
    ),
]
OPENMP_SPINS = 300_000  # What libgomp does when left alone.
THREADS = [
    {"threads": 1},
    {"spins": 0},
    {"spins": 3000},
    {"spins": 10_000},
    {"spins": OPENMP_SPINS},
]
GROUPS = {
    "threads": THREADS,
    "busy": THREADS,
    "batch": [{"batch": 32}, {"batch": 512}],
    "draft": [{"draft": None}, {"draft": (2, 3)}, {"draft": (3, 7)}],
    "cache": [{"flash": True}, {"flash": False}, {"flash": True, "cache_type": "Q8_0"}],
    "weights": [{"weights": "Q4_0"}, {"weights": "Q8_0"}],
}


def from_suite(folder, count):
    """Questions with the sentence that answers each, and its two neighbours."""
    found = []
    for line in (folder / "cases.jsonl").read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        if len(found) < count and case.get("answers"):
            page = (folder / "pages" / case["pages"][0]).read_text(encoding="utf-8")
            sentences, asked = re.split(r"(?<=[.!?])\s+", page), set(case["q"].lower().split())
            scores = [
                (case["answers"][0] in sentence, len(asked & set(sentence.lower().split())))
                for sentence in sentences
            ]
            start = max(0, scores.index(max(scores)) - 1)
            found.append((" ".join(sentences[start : start + 3]), case["q"], case["answers"]))
    return found


async def ask(server, text, question, tokens=40):
    messages = [
        {"role": "system", "content": INSTRUCTION},
        {"role": "user", "content": f"{text}\n\nQuestion: {question}"},
    ]
    chunks = [chunk async for chunk in server.call(Prompt("write", messages, tokens), True)]
    return replace(chunks[-1], text="".join(chunk.text for chunk in chunks))


async def measure(options, questions, limit):
    async with serving(options) as engine:
        server = LlamaCpp(engine.url, options.key, "bench", options.context, Settings())
        process, parts = psutil.Process(engine.process.pid), []
        await ask(server, "", "", 1)
        began, used = time.monotonic(), sum(process.cpu_times()[:2])
        with suppress(TimeoutError):
            async with asyncio.timeout(limit * len(questions)):
                for text, question, _ in questions:
                    parts.append(await ask(server, text, question))
        seconds, used = time.monotonic() - began, sum(process.cpu_times()[:2]) - used
        megabytes = process.memory_info().rss >> 20
        await server.close()
    if len(parts) < len(questions):
        return seconds, f"over {limit} s a question"
    read = sum(part.usage.read for part in parts) / sum(part.seconds[0] for part in parts)
    write = sum(part.usage.written - 1 for part in parts) / sum(part.seconds[1] for part in parts)
    right = sum(
        any(answer.lower() in part.text.lower() for answer in answers)
        for part, (_, _, answers) in zip(parts, questions, strict=True)
    )
    return seconds, (
        f"read {read:6.1f}/s  write {write:5.1f}/s  CPU {used / len(parts):5.2f} s  "
        f"{megabytes:5} MB  right {right}/{len(parts)}"
    )


@contextmanager
def busy_process(wanted):
    """Keep one core busy meanwhile, if wanted."""
    busy = wanted and subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        yield
    finally:
        if busy:
            busy.kill()
            busy.wait()


async def main(arguments, scratch):
    entry = named(arguments.model)
    defaults = Options(str(await obtain(entry)))
    defaults.threads = arguments.threads or defaults.threads
    questions = from_suite(arguments.suite, arguments.questions) if arguments.suite else QUESTIONS
    print(replace(defaults, file=entry.name))
    baselines = {}
    for group in arguments.only:
        print(f"\n{group}")
        busy = group == "busy"
        with busy_process(busy):
            if busy not in baselines:
                baselines[busy] = await measure(defaults, questions, arguments.limit)
            print(f"  {'defaults':32} time  1.00  {baselines[busy][1]}", flush=True)
            for change in GROUPS[group]:
                if weights := change.get("weights"):
                    convert(download(entry, scratch), scratch / "model.gguf", weights)
                    options = replace(defaults, file=str(scratch / "model.gguf"))
                else:
                    options = replace(defaults, **change)
                if options != defaults:
                    seconds, figures = await measure(options, questions, arguments.limit)
                    label = " ".join(f"{name}={value}" for name, value in change.items())
                    ratio = seconds / baselines[busy][0]
                    print(f"  {label:32} time {ratio:5.2f}  {figures}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="SmolLM2-360M-Instruct")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--suite", type=Path, help="take the questions from this suite")
    parser.add_argument("--questions", type=int, default=20)
    parser.add_argument("--threads", type=int, help="in place of the default")
    parser.add_argument("--limit", type=float, default=8, help="most seconds a question")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(parser.parse_args(), Path(folder)))
