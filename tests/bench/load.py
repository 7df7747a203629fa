"""What the load benchmarks share: a site, a server process on loopback, and plain statistics."""

import argparse
import json
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.admin.monitoring.test_monitoring import TOKEN, scrape
from tests.ops.parts import flags, variant
from tests.support import checked, health, serve_process, wait_until


def parser(about, **numbers):
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("suite", type=Path, nargs="?", help="pages/ and cases.jsonl to ask from")
    for name, default in numbers.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default {default}")
    return parser


class Questions:
    """A suite's answerable questions, or one about the tests' small site. None repeats exactly."""

    def __init__(self, suite):
        self.settings, self._texts = {}, []
        if suite:
            cases = map(json.loads, (suite / "cases.jsonl").read_text().splitlines())
            self._texts = [case["q"] for case in cases if not case.get("decline")]
            self.settings["sources"] = (suite / "pages").resolve()

    def __getitem__(self, n):
        if not self._texts:
            return variant(n)
        again, index = divmod(n, len(self._texts))
        return self._texts[index] + "?" * again


@dataclass
class Server:
    url: str
    process: psutil.Process
    folder: Path
    launch: float  # Seconds until it answered a request.

    def megabytes(self, children=False):
        family = [self.process, *(self.process.children(recursive=True) if children else ())]
        return sum(each.memory_info().rss for each in family) / 1e6

    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2])

    def metrics(self):
        return scrape(self.url)[0]

    def settle(self, seconds=100):
        def ready():
            time.sleep(0.1)
            state = health(self.url)
            return not state["indexing"] and state["model"] != "loading"

        wait_until(ready, seconds)


@contextmanager
def server(**settings):
    """`toolrouter serve` with the default tools and the owner's routes, unless told otherwise."""
    with tempfile.TemporaryDirectory() as name, open(Path(name, "log"), "w") as log:
        line = flags(Path(name), **{"admin_token": TOKEN, "tools": None} | settings)
        began = time.monotonic()
        with serve_process(*line, cwd=name, stderr=log) as (url, process):
            yield Server(url, psutil.Process(process.pid), Path(name), time.monotonic() - began)


def lawful(visit):
    """Whether the stream obeyed the event rules and ended with an answer."""
    try:
        return checked(visit.events)[-1]["type"] == "done"
    except (AssertionError, IndexError):
        return False


def percentile(values, share):
    return (
        sorted(values)[min(len(values) - 1, int(len(values) * share))] if values else float("nan")
    )


def show(label, figure):
    print(f"{label:<52}{figure}", flush=True)
