"""What an answer costs, beside a release: `python -m tests.bench.answers SUITE --other PYTHON`

Both serve the suite's pages with no model, and take turns on its questions. PYTHON is the
interpreter of an environment with the other version. `--questions FILE` stores written questions
for this one first. Both are also asked 30 questions at once. This one is then asked beside one
visitor's flood of searches, left idle, and asked in other languages, before its peak is read.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psutil

from tests.bench.sites import indexed
from tests.support import free_port, health
from toolrouter.cli.evaluation.suite import read_suite

QUESTIONS, BURST, FLOOD, IDLE_SECONDS = 40, 30, 100, 10
ABROAD = (
    "São Paulo",
    "退款需要多久？",
    "Gdzie jest moja paczka, którą zamówiłem?",
    "Где моя посылка?",
)


class Server:
    def __init__(self, url, process):
        self.url, self.process = url, psutil.Process(process.pid)
        self.client = httpx.Client(timeout=600)
        self.cpu, self.to_quote = [], []
        self._dots = itertools.count(1)

    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2])

    def peak_mb(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 // 10**6

    def ask(self, q):
        """The ending, and the seconds until the site's words or the ending came."""
        # An earlier turn with no words keeps the answer out of the cache, and lends no subject.
        body = {"q": q, "history": [{"role": "assistant", "content": "." * next(self._dots)}]}
        began, seconds = time.perf_counter(), None
        with self.client.stream("POST", f"{self.url}/agent/chat", json=body) as response:
            for line in response.iter_lines():
                event = json.loads(line[5:]) if line.startswith("data:") else {}
                if event.get("quote") or event.get("type") == "done":
                    seconds = seconds or time.perf_counter() - began
                if event.get("type") == "done":
                    done = event
        assert not done.get("cached")
        return (done["text"], done["sure"]), seconds


@contextmanager
def serving(python, pages, data):
    port = free_port()
    flags = ["--port", port, "--data", data, "--model", "none", "--quota", "none"]
    line = [python, "-m", "toolrouter", "serve", pages, *flags]
    process = subprocess.Popen(list(map(str, line)), stderr=subprocess.DEVNULL, cwd=data.parent)
    try:
        url = f"http://127.0.0.1:{port}"
        while not (state := health(url)) or state["indexing"]:
            assert process.poll() is None, f"{python} could not serve the pages"
            time.sleep(1)
        yield Server(url, process)
    finally:
        process.terminate()
        process.wait()


def idle_share(server):
    before = server.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    return (server.cpu_seconds() - before) / IDLE_SECONDS


def slowdown_beside_a_flood(server, questions):
    """How many times as long a quote takes while another address has many searches waiting."""
    transport = httpx.HTTPTransport(local_address="127.0.0.2", limits=httpx.Limits())
    url, long = f"{server.url}/agent/search", " ".join(questions)[:1900]
    with httpx.Client(transport=transport, timeout=600) as other, ThreadPoolExecutor(FLOOD) as pool:
        flood = [pool.submit(other.post, url, json={"q": f"{n} {long}"}) for n in range(FLOOD)]
        next(as_completed(flood)).result().raise_for_status()
        seconds = [server.ask(q)[1] for q in questions[:5]]
        assert not all(search.done() for search in flood), "the flood was over too soon"
    return statistics.median(seconds) / statistics.median(server.to_quote[:5])


def compare(servers, questions):
    """The servers take turns, so that a busy machine slows each alike."""
    alone = {name: [] for name in servers}
    for q in questions:
        for name, server in servers.items():
            before = server.cpu_seconds()
            answer, seconds = server.ask(q)
            server.cpu.append(server.cpu_seconds() - before)
            server.to_quote.append(seconds)
            alone[name].append(answer)
    for name, server in servers.items():
        with ThreadPoolExecutor(BURST) as pool:
            together = [answer for answer, _ in pool.map(server.ask, questions[:BURST])]
        changed = sum(one != other for one, other in zip(alone[name], together, strict=False))
        print(
            f"{name}: {1 / statistics.fmean(server.cpu):.1f} answers per CPU second, "
            f"{statistics.median(server.to_quote) * 1000:.0f} ms to the quote, "
            f"{changed} of {BURST} differ at once",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--other", type=Path)
    parser.add_argument("--questions", type=Path)
    args = parser.parse_args()
    suite = read_suite(args.suite.resolve())
    questions = [case.q for case in suite.cases if not case.history][:QUESTIONS]
    pythons = {"this": sys.executable} | ({"other": args.other.absolute()} if args.other else {})
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        if args.questions:
            indexed(suite, Path(scratch, "this"), args.questions)
        servers = {
            name: stack.enter_context(serving(python, suite.pages, Path(scratch, name)))
            for name, python in pythons.items()
        }
        time.sleep(IDLE_SECONDS)  # Each prepares its suggestions.
        compare(servers, questions)
        this = servers["this"]
        slowdown, idle = slowdown_beside_a_flood(this, questions), idle_share(this)
        for q in ABROAD:
            this.ask(q)
        print(
            f"this: {slowdown:.1f} times as slow beside a flood, {idle:.1%} of a core when idle, "
            f"{this.peak_mb()} MB at its peak"
        )


if __name__ == "__main__":
    main()
