"""The time from `PUT /admin/pages` to an answer from that page, on a large generated site.

python -m tests.bench.publishing [PAGES]
"""

import statistics
import sys
import time
from tempfile import TemporaryDirectory

import httpx

from tests.ingest.sites import Site, html, sitemap
from tests.support import chat, serve_process, settled

TOKEN = "the-owners-token-of-some-length"
BOATS = ["kayak", "canoe", "dinghy", "catamaran", "gondola"]


def main(count=2000):
    with Site() as site, TemporaryDirectory() as data:
        paths = [f"/p{n}" for n in range(count)]
        site.pages = {path: html(f"Shelf {path[2:]} holds its own books.") for path in paths}
        site.pages["/sitemap.xml"] = sitemap(*(site.url + path for path in paths))
        flags = ["--data", data, "--model", "none", "--admin-token", TOKEN, "--quota", "none"]
        with serve_process(f"{site.url}/sitemap.xml", *flags) as (url, _):
            settled(url)
            site.log = []
            seconds = [publish(url, boat) for boat in BOATS]
            print(f"put and answered: median {statistics.median(seconds):.2f} s,", end=" ")
            print(f"slowest {max(seconds):.2f} s, {len(site.log)} requests to the site")


def publish(url, boat):
    began = time.monotonic()
    page = {"url": f"/{boat}", "markdown": f"Hiring a {boat} costs $9 an hour."}
    httpx.put(f"{url}/admin/pages", json=page, headers={"Authorization": f"Bearer {TOKEN}"})
    assert boat in chat(url, f"How much is it to hire a {boat}?")[-1]["text"]
    return time.monotonic() - began


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
