"""Which questions get a pin: `python -m tests.bench.pins`

Each question of tests/console/questions.py is pinned on the demo site in turn. Then its paraphrases
are asked, and its neighbours, which read much like it and ask something else.
"""

import statistics
import tempfile
from pathlib import Path

from tests.bench.sites import indexed
from tests.search.pin_questions import NEIGHBOURS, PARAPHRASES, ROWS
from toolrouter.cli.evaluation.suite import Suite
from toolrouter.search.pins import Pin

KINDS = {"paraphrases": PARAPHRASES, "neighbours": NEIGHBOURS}


def main():
    results = {kind: [] for kind in KINDS}
    with tempfile.TemporaryDirectory() as data:
        search = indexed(Suite([], None, None), Path(data))
        for question, *_ in ROWS:
            pin = search.save_pin(Pin(0, [question], "Yes."))
            for kind, pairs in KINDS.items():
                for found in (search.answer(q) for pinned, q in pairs if pinned == question):
                    is_offered = any(ref.quote == "Yes." for ref in found.related)
                    results[kind].append((found.pinned, found.pinned and found.sure, is_offered))
            search.pins.delete(pin.id)
    for kind, rows in results.items():
        first, sure, offered = map(statistics.fmean, zip(*rows, strict=True))
        print(f"{len(rows)} {kind}: first {first:.2f}, as sure {sure:.2f}, offered {offered:.2f}")


if __name__ == "__main__":
    main()
