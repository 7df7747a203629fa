"""What one correction does: `python -m tests.bench.corrections SUITES REWORDINGS`

Each line of REWORDINGS has a `suite` in the folder SUITES, a `q` with its `pages` and `holds`, and
`rewordings` of it. The question is corrected as an owner would, to the best-ranked passage that
holds its answer. Then the rewordings are asked, and the suite's other cases.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

from tests.bench.sites import indexed
from toolrouter.cli.evaluation.scoring import holds
from toolrouter.cli.evaluation.suite import Case, read_suite
from toolrouter.search import Asker, corrections


def right_passage(search, case):
    """The hit on a passage that holds the answer, or None if no one passage does."""
    for query in (case.q, " ".join(strings[0] for strings in case.holds)):
        for hit in search.search(query, k=100):
            if hit.ref.page in case.pages and holds(case, hit.text):
                return hit
    return None


def is_good(search, case):
    found = search.answer(case.q, Asker(case.history))
    return not found.sure if case.decline else holds(case, found.text)


def shows(search, question, ref):
    shown = search.answer(question).refs
    return any((other.url, other.heading) == (ref.url, ref.heading) for other in shown)


def measure(search, suite, rows, totals):
    good = [case for case in suite.cases if is_good(search, case)]
    for row in rows:
        case = Case(q=row["q"], pages=row["pages"], holds=row["holds"])
        if not (right := right_passage(search, case)):
            totals["skipped"] += 1
            continue
        ref = right.ref
        totals["rewordings"] += len(row["rewordings"])
        totals["before"] += sum(shows(search, question, ref) for question in row["rewordings"])
        place = corrections.Place(ref.page, ref.url, ref.heading, right.text)
        corrections.add(search.store, case.q, place)
        search.embed_all()
        totals["corrections"] += 1
        totals["itself"] += shows(search, case.q, ref)
        totals["after"] += sum(shows(search, question, ref) for question in row["rewordings"])
        totals["others"] += sum(other.q != case.q for other in suite.cases)
        totals["worse"] += sum(not is_good(search, other) for other in good if other.q != case.q)
        with search.view(signed_in=True) as view:
            [made] = corrections.listed(view)
        corrections.delete(search.store, made.id)


def report(totals):
    print(f"{totals['corrections']} corrections, and {totals['skipped']} with no one passage")
    print(
        f"the corrected question gets its section: {totals['itself'] / totals['corrections']:.3f}"
    )
    before, after = (totals[when] / totals["rewordings"] for when in ("before", "after"))
    print(f"of {totals['rewordings']} rewordings, before: {before:.3f}, after: {after:.3f}")
    print(f"of {totals['others']} other questions, worse: {totals['worse'] / totals['others']:.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", type=Path)
    parser.add_argument("rewordings", type=Path)
    args = parser.parse_args()
    rows, totals = defaultdict(list), defaultdict(int)
    for line in args.rewordings.read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        rows[row["suite"]].append(row)
    for name in rows:
        suite = read_suite(args.suites / name)
        with tempfile.TemporaryDirectory() as data:
            measure(indexed(suite, Path(data)), suite, rows[name], totals)
    report(totals)


if __name__ == "__main__":
    main()
