"""Pins each page of a FAQ suite under its title, and asks the suite's paraphrases."""

import argparse
import statistics
import time
from pathlib import Path

from tests.console.questions import BY_MEANING, BY_WORDS, FREER, FREER_NEIGHBOURS, NEIGHBOURS
from toolrouter.evaluate.suite import read_suite
from toolrouter.knowledge.encoders import Embedder, Reranker
from toolrouter.knowledge.meaning import PAIRS
from toolrouter.pins.matching import Matcher, Pin


def on_suite(folder, embedder, reranker):
    suite = read_suite(folder)
    files = sorted(suite.pages.rglob("*.md"))
    names = [file.relative_to(suite.pages).as_posix() for file in files]
    pages = [file.read_text(encoding="utf-8").partition("\n") for file in files]
    pins = [Pin(n, [title.lstrip("# ")], text) for n, (title, _, text) in enumerate(pages)]
    matcher, served, times = Matcher(pins), [], []
    if embedder:
        matcher.vectors(embedder)
    for case in suite.cases:
        began = time.perf_counter()
        match = matcher.match(case.q, embedder, False, reranker)
        times.append(time.perf_counter() - began)
        if match:
            served.append((case, match, names[match.pin.id] in case.pages))
    print(f"  {len(pins)} pins, median match {statistics.median(times) * 1000:.1f} ms")
    # A question that repeats a pin's own words is no paraphrase, whatever page its label names.
    reworded = [row for row in served if row[1].by != "wording"]
    repeats = len(served) - len(reworded)
    for label, rows, asked in (
        ("every question", served, len(suite.cases)),
        ("without repeats of a pin's wording", reworded, len(suite.cases) - repeats),
    ):
        right = sum(row[2] for row in rows)
        print(
            f"  {label}: served {len(rows)}/{asked} ({len(rows) / asked:.3f}), "
            f"right {right}/{len(rows)} ({right / max(len(rows), 1):.3f}, target 0.98)"
        )
    for case, match, right in served:
        if not right:
            print(f"    wrong, by {match.by}: {case.q!r} got {match.wording!r}")


def on_neighbours(embedder, reranker):
    for label, rows in {
        "paraphrases": [(*row, "Yes.") for row in BY_WORDS + BY_MEANING],
        "near neighbours": [(*row, "Yes.") for row in NEIGHBOURS],
        "freer paraphrases": FREER,
        "freer neighbours": FREER_NEIGHBOURS,
    }.items():
        hits = sum(
            bool(Matcher([Pin(1, [pin], answer)]).match(q, embedder, False, reranker))
            for pin, q, answer in rows
        )
        print(f"  model-written {label}: served {hits}/{len(rows)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--embedder", default=PAIRS["english"][0])
    given = parser.parse_args()
    embedder, reranker = Embedder(given.embedder), Reranker(PAIRS["english"][1])
    for models in ((embedder, reranker), (embedder, None), (None, None)):
        print(" and ".join(model.name for model in models if model) or "words only")
        on_suite(given.suite, *models)
        on_neighbours(*models)


if __name__ == "__main__":
    main()
