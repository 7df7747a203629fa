"""Whether the manual's five paste tools run on exactly the pasted bytes, and how soon.

A line of the file is {"q", "tool", "args"}. A `tool` of null says that none of them should run.
"""

import argparse
import asyncio
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.agent.toolbox import write_toolbox
from toolrouter.assembly import assemble
from toolrouter.config import load
from toolrouter.question import Question
from toolrouter_web import DEMO


async def verdict(service, case):
    question = Question(case["q"])
    *_, done = [event async for event in service.answers.ask(question)]
    ran = [(step.tool, step.args) for step in question.steps if step.tool != "kb_search"]
    wanted = {name: str(value) for name, value in (case.get("args") or {}).items()}
    if ran == ([(case["tool"], wanted)] if case["tool"] else []):
        return "right", ran
    if ran:
        return "altered bytes" if ran[0][0] == case["tool"] else "wrong tool", ran
    if (case["tool"], wanted) in [(c.get("tool"), c.get("args")) for c in done.choices or ()]:
        return "one button away", ran
    return "asked" if done.kind == "clarify" else "not run", done.text[:60]


async def run(given, folder):
    settings = {"data": folder / "data", "model": given.model, "embedder": given.embedder}
    settings |= {"sources": [str(given.site)], "tools": [str(write_toolbox(folder))]}
    counts, times = Counter(), []
    async with assemble(load(**settings)) as service:
        await service.status.ready(timeout=600)
        await asyncio.to_thread(service.answers.agent.intents.prepare)
        await verdict(service, {"q": "Count the words in: a b", "tool": None})
        for line in filter(None, given.file.read_text("utf-8").split("\n")):
            began, case = time.monotonic(), json.loads(line)
            how, got = await verdict(service, case)
            times += [time.monotonic() - began] * (how == "right" and bool(case["tool"]))
            counts[how] += 1
            if given.show and how != "right":
                print(f"{how}: {case['q'][:150]!r}\n  {str(got)[:200]}")
    p90 = sorted(times)[int(len(times) * 0.9)]
    print(f"right {counts['right'] / counts.total():.2f}", dict(counts), f"p90 {p90:.3f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--site", type=Path, default=DEMO)
    parser.add_argument("--model", default="none")
    parser.add_argument("--embedder", default="auto")
    parser.add_argument("--show", action="store_true", help="print the misses")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(run(parser.parse_args(), Path(folder)))


if __name__ == "__main__":
    main()
