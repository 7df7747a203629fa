"""Answers, health and stopping under a locked database, a crowd, and costly questions."""

import argparse
import asyncio
import socket
import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import httpx

from tests.bench.load import SHOP_TOOLS, cpu_seconds, server
from tests.ops.parts import REFUNDS, Visit, variant
from tests.ops.test_hardship import HALF_SENT
from tests.support import chat, write_site
from tests.tools.connectors.shop import SECRET, signed_in


@contextmanager
def shop(**settings):
    with server(tools=SHOP_TOOLS, identity_secret=SECRET, admin_token=None, **settings) as service:
        service.wait_until_ready()
        yield service.url, service.process, service.folder


async def timed(url, q, headers=None):
    began = time.monotonic()
    visit = await Visit(url, q, headers=headers or {}).run()
    return time.monotonic() - began, visit.events[-1].get("text", "")


async def locked_database(options):
    with (
        shop(deadline=5) as (url, _, folder),
        closing(sqlite3.connect(folder / "data/toolrouter.db")) as db,
    ):
        chat(url, REFUNDS)
        db.execute("BEGIN IMMEDIATE")
        shoppers, bystanders, until = [], [], time.monotonic() + options.lock_seconds
        while time.monotonic() < until:
            asking = (timed(url, f"Cancel order 104{n}", signed_in(f"n{n}")) for n in range(6))
            bystander, *others = await asyncio.gather(timed(url, REFUNDS), *asking)
            shoppers, bystanders = shoppers + others, [*bystanders, bystander]
    told = sum("nothing was done" in text for _, text in shoppers)
    print(f"locked: slowest shopper {max(shoppers)[0]:.1f} s (target 5)")
    print(f"locked: {told} of {len(shoppers)} were told that nothing was done")
    print(f"locked: slowest bystander {max(bystanders)[0]:.2f} s (target 2)")


def poll_health(url, until):
    waits = []
    while not until.done():
        began = time.monotonic()
        with closing(HTTPConnection("127.0.0.1", httpx.URL(url).port)) as connection:
            connection.request("GET", "/agent/health")
            connection.getresponse().read()
        waits.append(time.monotonic() - began)
        time.sleep(0.02)
    return waits


async def crowd(options):
    with shop() as (url, process, _), ExitStack() as stack:
        chat(url, REFUNDS)
        asking = asyncio.gather(*(timed(url, variant(n)) for n in range(options.crowd)))
        waits = await asyncio.to_thread(poll_health, url, asking)
        print(f"{options.crowd} at once: slowest answer {max(await asking)[0]:.1f} s")
        print(f"{options.crowd} at once: slowest health {max(waits):.2f} s")
        numbers = " ".join(map(str, range(1000, 1790)))
        cost = await cpu_spent(process, timed(url, f"Cancel orders {numbers}", signed_in()))
        print(f"790 order numbers: {cost:.2f} CPU seconds (target 0.5)")
        for start in HALF_SENT * 10:
            address = "127.0.0.1", httpx.URL(url).port
            stack.enter_context(socket.create_connection(address)).sendall(start)
        began = time.monotonic()
        process.terminate()
        process.wait()
        print(f"stop with half-sent requests: {time.monotonic() - began:.1f} s (target 10)")


async def long_section(options):
    text = " ".join(f"Locker {n} opens with key k{n}." for n in range(300_000))
    text = text[: options.section_chars]
    with tempfile.TemporaryDirectory() as name:
        site = write_site(Path(name), {"lockers.md": f"# Lockers\n\n{text}"})
        for count in (1, 8):
            with shop(sources=site) as (url, process, _):
                asking = (timed(url, f"Which key opens locker {n + 700}?") for n in range(count))
                cost = await cpu_spent(process, *asking)
            print(f"{count} first questions on {len(text):,} characters: {cost:.2f} CPU seconds")


async def cpu_spent(process, *work):
    before = cpu_seconds(process)
    await asyncio.gather(*work)
    return cpu_seconds(process) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lock-seconds", type=int, default=15)
    parser.add_argument("--crowd", type=int, default=300, help="questions at once")
    parser.add_argument("--section-chars", type=int, default=9_900_000, help="of one long section")
    options = parser.parse_args()
    for trial in (locked_database, crowd, long_section):
        asyncio.run(trial(options))


if __name__ == "__main__":
    main()
