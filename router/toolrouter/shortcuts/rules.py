"""Answering a round in the model's place, whenever there is no real choice to make."""

import asyncio
import re

from toolrouter import glossary
from toolrouter.arguments import filling
from toolrouter.events import Call, Done
from toolrouter.language import count_tokens, language_of
from toolrouter.protocol.deciding import Decision, Enough, Offer
from toolrouter.question import Question
from toolrouter.reading import Act
from toolrouter.registry import SEARCH
from toolrouter.registry.tool import Tool
from toolrouter.said import CLEAR, FAINT, LIKELY, MARGIN, SURE, Said, is_on_subject
from toolrouter.service import Service

SHORTLIST = 3
CALCULATOR = "calculator"
_TRACE = 0.12  # Enough for a hearing, where no embedder reads the language and nothing else fits.
_TALK = (Act.GREET, Act.THANK, Act.GOODBYE, Act.ABILITIES, Act.AGREE, Act.REFUSE)
_ASKING = glossary.pattern("asking").pattern
_GOES_ON = re.compile(rf"(?:{glossary.pattern('and').pattern})(?!\W*(?:{_ASKING}))|.*呢\W*$", re.I)
_BETWEEN_QUESTIONS = re.compile(
    rf"[?？;；]|，(?=另外|还有|再|顺便)|(?:{glossary.pattern('and').pattern}),? (?={_ASKING})", re.I
)


