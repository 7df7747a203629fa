"""The decider without a capable model: it acts when it is sure, and otherwise offers buttons."""

import asyncio
from dataclasses import replace
from typing import Protocol

from toolrouter.agent import arguments, endings, forms, pastes, sources
from toolrouter.agent.call_builder import CallBuilder
from toolrouter.agent.cards import tool_choice
from toolrouter.agent.intents import Intent, Intents
from toolrouter.agent.paste_tools import Pasted, PasteTools
from toolrouter.agent.small_model import SmallModel
from toolrouter.agent.small_talk import small_talk
from toolrouter.agent.toolbox import Toolbox, search_call
from toolrouter.conversation import Task, ToolCall
from toolrouter.events import Call, Choice, Done, Json, Step
from toolrouter.knowledge import Findings
from toolrouter.question import Question
from toolrouter.registry import SEARCH
from toolrouter.registry.tool import Tool

# On the scale of `ExampleMatcher`. `tests.bench.conversations` and the routing suites set them.
MIN_TOOL_SCORE = 0.35  # To run without a button.
MIN_LEAD = 0.06  # Over the search. A write needs it over every other tool too.
MIN_OFFER_SCORE = 0.25  # To be offered beneath an answer.
MAX_OFFERED = 3
_QUESTION_MARKS = ("?", "？")


class Personal(Protocol):
    """The owner's own assistant, as far as this decider needs it."""

    async def call_for(self, question: Question, intent: Intent) -> Call | None: ...
    async def ending_after(self, question: Question, step: Step) -> Done | None: ...
    async def fallback(self, question: Question) -> Call | None: ...


