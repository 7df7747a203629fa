"""Pins each page of a FAQ suite under its title, asks its paraphrases, and times many pins.

The thresholds were chosen on the even cases, so the odd ones are those to report.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from toolrouter.pins.matching import read
from toolrouter.search.meaning import PAIRS

from tests.console.questions import NEIGHBOURS, PARAPHRASES, ROWS
from tests.support import ask, make_service
from toolrouter.evaluate.suite import read_suite


async def on_suite(service, suite):
    """Through the whole pipeline, on a small site about something else."""
    pins = {}
    for file in sorted(suite.pages.rglob("*.md")):
        title, _, text = file.read_text(encoding="utf-8").lstrip("# ").partition("\n")
        _, pin = await service.pins.save([title], text[:8000])
        pins[file.relative_to(suite.pages).as_posix()] = pin
    for half, cases in (("even", suite.cases[::2]), ("odd", suite.cases[1::2])):
        sure, near, first = [], [], 0
        for case in cases:
            done = (await ask(service, case.q))[-1]
            right = any(pins[page].answer in done["text"] for page in case.pages)
            best = (await service.pins.matches(case.q, "en"))[:1]
            first += right and best[0].pin.answer in [pins[page].answer for page in case.pages]
            if done["kind"] == "pinned":
                sure.append(right)
                if not right:
                    print(f"  wrong: {case.q!r} got {service.pins.sure(case.q).wording!r}")
            elif "a similar question" in done["text"]:
                near.append(right)
        print(
            f"{half}: shown the right one {sum(sure + near) / len(cases):.3f} (target 0.65), "
            f"first {first / len(cases):.3f}; "
            f"pinned right {sum(sure)}/{len(sure)} (target 0.98); near {sum(near)}/{len(near)}"
        )


async def on_neighbours(service):
    for pinned, *_ in ROWS:
        await service.pins.save([pinned], "Yes.")
    for label, rows in (("paraphrases", PARAPHRASES), ("neighbours", NEIGHBOURS)):
        found = [(pinned, await service.pins.matches(q, "en")) for pinned, q in rows]
        sure = [m[0].sure for pinned, m in found if m and m[0].wording == pinned]
        print(f"{len(rows)} model-written {label}: {sum(sure)} sure, {sure.count(False)} near")


async def costs(folder, embedder, count):
    """Seconds for a save, and for the first question after a start."""
    async with make_service(folder, embedder=embedder) as service:
        await service.ready(patience=120)
        saves = []
        for number in range(count):
            began = time.perf_counter()
            await service.pins.save([f"{ROWS[number % 17][0]} ({number})"], "Yes.")
            saves.append(time.perf_counter() - began)
    read.cache_clear()
    async with make_service(folder, embedder=embedder) as service:
        await service.ready(patience=120)
        began = time.perf_counter()
        await ask(service, "Can you send things to Canada?")
        return statistics.median(saves[-20:]), time.perf_counter() - began


async def main(given, scratch):
    async with make_service(scratch / "faq", embedder=given.embedder) as service:
        await service.ready(patience=120)
        await on_suite(service, read_suite(given.suite))
    async with make_service(scratch / "rows", embedder=given.embedder) as service:
        await service.ready(patience=120)
        await on_neighbours(service)
    for count in (50, 500):
        save, first = await costs(scratch / str(count), given.embedder, count)
        print(f"{count} pins: save {save * 1000:.1f} ms, first question {first * 1000:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--embedder", default=PAIRS["english"][0])
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(parser.parse_args(), Path(scratch)))