class Shortcuts:
    def __init__(self, service: Service) -> None:
        self._service, self._registry = service, service.registry

    async def pasted_input(self, question: Question, said: Said) -> Decision | None:
        return [Call(said.paste_tool, {})] if said.paste_tool else None

    async def small_talk(self, question: Question, said: Said) -> Decision | None:
        if said.act not in _TALK or max(said.scores.values()) >= SURE:
            return None
        if not said.reading.plain and is_on_subject(
            await self._registry.find(said.query, question)
        ):
            return None
        if said.act is not Act.ABILITIES:
            return Done(question.say(f"talk.{said.act}"), "direct")
        tools = self._registry.offered(question.reach).values()
        samples = [
            next((f"- {q}" for q in tool.examples if language_of(q) == question.language), "")
            for tool in tools
        ]
        text = question.say("talk.private" if any(t.personal for t in tools) else "talk.abilities")
        if lines := "\n".join([*filter(None, samples)][:4]):
            text = question.say("talk.examples", text=text, examples=lines)
        return Done(text, "direct")

    async def one_clear_choice(self, question: Question, said: Said) -> Decision | None:
        """The search or a tool, by code if one stands out, and otherwise a shortlist."""
        tools = self._reads(question)
        scores = await self._scores(question, said, tools)
        ranked = sorted(scores, key=lambda name: (-scores[name], name))
        best, reads = scores[ranked[0]], self._service.model_reads(question)
        floor = max(FAINT, best - (MARGIN if reads else 0))
        names = [name for name in ranked[:SHORTLIST] if scores[name] >= floor]
        if SEARCH in names and not self._is_capable():  # It would only keep the visitor waiting.
            needed = CLEAR if scores[SEARCH] >= LIKELY else LIKELY
            names = names[:1] if best >= needed else [SEARCH]
        names = names or self._outsiders(question, said, ranked, tools)[: SHORTLIST if reads else 1]
        if not names or (best < LIKELY and reads and await self._has_pages()):
            names.append(SEARCH)  # A weak match needs a way out.

        call = self._by_code(said, tools[names[0]], best, reads) if len(names) == 1 else None
        shown = {name: round(scores[name], 3) for name in names}
        question.note("route", way="code" if call else "model", shortlist=names, scores=shown)
        return [call] if call else Offer([tools[name] for name in names])

    async def result_is_enough(self, question: Question, said: Said) -> Decision | None:
        """After a step, go on only for a mistake to mend, a sum, or a second question."""
        tools, last = self._reads(question), question.steps[-1]
        ran = {step.tool for step in question.steps}
        if last.fault == "arguments" and max(said.scores.values()) >= FAINT:
            near = [name for name in tools if said.scores[name] >= LIKELY][:SHORTLIST]
            names = dict.fromkeys([last.tool, *near, SEARCH])
            return Offer([tools[name] for name in names if name in tools], may_finish=True)
        if not last.ok:
            return Enough()
        may_sum = CALCULATOR in tools.keys() - ran and not last.result.final
        if may_sum and glossary.has(said.request, "amount"):
            from toolrouter.shortcuts.sums import counts_in, evident_sum

            if expression := evident_sum(said.request, last.result.text):
                return [Call(CALCULATOR, {"expression": expression})]
            if counts_in(said.request) and last.found and self._is_capable():
                return Offer([tools[CALCULATOR], tools[SEARCH]], may_finish=True)
        if second := await self._second_question(question, said, tools):
            return second
        if last.tool == SEARCH:
            found = await self._registry.find(str(last.args.get("q")), question)
            again = self._is_capable() and not found.sure
            return Offer([tools[SEARCH]], may_finish=True) if again else Enough()
        # An owner who allows longer tasks wants the model to carry them on.
        every = self._registry.offered(question.reach)
        names = dict.fromkeys(sorted(every, key=lambda name: -said.scores[name])[: SHORTLIST + 1])
        more = not last.result.final or any(said.scores[n] >= LIKELY for n in names.keys() - ran)
        if self._service.model.limits.rounds > 2 and more:
            return Offer([every[name] for name in names], may_finish=True)
        return Enough()

    async def _second_question(
        self, question: Question, said: Said, tools: dict[str, Tool]
    ) -> Decision | None:
        ran = {step.tool for step in question.steps}
        clauses = [
            each for each in _BETWEEN_QUESTIONS.split(said.request) if glossary.telling(each)
        ]
        for clause in clauses[:SHORTLIST] if len(clauses) > 1 else ():
            scores = await asyncio.to_thread(self._registry.scores, clause, question.reach)
            tool = max(tools.values(), key=lambda each: scores[each.name])
            if scores[tool.name] < CLEAR:
                if SEARCH not in ran and is_on_subject(await self._registry.find(clause, question)):
                    return [Call(SEARCH, {"q": clause})]
            elif tool.name not in ran and (question.visitor or not tool.needs_visitor):
                bare = not tool.missing({}) and not filling.unusual(clause, tool)
                if bare or SEARCH not in ran or scores[tool.name] >= SURE:
                    return [Call(tool.name, {})] if bare else Offer([tool])
        return None

    async def _scores(
        self, question: Question, said: Said, tools: dict[str, Tool]
    ) -> dict[str, float]:
        """The tools' scores, with the search's among them."""
        scores = {name: said.scores[name] for name in tools}
        best = tools[max(scores, key=scores.__getitem__)]
        before = [turn["content"] for turn in question.history if turn["role"] == "user"]
        is_short = before and count_tokens(said.request) <= 8
        goes_on = is_short and _GOES_ON.match(said.request) and not best.missing({})
        # Otherwise nothing that the search finds could win.
        if scores[best.name] < SURE + MARGIN or best.pasted or goes_on:
            found = await self._registry.find(said.query, question)
            scores[SEARCH] = FAINT if found.text else 0.0
            if is_on_subject(found):
                scores[SEARCH] = LIKELY + (SURE - LIKELY) * (found.strength * 2 - 1)
                # `own_things` has passed it over, so it is only worded like a lookup.
                scores |= {name: 0.0 for name, tool in tools.items() if tool.needs_visitor}
                if goes_on and best.name != SEARCH:  # It has the subject of the question before.
                    scores[best.name] = 0.0
                if said.is_question:  # "What is Base64?"
                    scores |= {name: 0.0 for name, tool in tools.items() if tool.pasted}
                if glossary.has(said.request, "amount") and CALCULATOR in tools:
                    scores[CALCULATOR] = min(scores[CALCULATOR], scores[SEARCH] - MARGIN)
        # "And in Tokyo?" resembles nothing, so the tool of the question before gets a hearing.
        if is_short:
            earlier = await asyncio.to_thread(self._registry.scores, before[-1], question.reach)
            name = max(tools, key=earlier.__getitem__)
            if earlier[name] >= CLEAR and not (tools[name].pasted or tools[name].needs_visitor):
                scores[name] = max(scores[name], LIKELY + MARGIN / 2)
        return scores

    def _outsiders(
        self, question: Question, said: Said, ranked: list[str], tools: dict[str, Tool]
    ) -> list[str]:
        """When nothing fits: the tools that had little chance to."""
        embedder = self._service.search.embedder
        floor = FAINT - MARGIN / 3 if embedder and embedder.reads(said.request) else _TRACE

        def may_fit(tool: Tool) -> bool:
            if tool.pasted or tool.name == SEARCH or (tool.needs_visitor and not question.visitor):
                return False
            if not any(language_of(example) == question.language for example in tool.examples):
                return True
            # Arguments that the question cannot fill will show a wrong guess up.
            return bool(tool.missing({})) and said.scores[tool.name] >= floor

        return [name for name in ranked if may_fit(tools[name])]

    def _by_code(self, said: Said, tool: Tool, score: float, has_model: bool) -> Call | None:
        if tool.name == SEARCH:
            return Call(SEARCH, {"q": said.query})
        parameters, args = tool.parameters["properties"], filling.fill(tool, said, {})
        bare = not tool.missing({}) and not filling.unusual(said.request, tool)
        if (bare and score >= FAINT) or (not parameters and score >= LIKELY):
            return Call(tool.name, {})
        if score < CLEAR:
            return None
        if tool.pasted or parameters.keys() <= args.keys():
            return Call(tool.name, args)
        if has_model:
            return None
        args |= {name: said.request for name in tool.missing(args) if name in filling.WHOLE_REQUEST}
        return Call(tool.name, args if tool.missing({}) else filling.leftover(said.request, tool))

    def _reads(self, question: Question) -> dict[str, Tool]:
        """The tools to choose among. A write is only ever offered by `plain_request`."""
        tools = self._registry.offered(question.reach)
        return {name: tool for name, tool in tools.items() if not tool.writes}

    def _is_capable(self) -> bool:
        model = self._service.model
        return model.state == "ready" and model.capable

    async def _has_pages(self) -> bool:
        return bool(await asyncio.to_thread(self._service.search.count))
