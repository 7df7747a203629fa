"""How well messages are classified as small talk, yes or no, and how many questions are mistaken.

A suite's cases have `q` and `act`. A case with no `act` is a question.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from toolrouter.agent.intents import Intent, Intents
from toolrouter.search.encoders import Embedder

LABELS = {"thanks": "thank", "greeting": "greet", "lookup": "other"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", type=Path, nargs="+")
    parser.add_argument("--embedder", default="ibm-granite/granite-embedding-97m-multilingual-r2")
    options = parser.parse_args()
    embedder = None if options.embedder == "none" else Embedder(options.embedder)
    intents = Intents(lambda: embedder)
    intents.prepare()
    for suite in options.suites:
        verdicts = Counter()
        for case in map(json.loads, (suite / "cases.jsonl").read_text().splitlines()):
            label = case.get("act", "other")
            wanted, got = Intent(LABELS.get(label, label)), intents.classify(case["q"])
            verdicts["right" if got is wanted else f"{wanted} as {got}"] += 1
        print(suite.name, f"{verdicts['right'] / verdicts.total():.3f}", dict(verdicts))


if __name__ == "__main__":
    main()
