"""What the load benchmarks share: questions, a server process, and simple statistics."""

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

SHOP_TOOLS = Path(__file__).with_name("shop_tools.py")


def argument_parser(description, **numbers):
    """A parser that takes a suite's folder, and a whole number for each keyword."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("suite", type=Path, nargs="?", help="pages/ and cases.jsonl to ask from")
    for name, default in numbers.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default {default}")
    return parser


def answerable_questions(suite):
    """The questions that a suite's pages answer. Those that follow earlier turns come last."""
    lines = (suite / "cases.jsonl").read_text(encoding="utf-8").splitlines()
    cases = sorted(map(json.loads, lines), key=lambda case: bool(case.get("history")))
    return [case["q"] for case in cases if not case.get("decline")]


class Questions:
    """Any number of different questions: a suite's, or else one about the tests' small site."""

    def __init__(self, suite):
        self._texts = answerable_questions(suite) if suite else []
        self.settings = {"sources": (suite / "pages").resolve()} if suite else {}

    def __getitem__(self, number):
        if not self._texts:
            return variant(number)
        repeats, index = divmod(number, len(self._texts))
        return self._texts[index] + "?" * repeats


def cpu_seconds(process):
    times = process.cpu_times()
    return times.user + times.system


@dataclass
class Server:
    url: str
    process: psutil.Process
    folder: Path
    launch_seconds: float  # Until it answered a request.

    def megabytes(self):
        return self.process.memory_info().rss / 1e6

    def cpu_seconds(self):
        return cpu_seconds(self.process)

    def metrics(self):
        return scrape(self.url)[0]

    def log(self):
        return (self.folder / "log").read_text()

    def wait_until_ready(self, seconds=600):
        """Wait for the index and the model, and then for the rest of the start-up work."""

        def is_ready():
            time.sleep(0.5)  # Each request makes a client, which would slow the start.
            state = health(self.url)
            return not state["indexing"] and state["model"] != "loading"

        def is_idle():
            before = self.cpu_seconds()
            time.sleep(0.5)
            return self.cpu_seconds() - before < 0.025

        wait_until(is_ready, seconds)
        wait_until(is_idle, seconds)


@contextmanager
def server(**settings):
    """Run `toolrouter serve`: words only, with the default tools and the owner's routes.

    A setting of None takes its shipped default.
    """
    with tempfile.TemporaryDirectory() as name, open(Path(name, "log"), "w") as log:
        arguments = flags(Path(name), **{"admin_token": TOKEN, "tools": None} | settings)
        began = time.monotonic()
        try:
            with serve_process(*arguments, cwd=name, stderr=log) as (url, process):
                yield Server(url, psutil.Process(process.pid), Path(name), time.monotonic() - began)
        except Exception as exc:
            exc.add_note(f"The service's log ends:\n{Path(log.name).read_text()[-2000:]}")
            raise


def is_well_formed(visit):
    """Whether the stream obeyed the event rules and ended with an answer."""
    try:
        return checked(visit.events)[-1]["type"] == "done"
    except (AssertionError, IndexError):
        return False


def percentile(values, share):
    if not values:
        return float("nan")
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


def show(label, figure):
    print(f"{label:<52}{figure}", flush=True)
