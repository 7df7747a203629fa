"""Fit the weights in knowledge/confidence.json, and report on suites and languages held out.

python -m tests.bench.confidence SUITE... [--write]

Each suite is a site. It is asked its own questions, and questions borrowed from the others, which
stand for other subjects. A case with `"kind": "absent"` is a gap on the site's own subject.
"""

import argparse
import random
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import orjson

from tests.search.sites import embedded, index
from toolrouter.evaluate.scoring import holds
from toolrouter.evaluate.suite import read_suite
from toolrouter.search import Asker
from toolrouter.search.confidence import WEIGHTS
from toolrouter.search.meaning import Pair
from toolrouter.language import language_of
from toolrouter_web import DEMO

OWN, BORROWED, SMALL = 80, 24, 4
# What it costs to decline a question that the site is about, against keeping one that it is not.
# A reranked "nearest" is often of use, where a Chinese character or two in common is often chance.
DECLINING = {"english": 4, "multilingual": 4, "embedder": 3, "words": 3, "characters": 2.5}
# The sign that each weight must have, so that no quirk of one suite turns a sign's sense around.
AGAINST, EITHER = {"unknown", "missing", "flowing"}, {"always", "joined", "length", "small"}


def rows_of(name, suite, strangers, cut):
    """For each question and each way of judging: its signs, and what is true.

    With `cut` the site keeps only a few pages, so the questions on the others become gaps.
    """
    chance, share = random.Random(name), 3 if cut else 1
    with tempfile.TemporaryDirectory() as scratch:
        sources = [str(suite.pages or DEMO)]
        site = index(Path(scratch), sources=sources, embedder="auto")
        own, gone = suite.cases, set()
        if cut:
            kept = [*dict.fromkeys(case.pages[0] for case in own if case.pages)][:SMALL]
            gone = {page.page for page in site.pages()} - {*kept}
            site.update(site.sources()[0], [], gone)
            lost = [case for case in own if gone.issuperset(case.pages)]
            own = [case for case in own if case not in lost][: OWN // 4] + lost[: OWN // 6]
        for case in own:
            site.meaning.hear(language_of(case.q))
        full = embedded(site).meaning.pairs
        plain = {key: Pair(pair.embedder, pair.vectors, None) for key, pair in full.items()}
        spoken = {language_of(case.q) for case in own[:20]}
        strangers = [case for case in strangers if language_of(case.q) in spoken]
        borrowed = chance.sample(strangers, min(BORROWED, len(strangers)))
        for case in own[:OWN] + borrowed[: BORROWED // share]:
            foreign = any(case is each for each in borrowed)
            asker = Asker(() if foreign else case.history, language_of(case.q))
            for pairs in (full, plain, {}):
                site.meaning.pairs = pairs
                matches = list(site.matches(case.q, asker).values())
                if len(matches) == 1 and (match := matches[0]):
                    lost = bool(case.pages) and gone.issuperset(case.pages)
                    truth = truths(case, match, name, lost)
                    truth = {"subject": False, "answer": None} if foreign else truth
                    yield match.judge, (name, asker.language), match.signs, truth


def truths(case, match, suite, lost):
    """None where a case does not say."""
    if case.decline:
        gap = case.kind == "absent" or "gaps" in suite
        return {"subject": None if gap else False, "answer": False if gap else None}
    text = "\n".join(each.text() for each in match.shown)
    told = case.holds or case.answers
    right = holds(case, text) if told else match.shown[0].best.ref.page in case.pages
    # What a search has missed, or cannot read, tells nothing of what a match looks like.
    found = right or (match.judge != "words" and not lost and case.kind != "overview")
    return {"subject": found or None, "answer": right if told else None}


def fit(rows, of):
    judge = rows[0][0]
    rows = [row for row in rows if row[3][of] is not None]
    names = sorted({name for row in rows for name in row[2]})
    x = np.array([[row[2].get(name, 0) for name in names] for row in rows])
    y = np.array([row[3][of] for row in rows], float)
    # Each class weighs the same before costs, or the commoner would win every doubt.
    miss = DECLINING[judge] if of == "subject" else 1
    cost = np.where(y, miss / y.mean(), 1 / (1 - y.mean())) / 2
    sense = np.array([0 if n in EITHER else -1 if n in AGAINST else 1 for n in names])
    free = np.ones(len(names), bool)
    while True:
        weights = np.zeros(len(names))
        ridge = np.diag([1e-3 if name == "always" else 1.0 for name in names])[free][:, free]
        for _ in range(25):
            p, z = 1 / (1 + np.exp(-x @ weights)), x[:, free]
            slope = z.T @ (cost * (p - y)) + ridge @ weights[free]
            weights[free] -= np.linalg.solve((z.T * (cost * p * (1 - p))) @ z + ridge, slope)
        if (weights * sense).min() >= 0:
            return {name: round(w, 2) for name, w in zip(names, weights.tolist(), strict=True) if w}
        free[(weights * sense).argmin()] = False


def report(rows, group):
    for held in sorted({row[1][group] for row in rows}):
        test = [row for row in rows if row[1][group] == held]
        train = [row for row in rows if row[1][group] != held]
        if len(test) < 20 or len(train) < 100:
            continue
        line = f"  without {held:20}"
        for of, names in (("subject", ("kept", "declined")), ("answer", ("sure", "owned up"))):
            weights = fit(train, of)
            for truth, label in zip((True, False), names, strict=True):
                odds = [
                    sum(signs.get(name, 0) * w for name, w in weights.items())
                    for _, _, signs, known in test
                    if known[of] == truth
                ]
                share = np.mean([(each >= 0) == truth for each in odds]) if odds else np.nan
                line += f" {label} {share:.2f} of {len(odds):<4}"
        print(line)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", type=Path)
    parser.add_argument("--write", action="store_true", help="Replace the product's weights.")
    args = parser.parse_args()
    suites = {folder.name: read_suite(folder) for folder in args.suites}
    by_judge = defaultdict(list)
    for name, suite in suites.items():
        family = name.partition("-")[0] if name.startswith(("wiki", "demo")) else name
        others = [each for key, each in suites.items() if not key.startswith(family)]
        # A question of three words, or one that leans on its conversation, may fit any site.
        strangers = [c for each in others for c in each.cases if not c.history and len(c.q) > 9]
        strangers = [case for case in strangers if case.kind != "overview"]
        for cut in (False, True)[: 2 if suite.pages and not name.startswith("five") else 1]:
            for row in rows_of(name, suite, strangers, cut):
                by_judge[row[0]].append(row)
    conclude(by_judge, args.write)


def conclude(by_judge, write):
    for judge, rows in by_judge.items():
        print(judge)
        report(rows, 0)
        report(rows, 1)
    if write:
        weights = {
            judge: {of: fit(rows, of) for of in ("subject", "answer")}
            for judge, rows in by_judge.items()
        }
        WEIGHTS.write_bytes(orjson.dumps(weights, option=orjson.OPT_INDENT_2) + b"\n")


if __name__ == "__main__":
    main()
