"""Cases of several turns, with approvals and refusals. No write is ever performed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps

from toolrouter.cli.evaluation.asking import attempt, follow
from toolrouter.cli.evaluation.scoring import Outcome
from toolrouter.cli.evaluation.suite import Case
from toolrouter.events import Card, Done, Result, Visitor
from toolrouter.question import Question
from toolrouter.service import Service


async def converse(service: Service, case: Case) -> list[tuple[Case, Outcome]]:
    """The case and each turn of its `then`, in one conversation. Each is scored as a case."""
    visitor = Visitor(case.visitor, {"sub": case.visitor}) if case.visitor else None
    session, card, results = "", None, []
    for turn in (case, *case.then):
        question = Question(turn.q, turn.history, session, visitor, client="eval")
        if turn.approve is None:
            outcome = await attempt(service, turn, question)
        else:
            outcome = await _press(service, question, card, turn.approve)
        ending = question.events[-1] if question.events else None
        card = (ending.confirm if isinstance(ending, Done) else None) or card
        session = question.session
        results.append((turn, outcome))
    if case.then:
        await service.conversations.delete(session)
    return results


async def _press(service: Service, question: Question, card: Card | None, approve: bool) -> Outcome:
    if not card:
        return Outcome("There was no card to decide on.", "error")
    with _rehearsed(service, card["tool"]):
        report = await service.answers.agent.confirmations.decide(question, card["id"], approve)
        return await follow(service, question, report)


@contextmanager
def _rehearsed(service: Service, name: str) -> Iterator[None]:
    """Put a tool that does nothing in the place of a write."""
    tools = service.registry.tools
    real = tools[name]

    @wraps(real.run)  # Its signature says whether it needs a visitor.
    async def nothing(**_: object) -> Result:
        return Result(f"{name} was called.", final=True)

    tools[name] = replace(real, run=nothing)
    try:
        yield
    finally:
        tools[name] = real
