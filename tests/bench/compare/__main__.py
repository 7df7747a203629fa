"""toolrouter beside its alternatives: one server, the same questions, the same search, one run.

    pip install -e ".[test,bench]"
    python -m tests.bench.compare SUITE [--model NAME] [--only WAY...]

Answers are judged as `toolrouter eval` judges them, on the English questions, since the default
model writes no other language. Each way first answers one question off the record, so that its
prompt's start is cached. Then they take turns, since a shared machine's speed drifts.
"""

import argparse
import asyncio
import json
import sys
import time
from pathlib import Path

import httpx

from tests.bench.compare import report
from tests.bench.compare.meter import meter
from tests.bench.compare.ways import WAYS, Bench
from tests.support import running
from toolrouter.cli.evaluation.runner import suite_service
from toolrouter.cli.evaluation.scoring import judge
from toolrouter.cli.evaluation.suite import read_suite
from toolrouter.config import load
from toolrouter.models.engine.process import Options, obtain, serving
from toolrouter.models.engine.table import named

TEMPLATE = Path(__file__).with_name("tools.jinja").read_text(encoding="utf-8")


async def check_that_tools_arrive(url):
    tool = {"type": "function", "function": {"name": "kb_search", "parameters": {}}}
    body = {"messages": [{"role": "user", "content": "Hello"}], "tools": [tool]}
    async with httpx.AsyncClient(trust_env=False) as client:
        reply = await client.post(url.removesuffix("v1") + "apply-template", json=body)
    assert "kb_search" in reply.json()["prompt"], "the chat template drops tools"


async def measure(answer, case, calls):
    calls.clear()
    began = time.monotonic()
    outcome = await answer(case)
    ended = time.monotonic()
    first_word = (calls and calls[-1].first_word) or ended
    marks = judge(case, outcome)
    return {
        "q": case.q,
        "text": outcome.text,
        "kind": outcome.kind,
        "useful": marks["useful"],
        "misleading": not marks["honest"],
        "to_first_word": outcome.to_first_word or first_word - began,
        "to_end": outcome.to_end or ended - began,
        "calls": len(calls),
        "read": sum(call.read for call in calls),
        "written": sum(call.written for call in calls),
    }


def turns(results, cases, given):
    """Each way is a question behind the one before, or it would find its whole prompt cached.

    The last case is the rehearsal, and comes first.
    """
    for turn in range(-1, len(cases) + len(results)):
        for lag, (way, rows) in enumerate(results.items()):
            in_time = sum(row["to_end"] for row in rows) < 60 * given.minutes
            if -1 <= turn - lag < min(given.questions * in_time, len(cases) - 1):
                yield way, cases[turn - lag]


async def main(given):
    suite, calls = read_suite(given.suite), []
    results = {way: [] for way in ["toolrouter", *given.only]}
    *cases, rehearsal = [case for case in suite.cases if case.kind != "other-language"]
    file = str(await obtain(named(given.model)))
    options = Options(file, context=4096, slots=len(results) + 1, key="", template=TEMPLATE)
    async with serving(options) as engine:
        await check_that_tools_arrive(engine.url)
        with running(meter(engine.url, calls)) as proxy:
            settings = load(model_url=f"{proxy}/v1", context_size=4096, deadline=300)
            async with suite_service(suite, settings) as service:
                bench = Bench(f"{proxy}/v1", service)
                answers = {way: WAYS[way](bench) for way in results}
                for way, case in turns(results, [*cases, rehearsal], given):
                    if case is rehearsal:  # In turn, or the others would take its cache meanwhile.
                        await answers[way](case)
                        continue
                    results[way].append(row := await measure(answers[way], case, calls))
                    print(f"{way} {len(results[way])}: {row['to_end']:.1f} s", file=sys.stderr)
                    if given.rows:
                        given.rows.write_text(json.dumps(results), encoding="utf-8")
    print(f"\n{report.table(results)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--model", default="SmolLM2-1.7B-Instruct")
    parser.add_argument("--only", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--questions", type=int, default=100)
    parser.add_argument("--minutes", type=float, default=30, help="after which a peer is stopped")
    parser.add_argument("--rows", type=Path, help="write every answer here, as JSON")
    asyncio.run(main(parser.parse_args()))