class ButtonDecider:
    """Decides for one question."""

    rounds = 2

    def __init__(
        self,
        question: Question,
        tools: Toolbox,
        model: SmallModel,
        intents: Intents,
        paste_tools: PasteTools,
        personal: Personal | None,
    ) -> None:
        self._question, self._toolbox, self._model = question, tools, model
        self._intents, self._paste_tools = intents, paste_tools
        self._personal = personal if question.owner else None
        self._tools = tools.offered(question)
        self._task = question.conversation.task
        self._builder = CallBuilder(question, tools, model)
        self._steps: list[Step] = []
        self._nearest: list[Tool] = []  # Offered if the answer is in doubt.
        self._pasted: dict[str, Pasted] = {}
        self._is_guess = self._has_decided = False

    async def decide(self) -> list[Call] | Done:
        question = self._question
        if self._has_decided:
            return await self._second_try()
        self._has_decided = True
        earlier = replace(self._task)
        self._task.unfinished, self._task.asked = None, ""
        if question.call:
            return await self._pressed(question.call, earlier)

        words = pastes.without_blocks(question.text)
        intent = await asyncio.to_thread(self._intents.classify, words, bool(self._personal))
        if decision := await self._continued(earlier, intent):
            return decision
        if intent not in (Intent.GREET, Intent.THANK):
            self._task.request, self._task.goal, self._task.alternatives = question.text, None, []
        if self._personal and (call := await self._personal.call_for(question, intent)):
            return await self._builder.complete(self._tools[call.tool], call.args, question.text)
        return await self._route(intent)

    async def review(self, steps: list[Step]) -> Done | None:
        question = self._question
        self._steps += steps
        if not steps or self._task.goal or steps[-1].tool == SEARCH:
            return None
        step, tool = steps[-1], self._tools.get(steps[-1].tool)
        if not tool or (self._is_guess and not tool.personal and not step.found):
            return None
        if not step.ok:
            if tool.personal and any(name in arguments.WHOLE_MESSAGE for name in step.args):
                name = next(name for name in step.args if name in arguments.WHOLE_MESSAGE)
                self._task.unfinished, self._task.asked = ToolCall(tool.name, step.args), name
                return Done(step.text, "clarify")
            return endings.failed(question, step)
        if tool.pasted and step.found:
            return endings.code(step)
        if self._personal and (ending := await self._personal.ending_after(question, step)):
            return ending
        return await self._from_tool(tool, steps) if step.found else None

    async def answer(self) -> Done:
        question = self._question
        steps = [step for step in question.steps if step.tool == SEARCH][-1:] + self._steps
        steps = list({id(step): step for step in steps}.values())
        refusals = [step for step in steps if step.fault == "refused"]
        if refusals and not any(step.found for step in steps):
            return endings.failed(question, refusals[-1])
        done = await self._model.answer(steps)
        offered = self._task.alternatives
        if not done.sure:  # The pages have failed, so any tool of the owner's may be meant.
            offered = offered + [self._choice(tool) for tool in self._nearest if tool.is_owners]
        if done.kind == "declined" and offered:
            done = endings.led_by(done.text, replace(done, text=question.say("ask.tool")))
        return _with_choices(done, offered)

    async def _pressed(self, call: Call, earlier: Task) -> list[Call] | Done:
        """A button, a form, or a program's own call."""
        question, tool = self._question, self._tools[call.tool]
        buttons = [(c.get("tool"), c.get("args")) for c in question.conversation.choices]
        is_ours = (call.tool, call.args) in buttons
        if not is_ours and not (earlier.unfinished and earlier.unfinished.tool == call.tool):
            self._task.request, self._task.goal, self._task.alternatives = "", None, []
        self._task.alternatives = [c for c in self._task.alternatives if c["tool"] != call.tool]
        if tool.name == SEARCH and not tool.missing(call.args):
            return [call]
        question.pasted = any(name in call.args for name in tool.pasted)
        return await self._builder.complete(tool, call.args, self._task.request if is_ours else "")

    async def _continued(self, earlier: Task, intent: Intent) -> list[Call] | Done | None:
        """A message that answers our question, or corrects the call before it."""
        question, waiting = self._question, earlier.unfinished
        if waiting and waiting.tool in self._tools:
            tool = self._tools[waiting.tool]
            if (
                args := await self._reply_to(tool, waiting.args, earlier.asked, intent)
            ) is not None:
                return await self._builder.complete(tool, args, self._task.request)
            if intent is Intent.NO:
                return Done(question.say("action.refused"), "direct")
        last = question.withdrew or waiting
        is_asking = question.text.rstrip().endswith(_QUESTION_MARKS)
        if last and last.tool in self._tools and not is_asking:
            tool = self._tools[last.tool]
            scores = await asyncio.to_thread(self._toolbox.scores, question.text, question.reach)
            rivals = [scores[name] for name, other in self._tools.items() if other.writes]
            is_other_wish = max(rivals, default=0) >= max(
                scores[tool.name] + MIN_LEAD, MIN_TOOL_SCORE
            )
            if (
                not is_other_wish
                and (args := await self._builder.revise(last, question.text)) is not None
            ):
                self._task.request = question.text
                return await self._builder.complete(tool, args, question.text)
        if question.withdrew and intent is Intent.NO:
            question.conversation.withdrawn = []
            return Done(question.say("action.refused"), "direct", outcome="refused")
        return None

    async def _reply_to(self, tool: Tool, args: Json, name: str, intent: Intent) -> Json | None:
        """The arguments with the one that the message gives. None if the visitor has moved on."""
        text, kind = self._question.text, arguments.kind_of(tool, name)
        if tool.spec(name).get("type") == "boolean":
            return (
                args | {name: intent is Intent.YES} if intent in (Intent.YES, Intent.NO) else None
            )
        if self._builder.is_listed(tool, name):
            if await self._builder.named_items(tool, name, text, args):
                self._task.request = text
                return args
            is_one_token = (
                kind == "identifier" and len(text.split()) == 1 and intent is Intent.OTHER
            )
            values = arguments.values_in(text, tool, name) or [text.strip()] * is_one_token
            return args | {name: values[0]} if len(values) == 1 and text.isascii() else None
        if intent is Intent.NO:
            return None
        if kind == "paste":
            self._question.pasted = True
            return args | {name: pastes.unfenced(text)}
        is_asking = text.rstrip().endswith(_QUESTION_MARKS)
        if kind == "text" or (kind == "message" and name not in args):
            return None if is_asking else args | {name: text.strip()}
        if kind == "message":  # The tool asked for more, as for the time of a reminder.
            is_short = len(text) < 40 and intent is Intent.OTHER and not is_asking
            return args | {name: f"{args[name]}\n{text}"} if is_short else None
        values = await asyncio.to_thread(arguments.values_in, text, tool, name)
        if not values and kind == "contact" and "@" in text:
            values = [text.strip()]  # It is refused as a form's value would be.
        return args | {name: values[0]} if len(values) == 1 else None

    async def _route(self, intent: Intent) -> list[Call] | Done:
        question = self._question
        scores = await asyncio.to_thread(self._scores)
        ranked = sorted(scores, key=lambda name: -scores[name])
        self._nearest = [self._tools[name] for name in ranked[:MAX_OFFERED]]
        best = scores[ranked[0]] if ranked else 0.0
        if intent is not Intent.OTHER and not (
            self._pasted and self._pasted.get(ranked[0], Pasted("", {})).args
        ):
            if (reply := await small_talk(question, intent, self._toolbox)) is not None:
                if isinstance(reply, Done):
                    return reply
                return await self._builder.complete(reply, {}, question.text)

        search = await self._toolbox.peek(search_call(question.text), question)
        pages = _page_score(search)
        alike = [
            self._tools[name] for name in ranked[:MAX_OFFERED] if best - scores[name] < MIN_LEAD
        ]
        near = [tool for tool in self._nearest if scores[tool.name] >= MIN_OFFER_SCORE]
        self._task.alternatives = [self._choice(tool) for tool in near]
        shortlist = sorted([*ranked[:MAX_OFFERED], SEARCH], key=lambda n: -scores.get(n, pages))
        shown = {name: round(scores.get(name, pages), 3) for name in shortlist}
        question.note("route", shortlist=shortlist, scores=shown)

        if (
            best >= MIN_TOOL_SCORE
            and best - pages >= MIN_LEAD
            and (tool := await self._winner(alike))
        ):
            self._task.alternatives = [self._choice(other) for other in near if other is not tool]
            return await self._start(tool, search)
        if (
            self._personal
            and not search.found
            and (call := await self._personal.fallback(question))
        ):
            return [call]
        return [search_call(question.text)]

    def _scores(self) -> dict[str, float]:
        """How well each tool fits the message. One that takes a paste is not judged by it."""
        question = self._question
        scores = self._toolbox.scores(pastes.without_blocks(question.text), question.reach)
        if takers := [tool for tool in self._tools.values() if tool.pasted]:
            self._pasted = self._paste_tools.read(question, takers)
            requests = {pasted.request for pasted in self._pasted.values()}
            by_request = {text: self._toolbox.scores(text, question.reach) for text in requests}
            for name, pasted in self._pasted.items():
                scores[name] = by_request[pasted.request][name]
        return scores

    async def _winner(self, alike: list[Tool]) -> Tool | None:
        """The tool to start, of those that score alike. Reading is harmless, and acting is not."""
        if len(alike) == 1:
            return alike[0]
        if any(tool.pasted for tool in alike[:1]):
            with_paste = [t for t in alike if t.pasted and self._pasted[t.name].args]
            return with_paste[0] if len(with_paste) == 1 else None
        if alike[0].writes or alike[0].sensitive:
            return None
        reads = [tool for tool in alike if not (tool.writes or tool.sensitive or tool.pasted)]
        if len(reads) > 1 and self._model.is_available:
            decision = await self._model.decide(reads)
            chosen = [t for t in reads if isinstance(decision, list) and t.name == decision[0].tool]
            return (chosen or reads)[0]
        return reads[0]

    async def _start(self, tool: Tool, search: Step) -> list[Call] | Done:
        question = self._question
        args: Json = {}
        if tool.pasted:
            args = self._pasted[tool.name].args
            question.pasted = bool(args)
        elif len(tool.properties) == 1 and tool.examples and not tool.is_guarded:
            (name,) = tool.properties  # So that "in Tokyo" is not silently dropped.
            if not tool.missing({}) and arguments.kind_of(tool, name) == "text":
                args = (
                    {name: words}
                    if (words := arguments.unexplained_words(question.text, tool))
                    else {}
                )
        decision = await self._builder.complete(tool, args, question.text)
        if not isinstance(decision, Done):
            is_exact = question.pasted or any(
                self._builder.is_listed(tool, n) for n in tool.properties
            )
            self._is_guess = not (is_exact or tool.needs_visitor)
            return decision
        if decision.sign_in and search.found:
            self._toolbox.show([search], question)
            quote = endings.from_results(question, [search])
            return replace(quote, text=f"{quote.text}\n\n{decision.text}", sign_in=True)
        return decision

    async def _second_try(self) -> list[Call] | Done:
        """Go on with the call that a lookup served, or recover from a guess that failed."""
        question, last = self._question, self._steps[-1:]
        if goal := self._task.goal:
            self._task.goal = None
            return await self._builder.complete(
                self._tools[goal.tool], goal.args, self._task.request
            )
        if not last or last[0].tool == SEARCH:
            return []
        tool = self._tools.get(last[0].tool)
        pages = await self._toolbox.peek(search_call(question.text), question)
        if (
            tool
            and not last[0].ok
            and self._model.is_available
            and not (pages.found and pages.sure)
        ):
            decision = await self._model.decide([tool])
            if isinstance(decision, list) and decision[0].args != last[0].args:
                if arguments.has_only_given_numbers(decision[0].args, question.text):
                    return decision[:1]
        return [search_call(question.text)]

    async def _from_tool(self, tool: Tool, steps: list[Step]) -> Done:
        """A tool's result, with the tools that act on its items and what else may be meant."""
        question = self._question
        actions = self._builder.users_of(tool)
        is_worded = not (question.call or actions or tool.needs_visitor)
        done = await self._model.answer(steps) if is_worded else endings.quoted(steps)
        pages = [step for step in question.ran.values() if step.tool == SEARCH and step.sure]
        done.related = sources.related(pages, done.refs, with_best=True)[:1]
        offered = [tool_choice(action, {}, question) for action in actions]
        others = [c for c in self._task.alternatives if self._tools[c["tool"]].is_owners]
        return _with_choices(done, others + offered)

    def _choice(self, tool: Tool) -> Choice:
        args = self._pasted[tool.name].args if tool.name in self._pasted else {}
        return tool_choice(tool, args, self._question)


def _page_score(search: Step) -> float:
    """The search's confidence on the tools' scale."""
    if not search.found:
        return 0.0
    confidence = search.result.confidence if isinstance(search.result, Findings) else 0.5
    return 0.25 + 0.35 * confidence


def _with_choices(done: Done, choices: list[Choice]) -> Done:
    unique = list({choice["tool"]: choice for choice in choices}.values())
    return replace(done, choices=unique[: forms.MAX_CHOICES] or None)
