"""The ways to answer. Each takes a `Bench` and gives an async function from a case to an `Outcome`.

All search the same index with the same code, at temperature 0 and 300 tokens a reply.
"""

import asyncio
import json
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace

import httpx

from toolrouter.evaluate import attempt
from toolrouter.evaluate.scoring import Outcome
from toolrouter.events import Result
from toolrouter.service import Service

INSTRUCTIONS = (
    "You answer questions about this website. Always call kb_search first, then answer in one "
    "short sentence from what it returns."
)
SAMPLING = {"temperature": 0, "max_tokens": 300}


@dataclass
class Bench:
    url: str
    service: Service
    searched: float | None = None  # When the present question's first search returned.

    def passages(self, q):
        hits = self.service.knowledge.search(q, k=3)
        self.searched = self.searched or time.monotonic()
        return "\n\n".join(f"{hit.ref.title}\n{hit.text}" for hit in hits)


def toolrouter(bench):
    return lambda case: attempt(bench.service, case)


@contextmanager
def _without_shortcuts(service, search):
    shortcuts, tools = service.shortcuts, service.registry.tools
    service.settings.shortcuts, service.shortcuts = False, None
    service.registry.tools = tools | {"kb_search": search}
    try:
        yield
    finally:
        service.settings.shortcuts, service.shortcuts = True, shortcuts
        service.registry.tools = tools


def shortcuts_off(bench, search=None):
    async def answer(case):
        with _without_shortcuts(bench.service, search or bench.service.registry.tools["kb_search"]):
            return await attempt(bench.service, case)

    return answer


def bare_on_passages(bench):
    """`shortcuts = off` still reads chosen sentences. This also goes without that."""

    def search(q):
        refs = [hit.ref for hit in bench.service.knowledge.search(q, k=3)]
        return Result(bench.passages(q), refs)

    return shortcuts_off(bench, replace(bench.service.registry.tools["kb_search"], run=search))


def retrieve_then_write(bench):
    async def answer(case):
        passages = await asyncio.to_thread(bench.passages, case.q)
        messages = [
            {"role": "system", "content": "Answer in one short sentence, from the passages only."},
            {"role": "user", "content": f"{passages}\n\nQuestion: {case.q}"},
        ]
        async with httpx.AsyncClient(timeout=None, trust_env=False) as client:
            body = {"messages": messages, "stream": True, **SAMPLING}
            reply = await client.post(f"{bench.url}/chat/completions", json=body)
        events = [line[5:] for line in reply.text.splitlines() if line.startswith("data: {")]
        choices = [each for event in events for each in json.loads(event)["choices"]]
        return Outcome("".join(each["delta"].get("content") or "" for each in choices), "written")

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
            run = await agent.run(case.q, event_stream_handler=stream, usage_limits=limits)
        except AgentRunError as error:
            return Outcome(type(error).__name__, "error")
        return Outcome(run.output, "written")

    return answer


def smolagents(bench):
    from smolagents import AgentError, OpenAIModel, ToolCallingAgent, tool

    model = OpenAIModel("local", api_base=bench.url, api_key="none", **SAMPLING)
    agent = ToolCallingAgent(
        [tool(_search_tool(bench))],
        model,
        instructions=INSTRUCTIONS,
        max_steps=2,
        verbosity_level=-1,
    )

    async def answer(case):
        try:
            return Outcome(str(await asyncio.to_thread(agent.run, case.q)), "written")
        except AgentError as error:
            return Outcome(type(error).__name__, "error")

    return answer


WAYS = {
    "toolrouter": toolrouter,
    "retrieve-then-write": retrieve_then_write,
    "shortcuts-off": shortcuts_off,
    "bare-on-passages": bare_on_passages,
    "pydantic-ai": pydantic_ai,
    "smolagents": smolagents,
}
