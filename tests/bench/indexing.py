"""Indexing a suite's pages: `python -m tests.bench.indexing SUITE [--times 10] [--pages N]`

Words only, since vectors fill in behind. Every figure includes the start of the process.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.ingest.sites import Site, html, sitemap
from tests.support import command, serve_process
from toolrouter.ingest.crawl.browser import missing_requirements


def copy(files, root, folder, times):
    for number in range(times):
        for file in files:
            target = folder / str(number) / file.relative_to(root)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
    return folder


def index(source, data):
    started = time.perf_counter()
    done = command("index", source, "--data", data, "--embedder", "none")
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - started


def serve(source, data):
    """Search all the while, as visitors would."""
    flags = ("--data", data, "--embedder", "none", "--model", "none", "--quota", "none")
    started, first, waits, memory = time.perf_counter(), None, [], 0
    with serve_process(source, *flags) as (url, process), httpx.Client(base_url=url) as client:
        while True:
            health = client.get("/agent/health").json()
            if health["pages"]:
                first = first or time.perf_counter() - started
                reply = client.get("/agent/search", params={"q": "How do I delete my data?"})
                waits.append(reply.raise_for_status().elapsed.total_seconds() * 1000)
            memory = max(memory, psutil.Process(process.pid).memory_info().rss)
            if not health["indexing"]:
                break
            assert time.perf_counter() - started < 600, "Indexing did not end."
            time.sleep(0.2)
        whole = time.perf_counter() - started
    print(f"serve: first pages after {first:.1f} s, all {health['pages']} after {whole:.1f} s")
    print("  target for 1,903 pages: all within 20 s")
    print(f"  search meanwhile: median {statistics.median(waits):.0f} ms, most {max(waits):.0f} ms")
    print(f"  memory: {memory / 1e6:.0f} MB (target: under 400, with the embedder)")


def crawl(count, data):
    """A site of as many pages on loopback, which answers conditional requests."""
    with Site() as site:
        site.pages = {f"/{n}": html(f"Page {n} of the manual. " * 200) for n in range(count)}
        site.pages["/sitemap.xml"] = sitemap(*(site.url + path for path in site.pages))
        first, again = (index(f"{site.url}/sitemap.xml", data) for _ in range(2))
    print(f"crawl of {count} pages: {first:.1f} s; unchanged: {again:.1f} s")


def render(count, data):
    """A site whose every page is written by its script."""
    page = (
        "<body><script>document.write(`<p>The page at ${location.pathname}. `.repeat(99))</script>"
    )
    with Site() as site, ThreadPoolExecutor() as pool:
        site.pages = {f"/{n}": page for n in range(count)}
        site.pages["/sitemap.xml"] = sitemap(*(site.url + path for path in site.pages))
        indexing, peak, seen = pool.submit(index, f"{site.url}/sitemap.xml", data), 0, set()
        while not wait([indexing], 0.5).done:
            seen.update(children := psutil.Process().children(recursive=True))
            with suppress(psutil.Error):
                peak = max(peak, sum(child.memory_full_info().pss for child in children))
    time.sleep(1)
    left = sum(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in seen)
    print(
        f"browser: {count * 60 / indexing.result():.0f} pages a minute, {peak / 1e6:.0f} MB in all"
    )
    print(f"  processes left afterwards: {left}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--times", type=int, default=10, help="copies in the large run")
    parser.add_argument("--pages", type=int, help="use only the first so many")
    args = parser.parse_args()
    root = args.suite / "pages"
    files = sorted(file for file in root.rglob("*") if file.is_file())[: args.pages]
    print(f"{len(files)} files, {sum(file.stat().st_size for file in files) / 1e6:.1f} MB")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        pages = copy(files, root, work / "pages", 1)
        serve(pages, work / "served")
        once = index(pages, work / "once")
        print(f"index: {once:.1f} s (target: 20)")
        print(f"unchanged refresh: {index(pages, work / 'once'):.1f} s (target: 3)")
        if args.times > 1:
            many = index(copy(files, root, work / "copies", args.times), work / "many")
            # A machine's speed drifts, so the short run is timed on both sides of the long one.
            once = statistics.mean([once, index(pages, work / "twice")])
            print(f"{args.times} times the pages: {many:.1f} s, {many / once:.1f} times as long")
            print(f"  target: at most {args.times} times")
        crawl(len(files), work / "crawled")
        if not missing_requirements():
            render(min(len(files), 40), work / "rendered")


if __name__ == "__main__":
    main()
