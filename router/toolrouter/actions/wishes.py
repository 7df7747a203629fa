"""What the visitor's own words ask of the guarded tools. No page, result or model has a say."""

import asyncio
import re
from dataclasses import dataclass, replace
from datetime import date

from toolrouter import glossary
from toolrouter.actions.ledger import deeds_of
from toolrouter.actions.lookups import Lookups, seen
from toolrouter.actions.things import (
    Pick,
    Thing,
    parts_of,
    pick,
    says_more,
    strange,
    thing_parameter,
)
from toolrouter.arguments.identifiers import keys_in
from toolrouter.question import Deed, Question
from toolrouter.reading import Act
from toolrouter.reading.times import clock_times_in, days_in
from toolrouter.registry.tool import Tool
from toolrouter.said import FAINT, LIKELY, MARGIN, Said, is_on_subject
from toolrouter.service import Service

LIKE_AN_EXAMPLE = 0.8
_SENTENCE = re.compile(r"(?<=[.?!:])\s+|(?<=[。？！：])")
_NO_ORDER = (Act.ASK, Act.LOOKUP, Act.THANK, Act.PERSON)
_NO_HINT = (Act.LOOKUP, Act.THANK, Act.PERSON, Act.COMPLAIN, Act.GREET, Act.AGREE)


