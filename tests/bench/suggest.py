"""Types a suite's section headings into `/agent/suggest`, idle and while a model writes."""

import argparse
import random
import statistics
import string
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import httpx

from tests.support import chat, serve_process, settled
from toolrouter.config import Settings
from toolrouter.search.index import Index
from toolrouter.storage.store import Store


def sampled(data, count, chance):
    """Sections as (heading, address)."""
    index = Index(Store(data), Settings(data=data))
    pages = [index.page(page.page) for page in index.pages()]
    every = [
        ([page.title, *each.headings][-1], f"{page.url}#{each.anchor}".removesuffix("#"))
        for page in pages
        for each in page.sections
    ]
    named = Counter(heading for heading, _ in every)
    return [(*each, named[each[0]]) for each in chance.sample(every, min(count, len(every)))]


def mistyped(text, chance):
    """With one letter left out, added, changed, or swapped with the next."""
    at = chance.choice([n for n, each in enumerate(text) if each.isalpha()] or [0])
    other = chance.choice(string.ascii_lowercase.replace(text[at].lower(), ""))
    head, this, then, tail = text[:at], text[at], text[at + 1 : at + 2], text[at + 2 :]
    return head + chance.choice([then, this + other + then, other + then, then + this]) + tail


def measure(client, label, typed, sections):
    times, rows = [], []
    for q, (heading, url, namesakes) in zip(typed, sections, strict=True):
        began = time.perf_counter()
        refs = client.post("/agent/suggest", json={"q": q}).raise_for_status().json()["refs"][:5]
        times.append((time.perf_counter() - began) * 1000)
        exact = any(ref["url"] == url for ref in refs)
        rows.append((exact, any(ref["heading"] == heading for ref in refs), namesakes))
    # Nothing that is typed can tell more than five sections of one name apart.
    distinct = [exact for exact, _, namesakes in rows if namesakes <= 5]
    print(
        f"{label}: median {statistics.median(times):.1f} ms, "
        f"99th {statistics.quantiles(times, n=100, method='inclusive')[98]:.1f} ms; "
        f"in the first five: the section {statistics.mean(row[0] for row in rows):.3f}, "
        f"one of its name {statistics.mean(row[1] for row in rows):.3f}, the section if at most "
        f"five share its name {statistics.mean(distinct):.3f} ({len(distinct)})"
    )


def keep_writing(url, sections, stop):
    for heading, *_ in sections:
        if not stop.is_set():
            chat(url, heading)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--model", default="none", help="also measure while this model writes")
    parser.add_argument("--data", type=Path, help="keeps the index between runs")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    chance = random.Random(args.seed)
    flags = ["--model", args.model, "--embedder", "none", "--answers", "written", "--quota", "none"]
    with tempfile.TemporaryDirectory() as folder:
        data = args.data or Path(folder)
        with serve_process(args.suite / "pages", "--data", data, *flags) as (url, _):
            settled(url)
            sections = sampled(data, 200, chance)
            starts = [heading[: -(-2 * len(heading) // 3)] for heading, *_ in sections]
            slips = [mistyped(start, chance) for start in starts]
            with httpx.Client(base_url=url) as client:
                first = client.get("/agent/suggest?q=a").elapsed.total_seconds()
                print(f"the first, which reads the headings: {first * 1000:.0f} ms")
                measure(client, "two-thirds", starts, sections)
                measure(client, "with a typo", slips, sections)
                if args.model == "none":
                    return
                stop = threading.Event()
                writer = threading.Thread(target=keep_writing, args=(url, sections, stop))
                writer.start()
                time.sleep(2)
                measure(client, "while the model writes", starts + slips, sections * 2)
                stop.set()
                writer.join()


if __name__ == "__main__":
    main()
