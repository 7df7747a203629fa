"""Running a suite's cases against a real service. No write is ever performed."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory

from toolrouter.assembly import assemble
from toolrouter.cli.evaluation.scoring import Outcome
from toolrouter.cli.evaluation.suite import Case, Suite
from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.events import Call, Card, Delta, Done, Result, Step, Visitor
from toolrouter.ingest.choice import prepare_read_only
from toolrouter.models import Model
from toolrouter.question import Answerer, Question
from toolrouter.search import Asker
from toolrouter.service import Service
from toolrouter.tools import SEARCH


@asynccontextmanager
async def suite_service(
    suite: Suite, settings: Settings, model: Model | None = None
) -> AsyncIterator[Service]:
    """Start a service for the suite. One with no pages or tools tests the installed site."""
    own_tools = suite.tools is not None or any(case.tools for case in suite.cases)
    without = {"records", "cache", "cluster", "monitoring", "personal"}
    with TemporaryDirectory(prefix="toolrouter-") as scratch:
        changes: dict[str, object] = {"tools": []} if own_tools else {}
        if suite.pages or own_tools:
            changes |= {"data": Path(scratch), "sources": [str(suite.pages)]}
            # The installed site's values of these must not apply to the suite's pages.
            for name in ("refresh_minutes", "include", "exclude", "public_url"):
                changes[name] = Settings.model_fields[name].get_default()
        else:
            prepare_read_only(settings)
        if own_tools:
            without.add("connectors")
            if not suite.pages:
                without.add("ingest")
        tools = [tool.as_tool() for tool in suite.tools or ()]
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


async def run_conversation(service: Service, case: Case) -> list[tuple[Case, Outcome]]:
    """Run a case and the turns of its `then` in one conversation. Each turn has an outcome."""
    visitor = Visitor(case.visitor, {"sub": case.visitor}) if case.visitor else None
    session, card, results = "", None, []
    for turn in (case, *case.then):
        question = Question(turn.q, turn.history, session, visitor, client="eval")
        if turn.approve is None:
            outcome = await run_case(service, turn, question)
        else:
            outcome = await _answer_card(service, question, card, turn.approve)
        last = question.events[-1] if question.events else None
        if isinstance(last, Done) and last.confirm:
            card = last.confirm
        session = question.session
        results.append((turn, outcome))
    if case.then:
        await service.conversations.delete(session)
    return results


async def run_case(service: Service, case: Case, question: Question | None = None) -> Outcome:
    """Ask one case's question. A write gets no further than its card."""
    registry = service.registry
    usual_tools = registry.tools
    if case.tools is not None:
        stubs = {tool.name: tool.as_tool() for tool in case.tools}
        registry.tools = {SEARCH: usual_tools[SEARCH]} | stubs
    try:
        outcome = await _observe(service, question or Question(case.q, case.history, client="eval"))
    finally:
        registry.tools = usual_tools
    if case.pages:
        hits = await asyncio.to_thread(service.search.search, case.q, Asker(case.history), 3)
        outcome.found = [hit.ref.page for hit in hits]
    return outcome


async def _answer_card(
    service: Service, question: Question, card: Card | None, approve: bool
) -> Outcome:
    if not card:
        return Outcome("There was no card to decide on.", "error")
    with _stubbed(service, card["tool"]):
        answerer = await service.answers.agent.confirmations.decide(question, card["id"], approve)
        return await _observe(service, question, answerer)


@contextmanager
def _stubbed(service: Service, name: str) -> Iterator[None]:
    """Replace a tool with one that does nothing."""
    tools = service.registry.tools
    real = tools[name]

    @wraps(real.run)  # Its signature says whether it needs a visitor.
    async def stub(**_: object) -> Result:
        return Result(f"{name} was called.", final=True)

    tools[name] = replace(real, run=stub)
    try:
        yield
    finally:
        tools[name] = real


async def _observe(
    service: Service, question: Question, answerer: Answerer | None = None
) -> Outcome:
    """Ask a question, and collect what is scored from its events and its trace."""
    outcome = Outcome(kind="error")
    async for event in service.answers.ask(question, answerer):
        outcome.to_end = elapsed = time.monotonic() - question.started
        match event:
            case Step():
                outcome.first = outcome.first or event.call
                if event.refs:
                    outcome.to_sources = outcome.to_sources or elapsed
                if event.quote:
                    outcome.to_first_word = outcome.to_first_word or elapsed
            case Delta():
                outcome.to_first_word = outcome.to_first_word or elapsed
            case Done():
                outcome.text, outcome.kind, outcome.sure = event.text, event.kind, event.sure
                outcome.cited = [ref.page for ref in event.refs]
                outcome.related = [ref.quote for ref in event.related]
                # A tool that waits for approval or for an argument counts as the chosen one,
                # ahead of any lookup that ran to fill in its arguments.
                if event.confirm:
                    outcome.first = Call(event.confirm["tool"], event.confirm["args"])
                elif waiting := question.conversation.task.unfinished:
                    outcome.first = Call(waiting.tool, waiting.args)
    calls = [note for note in question.trace if note["what"] == "model"]
    outcome.calls = len(calls)
    outcome.read = sum(call["read"] for call in calls)
    outcome.written = sum(call["written"] for call in calls)
    routes = [note for note in question.trace if note["what"] == "route"]
    outcome.ranked_first = routes[0]["shortlist"][0] if routes else None
    return outcome
