"""The owner's shortcuts: a plain request runs its tool, and notes stand in for a site's pages."""

import re
from dataclasses import replace

from toolrouter.events import Call, Done, Step
from toolrouter.finish import endings
from toolrouter.loop import Offer, Planner
from toolrouter.personal import phrases
from toolrouter.protocol.parsing import Decision
from toolrouter.question import Answerer, Question
from toolrouter.registry import SEARCH
from toolrouter.registry.tool import Tool
from toolrouter.service import Service

NOTES = "search_files"
# In a conversation's notes, for its next question only.
_UNSET, _JUST_SET, _SUBJECT = "unset_reminder", "just_set", "notes_subject"
_POINTS_BACK = re.compile(r"\b(?:it|its|that|they|them|he|she|there)\b|^and\b|[它他她那呢]", re.I)
_ABILITIES = {
    "en": "I am your private assistant. You can say, for example:",
    "zh": "我是你的私人助手。你可以这样说：",
}


class Errands(Planner):
    """A layer for the plain requests, and a planner around the usual one for the rest."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._usual = service.loop.planner
        service.layers.append(self.answer)
        service.openers.append(self._take_over)

    async def _take_over(self) -> None:
        """Only at the start, since the usual planner is installed after this one."""
        self._usual, self._service.loop.planner = self._service.loop.planner, self

    async def answer(self, question: Question, inner: Answerer) -> Done:
        if not question.owner:
            return await inner(question)
        settings, notes = self._service.settings, question.notes
        question.memo[_SUBJECT] = notes.pop(_SUBJECT, "")
        earlier = notes.pop(_UNSET, ""), notes.pop(_JUST_SET, False)
        call = "reminders" in settings.tools and phrases.reminder_call(question.text, *earlier)
        if call := call or phrases.other_call(question.text, settings):
            question.emit(step := await self._run(call, question))
            done = await self._go_on(step, question, inner)
        else:
            done = await inner(question)

        if not (own := [step for step in question.steps if self._is_personal(step.tool)]):
            return done
        last = own[-1]
        if last.tool == NOTES:
            query, subject = str(last.args.get("query", ""))[:300], question.memo[_SUBJECT]
            notes[_SUBJECT] = subject if subject and query.startswith(subject) else query
        elif last.tool == "set_reminder":
            notes[_JUST_SET] = last.ok
            notes[_UNSET] = "" if last.ok else str(last.args.get("request", ""))[:1000]
        # Why it failed says more than "I found nothing".
        return (
            Done(last.result.text, "clarify") if done.kind == "declined" and not last.ok else done
        )

    async def plan(self, question: Question, tools: dict[str, Tool]) -> Offer | Done | Decision:
        plan = await self._usual.plan(question, tools)
        if not question.owner or isinstance(plan, str) or plan is None:
            return plan
        if isinstance(plan, Done):
            # "Who did it?" is worded like small talk.
            if _subject(question) and "?" in question.text and await self._found_in_notes(question):
                return None
            if getattr(question.memo.get("route"), "topic", "") == "abilities":
                examples = plan.text.partition("\n")[2]
                plan = replace(plan, text=f"{_ABILITIES[question.language]}\n{examples}")
            return plan

        names = [t.name for t in plan.tools] if isinstance(plan, Offer) else [c.tool for c in plan]
        names = [name for name in names if phrases.may_want(name, question.text)]
        if NOTES in tools and not question.steps and await self._is_for_notes(question, names):
            if await self._found_in_notes(question):
                return None
            # The person's words found nothing, and a small model's would be worse.
            names = [name for name in names if name != NOTES]
        if isinstance(plan, list):
            return [call for call in plan if call.tool in names] or None
        if not plan.may_finish and names in ([], [SEARCH]):
            return [Call(SEARCH, {"q": question.text})] if names else None
        return Offer([self._narrowed(tools[name]) for name in names or [SEARCH]], plan.may_finish)

    def review(self, question: Question, decision: Decision) -> Decision:
        decision = self._usual.review(question, decision)
        if isinstance(decision, list):
            return [call for call in decision if phrases.may_want(call.tool, question.text)] or None
        return decision

    def _narrowed(self, tool: Tool) -> Tool:
        """A small model can pick a command from a list, but seldom spell one."""
        allowed = self._service.settings.allowed_commands
        if tool.name != "run_command" or any("*" in command for command in allowed):
            return tool
        choice = {"command": {"type": "string", "enum": allowed}}
        return replace(tool, parameters=tool.parameters | {"properties": choice})

    async def _is_for_notes(self, question: Question, names: list[str]) -> bool:
        if SEARCH in names and (await self._service.registry.find(question.text, question)).text:
            return False
        return not names or not {NOTES, SEARCH, "read_file"}.isdisjoint(names)

    async def _found_in_notes(self, question: Question) -> bool:
        queries = [question.text]
        if subject := _subject(question):
            queries = [f"{subject} {question.text}", question.text]
        for query in queries:
            step = await self._run(Call(NOTES, {"query": query}), question)
            # A query with no word to look for gets a list of the files, with no snippets.
            if step.found and any(ref.snippet for ref in step.result.refs):
                question.emit(step)
                return True
        return False

    async def _run(self, call: Call, question: Question) -> Step:
        began = question.seconds_left
        step = await self._service.registry.run(call, question)
        question.note("tool", tool=step.tool, ok=step.ok, seconds=began - question.seconds_left)
        return step

    async def _go_on(self, step: Step, question: Question, inner: Answerer) -> Done:
        if not step.found:
            return endings.declined(question)
        if step.result.final:
            return endings.quoted([step])
        if self._service.settings.rounds <= 2:  # It has run, so the loop goes straight to writing.
            question.planned = [Call(step.tool, step.args)]
        return await inner(question)

    def _is_personal(self, name: str) -> bool:
        tool = self._service.registry.tools.get(name)
        return bool(tool and tool.personal)


def _subject(question: Question) -> str:
    """What the notes were last searched for, if this question points back to it."""
    return question.memo.get(_SUBJECT, "") if _POINTS_BACK.search(question.text) else ""
