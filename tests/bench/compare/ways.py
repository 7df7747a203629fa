"""The ways to answer. Each takes a `Bench` and gives an async function from a case to an `Outcome`.

All search the same index with the same code, at temperature 0 and 300 tokens a reply.
"""

import asyncio
import json
import re
from dataclasses import dataclass

import httpx

from toolrouter.cli.evaluation.runner import run_case
from toolrouter.cli.evaluation.scoring import Outcome
from toolrouter.search import Asker
from toolrouter.service import Service

INSTRUCTIONS = (
    "You answer questions about this website. Always call kb_search first, then answer briefly "
    "from what it returns."
)
# Told that it may say "I don't know", a small model says little else. Told "briefly", one word.
WRITING = "Answer in full sentences, with the details that the visitor needs, from the passages."
REFUSAL = re.compile(r"(?i)\bdo(?:es)? ?n[o'’]t (?:know|say|mention|provide|specify)|not mentioned")
SAMPLING = {"temperature": 0, "max_tokens": 300}


@dataclass
class Bench:
    url: str
    service: Service

    def passages(self, q, history=()):
        hits = self.service.search.search(q, Asker(history), k=3)
        return "\n\n".join(f"{hit.ref.title}: {hit.ref.heading}\n{hit.text}" for hit in hits)


def toolrouter(bench):
    return lambda case: run_case(bench.service, case)


def without_model(bench):
    async def answer(case):
        bench.service.settings.answers = "quoted"
        try:
            return await run_case(bench.service, case)
        finally:
            bench.service.settings.answers = "auto"

    return answer


def _written(text):
    """A peer has no field for doubt, so its own words of refusal count as owning up."""
    return Outcome(text, "written", sure=not REFUSAL.search(text))


def retrieve_then_write(bench):
    async def answer(case):
        passages = await asyncio.to_thread(bench.passages, case.q, case.history)
        messages = [
            {"role": "system", "content": WRITING},
            *case.history,
            {"role": "user", "content": f"{passages}\n\nQuestion: {case.q}"},
        ]
        async with httpx.AsyncClient(timeout=None, trust_env=False) as client:
            body = {"messages": messages, "stream": True, **SAMPLING}
            reply = await client.post(f"{bench.url}/chat/completions", json=body)
        events = [line[5:] for line in reply.text.splitlines() if line.startswith("data: {")]
        choices = [each for event in events for each in json.loads(event)["choices"]]
        return _written("".join(each["delta"].get("content") or "" for each in choices))

    return answer


def _search_tool(bench):
    def kb_search(q: str) -> str:
        """Search this site's pages.

        Args:
            q: The question to look up.
        """
        return bench.passages(q)

    return kb_search


def pydantic_ai(bench):
    from pydantic_ai import Agent, AgentRunError, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("local", provider=OpenAIProvider(base_url=bench.url, api_key="none"))

    def settings(run):
        """Its way to force a first tool call, without which a small model seldom searches."""
        return SAMPLING | {"tool_choice": "required" if run.run_step == 1 else "auto"}

    agent = Agent(
        model, instructions=INSTRUCTIONS, model_settings=settings, tools=[_search_tool(bench)]
    )

    async def stream(_, events):
        async for _ in events:
            pass

    async def answer(case):
        limits = UsageLimits(request_limit=3)
        try:
            asked = "\n".join([*(turn["content"] for turn in case.history), case.q])
            run = await agent.run(asked, event_stream_handler=stream, usage_limits=limits)
        except AgentRunError as error:
            return Outcome(type(error).__name__, "error")
        return _written(run.output)

    return answer


WAYS = {
    "toolrouter": toolrouter,
    "quoted": without_model,
    "retrieve-then-write": retrieve_then_write,
    "pydantic-ai": pydantic_ai,
}
