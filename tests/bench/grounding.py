"""How many true answers the checker lets through whole, and how many false ones it stops.

A line of the file has `sources`, `q`, `answer` and `true`.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from toolrouter.agent.grounding import FactChecker
from toolrouter.language.text import split_sentences


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--show", action="store_true", help="Print each wrong verdict.")
    options, totals, right = parser.parse_args(), Counter(), Counter()
    for case in map(json.loads, options.cases.read_text().splitlines()):
        checker = FactChecker(case["sources"], [], case["q"])
        problems = [checker.problem(sentence) for sentence in split_sentences(case["answer"])]
        totals[case["true"]] += 1
        right[case["true"]] += case["true"] != any(problems)
        if options.show and case["true"] == any(problems):
            print(case, problems, sep="\n  ")
    print(f"True answers that pass whole: {right[True]} of {totals[True]}")
    print(f"False answers that are stopped: {right[False]} of {totals[False]}")


if __name__ == "__main__":
    main()
