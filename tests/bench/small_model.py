"""Where a small model would help: `python -m tests.bench.small_model SUITE... [--model NAME]`

It is given the quote, and asked to judge whether that answers (where the search is in doubt), for
the yes or no of a yes-no question, and for one fact of a table. Only English questions are put.
"""

import argparse
import asyncio
import math
import tempfile
import time
from pathlib import Path
from statistics import fmean

import httpx

from tests.search.sites import embedded, index
from toolrouter.cli.evaluation.scoring import holds
from toolrouter.cli.evaluation.suite import read_suite
from toolrouter.language.detection import clip
from toolrouter.models.engine.process import Options, obtain, serving
from toolrouter.models.engine.table import named
from toolrouter.search import Asker

DOUBT = 0.3, 0.8
ASKING = {
    "judge": "Does the text answer the question? Reply Yes or No.",
    "verdict": "Answer the question from the text. Reply Yes or No.",
    "fact": "Answer the question from the text, in one short sentence.",
}


def found_in(folder):
    suite = read_suite(folder)
    with tempfile.TemporaryDirectory() as scratch:
        site = embedded(index(Path(scratch), sources=[str(suite.pages)], embedder="auto"))
        cases = [case for case in suite.cases if case.kind != "other-language"]
        return [(case, site.answer(case.q, Asker(case.history, "en"))) for case in cases]


async def reply(client, task, case, found):
    """The model's text, and its log-odds of beginning with Yes."""
    text = f"Text:\n{clip(found.quoted().text, 200)}\n\nQuestion: {case.q}\n\n{ASKING[task]}"
    body = {"messages": [{"role": "user", "content": text}], "temperature": 0}
    body |= {"max_tokens": 40 if task == "fact" else 1, "logprobs": True, "top_logprobs": 10}
    choice = (await client.post("chat/completions", json=body)).json()["choices"][0]
    first = {e["token"]: e["logprob"] for e in choice["logprobs"]["content"][0]["top_logprobs"]}
    return choice["message"]["content"], first.get("Yes", -20) - first.get("No", -20)


def ranks_right(scores, truths):
    """How often an answer is ranked above a quote that lacks one."""
    pairs = list(zip(scores, truths, strict=True))
    return fmean(a > b for a, good in pairs if good for b, other in pairs if not other)


async def main(given):
    rows = [row for folder in given.suites for row in found_in(folder) if row[1].text]
    right = [bool(case.holds) and holds(case, found.quoted().text) for case, found in rows]
    rows = [(*row, good) for row, good in zip(rows, right, strict=True)]
    file = str(await obtain(named(given.model)))
    async with (
        serving(Options(file, context=2048, slots=1, key="")) as engine,
        httpx.AsyncClient(base_url=engine.url, timeout=None, trust_env=False) as client,
    ):
        doubted = [row for row in rows if DOUBT[0] < row[1].confidence < DOUBT[1]][: given.most]
        began = time.monotonic()
        model = [(await reply(client, "judge", case, found))[1] for case, found, _ in doubted]
        search = [math.log(row[1].confidence / (1 - row[1].confidence)) for row in doubted]
        truths, each = [row[2] for row in doubted], (time.monotonic() - began) / len(doubted)
        print(f"judging {len(doubted)} doubtful quotes, {each:.1f} s each; ranked rightly by")
        both = [a + b for a, b in zip(model, search, strict=True)]
        for name, scores in {"the model": model, "the search": search, "both": both}.items():
            print(f"  {name}: {ranks_right(scores, truths):.2f}", flush=True)
        for name, wanted in {"a right quote": True, "a wrong quote": False}.items():
            asked = [row[:2] for row in rows if row[0].verdict and row[2] == wanted]
            said = [(await reply(client, "verdict", *row))[1] > 0 for row in asked]
            good = sum(yes == (c.verdict == "yes") for yes, (c, _) in zip(said, asked, strict=True))
            print(f"yes or no from {name}: {good} of {len(asked)} right", flush=True)
        tables = [row[:2] for row in rows if row[0].kind == "table" and row[2]]
        good = sum([holds(row[0], (await reply(client, "fact", *row))[0]) for row in tables])
        print(f"one fact of a table that the quote holds: {good} of {len(tables)} right")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", type=Path)
    parser.add_argument("--model", default="SmolLM2-1.7B-Instruct")
    parser.add_argument("--most", type=int, default=50, help="doubtful quotes to judge")
    asyncio.run(main(parser.parse_args()))
