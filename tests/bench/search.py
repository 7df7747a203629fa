"""The search on a suite: `python -m tests.bench.search SUITE [--data FOLDER] [--times 10]`

Prints how often the right page comes first, how long a search takes, the service's memory, and the
search's time on many copies of the pages. tests/bench/indexing.py times the indexing.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import psutil

from tests.support import chat, health, serve_process, wait_until
from toolrouter.config import Settings
from toolrouter.evaluate.suite import read_suite
from toolrouter.ingest.library import Library
from toolrouter.search import Asker, Search
from toolrouter.store import Store
from toolrouter_web import DEMO


def opened(data, embedder="auto", reranker="none"):
    knowledge = Search(Store(data), Settings(data=data, embedder=embedder, reranker=reranker))
    knowledge.load()
    return knowledge


def indexed(suite, data):
    """The suite's pages with their vectors, or the demo site if it has none of its own."""
    knowledge = Search(Store(data), Settings(data=data, reranker="none"))
    sources = [str(suite.pages or DEMO)]
    Library(Settings(data=data, sources=sources), Store(data), knowledge).refresh()
    knowledge.load()
    while knowledge.embed_some():
        pass
    return knowledge


def by_search(knowledge):
    return lambda case: [hit.ref.page for hit in knowledge.search(case.q, Asker(case.history), 3)]


def print_pages(name, search, cases):
    found = [({*case.pages}, search(case)) for case in cases if case.pages]
    first, three = (statistics.fmean(bool(w & {*p[:k]}) for w, p in found) for k in (1, 3))
    print(f"{name}: right page first {first:.3f}, among three {three:.3f}")


def print_time(name, work, cases, target=None):
    work(cases[0].q)  # The first search after a change counts the passages.
    times, cpu = [], time.process_time()
    for case in cases:
        began = time.perf_counter()
        work(case.q, Asker(case.history))
        times.append((time.perf_counter() - began) * 1000)
    cpu = (time.process_time() - cpu) * 1000 / len(cases)
    line = f"{name}: median {statistics.median(times):.1f} ms, most {max(times):.0f} ms"
    print(f"{line}, mean CPU {cpu:.1f} ms" + (f" (target {target} ms)" if target else ""))


def print_memory(suite, data, cases):
    flags = ("--data", data, "--model", "none", "--quota", "none")
    with serve_process(*filter(None, [suite.pages]), *flags, stderr=subprocess.DEVNULL) as (
        url,
        process,
    ):
        wait_until(lambda: not health(url)["indexing"], 600)
        most = 0
        for case in cases[:100]:
            chat(url, case.q)
            httpx.get(f"{url}/agent/search", params={"q": case.q}, timeout=60).raise_for_status()
            most = max(most, psutil.Process(process.pid).memory_info().rss)
    print(f"service with embedder and reranker: {most / 1e6:.0f} MB")


def multiplied(knowledge, data, times):
    """Copies of every page, each passage with a random vector of its own."""
    pages = [knowledge.page(page.page) for page in knowledge.pages()]
    copies, chance = opened(data, "none"), np.random.default_rng(0)
    for n in range(times):
        copies.update(str(n), [replace(page, title=f"{page.title} {n}") for page in pages])
    with Store(data).db.conn as db:
        for (key,) in db.execute("SELECT DISTINCT hash FROM passages").fetchall():
            vector = chance.normal(size=knowledge.embedder.size)
            row = (
                key,
                knowledge.embedder.name,
                bytes((vector / np.linalg.norm(vector)).astype("<f2")),
            )
            db.execute("INSERT INTO passage_vectors VALUES (NULL, ?, ?, ?)", row)
    return opened(data)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--data", type=Path, help="keep the index here for the next run")
    parser.add_argument("--times", type=int, default=10, help="copies in the large run; 0 for none")
    parser.add_argument("--accuracy", action="store_true", help="stop after the right pages")
    args = parser.parse_args()
    suite = read_suite(args.suite)
    cases = suite.cases[:200]
    with tempfile.TemporaryDirectory() as scratch:
        data = args.data or Path(scratch, "data")
        both, words = indexed(suite, data), opened(data, "none")
        print(f"{both.count()} pages, {len(suite.cases)} questions")
        print_pages("words and vectors", by_search(both), suite.cases)
        print_pages("words alone", by_search(words), suite.cases)
        if args.accuracy:
            return
        print_time("search", opened(data).search, cases, 25)
        print_time("answer, words only", opened(data, "none").find, cases)
        print_time("answer, reranked", opened(data, reranker="auto").find, cases)
        print_memory(suite, data, cases)
        if args.times:
            large = multiplied(both, Path(scratch, "large"), args.times)
            print_time(f"search in {large.count()} pages", large.search, cases, 100)


if __name__ == "__main__":
    main()
