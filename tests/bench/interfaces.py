"""The time and CPU of each feature through each interface, on each of the given sites.

The settings are the shipped defaults, with no model, no quota and a shop's three tools. Each
interface gets the same messages in a service of its own, so that none profits from another's cache.
A cell is the median wall time and the mean CPU time, in milliseconds. The CPU time is the
service's, with its background work and without the client. The command line starts a process for
each message, and its figures include that start.
"""

import argparse
import asyncio
import json
import tempfile
import time
from collections.abc import Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import httpx
import psutil
from websockets.asyncio.client import connect

from tests.bench.load import SHOP_TOOLS, answerable_questions, cpu_seconds, server
from tests.support import checked, command, events_of
from toolrouter import Assistant


@dataclass
class Feature:
    method: str  # Of an interface. One that lacks the method lacks the feature.
    message: Callable[[int], str]
    expected: str = ""  # In the reply's text, which is never empty.


def features_of(suite):
    questions = answerable_questions(suite)

    def paste(number):
        rows = [{"order": 7000 + number, "line": line} for line in range(40)]
        return f"Format this JSON: {json.dumps(rows)}"

    # Searches take the questions from the other end, so that their encodings are not cached.
    return {
        "A page answer": Feature("ask", lambda n: questions[n]),
        "A search": Feature("search", lambda n: questions[-1 - n]),
        "A tool lookup": Feature("ask", lambda n: f"Where is order {7000 + n}?", "on its way"),
        "A paste": Feature("ask", paste, '"line": 39\n'),
        "A card": Feature("get_card", lambda n: f"Cancel order {8000 + n}"),
        "A card, confirmed": Feature("confirm", lambda n: f"Cancel order {9000 + n}", "cancelled"),
    }


def card_text(done):
    return done["text"] if "confirm" in done else ""


def approval(events):
    return {"session": events[0]["session"], "id": events[-1]["confirm"]["id"], "approve": True}


class Sse:
    def __init__(self, client):
        self._client = client

    async def ask(self, q):
        return (await self._events("chat", {"q": q}))[-1]["text"]

    async def search(self, q):
        response = await self._client.post("/agent/search", json={"q": q})
        return "".join(ref["snippet"] for ref in response.raise_for_status().json()["refs"])

    async def get_card(self, q):
        return card_text((await self._events("chat", {"q": q}))[-1])

    async def confirm(self, q):
        events = await self._events("chat", {"q": q})
        return (await self._events("confirm", approval(events)))[-1]["text"]

    async def _events(self, route, body):
        response = await self._client.post(f"/agent/{route}", json=body)
        return events_of(response.raise_for_status())


class WebSocket:
    def __init__(self, socket):
        self._socket = socket

    async def ask(self, q):
        return (await self._events({"q": q}))[-1]["text"]

    async def get_card(self, q):
        return card_text((await self._events({"q": q}))[-1])

    async def confirm(self, q):
        events = await self._events({"q": q})
        return (await self._events(approval(events)))[-1]["text"]

    async def _events(self, frame):
        await self._socket.send(json.dumps(frame))
        events = []
        while not events or events[-1]["type"] not in ("done", "error"):
            events.append(json.loads(await self._socket.recv()))
        return checked(events)


class Mcp:
    """Streamable HTTP. It is read-only, so it has no cards."""

    def __init__(self, client):
        self._client = client

    async def ask(self, q):
        return (await self._call("ask", question=q))["text"]

    async def search(self, q):
        return "".join(hit["text"] for hit in (await self._call("search", query=q))["results"])

    async def _call(self, name, **arguments):
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        body["params"] = {"name": name, "arguments": arguments}
        headers = {"Accept": "application/json, text/event-stream"}
        response = await self._client.post("/agent/mcp", json=body, headers=headers)
        data = response.raise_for_status().text.partition("data:")[2]
        return json.loads(data)["result"]["structuredContent"]


class Python:
    """`Assistant` can show a card, but has no method that confirms one."""

    def __init__(self, assistant):
        self._assistant = assistant

    async def ask(self, q):
        return (await self._ending(q)).text

    async def get_card(self, q):
        done = await self._ending(q)
        return done.text if done.confirm else ""

    async def _ending(self, q):
        return [event async for event in self._assistant.ask(q)][-1]