@dataclass
class Wishes:
    service: Service
    question: Question
    said: Said

    def lookups(self, tool: Tool) -> Lookups:
        return Lookups(self.service.registry, self.question, tool)

    def stances(self, tool: Tool) -> set[str]:
        return {part.stance for part in parts_of(self.said.request, tool)}

    def names_subject(self, tool: Tool) -> bool:
        return glossary.names(self.said.request, glossary.subjects(tool.name))

    async def pages_answer(self) -> bool:
        return (await self.service.registry.find(self.said.query, self.question)).sure

    async def things(self, tool: Tool) -> Pick:
        """Which of the visitor's things the tool is wanted for."""
        if not thing_parameter(tool):
            return Pick([], [])
        known, text, asked = self.lookups(tool), self.said.request, self.question.awaited
        things, shown = await known.every(), known.shown()
        if asked and len(asked["choices"]) == 1 and self.said.act is Act.AGREE:
            return Pick(shown, shown)
        if glossary.has(text, "other", "all") and len(tool.missing({})) == 1:
            deeds = (d for d in deeds_of(self.question) if d["tool"] == tool.name)
            dealt_with = keys_in([deed["args"] for deed in deeds if deed["state"] == "done"])
            things = [each for each in things if not keys_in(each.id) & dealt_with]
        return await asyncio.to_thread(pick, text, tool, things, shown)

    async def mentioned(self, tool: Tool) -> Pick:
        """Which of the visitor's things the message is about, whatever it wants done with them."""
        known = self.lookups(tool)
        return pick(
            self.said.request, replace(tool, writes=False), await known.every(), known.shown()
        )

    async def writes(self) -> list[Tool]:
        """The writes that are asked for, best first."""
        said, fits = self.said, dict[str, float]()
        tools = self.service.registry.offered(self.question.reach).values()
        for tool in (writes := [tool for tool in tools if tool.writes]):
            named = await self._orders(tool)
            if named or await self._implies(tool):
                # Of two tools that cancel, "it" means the one whose subject was just looked up.
                at_hand = bool(self.lookups(tool).shown())
                by_name = glossary.names(said.request, glossary.deeds(tool.name)[:1])
                signs = named + self.names_subject(tool) + (at_hand + by_name) / 2
                fits[tool.name] = said.scores[tool.name] + signs
        floor = max(fits.values(), default=0) - MARGIN
        near = [tool for tool in writes if fits.get(tool.name, -1) >= floor]
        return sorted(near, key=lambda tool: -fits[tool.name])

    async def _orders(self, tool: Tool) -> bool:
        """Whether a sentence names the deed, and does more than ask about it."""
        text = self.said.request
        if not glossary.names(
            text, [*glossary.deeds(tool.name), *glossary.WORDS["not"], *glossary.WORDS["unwanted"]]
        ):
            return False
        sentences = list(filter(None, _SENTENCE.split(text)))
        for sentence in sentences[:8]:
            stances = [part.stance for part in parts_of(sentence, tool) if part.stance]
            if "take" not in stances or (stances[-1] == "doubt" and self.said.act is Act.REFUSE):
                continue
            alone = len(sentences) == 1
            reading = self.said.reading if alone else await self.service.reader.read(sentence)
            if glossary.is_question(sentence):
                if reading.act is Act.REQUEST and not (
                    glossary.has(sentence, "if", "explaining") or _wonders(sentence)
                ):
                    return True
            elif reading.act not in _NO_ORDER or not reading.plain:
                return True
            elif reading.act is Act.LOOKUP:  # "Cancel whatever has not shipped."
                return glossary.has(sentence, "all")
            elif reading.act is Act.ASK:  # A few words with no question in them look like a search.
                return (await self.things(tool)).named or len(self.lookups(tool).shown()) == 1
        return False

    async def _implies(self, tool: Tool) -> bool:
        """Whether it is a request in other words: like the tool's examples, or about its thing."""
        said, score = self.said, self.said.scores[tool.name]
        if said.act in (Act.LOOKUP, Act.REFUSE) or (
            glossary.is_question(said.request) and not glossary.has(said.request, "favour")
        ):
            return False
        holds_back = self.stances(tool) & {"keep", "doubt"}
        if not holds_back and score >= LIKE_AN_EXAMPLE:
            return True
        if said.act is not Act.REQUEST or glossary.names_another_deed(said.request, tool.name):
            return False
        deeds = glossary.deeds(tool.name)
        if (
            deeds[0] == "cancel"
            and thing_parameter(tool)
            and not glossary.names(said.request, deeds)
        ):
            return False  # Any wish about a thing resembles this one, so `hints_at` asks first.
        is_inflected = glossary.names(said.request, deeds[:1]) and not holds_back
        if is_inflected and not said.reading.plain:
            return False  # "I cancelled it" tells of the deed, and does not order it.
        if not holds_back and score >= max(LIKELY, max(said.scores.values()) - MARGIN / 2):
            return True
        if glossary.has(said.request, "state", "amount"):
            return False  # It names the thing to ask about it.
        found = await self.things(tool)
        return found.named and (bool(found.sure) or glossary.has(said.request, "other"))

    async def hints_at(self, tool: Tool) -> list[Thing]:
        """The things to ask about, where a card would presume: "Can I still cancel the bag?"."""
        said, text, known = self.said, self.said.request, self.lookups(tool)
        stances, asks = self.stances(tool), glossary.is_question(text)
        if asks:
            # "How late can I cancel it?" asks for a rule, and "Can it be stopped?" for the deed.
            opening = glossary.pattern("asking", "asking_anywhere").search(text)
            hints = said.act is Act.REQUEST and glossary.names(text, glossary.deeds(tool.name))
            hints &= not (opening and not _wonders(opening[0])) and not await self.writes()
        elif said.act is Act.REQUEST and glossary.names(text, glossary.deeds(tool.name), False):
            return await self._half_ordered(tool)
        else:
            hints = await self._may_be_done_with(tool)
        if not hints:
            return []
        things, shown = await known.every(), known.shown()
        found = await self.mentioned(tool)
        if found.named:
            meant = [*(found.sure or found.options)]
            meant += shown if said.act is Act.REFUSE and len(shown) == 1 else []
        elif asks or (said.plainly(Act.ASK, Act.REFUSE) or await self._pages_touch()):
            meant = []
        elif said.act is Act.REQUEST:
            meant = (shown or things) if said.scores[tool.name] >= FAINT else []
        else:
            meant = shown if len(shown) == 1 or "doubt" in stances else []
        kept = pick(text, tool, things, shown).kept
        return [each for each in dict.fromkeys(meant) if each not in kept]

    async def _half_ordered(self, tool: Tool) -> list[Thing]:
        """The thing of an order that hangs on a negation, or that may have been taken back."""
        text, found, known = self.said.request, await self.things(tool), self.lookups(tool)
        if found.spares_all and not glossary.has(text, "keep", "except", "not"):
            return list(found.kept)
        is_hedged = self.stances(tool) - {""} == {"doubt"} and not glossary.has(text, "other")
        return known.shown() if is_hedged and len(known.shown()) == 1 else []

    async def _may_be_done_with(self, tool: Tool) -> bool:
        """Whether a statement that orders nothing could still be a wish to cancel."""
        said, text, deeds = self.said, self.said.request, glossary.deeds(tool.name)
        stances = self.stances(tool)
        if deeds[0] != "cancel" or "take" in stances or glossary.names(text, deeds):
            return False
        if said.act in _NO_HINT or glossary.names_another_deed(text, tool.name):
            return False
        if not strange(text, tool) or await self.writes():
            return False
        things, times = await self.lookups(tool).every(), _times(text)
        if times and not any(times & _times(each.line) for each in things):
            return False  # Who names a new time wants a change, or one more.
        if said.act in (Act.REQUEST, Act.REFUSE):
            return True
        if not says_more(text, tool, things):
            return False  # A thing's bare name looks it up.
        is_open = "doubt" in stances or not (said.reading.plain or said.act is Act.TELL)
        return is_open and not await self.pages_answer()

    async def _pages_touch(self) -> bool:
        return is_on_subject(await self.service.registry.find(self.said.query, self.question))

    async def may_mean(self, tool: Tool) -> bool:
        """The more the model has read besides the visitor's words, the less it is believed."""
        question, said, stances = self.question, self.said, self.stances(tool)
        if await self._orders(tool) or await self._implies(tool):
            return True
        if question.steps or "keep" in stances:
            return False
        if question.awaited and question.awaited["tool"] == tool.name:
            return not said.is_question
        has_read = question.background or question.history or self.service.settings.shortcuts
        return said.act is Act.REQUEST or not has_read

    async def are_for_pages(self, tool: Tool) -> bool:
        """Whether it only shares the verb, as "Cancel my plan" does with a tool for orders."""
        said, text = self.said, self.said.request
        found = await self.things(tool)
        if found.spares_all or found.named:
            return found.spares_all
        orders = [c for c in glossary.clauses(text) if glossary.names(c, glossary.deeds(tool.name))]
        parts = parts_of(", ".join(orders) or text, tool)
        odd = {term for part in parts for term in strange(part.text, tool)}
        points = self.names_subject(tool) or glossary.has(text, "it") or keys_in(text)
        if points or not odd or said.scores[tool.name] >= LIKE_AN_EXAMPLE:
            return False
        pages = await self.service.registry.find(said.query, self.question)
        named = glossary.names(text, glossary.deeds(tool.name)[:1]) or said.act is Act.REQUEST
        return is_on_subject(pages) and (not named or bool(odd & glossary.telling(pages.text)))

    async def carries_on(self, deed: Deed) -> Tool | None:
        """The last card's tool, if this names another thing for it: "No, the stickers"."""
        tool, text = (
            self.service.registry.named(deed["tool"], self.question.reach),
            self.said.request,
        )
        if not tool or [each["tool"] for each in seen(self.question)[-1:]] != [tool.name]:
            return None
        if deed["state"] != "refused" and not glossary.has(text, "also", "other"):
            return None
        asks = glossary.is_question(text) or self.said.plainly(Act.LOOKUP)
        if (
            asks
            or glossary.has(text, "keep", "except")
            or glossary.names_another_deed(text, tool.name)
        ):
            return None
        found = await self.things(tool)
        points = (found.named and not found.spares_all) or glossary.has(text, "other")
        meant = keys_in([each.id for each in found.sure or found.options])
        return tool if points and meant and not meant & keys_in(deed["args"]) else None

    async def deed_asked_after(self) -> Deed | None:
        said, text = self.said, self.said.request
        for deed in reversed(deeds_of(self.question)):
            if not (tool := self.service.registry.named(deed["tool"], self.question.reach)):
                continue
            of_deed = glossary.names(text, glossary.deeds(tool.name))
            is_general = self.names_subject(tool) or keys_in(text)
            if said.act is not Act.LOOKUP or (is_general and not of_deed):
                if not glossary.is_asked(text) or said.reading.plain or said.act is Act.REQUEST:
                    return None
                if not of_deed and await self.pages_answer():
                    return None
            found = await self.mentioned(tool)
            meant = [keys_in(each.id) for each in found.sure or found.options if found.named]
            if not meant or any(keys <= keys_in(deed["args"]) for keys in meant):
                return deed
        return None


def _times(text: str) -> set[object]:
    return {*clock_times_in(text), *days_in(text, date.today())}


def _wonders(question: str) -> bool:
    """Whether it asks what is allowed, and not for a favour."""
    return glossary.has(question, "wondering") and not glossary.has(question, "favour")
