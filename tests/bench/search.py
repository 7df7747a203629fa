"""How a search scales: `python -m tests.bench.search SUITE [--data FOLDER] [--times 10]`

Prints the CPU time of an answer on the suite's pages and on many copies of them, taking turns.
tests/bench/indexing.py times the indexing.
"""

import argparse
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from tests.bench.sites import indexed
from toolrouter.cli.evaluation.suite import read_suite
from toolrouter.config import Settings
from toolrouter.search import Asker, Search
from toolrouter.storage.store import Store


def multiplied(search, data, times):
    """Copies of every page under other titles. A copy's vector is the original's, with noise."""
    pages = [search.page(page.id) for page in search.pages()]
    copies, chance = Search(Store(data), Settings(data=data)), np.random.default_rng(0)
    for number in range(times):
        copies.update(str(number), [replace(p, title=f"{p.title} {number}") for p in pages])
    stored = search.store.db.execute(
        "SELECT text, vector, tokens FROM passages JOIN passage_vectors USING (hash)"
    )
    encodings = {text: rest for text, *rest in stored}
    with copies.store.db.conn as db:
        for digest, text in db.execute("SELECT hash, text FROM passages").fetchall():
            if text in encodings:
                vector = np.frombuffer(encodings[text][0], "<f2")
                vector = vector + chance.normal(0, 0.005, len(vector))
                vector = (vector / np.linalg.norm(vector)).astype("<f2").tobytes()
                row = [digest, search.embedder.name, vector, encodings[text][1]]
                db.execute("INSERT OR IGNORE INTO passage_vectors VALUES (NULL, ?, ?, ?, ?)", row)
    copies.load()
    copies.embed_all()
    return copies


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--data", type=Path, help="keep the index here for the next run")
    parser.add_argument("--times", type=int, default=10)
    args = parser.parse_args()
    suite = read_suite(args.suite)
    with tempfile.TemporaryDirectory() as scratch:
        small = indexed(suite, args.data or Path(scratch, "data"))
        seconds = {small: [], multiplied(small, Path(scratch, "large"), args.times): []}
        for case in suite.cases[:200]:
            for number, (search, taken) in enumerate(seconds.items()):
                began = time.process_time()
                # The embedder remembers a text, so each index is asked a slightly different one.
                search.answer(case.q + " " * number, Asker(case.history))
                taken.append(time.process_time() - began)
        means = [statistics.fmean(taken[1:]) for taken in seconds.values()]
        for search, mean in zip(seconds, means, strict=True):
            print(
                f"{search.count()} pages: {mean * 1000:.1f} ms of CPU, {mean / means[0]:.2f} times"
            )


if __name__ == "__main__":
    main()
