"""Fit the weights of `sure` and of the decline: `python -m tests.bench.confidence SUITE...`

It prints the weights for search/confidence.py, and the figures on each suite while that was left
out of the fit. For questions on other subjects, each site is asked those of the other sites, and
some that belong to none. With `--questions FOLDER`, a suite that has a file there counts once more,
with those written questions.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from tests.bench.sites import indexed
from toolrouter.cli.evaluation.scoring import holds
from toolrouter.cli.evaluation.suite import read_suite
from toolrouter.language.detection import language_of
from toolrouter.search import Asker, excerpts
from toolrouter.search.confidence import Features

# The share of answerable questions that the decline may take: as a rule, where the site lacks
# their language, and with no embedder.
DECLINED, DECLINED_ABROAD, DECLINED_BY_WORDS = 0.012, 0.04, 0.1
IS_FOREIGN = Features._fields.index("is_foreign")
SURE_GAPS = 0.12  # The share of gaps that may be given as sure.
MAX_CASES, OTHER_QUESTIONS = 100, 30
USEFUL, WRONG, GAP, ELSEWHERE = range(4)
SMALL_SUITES = Path(__file__).parents[1] / "search" / "suites"


def samples(search, suite, others):
    """The features of each question's best match, and what that match was."""
    rows = []
    with search.view(signed_in=False) as view:
        lexicon = search.lexicon(view)
        for case in [*suite.cases, *others]:
            asker = Asker(case.history, language_of(case.q, view.language()))
            answers = search.answers(lexicon, case.q, asker)
            if len(answers) > 1 or not answers[0]:
                continue
            best = answers[0].ranked[0].passage
            if case not in suite.cases or (case.decline and not case.kind):
                label = ELSEWHERE
            elif case.decline:
                label = GAP
            elif case.holds or case.answers:
                label = USEFUL if holds(case, excerpts.answer(view, best).text()) else WRONG
            else:
                label = USEFUL if best.ref.page in case.pages else WRONG
            rows.append([*answers[0].features, label])
    return np.array(rows)


def regression(features, is_positive):
    """Logistic regression by Newton's method, with a slight ridge on standardised features."""
    ridge = np.diag(2 * features.var(axis=0) + 1e-6)
    weights = np.zeros(features.shape[1])
    for _ in range(25):
        chance = 1 / (1 + np.exp(-features @ weights))
        hessian = (features.T * chance * (1 - chance)) @ features + ridge
        weights += np.linalg.solve(hessian, features.T @ (is_positive - chance) - ridge @ weights)
    return weights


def fit(rows):
    """Both sets of weights, each shifted so that its threshold lies at a probability of 0.5."""
    features, labels = rows[:, :-1], rows[:, -1]
    on_subject = regression(features, labels != ELSEWHERE)
    is_foreign = features[:, IS_FOREIGN] > 0
    share = DECLINED if features[:, Features._fields.index("tokens")].any() else DECLINED_BY_WORDS
    on_subject[0] -= np.quantile(features[(labels <= WRONG) & ~is_foreign] @ on_subject, share)
    if len(abroad := features[(labels <= WRONG) & is_foreign]):
        on_subject[IS_FOREIGN] -= np.quantile(abroad @ on_subject, DECLINED_ABROAD)
    answers = regression(features, labels == USEFUL)
    answers[0] -= np.quantile(features[labels == GAP] @ answers, 1 - SURE_GAPS)
    return on_subject, answers


def report(name, labels, declined, sure):
    shares = {
        "declined": declined[labels <= WRONG],
        "other subjects declined": declined[labels == ELSEWHERE],
        "useful when sure": (labels == USEFUL)[sure & (labels != ELSEWHERE)],
        "sure when useful": sure[labels == USEFUL],
        "gaps not sure": ~sure[labels == GAP],
    }
    print(name, ", ".join(f"{key} {v.mean():.3f}" for key, v in shares.items() if len(v)))


def fit_and_report(by_suite):
    results = []
    for name, rows in by_suite.items():
        others = [other for key, other in by_suite.items() if key[0] != name[0]]
        on_subject, answers = fit(np.concatenate(others))
        results.append((rows[:, -1], rows[:, :-1] @ on_subject < 0, rows[:, :-1] @ answers >= 0))
        report(" ".join(name), *results[-1])
    report("all", *map(np.concatenate, zip(*results, strict=True)))
    weights = fit(np.concatenate(list(by_suite.values())))
    for name, values in zip(("ON_SUBJECT", "ANSWERS"), weights, strict=True):
        print(name, tuple(values.round(2).tolist()))


def other_subjects(folder, suites):
    """For a suite of visitors' questions: some of the other such suites', and those of no site."""
    if not suites[folder].cases[0].kind:
        return []
    others = [case for key in suites if key != folder for case in suites[key].cases]
    visitors = [case for case in others if case.kind and not case.history]
    general = [case for small in SMALL_SUITES.glob("demo-*") for case in read_suite(small).cases]
    step = max(len(visitors) // OTHER_QUESTIONS, 1)
    return visitors[::step] + [case for case in general if case.decline]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", type=Path, nargs="+")
    parser.add_argument("--questions", type=Path)
    parser.add_argument("--embedder", default="auto")
    args = parser.parse_args()
    suites = {folder: read_suite(folder) for folder in (*args.suites, *SMALL_SUITES.iterdir())}
    by_suite = {}
    for folder, suite in suites.items():
        suite.cases = suite.cases[:MAX_CASES]
        variants = {"": None}
        if args.questions and (file := args.questions / f"{folder.name}.jsonl").exists():
            variants["with questions"] = file
        for variant, file in variants.items():
            with tempfile.TemporaryDirectory() as data:
                search = indexed(suite, Path(data), file, embedder=args.embedder)
                by_suite[folder.name, variant] = samples(
                    search, suite, other_subjects(folder, suites)
                )
    fit_and_report(by_suite)


if __name__ == "__main__":
    main()
