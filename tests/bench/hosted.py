"""toolrouter beside a Pydantic AI agent, on one stand-in for a hosted model with a fixed delay.

Both have the same tools and the same search, and take turns. The stand-in makes the calls that a
question needs, unless the prompt holds their results already, and then gives the same answer.
It needs the `bench` extra.
"""

import argparse
import asyncio
import json
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

from pydantic_ai import Agent
from pydantic_ai import Tool as AgentTool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from tests.agent.studio import MEMBER, Studio
from tests.bench.load import answerable_questions
from tests.ops.parts import until
from tests.support import running
from toolrouter.assembly import assemble
from toolrouter.config import load
from toolrouter.events import Call, Delta, Step
from toolrouter.language.detection import count_tokens
from toolrouter.question import Question
from toolrouter.tools.loading import as_tool

ANSWER = "Here is what I found for you. The details are as the site gives them, and nothing more."
INSTRUCTIONS = (
    "You are a website's assistant. Answer only from its tools, and search its pages first."
)
MOVE = ("move_booking", {"booking_id": "B-11", "slot_id": "S-32"})
TASKS = {  # Each question with the rounds of calls that it needs.
    "What have I booked?": [[("my_bookings", {})]],
    "Is there any glazing this week?": [[("find_slots", {"craft": "glazing"})]],
    "Move my throwing class to the evening": [[("my_bookings", {}), ("find_slots", {})], [MOVE]],
}


class StandIn:
    """Waits `delay` before its first token, and writes 100 tokens a second."""

    def __init__(self, delay):
        self.delay, self.rounds, self.prompt_tokens = delay, [], []
        routes = [
            Route("/v1/models", lambda _: JSONResponse({"data": [{"id": "gpt-4o"}]})),
            Route("/v1/chat/completions", self.complete, methods=["POST"]),
        ]
        self.app = Starlette(routes=routes)

    async def complete(self, request):
        body = await request.json()
        read = [body["messages"], body.get("tools"), body.get("response_format")]
        self.prompt_tokens.append(count_tokens(json.dumps(read, ensure_ascii=False)))
        return StreamingResponse(self.stream(self.deltas(body)), media_type="text/event-stream")

    def deltas(self, body):
        made = sum(
            message["role"] == "tool" or (message.get("content") or "").count("<result ")
            for message in body["messages"]
        )
        text = json.dumps({"final": ANSWER}) if "response_format" in body else ANSWER
        for calls in self.rounds:
            if (made := made - len(calls)) >= 0:
                continue
            if "tools" in body:
                return [{"tool_calls": [native_call(*pair)]} for pair in enumerate(calls)]
            text = json.dumps({"calls": [{"tool": name, "args": args} for name, args in calls]})
            break
        return [{"content": text[at : at + 4]} for at in range(0, len(text), 4)]

    async def stream(self, deltas):
        await asyncio.sleep(self.delay)
        for delta in [*deltas, {}]:
            choice = {"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}
            chunk = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4o"}
            yield f"data: {json.dumps(chunk | {'choices': [choice]})}\n\n"
            await asyncio.sleep(0.01 * max(1, len(str(delta.get("tool_calls", ""))) // 8))
        yield "data: [DONE]\n\n"


def native_call(index, call):
    function = {"name": call[0], "arguments": json.dumps(call[1])}
    return {"index": index, "id": f"call{time.time_ns()}", "type": "function", "function": function}


async def first_words_of_toolrouter(service, q):
    """When the visitor first sees the site's words, the model's, or a card."""
    first = None
    async for event in service.answers.ask(Question(q, visitor=MEMBER)):
        if isinstance(event, Delta) or (isinstance(event, Step) and event.quote):
            first = first or time.monotonic()
    return first


def pydantic_agent(service, url):
    def offer(tool):
        async def run(**args):
            question = Question("", visitor=MEMBER, capable=True)
            return (await service.registry.run(Call(tool.name, args), question, True)).text

        return AgentTool.from_schema(run, tool.name, tool.description, tool.parameters)

    model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=url, api_key="none"))
    tools = list(map(offer, service.registry.tools.values()))
    return Agent(model, instructions=INSTRUCTIONS, tools=tools)


async def first_words_of_agent(agent, q):
    first = None
    async with agent.run_stream(q) as run:
        async for _ in run.stream_text(delta=True, debounce_by=None):
            first = first or time.monotonic()
    return first


async def compare(title, tasks, tools, options):
    stand_in, rows = StandIn(options.delay), defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, running(stand_in.app) as url:
        pages, data = [str(options.suite / "pages")], options.data or scratch
        settings = load(sources=pages, data=data, model_url=f"{url}/v1", model_key="key")
        async with assemble(settings, tools=list(map(as_tool, tools))) as service:
            await service.status.ready(timeout=600)
            await until(lambda: service.model.state == "ready")  # Its first probe may fail.
            await asyncio.to_thread(service.answers.agent.intents.prepare)
            agent = pydantic_agent(service, f"{url}/v1")
            contenders = {
                "toolrouter": lambda q: first_words_of_toolrouter(service, q),
                "Pydantic AI": lambda q: first_words_of_agent(agent, q),
            }
            for q, stand_in.rounds in tasks.items():
                for name, ask in contenders.items():
                    stand_in.prompt_tokens, began = [], time.monotonic()
                    first = await ask(q)
                    tokens = stand_in.prompt_tokens
                    rows[name].append((len(tokens), sum(tokens), first - began))
    for name, measured in rows.items():
        calls, tokens, seconds = zip(*measured, strict=True)
        print(
            f"| {title} | {name} | {fmean(calls):.2f} | {fmean(tokens):.0f} "
            f"| {median(seconds):.2f} s |"
        )


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--data", type=Path, help="keeps the index between runs")
    parser.add_argument("--delay", type=float, default=0.5, help="seconds to the first token")
    parser.add_argument("--questions", type=int, default=20)
    options = parser.parse_args()
    asked = answerable_questions(options.suite)
    searches = {q: [[("kb_search", {"q": q})]] for q in asked[: options.questions]}
    print("| Site and questions | Contender | Calls | Prompt tokens | First useful words |")
    await compare("No tools of its own", searches, [], options)
    await compare("Five tools; questions for pages", searches, Studio().tools(), options)
    await compare("Five tools; tasks", TASKS, Studio().tools(), options)


if __name__ == "__main__":
    asyncio.run(main())
