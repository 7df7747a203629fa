"""Answering a round in the model's place, whenever there is no real choice to make."""

import asyncio
import re
from dataclasses import dataclass

from toolrouter.events import Call, Done
from toolrouter.language import count_tokens, language_of
from toolrouter.likeness import Matcher, bare
from toolrouter.loop import Offer, Planner
from toolrouter.protocol.parsing import Decision
from toolrouter.question import Question
from toolrouter.registry import SEARCH
from toolrouter.registry.tool import Tool
from toolrouter.service import Service
from toolrouter.shortcuts import cues, smalltalk
from toolrouter.shortcuts.adviser import Adviser

# On the matcher's scale. A search that finds something scores between LIKELY and SURE.
FAINT, LIKELY, CLEAR, SURE = 0.26, 0.38, 0.5, 0.58
TRACE = 0.12  # Enough for a hearing, where no embedder reads the language and nothing else fits.
MARGIN = 0.12  # Choices this close to the best go to the model.
SHORTLIST = 3
CALCULATOR = "calculator"
_TALK = "talk:"
_FACT = re.compile(r"\d|https?:|www\.|@")


def install(service: Service) -> "Shortcuts":
    service.loop.planner = shortcuts = Shortcuts(service)
    service.jobs.append(shortcuts.prepare)
    return shortcuts


@dataclass
class Route:
    scores: dict[str, float]  # Of each tool on offer, the search among them.
    topic: str  # The nearest kind of small talk,
    talk: float  # and its score.
    has_pages: bool = True

    @property
    def best(self) -> float:
        return max(self.scores.values())

    def near(self, margin: float) -> list[str]:
        ranked = sorted(self.scores, key=self.scores.__getitem__, reverse=True)
        floor = max(FAINT, self.best - margin)
        return [name for name in ranked[:SHORTLIST] if self.scores[name] >= floor]


