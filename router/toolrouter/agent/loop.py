"""The decision protocol: decide, guard, run, and decide again."""

from typing import Protocol

from toolrouter.agent.guard import Guard
from toolrouter.agent.toolbox import Toolbox, search_call
from toolrouter.events import Call, Done, Step
from toolrouter.question import Question

Decision = list[Call] | Done  # The calls to make, or the reply that ends the turn.


class Decider(Protocol):
    """Chooses the calls for one question, and words its answer."""

    rounds: int

    async def decide(self) -> Decision:
        """The next round's calls, or the answer. No calls means that deciding is over."""

    async def review(self, steps: list[Step]) -> Done | None:
        """The answer, if this round's steps settle it without another decision."""

    async def answer(self) -> Done:
        """The answer from the results so far."""


async def run(question: Question, decider: Decider, toolbox: Toolbox, guard: Guard) -> Done:
    for _ in range(decider.rounds):
        calls = await decider.decide()
        if isinstance(calls, Done):
            return calls
        if not calls:
            break
        checked = await guard.check(calls, question)
        steps = await toolbox.run(checked.reads, question)
        steps += toolbox.show(checked.failures, question)
        if ending := await guard.ask_visitor(checked, question):  # Sign-in, a form or a card.
            return ending
        if ending := await decider.review(steps):
            return ending
    if not any(step.found for step in question.steps):
        await toolbox.run([search_call(question.text)], question)
    return await decider.answer()
