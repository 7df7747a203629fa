"""Fit the reader, and report on messages that it has not seen.

    python tests/bench/reading.py [--suite FOLDER] [--embedder NAME]... [--misses]

The examples are held out a fifth at a time. A suite's `cases.jsonl` has `q` and `act`; only its
figures are printed, so that nobody is tempted to copy its sentences into the examples.
"""

import argparse
import json
import statistics
import time
from collections import Counter
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

from toolrouter.search.encoders import Embedder
from toolrouter.reading import Act, Reader, reader
from toolrouter.reading.acts import EXAMPLES
from toolrouter.reading.fitting import fit

LABELS = {"yes": "agree", "no": "refuse", "thanks": "thank", "greeting": "greet"}
FOLDS = 5


def report(name, results):
    """`results` pairs the right act with the reading."""
    plain = [act is got.act for act, got in results if got.plain]
    asks = [got for act, got in results if act is Act.ASK]
    print(
        f"  {name}: {len(results)} messages,"
        f" right {statistics.mean(act is got.act for act, got in results):.3f},"
        f" plain {len(plain) / len(results):.3f}, right when plain {statistics.mean(plain):.3f},"
        f" refusals read as agreement"
        f" {sum(act is Act.REFUSE and got.act is Act.AGREE for act, got in results)},"
        f" questions plainly misread {sum(g.plain and g.act is not Act.ASK for g in asks)}"
        f" of {len(asks)}"
    )
    confused = Counter(f"{act} as {got.act}" for act, got in results if act is not got.act)
    print("   ", ", ".join(f"{pair} {count}" for pair, count in confused.most_common(6)))


def held_out(embedder, joined):
    embed = embedder and cache(partial(reader.embed, embedder))
    lead = reader.PLAIN_BY_MEANING if embedder else reader.PLAIN_BY_CHARACTERS
    examples = reader.in_script(EXAMPLES, joined)
    for fold in range(FOLDS):
        fitted = fit(tuple(e for n, e in enumerate(examples) if n % FOLDS != fold), embed)
        for text, act in examples[fold::FOLDS]:
            yield text, act, reader.reading_of(fitted.scores(text, embed), lead)


def on_suite(embedder, folder):
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines()]
    fitted = Reader(SimpleNamespace(embedder=embedder))
    fitted.prepare("hello", "你好")
    began = time.process_time()
    # A case with no act is a question for the pages.
    acts = [case.get("act", "ask") for case in cases]
    readings = [fitted.read_now(case["q"]) for case in cases]
    each = (time.process_time() - began) / len(cases) * 1000
    results = [(Act(LABELS.get(a, a)), got) for a, got in zip(acts, readings, strict=True)]
    report(f"{folder.name}, {each:.1f} ms each", results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", type=Path, action="append", default=[])
    parser.add_argument("--embedder", action="append", help="`none` reads by characters")
    parser.add_argument("--no-folds", action="store_true", help="report on the suites alone")
    parser.add_argument("--misses", action="store_true", help="list the examples plainly misread")
    options = parser.parse_args()
    for name in options.embedder or ["none", "Xenova/all-MiniLM-L6-v2"]:
        print(name)
        embedder = None if name == "none" else Embedder(name)
        for sample, joined in () if options.no_folds else (("hello", False), ("你好", True)):
            if not embedder or embedder.reads(sample):
                results = list(held_out(embedder, joined))
                report(f"examples like {sample}", [result[1:] for result in results])
                for text, act, got in results if options.misses else ():
                    if got.plain and got.act is not act:
                        print(f"      {text}: {act}, read as {got.act}")
        for folder in options.suite:
            on_suite(embedder, folder)


if __name__ == "__main__":
    main()