class CommandLine:
    def __init__(self, settings):
        self._flags = [f"--{name}={value}" for name, value in settings.items()]

    async def ask(self, q):
        return self._run("ask", q)

    async def search(self, q):
        return self._run("search", q)

    async def confirm(self, q):
        return self._run("chat", input=f"{q}\ny\n")

    def _run(self, *arguments, input=None):
        result = command(*arguments, *self._flags, input=input)
        assert result.returncode == 0, result.stderr
        return result.stdout


@asynccontextmanager
async def open_interface(name, settings):
    """Give the interface, and a function that returns the CPU seconds of its service so far."""
    this_process = psutil.Process()
    if name == "Command line":
        yield CommandLine(settings), lambda: sum(this_process.cpu_times()[2:4])  # Its children.
    elif name == "Assistant":
        lists = {key: [str(settings[key])] for key in ("sources", "tools")}
        async with Assistant(**settings | lists) as assistant:
            yield Python(assistant), lambda: cpu_seconds(this_process)
    else:
        serve_mcp = "on" if name == "MCP" else None
        with server(**settings, embedder=None, admin_token=None, serve_mcp=serve_mcp) as service:
            service.wait_until_ready()
            if name == "WebSocket":
                async with connect(f"{service.url.replace('http', 'ws')}/ws/chat") as socket:
                    yield WebSocket(socket), service.cpu_seconds
            else:
                async with httpx.AsyncClient(base_url=service.url) as client:
                    yield (Mcp if name == "MCP" else Sse)(client), service.cpu_seconds


async def measure(send, feature, count, cpu_so_far):
    """One cell of the table. It says how many replies were not the expected ones, if any."""
    seconds, unexpected, cpu_before = [], 0, cpu_so_far()
    for number in range(1, count + 1):
        message, began = feature.message(number), time.perf_counter()
        reply = await send(message)
        seconds.append(time.perf_counter() - began)
        unexpected += not reply or feature.expected not in reply
    cpu = (cpu_so_far() - cpu_before) / count
    cell = f"{1000 * median(seconds):,.1f} / {1000 * cpu:,.1f}"
    return f"{cell} ({unexpected} of {count} unexpected)" if unexpected else cell


async def measure_interface(name, settings, features, options):
    """One column of the table."""
    is_command = name == "Command line"
    async with open_interface(name, settings) as (interface, cpu_so_far):
        offered = {
            label: (getattr(interface, feature.method), feature)
            for label, feature in features.items()
            if hasattr(interface, feature.method)
        }
        if not is_command:  # Message 0 loads whatever is loaded on first use.
            for send, feature in offered.values():
                await send(feature.message(0))
        count = options.launches if is_command else options.messages
        return {
            label: await measure(send, feature, count, cpu_so_far)
            for label, (send, feature) in offered.items()
        }


async def measure_site(suite, data, options):
    pages, features = (suite / "pages").resolve(), features_of(suite)
    indexed = command("index", pages, "--data", data)
    assert indexed.returncode == 0, indexed.stderr
    settings = {"sources": pages, "data": data, "tools": SHOP_TOOLS, "model": "none"}
    columns = [await measure_interface(name, settings, features, options) for name in options.only]
    for label in features:
        print_row(suite.name, label, *(column.get(label, "–") for column in columns))


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    names = ["SSE", "WebSocket", "MCP", "Assistant", "Command line"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", type=Path, nargs="+", help="a small site and a large one")
    parser.add_argument("--data", type=Path, help="keeps each suite's index between runs")
    parser.add_argument("--messages", type=int, default=20, help="for each cell")
    parser.add_argument("--launches", type=int, default=2, help="for each cell of the command line")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    print_row("Site", "Wall / CPU, ms", *options.only)
    print_row(*["---"] * (2 + len(options.only)))
    with tempfile.TemporaryDirectory() as scratch:
        for suite in options.suites:
            data = (options.data or Path(scratch)).resolve() / suite.name
            asyncio.run(measure_site(suite, data, options))


if __name__ == "__main__":
    main()
