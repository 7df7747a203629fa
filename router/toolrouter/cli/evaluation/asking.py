"""A service for a suite, and one case put to it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from toolrouter.assembly import assemble
from toolrouter.cli.evaluation.scoring import Outcome
from toolrouter.cli.evaluation.suite import Case, Suite
from toolrouter.config import Settings
from toolrouter.conversation import ToolCall
from toolrouter.errors import ToolrouterError
from toolrouter.events import Delta, Done, Result, Step
from toolrouter.ingest.choice import prepare_to_look
from toolrouter.models import Model
from toolrouter.question import Answerer, Question
from toolrouter.search import Asker
from toolrouter.service import Service
from toolrouter.tools import SEARCH


@asynccontextmanager
async def prepared(
    suite: Suite, settings: Settings, model: Model | None = None
) -> AsyncIterator[Service]:
    """A ready service for the suite. One with no pages or tools of its own tests the owner's."""
    own_tools = suite.tools is not None or any(case.tools for case in suite.cases)
    without = {"records", "cache", "cluster", "monitoring", "personal"}
    with TemporaryDirectory(prefix="toolrouter-") as scratch:
        changes: dict[str, object] = {"tools": []} if own_tools else {}
        if suite.pages or own_tools:
            changes |= {"data": Path(scratch), "sources": [str(suite.pages)]}
            # How the owner's site is read says nothing about the suite's pages.
            for name in ("refresh_minutes", "include", "exclude", "public_url"):
                changes[name] = Settings.model_fields[name].get_default()
        else:
            prepare_to_look(settings)
        without |= {"connectors"} if own_tools else set()
        without |= {"ingest"} if own_tools and not suite.pages else set()
        tools = [each.as_tool() for each in suite.tools or ()]
        async with assemble(settings.model_copy(update=changes), model, tools, without) as service:
            if "ingest" in without:
                await asyncio.to_thread(service.search.load)
            await service.status.ready(timeout=float("inf"))
            if service.model.state == "down":
                raise ToolrouterError("The model is down. Start it, or score with --model none.")
            if service.question_writer:
                await service.question_writer.write_all()
                await asyncio.to_thread(service.search.embed_all)
            yield service


async def attempt(service: Service, case: Case, question: Question | None = None) -> Outcome:
    """Ask one case's question. Nobody confirms, so nothing is ever written."""
    registry = service.registry
    if case.tools is not None:
        offered = {each.name: each.as_tool() for each in case.tools}
        usual, registry.tools = registry.tools, {SEARCH: registry.tools[SEARCH]} | offered
    try:
        outcome = await follow(service, question or Question(case.q, case.history, client="eval"))
    finally:
        if case.tools is not None:
            registry.tools = usual
    if case.pages:
        hits = await asyncio.to_thread(service.search.search, case.q, Asker(case.history), 3)
        outcome.found = [hit.ref.page for hit in hits]
    return outcome


async def follow(service: Service, question: Question, report: Answerer | None = None) -> Outcome:
    outcome = Outcome(kind="error")
    async for event in service.answers.ask(question, report):
        outcome.to_end = time.monotonic() - question.started
        match event:
            case Step():
                outcome.first = outcome.first or event
                if event.result.refs:
                    outcome.to_sources = outcome.to_sources or outcome.to_end
                if event.quote:
                    outcome.to_first_word = outcome.to_first_word or outcome.to_end
            case Delta():
                outcome.to_first_word = outcome.to_first_word or outcome.to_end
            case Done():
                outcome.text, outcome.kind, outcome.sure = event.text, event.kind, event.sure
                outcome.cited = [ref.page for ref in event.refs]
                outcome.related = [ref.quote for ref in event.related]
                # A tool that waits for a verdict or an argument was chosen too.
                waiting = question.conversation.task.unfinished
                if event.confirm:
                    waiting = ToolCall(event.confirm["tool"], event.confirm["args"])
                if waiting:  # Any lookup before it only served it.
                    outcome.first = Step(waiting.tool, waiting.args, Result(""))
    calls = [note for note in question.trace if note["what"] == "model"]
    outcome.calls = len(calls)
    outcome.read = sum(call["read"] for call in calls)
    outcome.written = sum(call["written"] for call in calls)
    routes = [note for note in question.trace if note["what"] == "route"]
    outcome.ranked_first = routes[0]["shortlist"][0] if routes else None
    return outcome
