"""One question, top to bottom: decide, fall back, write."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from toolrouter.config import Settings
from toolrouter.errors import ModelError, ToolError
from toolrouter.events import Call, Done
from toolrouter.finish.answer import finish, reading_budget
from toolrouter.gate import Gate
from toolrouter.model import Model
from toolrouter.protocol.parsing import Decision, parse_decision
from toolrouter.protocol.prompts import decision_prompt
from toolrouter.question import Question
from toolrouter.registry import SEARCH, Registry
from toolrouter.registry.tool import Tool
from toolrouter.slot import ModelSlot, in_time

# Sees a call before it runs, and may end the answer instead: to confirm it, or to ask for more.
Guard = Callable[[Question, Tool, Call], Awaitable[Done | None]]


@dataclass
class Offer:
    """A round that goes to the model."""

    tools: list[Tool]
    may_finish: bool = True


class Planner:
    """The bare protocol. Shortcuts override it, to answer a round in the model's place."""

    async def plan(self, question: Question, tools: dict[str, Tool]) -> Offer | Done | Decision:
        return Offer(list(tools.values()))

    def review(self, question: Question, decision: Decision) -> Decision:
        return decision


@dataclass
class Loop:
    settings: Settings
    model: Model
    registry: Registry
    gate: Gate
    planner: Planner
    guard: Guard | None = None

    async def answer(self, question: Question) -> Done:
        question.budget = reading_budget(question, self.model, self.settings)
        async with ModelSlot(self.model, self.gate, question) as slot:
            try:
                async with in_time(question):
                    if ending := await self._gather(question, slot):
                        return ending
            except (ModelError, TimeoutError) as exc:
                await slot.give_up(exc)

            if not any(step.found for step in question.steps):
                await self._run(Call(SEARCH, {"q": question.text}), question)
            return await finish(question, slot, self.settings)

    async def _gather(self, question: Question, slot: ModelSlot) -> Done | None:
        """Run tools until there is enough to write from, unless the answer ends here."""
        tools = self.registry.offered(question.owner)
        for turn in range(self.settings.rounds):
            planned = question.planned if turn == 0 else []
            plan = planned or await self.planner.plan(question, tools)
            if isinstance(plan, Offer):
                plan = self.planner.review(question, await self._decide(question, plan, slot))
            if isinstance(plan, Done):
                return plan
            if isinstance(plan, str) and not question.steps:
                return Done(plan, "direct")
            if not isinstance(plan, list):  # Finished or unreadable: more rounds only add waiting.
                break
            before = len(question.steps)
            for call in plan[:4]:
                if ending := await self._run(call, question):
                    return ending
            if len(question.steps) == before:  # It repeated itself, and would again.
                break
        return None

    async def _decide(self, question: Question, offer: Offer, slot: ModelSlot) -> Decision:
        tools = [tool.describe() for tool in offer.tools]
        for retry in range(1 + self.settings.retry_unreadable):
            prompt = decision_prompt(question, tools, self.settings, offer.may_finish)
            if retry:
                prompt.messages[-1]["content"] += "\n\nReply with one JSON object only."
            await slot.take()
            with slot.calling(prompt) as reply:
                reply.append(await self.model.decide(prompt))
            decision = parse_decision(reply[0])
            if isinstance(decision, list) and prompt.usage.cut:
                return [Call(call.tool, call.args, cut=True) for call in decision]
            if decision:
                return decision
        return None

    async def _run(self, call: Call, question: Question) -> Done | None:
        with suppress(ToolError):  # Running it gives the same error, as a step the model can read.
            call = self.registry.check(call, question.owner)
        if any(call == Call(step.tool, step.args) for step in question.steps):
            return None
        tool = self.registry.offered(question.owner).get(call.tool)
        if tool and self.guard and (ending := await self.guard(question, tool, call)):
            return ending
        began = time.monotonic()
        question.emit(step := await self.registry.run(call, question))
        question.note("tool", tool=step.tool, ok=step.ok, seconds=time.monotonic() - began)
        return None