class Shortcuts(Planner):
    def __init__(self, service: Service) -> None:
        self._service = service
        self._adviser: Adviser | None = service.features.get("adviser")
        self._matchers: dict[tuple[int, ...], tuple[Matcher, list[Tool]]] = {}

    async def prepare(self) -> None:
        """Embed the examples before the first question needs them."""
        await self._service.ready(patience=60)
        await asyncio.to_thread(self._match, "hello", self._service.registry.offered(owner=False))

    async def plan(self, question: Question, tools: dict[str, Tool]) -> Offer | Done | Decision:
        if question.steps:
            return await self._follow_on(question, tools)
        route = question.memo["route"] = await self._route(question, tools)
        if route.talk >= LIKELY and route.talk > route.best + MARGIN / 2:
            question.note("route", way="small talk", topic=route.topic)
            return Done(smalltalk.reply(route.topic, question.language, tools.values()), "direct")

        names = self._shortlist(question, route, tools)
        may_talk = route.talk >= max(LIKELY, route.best - MARGIN)
        call = None if len(names) > 1 or may_talk else self._call(question, route, tools[names[0]])
        scores = {name: round(route.scores[name], 3) for name in names}
        question.note("route", way="code" if call else "model", shortlist=names, scores=scores)
        return [call] if call else Offer([tools[name] for name in names], may_finish=may_talk)

    def review(self, question: Question, decision: Decision) -> Decision:
        route: Route | None = question.memo.get("route")
        if isinstance(decision, str) and not question.steps:
            # Only small talk may come from the model's memory.
            chat = route and route.talk >= FAINT and route.talk >= route.best - MARGIN
            harmless = count_tokens(decision) <= 40 and not _FACT.search(decision)
            return decision if chat and harmless else None
        if not isinstance(decision, list) or question.steps:
            return decision
        if len(decision) == 1 and decision[0].tool == SEARCH:
            if question.searched[question.text].text:  # The visitor's words are best.
                return [Call(SEARCH, {"q": question.text})]
        elif route and route.best < LIKELY and not cues.draws_on(question.text, decision[0]):
            return None  # Made to choose, a small model copies an example.
        if question.language != "en":  # Its arguments may be translations.
            return decision
        tools = self._service.registry.tools
        earlier = [*question.background, *(turn["content"] for turn in question.history)]
        said = " ".join([question.text, *earlier])
        return [
            cues.without_inventions(call, tools[call.tool], said) if call.tool in tools else call
            for call in decision
        ]

    async def _route(self, question: Question, tools: dict[str, Tool]) -> Route:
        route = await asyncio.to_thread(self._match, question.text, tools)
        found = await self._service.registry.find(question.text, question)
        if found.text:
            route.scores[SEARCH] = LIKELY + (SURE - LIKELY) * max(0, found.strength * 2 - 1)
            if CALCULATOR in tools and cues.needs_sum(question.text, found.text):
                route.scores = dict.fromkeys(tools, 0.0) | {SEARCH: SURE}
        elif not found.hits:
            route.has_pages = bool(await asyncio.to_thread(self._service.knowledge.count))
        # "And in Tokyo?" resembles nothing, so the tool of the question before gets a hearing.
        before = [turn["content"] for turn in question.history if turn["role"] == "user"]
        if before and count_tokens(question.text) <= 8 and route.talk < CLEAR:
            earlier = await asyncio.to_thread(self._match, before[-1], tools)
            for name in earlier.near(0) if earlier.best >= CLEAR else ():
                route.scores[name] = max(route.scores[name], LIKELY + MARGIN / 2)
        if self._adviser:
            await asyncio.to_thread(_weigh, route, self._adviser, question, tools)
        return route

    def _shortlist(self, question: Question, route: Route, tools: dict[str, Tool]) -> list[str]:
        model = self._service.model
        # A model that cannot read the language would only toss a coin.
        reads = not model.languages or question.language in model.languages
        names = route.near(MARGIN if reads and model.state == "ready" else 0.02)
        if route.best >= CLEAR and not (reads and model.state == "ready"):
            return names[:1]
        names = names or self._outsiders(question, route, tools)[: SHORTLIST if reads else 1]
        # A weak match needs a way out, unless there are no pages to search.
        doubtful = route.best < LIKELY and reads and route.has_pages
        return [*names, SEARCH] if not names or doubtful else names

    def _outsiders(self, question: Question, route: Route, tools: dict[str, Tool]) -> list[str]:
        """When nothing fits: the tools that had little chance to, best first."""
        embedder = self._service.knowledge.embedder
        floor = FAINT - MARGIN / 3 if embedder and embedder.reads(question.text) else TRACE

        def may_fit(tool: Tool) -> bool:
            if not any(language_of(example) == question.language for example in tool.examples):
                return True
            # Arguments that the question cannot fill will show a wrong guess up.
            checkable = bool(tool.parameters.get("required")) and not tool.writes
            return checkable and route.scores[tool.name] >= floor

        ranked = sorted(
            route.scores.keys() - {SEARCH}, key=lambda name: (-route.scores[name], name)
        )
        return [name for name in ranked if may_fit(tools[name])]

    def _call(self, question: Question, route: Route, tool: Tool) -> Call | None:
        if tool.name == SEARCH:
            return Call(SEARCH, {"q": question.text})
        if (
            self._adviser
            and route.best >= CLEAR
            and (call := self._adviser.evident(question, tool))
        ):
            return call
        if route.best >= FAINT and cues.needs_no_arguments(question.text, tool):
            return Call(tool.name, {})
        if self._service.model.state != "ready" and route.best >= CLEAR:
            return cues.without_model(question.text, tool)
        return None

    async def _follow_on(
        self, question: Question, tools: dict[str, Tool]
    ) -> Offer | Done | Decision:
        """After a step, ask again only if the answer could be something other than "write"."""
        last, ran = question.steps[-1], {step.tool for step in question.steps}
        if not last.ok:  # The failure names the valid choices, so the model may do better.
            if self._adviser and (done := self._adviser.explain(question, last)):
                return done
            route: Route | None = question.memo.get("route")
            if route and route.best < FAINT:
                return None
            names = [last.tool, *(route.near(MARGIN) if route else ()), SEARCH]
            return Offer([tools[name] for name in dict.fromkeys(names) if name in tools])
        found = "\n".join(step.result.text for step in question.steps if step.found)
        may_sum = CALCULATOR in tools.keys() - ran and not last.result.final
        if may_sum and cues.needs_sum(question.text, found):
            if expression := cues.evident_sum(question.text, found):
                return [Call(CALCULATOR, {"expression": expression})]
            return Offer([tools[CALCULATOR]], may_finish=False)
        for clause in cues.clauses(question.text):
            part = await asyncio.to_thread(self._match, clause, tools)
            if part.best >= CLEAR and (name := part.near(0)[0]) not in ran:
                if cues.needs_no_arguments(clause, tools[name]):
                    return [Call(name, {})]
                return Offer([tools[name]], may_finish=False)
            unclaimed = part.best < CLEAR and part.talk < CLEAR and SEARCH not in ran
            if unclaimed and (await self._service.registry.find(clause, question)).text:
                return [Call(SEARCH, {"q": clause})]
        # An owner who allows longer tasks wants the model to carry them on.
        if self._service.settings.rounds > 2 and last.tool != SEARCH:
            scores = (await asyncio.to_thread(self._match, question.text, tools)).scores
            names = sorted(scores, key=scores.__getitem__, reverse=True)[: SHORTLIST + 1]
            if not last.result.final or any(scores[n] >= LIKELY for n in {*names} - ran):
                return Offer([tools[name] for name in names])
        return None

    def _match(self, text: str, tools: dict[str, Tool]) -> Route:
        scores = self._matcher(tools).score(text[:600], self._service.knowledge.embedder)
        talk, topic = max((scores.get(_TALK + each, 0.0), each) for each in smalltalk.EXAMPLES)
        talk -= 2 * MARGIN * smalltalk.asks_more(bare(text))
        return Route({name: scores.get(name, 0.0) for name in tools}, topic, talk)

    def _matcher(self, tools: dict[str, Tool]) -> Matcher:
        key = tuple(map(id, tools.values()))
        if not (entry := self._matchers.get(key)):
            groups = {name: _texts(tool) for name, tool in tools.items() if name != SEARCH}
            groups |= {_TALK + topic: said for topic, said in smalltalk.EXAMPLES.items()}
            entry = Matcher(groups), list(tools.values())  # Held, so that no id is used again.
            self._matchers = dict([*self._matchers.items(), (key, entry)][-3:])
        return entry[0]


