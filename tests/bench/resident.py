"""Resident memory of the service and its embedded model, after ten of a suite's questions."""

import argparse
import tempfile
from pathlib import Path

import psutil

from tests.support import chat, health, serve_process, wait_until
from toolrouter.cli.evaluation.suite import read_suite

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--model", default="auto")
    given = parser.parse_args()
    suite = read_suite(given.suite.resolve())
    cases = [case for case in suite.cases if case.answers][:10]
    with (
        tempfile.TemporaryDirectory() as folder,
        serve_process(suite.pages, "--model", given.model, cwd=folder) as (url, process),
    ):
        wait_until(lambda: health(url)["model"] == "ready" and not health(url)["indexing"], 900)
        answers = [chat(url, case.q) for case in cases]
        service = psutil.Process(process.pid)
        sizes = [each.memory_info().rss >> 20 for each in (service, *service.children(True))]
    cited = sum(
        events[-1]["kind"] == "written" and any(r["page"] in case.pages for r in events[-1]["refs"])
        for case, events in zip(cases, answers, strict=True)
    )
    print(f"{answers[0][0]['text']}: {sum(sizes)} MB, of which the service has {sizes[0]}")
    print(f"{cited} of {len(cases)} answers were written, and cite the right page")
