"""Whether a small model would improve on a quote. This is why answers are quoted by default.

Given the quote, the model is asked whether it answers the question (where the search is in doubt),
for the yes or no of a yes-no question, and for one fact of a table. Questions are in English.
"""

import argparse
import asyncio
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import httpx

from tests.bench.sites import indexed
from toolrouter.cli.evaluation.scoring import holds
from toolrouter.cli.evaluation.suite import Case, read_suite
from toolrouter.language.detection import clip
from toolrouter.models.engine.process import Options, obtain, serving
from toolrouter.models.engine.table import named
from toolrouter.search import Asker

DOUBTFUL = 0.3, 0.8  # The search's confidence.
INSTRUCTIONS = {
    "judge": "Does the text answer the question? Reply Yes or No.",
    "verdict": "Answer the question from the text. Reply Yes or No.",
    "fact": "Answer the question from the text, in one short sentence.",
}


@dataclass
class Quote:
    case: Case
    text: str
    confidence: float

    @property
    def is_right(self):
        return bool(self.case.holds) and holds(self.case, self.text)


def quotes_of(folder):
    suite, quotes = read_suite(folder), []
    with tempfile.TemporaryDirectory() as data:
        search = indexed(suite, Path(data))
        for case in suite.cases:
            found = search.answer(case.q, Asker(case.history, "en"))
            if found.text and case.kind != "other-language":
                quotes.append(Quote(case, found.quoted().text, found.confidence))
    return quotes


async def ask(client, task, quote):
    """The model's text, and its log-odds of beginning with Yes."""
    text = f"Text:\n{clip(quote.text, 200)}\n\nQuestion: {quote.case.q}\n\n{INSTRUCTIONS[task]}"
    body = {"messages": [{"role": "user", "content": text}], "temperature": 0}
    body |= {"max_tokens": 40 if task == "fact" else 1, "logprobs": True, "top_logprobs": 10}
    choice = (await client.post("chat/completions", json=body)).json()["choices"][0]
    candidates = choice["logprobs"]["content"][0]["top_logprobs"]
    logprobs = {candidate["token"]: candidate["logprob"] for candidate in candidates}
    return choice["message"]["content"], logprobs.get("Yes", -20) - logprobs.get("No", -20)


def auc(scores, quotes):
    """How often a right quote scores above a wrong one."""
    right = [score for score, quote in zip(scores, quotes, strict=True) if quote.is_right]
    wrong = [score for score, quote in zip(scores, quotes, strict=True) if not quote.is_right]
    return fmean(a > b for a in right for b in wrong) if right and wrong else math.nan


async def judge_quotes(client, quotes):
    by_model = [(await ask(client, "judge", quote))[1] for quote in quotes]
    by_search = [math.log(quote.confidence / (1 - quote.confidence)) for quote in quotes]
    by_both = [a + b for a, b in zip(by_model, by_search, strict=True)]
    print(f"telling right from wrong among {len(quotes)} doubtful quotes, AUC")
    for name, scores in {"the model": by_model, "the search": by_search, "both": by_both}.items():
        print(f"  {name}: {auc(scores, quotes):.2f}", flush=True)


async def answer_yes_or_no(client, quotes):
    for name, is_right in {"a right quote": True, "a wrong quote": False}.items():
        asked = [quote for quote in quotes if quote.case.verdict and quote.is_right == is_right]
        correct = 0
        for quote in asked:
            _, odds_of_yes = await ask(client, "verdict", quote)
            correct += (odds_of_yes > 0) == (quote.case.verdict == "yes")
        print(f"yes or no from {name}: {correct} of {len(asked)} right", flush=True)


async def read_tables(client, quotes):
    tables = [quote for quote in quotes if quote.case.kind == "table" and quote.is_right]
    correct = sum([holds(quote.case, (await ask(client, "fact", quote))[0]) for quote in tables])
    print(f"one fact of a table that the quote holds: {correct} of {len(tables)} right")


async def measure(quotes, options):
    file = str(await obtain(named(options.model)))
    async with (
        serving(Options(file, context=2048, slots=1, key="")) as engine,
        httpx.AsyncClient(base_url=engine.url, timeout=None, trust_env=False) as client,
    ):
        doubtful = [quote for quote in quotes if DOUBTFUL[0] < quote.confidence < DOUBTFUL[1]]
        await judge_quotes(client, doubtful[: options.most])
        await answer_yes_or_no(client, quotes)
        await read_tables(client, quotes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", type=Path)
    parser.add_argument("--model", default="SmolLM2-1.7B-Instruct")
    parser.add_argument("--most", type=int, default=50, help="doubtful quotes to judge")
    options = parser.parse_args()
    quotes = [quote for folder in options.suites for quote in quotes_of(folder)]
    asyncio.run(measure(quotes, options))


if __name__ == "__main__":
    main()
