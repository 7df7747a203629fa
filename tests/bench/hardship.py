"""Answers, health and stopping under a locked database, a crowd, and costly questions."""

import asyncio
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import httpx
import psutil

from tests.ops.parts import REFUNDS, Visit, flags, variant
from tests.ops.test_hardship import HALF_SENT
from tests.support import chat, serve_process, settled, write_site
from tests.tools.connectors.shop import SECRET, signed_in

TOOLS = '''
from toolrouter import Visitor, tool

@tool(writes=True, examples=["Cancel order 5120", "Cancel my order"])
def cancel_order(number: str, visitor: Visitor) -> str:
    """Cancel an order."""
'''


@contextmanager
def shop(**settings):
    with tempfile.TemporaryDirectory() as name:
        (tools := Path(name, "tools.py")).write_text(TOOLS)
        line = flags(Path(name), tools=tools, identity_secret=SECRET, **settings)
        with serve_process(*line, stderr=subprocess.DEVNULL) as (url, process):
            settled(url)
            yield url, process, Path(name)


async def timed(url, q, headers=None):
    began = time.monotonic()
    visit = await Visit(url, q, headers=headers or {}).run()
    return time.monotonic() - began, visit.events[-1].get("text", "")


async def locked():
    with (
        shop(deadline=5) as (url, _, folder),
        closing(sqlite3.connect(folder / "data/toolrouter.db")) as db,
    ):
        chat(url, REFUNDS)
        db.execute("BEGIN IMMEDIATE")
        shoppers, bystanders, until = [], [], time.monotonic() + 15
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


async def crowd():
    with shop() as (url, process, _), ExitStack() as stack:
        chat(url, REFUNDS)
        asking = asyncio.gather(*(timed(url, variant(n)) for n in range(300)))
        waits = await asyncio.to_thread(poll_health, url, asking)
        print(f"300 at once: slowest answer {max(await asking)[0]:.1f} s")
        print(f"300 at once: slowest health {max(waits):.2f} s")
        numbers = " ".join(map(str, range(1000, 1790)))
        cost = await spent(process, timed(url, f"Cancel orders {numbers}", signed_in()))
        print(f"790 order numbers: {cost:.2f} processor seconds (target 0.5)")
        for start in HALF_SENT * 10:
            address = "127.0.0.1", httpx.URL(url).port
            stack.enter_context(socket.create_connection(address)).sendall(start)
        began = time.monotonic()
        process.terminate()
        process.wait()
        print(f"stop with half-sent requests: {time.monotonic() - began:.1f} s (target 10)")


async def long_section():
    text = " ".join(f"Locker {n} opens with key k{n}." for n in range(300_000))[:9_900_000]
    with tempfile.TemporaryDirectory() as name:
        site = write_site(Path(name), {"lockers.md": f"# Lockers\n\n{text}"})
        for count in (1, 8):
            with shop(sources=site) as (url, process, _):
                asking = (timed(url, f"Which key opens locker {n + 700}?") for n in range(count))
                cost = await spent(process, *asking)
            print(f"{count} first questions on a 10 MB section: {cost:.2f} processor seconds")


async def spent(process, *work):
    before = sum(psutil.Process(process.pid).cpu_times()[:2])
    await asyncio.gather(*work)
    return sum(psutil.Process(process.pid).cpu_times()[:2]) - before


if __name__ == "__main__":
    for trial in (locked, crowd, long_section):
        asyncio.run(trial())
