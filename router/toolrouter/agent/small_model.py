"""The jobs of a small model: one short decision, and wording results."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Literal

from toolrouter.agent import arguments, endings, sources
from toolrouter.agent.draft import Draft
from toolrouter.agent.grounding import FactChecker
from toolrouter.agent.loop import Decision
from toolrouter.agent.parsing import Reply, parse_decision
from toolrouter.agent.slot import ModelSlot, before_deadline
from toolrouter.agent.small_prompts import decision_prompt, writing_prompt
from toolrouter.agent.streaming import AnswerStream
from toolrouter.agent.toolbox import Toolbox
from toolrouter.agent.trust import may_show_untrusted
from toolrouter.config import Settings
from toolrouter.errors import ModelError
from toolrouter.events import Call, Delta, Done, Step
from toolrouter.language.detection import language_of, primary
from toolrouter.language.text import content_terms
from toolrouter.models import ToolsUnsupported
from toolrouter.question import Question
from toolrouter.tools import SEARCH
from toolrouter.tools.tool import Tool

# How results become an answer: word for word, or by the model, whose words go out unchecked
# ("streamed"), checked ("reworded"), or checked and followed by the original ("translated").
_Mode = Literal["quoted", "streamed", "reworded", "translated"]


class SmallModel:
    """A small model's part in one question. When it fails, the answer goes on without it."""

    def __init__(
        self, question: Question, toolbox: Toolbox, slot: ModelSlot, settings: Settings
    ) -> None:
        self._question, self._toolbox = question, toolbox
        self._slot, self._settings = slot, settings

    @property
    def is_available(self) -> bool:
        """A model that cannot read the visitor's language would only guess."""
        return not self._slot.given_up and self._slot.model.writes(self._question.language)

    async def decide(self, tools: Sequence[Tool], may_answer: bool = False) -> Reply:
        """Its choice among the tools. If `may_answer`, it may answer instead."""
        question = self._question
        offered = self._toolbox.offered(question)
        question.read_untrusted |= may_show_untrusted(question, question.text, offered)
        for attempt in range(1 + self._settings.retry_unreadable):
            try:
                decision = await self._ask(tools, may_answer, insist=attempt > 0)
            except ToolsUnsupported:
                return await self.decide(tools, may_answer)
            except (ModelError, TimeoutError) as exc:
                await self._slot.give_up(exc)
                return None
            if decision:
                return decision
        return None

    async def answer(self, steps: Sequence[Step]) -> Done:
        """The answer from these steps: worded by the model where that helps, or else quoted."""
        question = self._question
        found = [step for step in steps if step.found]
        mode = await asyncio.to_thread(self._wording_mode, found)  # It may load a classifier.
        question.note("finish", way=mode)
        quote = endings.from_results(question, steps)
        if mode == "quoted":
            return quote

        question.read_untrusted = True  # This call can run no tool, so nothing need be hidden.
        texts = [step.text for step in found]
        given = [
            *(ref.url for step in found for ref in step.refs),
            *(fact.text for fact in question.facts),
        ]
        given += [str(step.args) for step in found if step.tool != SEARCH]
        checker = FactChecker(texts, given, question.text)
        stream = None
        if mode != "streamed":
            known = set(content_terms(" ".join(texts))) if mode == "reworded" else None
            stream = AnswerStream(question, [], lambda text: _problem(text, checker, known))
        text, is_whole = await self._write(texts, stream)
        if not text:
            return quote
        if stream and (stream.problem or mode == "translated"):
            question.emit(Delta(f"\n\n{quote.text}"))
            return replace(quote, text=f"{text}\n\n{quote.text}", kind="written")
        # A reply that broke off may share no word with its source yet, so it gets the first.
        refs = sources.used_by(text, found) or ([] if is_whole else quote.refs[:1])
        grounded = bool(stream) or not await asyncio.to_thread(checker.problem, text)
        done = Done(text, "written", list(dict.fromkeys(refs)), not is_whole, grounded)
        # An answer that shares no word with its pages is the model's way of declining.
        is_from_pages = all(sources.sections(step) for step in found)
        done.sure = quote.sure and bool(refs or not is_from_pages)
        done.related = [] if done.sure else sources.related(found, refs)
        return done

    async def _ask(self, tools: Sequence[Tool], may_answer: bool, insist: bool) -> Reply:
        question, slot = self._question, self._slot
        prompt = decision_prompt(
            question, [tool.for_model() for tool in tools], slot.model, may_answer
        )
        if insist:
            prompt.messages[-1]["content"] += "\n\nReply with one JSON object only."
        async with before_deadline(question):
            await slot.take()
            with slot.traced_call(prompt) as recorded:
                recorded.append(await slot.model.decide(prompt))
        decision = parse_decision(recorded[0])
        return slot.as_model_calls(decision, prompt) if isinstance(decision, list) else decision

    def _wording_mode(self, found: list[Step]) -> _Mode:
        settings, question = self._settings, self._question
        if not found or not self.is_available or any(map(sources.is_pinned, found)):
            return "quoted"
        if not settings.shortcuts:
            return "streamed"
        if settings.answers == "quoted" or all(step.result.final for step in found):
            return "quoted"
        if settings.answers == "written":
            return "streamed"
        if not all(sources.sections(step) for step in found):
            return "reworded"  # A tool's result was not written for visitors.
        # A small model makes a page's words worse (docs/benchmarks.md), unless they are foreign.
        language = language_of(found[-1].text, question.language)
        is_foreign = primary(language) != primary(question.language)
        can_translate = found[-1].sure and self._slot.model.writes(language)
        return "translated" if is_foreign and can_translate else "quoted"

    async def _write(self, results: list[str], stream: AnswerStream | None) -> tuple[str, bool]:
        """Stream the model's answer, checked if there is a `stream`. Also says if it is whole."""
        question, slot, draft = self._question, self._slot, Draft()
        prompt = writing_prompt(question, results, slot.model, not self._settings.shortcuts)

        async def send(text: str, ended: bool = False) -> None:
            if stream:
                await stream.add(text, ended)
            elif text:
                question.emit(Delta(text))

        try:
            async with before_deadline(question):
                await slot.take()
                with slot.traced_call(prompt) as recorded:
                    async with aclosing(slot.model.write(prompt)) as pieces:
                        async for piece in pieces:
                            recorded.append(piece)
                            await send(draft.add(piece))
                            if draft.is_over or (stream and stream.problem):
                                break
        except (ModelError, TimeoutError) as exc:
            await slot.give_up(exc)
        is_whole = not (slot.given_up or prompt.usage.cut)
        if draft.shown or not slot.given_up:
            await send(draft.end(), is_whole)
        if stream:
            question.note("check", fault=stream.problem, passed=len(stream.shown))
        return (stream or draft).shown, is_whole


