"""Fit the weights of `knowledge/strength.py`: `python -m tests.bench.declining SUITE...`

Each suite is a site, and so are a few five-page cuts of it. A site is asked its own questions, and
those that any suite declines or gives to a tool. A sign whose weight is 0 stays out of the fit.
docs/search.md describes the method.
"""

import argparse
import random
import tempfile
import zlib
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.bench.search import indexed, opened
from toolrouter.evaluate.suite import read_suite
from toolrouter.knowledge.strength import JUDGES, WEIGHTS, judge_of
from toolrouter.language import language_of

CUTS, CUT_PAGES = 3, 5
STRANGERS = 80  # Unanswerable questions that a site borrows from other suites.
# What a mistake costs, where answering a suite's own unanswerable question costs 1.
WRONG_DECLINE = {"embedder": 2, "en": 1.4, "zh": 2}
BORROWED_ANSWER = 0.3
FULL_GROUP = 100  # A group of fewer questions counts for less.
RIDGE = 5e-5


class Sample(NamedTuple):
    suite: str
    site: str  # "whole" or "cut"
    answerable: bool
    own: bool  # The suite's own case, rather than a borrowed one.
    signs: dict[str, float]  # Empty when nothing matched at all.
    judge: str
    half: int  # 0 or 1, the same wherever this question is asked.


def sites(name, suite, work, chance):
    """The data folder and the answerable cases of the whole site, then of each cut."""
    whole = indexed(suite, work / f"{name}-data")
    cases = [case for case in suite.cases if case.pages]
    yield "whole", work / f"{name}-data", cases
    asked = sorted({case.pages[0] for case in cases})
    for number in range(CUTS if len(asked) > 2 * CUT_PAGES else 0):
        kept, data = chance.sample(asked, CUT_PAGES), work / f"{name}-cut-{number}"
        cut = opened(data)
        cut.update("cut", map(whole.page, kept), cut.stamps("cut"))
        while cut.embed_some():
            pass
        yield "cut", data, [case for case in cases if case.pages[0] in kept]


def questions(suites, work):
    """Yield (suite, site, answerable, own, knowledge, case, history) for each way of searching."""
    strangers = {
        case.q: case
        for suite in suites.values()
        for case in suite.cases
        if case.decline or case.tool not in (None, "kb_search")
    }
    for name, suite in suites.items():
        if not any(case.pages for case in suite.cases):
            continue
        chance = random.Random(name)
        for site, data, cases in sites(name, suite, work, chance):
            language = language_of(" ".join(case.q for case in cases))
            own = [case for case in suite.cases if case.decline and site == "whole"]
            others = [
                c for q, c in strangers.items() if language_of(q) == language and c not in own
            ]
            asked = [(True, case, case.history) for case in cases + own]
            # With the same histories, so that having one is no sign of being answerable.
            asked += [
                (False, case, chance.choice(cases).history)
                for case in chance.sample(others, min(STRANGERS, len(others)))
            ]
            for embedder in ("none", "auto") if language == "en" else ("none",):
                knowledge = opened(data, embedder)
                for is_own, case, history in asked:
                    yield name, site, bool(case.pages), is_own, knowledge, case, history


def gather(suites, work):
    for *labels, knowledge, case, history in questions(suites, work):
        signs = knowledge.find(case.q, history).signs
        judge = "embedder" if knowledge.embedder else language_of(case.q)
        if not signs or judge == judge_of(case.q, signs):
            yield Sample(*labels, signs, judge, zlib.crc32(case.q.encode()) % 2)


def fit(samples):
    """Logistic regression by Newton's method. Each kind of question on each site counts alike."""
    sizes = Counter(each[:4] for each in samples)

    def cost(each):
        wrong_answer = 1 if each.own else BORROWED_ANSWER
        mistake = WRONG_DECLINE[each.judge] if each.answerable else wrong_answer
        return mistake / max(sizes[each[:4]], FULL_GROUP)

    rows = [(each, cost(each)) for each in samples if each.signs]
    column = JUDGES.index(samples[0].judge)
    names = [name for name, weights in WEIGHTS.items() if weights[column]]
    x = np.array([[each.signs[name] for name in names] for each, _ in rows])
    y = np.array([each.answerable for each, _ in rows])
    shares = np.array([share for _, share in rows])
    shares /= shares.sum()
    weights, ridge = np.zeros(len(names)), RIDGE * np.diag([name != "always" for name in names])
    for _ in range(15):
        p = 1 / (1 + np.exp(-x @ weights))
        curvature = (x.T * shares * p * (1 - p)) @ x + ridge
        weights -= np.linalg.solve(curvature, x.T @ (shares * (p - y)) + ridge @ weights)
    return dict(zip(names, weights.round(1).tolist(), strict=True))


def answers(sample, weights):
    signs = sample.signs
    return bool(signs) and (signs["whole"] or sum(w * signs[s] for s, w in weights.items()) >= 0)


def report(samples):
    for judge in JUDGES:
        judged = [each for each in samples if each.judge == judge]
        names = dict.fromkeys(each.suite for each in judged)
        if len(names) < 2:
            print(f"\n{judge}: needs two suites or more")
            continue
        print(f"\n{judge}: {fit(judged)}")
        print("  Right with weights from the other half of the questions / from the other suites:")
        halves = [fit([each for each in judged if each.half != half]) for half in (0, 1)]
        others = {name: fit([each for each in judged if each.suite != name]) for name in names}
        marks = defaultdict(list)
        for each in judged:
            refusal = "declined own" if each.own else "declined borrowed"
            key = each.suite, each.site, "answered" if each.answerable else refusal
            held_out = halves[each.half], others[each.suite]
            marks[key].append([answers(each, weights) == each.answerable for weights in held_out])
        for (name, site, what), right in marks.items():
            by_half, by_suite = np.mean(right, axis=0)
            print(f"  {name:10} {site:6} {what:18} {by_half:.3f} / {by_suite:.3f} of {len(right)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, help="keep the indexes here for the next run")
    args = parser.parse_args()
    suites = {folder.name: read_suite(folder) for folder in args.suites}
    with tempfile.TemporaryDirectory() as scratch:
        report(list(gather(suites, args.work or Path(scratch))))


if __name__ == "__main__":
    main()