def _weigh(route: Route, adviser: Adviser, question: Question, tools: dict[str, Tool]) -> None:
    """Drop the writes that nobody asked for, and put first the one that is plainly named."""
    scores = route.scores
    ranked = [tools[name] for name in sorted(scores, key=scores.__getitem__, reverse=True)]
    for tool in ranked[: 4 * SHORTLIST]:
        if adviser.rules_out(question, tool):
            del scores[tool.name]
        elif adviser.prefers_pages(question, tool):
            scores[tool.name] = min(scores[tool.name], scores[SEARCH] - MARGIN / 4)
    named = adviser.named(question, [tool for tool in ranked if tool.name in scores])
    rival = max((scores[name] for name in scores.keys() - {SEARCH, *named}), default=0)
    if named and rival < max(SURE, scores[named[0]] + MARGIN):
        # Beyond the margin, so that the model has no choice to get wrong.
        lift = max(0, max(SURE, rival) + 1.25 * MARGIN - scores[named[0]])
        scores.update({name: scores[name] + lift for name in named})
        route.talk = 0.0  # "Thanks, now cancel it."


def _texts(tool: Tool) -> list[str]:
    name = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", tool.name)
    described = f"{name}: {tool.description}" if tool.description.isascii() else tool.description
    return [described, *tool.examples]