class BareDecider:
    """With `shortcuts` off, a small model makes every decision, and its `final` is believed."""

    def __init__(
        self, question: Question, toolbox: Toolbox, model: SmallModel, rounds: int
    ) -> None:
        self._question, self._toolbox, self._model, self.rounds = question, toolbox, model, rounds

    async def decide(self) -> Decision:
        question = self._question
        tools = list(self._toolbox.offered(question).values())
        decision = await self._model.decide(tools, may_answer=True)
        if isinstance(decision, str) and not question.steps:
            question.emit(Delta(decision))
            return Done(decision, "direct")
        if not isinstance(decision, list):
            return []
        calls = await asyncio.to_thread(lambda: list(map(self._with_given_numbers, decision)))
        made = [step.call for step in question.steps]
        return calls if any(call not in made for call in calls) else []

    def _with_given_numbers(self, call: Call) -> Call:
        """A small model drops digits, so replace a number that it changed with the message's."""
        tool, message = self._toolbox.named(call.tool, self._question), self._question.text
        if not tool or self._question.steps:
            return call
        read = arguments.fill(tool, message, {})
        changed = {
            name: read[name]
            for name, value in call.args.items()
            if name in read and arguments.kind_of(tool, name) in ("number", "identifier")
            if not arguments.has_only_given_numbers(value, message)
        }
        return replace(call, args=call.args | changed)

    async def review(self, steps: list[Step]) -> Done | None:
        for step in steps:
            tool = self._toolbox.named(step.tool, self._question)
            if tool and tool.pasted and step.ok:
                return endings.code_block(step)
        return None

    async def answer(self) -> Done:
        steps = self._question.steps
        refusals = [step for step in steps if step.fault == "refused"]
        if refusals and not any(step.found and step.tool != SEARCH for step in steps):
            return endings.failed(self._question, refusals[-1])
        return await self._model.answer(steps)


def _problem(sentence: str, checker: FactChecker, known: set[str] | None) -> str:
    """A small model invents more than numbers, so half of its words must be the results' too."""
    words = set(content_terms(sentence))
    if known is not None and len(words) > 1 and len(words & known) < len(words) / 2:
        return "claim"
    return checker.problem(sentence)
