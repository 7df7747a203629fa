"""The time from `PUT /admin/pages` to an answer from that page, on a large generated site."""

import argparse
import time
from statistics import median

import httpx

from tests.bench.load import TOKEN, server
from tests.ingest.sites import Site, html, sitemap
from tests.support import events_of

BOATS = ["kayak", "canoe", "dinghy", "catamaran", "gondola"]


def publish_and_ask(client, boat):
    began = time.monotonic()
    page = {"url": f"/{boat}", "markdown": f"Hiring a {boat} costs $9 an hour."}
    owner = {"Authorization": f"Bearer {TOKEN}"}
    client.put("/admin/pages", json=page, headers=owner).raise_for_status()
    response = client.post("/agent/chat", json={"q": f"How much is it to hire a {boat}?"})
    assert boat in events_of(response)[-1]["text"]
    return time.monotonic() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=2000)
    paths = [f"/p{n}" for n in range(parser.parse_args().pages)]
    with Site() as site:
        site.pages = {path: html(f"Shelf {path[2:]} holds its own books.") for path in paths}
        site.pages["/sitemap.xml"] = sitemap(*(site.url + path for path in paths))
        with (
            server(sources=f"{site.url}/sitemap.xml", embedder=None) as service,
            httpx.Client(base_url=service.url) as client,
        ):
            service.wait_until_ready()
            site.log = []
            seconds = [publish_and_ask(client, boat) for boat in BOATS]
    print(f"put and answered: median {median(seconds):.2f} s, slowest {max(seconds):.2f} s")
    print(f"requests to the site meanwhile: {len(site.log)}")


if __name__ == "__main__":
    main()
