"""One question, top to bottom: decide, fall back, write."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, aclosing, contextmanager, suppress
from dataclasses import asdict, dataclass

from toolrouter import endings
from toolrouter.config import Settings
from toolrouter.errors import ModelError, ToolError
from toolrouter.events import Call, Delta, Done, Meta
from toolrouter.gate import Gate
from toolrouter.language import count_tokens
from toolrouter.model import Model, Prompt
from toolrouter.protocol.draft import Draft
from toolrouter.protocol.parsing import Decision, parse_decision
from toolrouter.protocol.prompts import decision_prompt, writing_prompt
from toolrouter.question import Question
from toolrouter.registry import SEARCH, Registry
from toolrouter.registry.tool import Tool

log = logging.getLogger(__name__)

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
        # What the model reads in four seconds, or less as the deadline nears.
        affordable = self.model.speed.read * min(4.0, question.seconds_left / 8)
        question.budget = int(min(max(affordable, 70), 400)) if self._writes(question) else 225
        async with Seat(self.model, self.gate, question) as seat:
            try:
                async with _in_time(question):
                    if ending := await self._gather(question, seat):
                        return ending
            except (ModelError, TimeoutError) as exc:
                await seat.give_up(exc)

            if not any(step.found for step in question.steps):
                await self._run(Call(SEARCH, {"q": question.text}), question)
            found = [step for step in question.steps if step.found]
            if not found:
                return endings.declined(question)
            if self.settings.shortcuts and all(step.result.final for step in found):
                return endings.quoted(found)
            return await self._write(question, seat) or endings.quoted(found)

    async def _gather(self, question: Question, seat: "Seat") -> Done | None:
        """Run tools until there is enough to write from, unless the answer ends here."""
        tools = self.registry.offered(question.owner)
        for turn in range(self.settings.rounds):
            planned = question.planned if turn == 0 else []
            plan = planned or await self.planner.plan(question, tools)
            if isinstance(plan, Offer):
                plan = self.planner.review(question, await self._decide(question, plan, seat))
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

    async def _decide(self, question: Question, offer: Offer, seat: "Seat") -> Decision:
        tools = [tool.describe() for tool in offer.tools]
        for retry in range(1 + self.settings.retry_unreadable):
            prompt = decision_prompt(question, tools, self.settings, offer.may_finish)
            if retry:
                prompt.messages[-1]["content"] += "\n\nReply with one JSON object only."
            await seat.take()
            with seat.calling(prompt) as reply:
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

    async def _write(self, question: Question, seat: "Seat") -> Done | None:
        """Stream the model's answer. None if it wrote nothing fit to show."""
        if seat.lost or not self._writes(question):
            return None
        prompt, draft = writing_prompt(question, self.settings), Draft()
        try:
            async with _in_time(question):
                await seat.take()
                with seat.calling(prompt) as reply:
                    async with aclosing(self.model.write(prompt)) as pieces:
                        async for piece in pieces:
                            reply.append(piece)
                            if text := draft.add(piece):
                                question.emit(Delta(text))
                            if draft.over:
                                break
        except (ModelError, TimeoutError) as exc:
            await seat.give_up(exc)
        if (draft.shown or not seat.lost) and (text := draft.end()):
            question.emit(Delta(text))
        incomplete = seat.lost or prompt.usage.cut
        return endings.written(question, draft.shown, incomplete) if draft.shown else None

    def _writes(self, question: Question) -> bool:
        languages = self.model.languages
        return self.model.state == "ready" and (not languages or question.language in languages)


class Seat(AsyncExitStack["bool | None"]):
    """A question's turn at the model: taken at its first call, and kept to its last."""

    def __init__(self, model: Model, gate: Gate, question: Question) -> None:
        super().__init__()
        self._model, self._gate, self._question = model, gate, question
        self._taken = self._calling = self.lost = False

    async def take(self) -> None:
        question = self._question
        if not self._taken and self._model.state == "ready":

            def waiting(place: int) -> None:
                question.emit(Meta(self._model.name, question.id, question.session, place))

            await self.enter_async_context(self._gate.slot(question, waiting))
            self._taken = True
        if self._model.state != "ready":  # It may also have gone down during the wait.
            raise ModelError(f"The model is {self._model.state}.")

    @contextmanager
    def calling(self, prompt: Prompt) -> Iterator[list[str]]:
        """Put a call, with the reply gathered in the list, into the trace however it ends."""
        began, self._calling = time.monotonic(), True
        pieces: list[str] = []
        try:
            yield pieces
            self._calling = False
        finally:
            reply = "".join(pieces)
            prompt.usage.written = prompt.usage.written or count_tokens(reply)
            self._question.note(
                "model",
                purpose=prompt.purpose,
                messages=prompt.messages,
                reply=reply,
                seconds=time.monotonic() - began,
                **asdict(prompt.usage),
            )

    async def give_up(self, reason: Exception) -> None:
        """Go on without the model, and free the slot for the next in line."""
        self.lost = True
        if self._calling and isinstance(reason, TimeoutError):
            self._model.overdue()
        why = str(reason) or "The deadline came."
        log.log(logging.WARNING if self._calling else logging.DEBUG, "No model reply: %s", why)
        self._question.note("fallback", why=why, model=self._model.state, called=self._calling)
        await self.aclose()


def _in_time(question: Question) -> asyncio.Timeout:
    """Stop a little before the deadline, which leaves time to search and quote."""
    return asyncio.timeout(
        question.seconds_left - min(0.5, (question.deadline - question.started) / 5)
    )
