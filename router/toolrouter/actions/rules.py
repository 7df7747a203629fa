"""The rules about acting, and what stands between any decision and a guarded tool."""

import asyncio
import re
from dataclasses import replace

from toolrouter import glossary
from toolrouter.actions import lookups
from toolrouter.actions.ledger import Ledger, Proposal, deeds_of, live_card
from toolrouter.actions.lookups import Lookups
from toolrouter.actions.things import (
    Pick,
    Thing,
    cited,
    is_among,
    parts_of,
    pick,
    strange,
    thing_parameter,
)
from toolrouter.arguments import filling
from toolrouter.arguments.asking import ask_for
from toolrouter.arguments.identifiers import keys_in
from toolrouter.arguments.settling import settle
from toolrouter.events import Call, Choice, Done, Json, Step
from toolrouter.finish import endings
from toolrouter.protocol.deciding import Decision, Offer
from toolrouter.question import Deed, Question
from toolrouter.reading import Act
from toolrouter.registry import HANDOVER, SEARCH
from toolrouter.registry.tool import Tool
from toolrouter.said import CLEAR, FAINT, LIKELY, MARGIN, SURE, Said
from toolrouter.service import Service

_SENTENCE = re.compile(r"(?<=[.?!:])\s+|(?<=[。？！：])")
_LIKE_AN_EXAMPLE = 0.8
_SHORTLIST = 3


class Actions:
    def __init__(self, service: Service) -> None:
        self._service, self._registry = service, service.registry
        self.ledger = Ledger(service)

    async def reply_to_card(self, question: Question, said: Said) -> Decision | None:
        """A question leaves the card open, a yes points at its button, all else withdraws it."""
        deed = live_card(question)
        if not (deed and (tool := self._registry.named(deed["tool"], question.reach))):
            return None
        asked = await self._requested(question, said)
        if said.is_question and not asked:
            return None
        found, own = await self._pick(question, said, tool), keys_in(deed["args"])
        others = [each for each in found.sure if found.named and not keys_in(each.id) <= own]
        stances = {part.stance for part in parts_of(said.request, tool)}
        holds_back = said.act is Act.REFUSE or bool(stances & {"keep", "doubt"})
        repeats = tool in asked and keys_in(said.request) <= own and len(deed["args"]) == 1
        if (said.act is Act.AGREE or (repeats and found.sure)) and not (others or holds_back):
            return await self.ledger.show_again(question, deed)

        await self.ledger.withdraw(deed)
        if others and (tool in asked or not (asked or "keep" in stances)):  # "No, the stickers."
            return [Call(tool.name, _without_thing(tool, deed["args"]), "visitor")]
        if not holds_back and (asked or await self._asks_for_more(question, said)):
            return None
        if tool in asked and "keep" in stances and glossary.has(said.request, "other"):
            return None
        return Done(question.say(f"action.{deed['state']}"), "direct", outcome=deed["state"])

    async def reply_to_choices(self, question: Question, said: Said) -> Decision | None:
        """Which thing is meant is for `permit` to find, as it would in a request."""
        asked = question.awaited
        if not (asked and (tool := self._registry.named(asked["tool"], question.reach))):
            return None
        picks = asked["choices"] and is_among(said, asked["choices"], tool)
        return [Call(tool.name, asked["args"], "visitor")] if picks else None

    async def after_a_deed(self, question: Question, said: Said) -> Decision | None:
        """What became of an action is told from the ledger, and from a fresh lookup."""
        if not (deed := await self._asked_after(question, said)):
            return None
        tool = self._registry.tools[deed["tool"]]
        known, name = Lookups(self._registry, question, tool), thing_parameter(tool)
        if known.detail and name:
            return [known.detail_of(Thing(str(deed["args"][name])))]
        return Done(_told(question, deed), "direct")

    async def report_of_deed(self, question: Question, said: Said) -> Decision | None:
        last = question.steps[-1]
        if last.tool == SEARCH or not (deed := await self._asked_after(question, said)):
            return None
        fresh = endings.quoted([last]) if last.found else Done("", "direct")
        return endings.led_by(_told(question, deed), fresh)

    async def plain_request(self, question: Question, said: Said) -> Decision | None:
        tools = [t for t in await self._requested(question, said) if t.name != HANDOVER]
        tools = [tool for tool in tools if not await self._is_for_pages(question, said, tool)]
        if not tools:
            return None
        tool = tools[0]
        settled = [thing_parameter(tool), *filling.fill(tool, said, {})]
        is_whole = tool.parameters["properties"].keys() <= set(settled)
        if (len(tools) == 1 and is_whole) or not self._service.model_reads(question):
            return [Call(tool.name, {})]
        return Offer(tools[:_SHORTLIST])

    async def own_things(self, question: Question, said: Said) -> Decision | None:
        """A message about the visitor's own order is looked up, since no page knows of it."""
        tools = self._registry.offered(question.reach).values()
        reads = [tool for tool in tools if tool.needs_visitor and not tool.writes]
        if not reads or said.plainly(Act.GREET, Act.THANK, Act.GOODBYE, Act.ABILITIES):
            return None
        text, scores = said.request, said.scores
        tool = max(reads, key=lambda t: scores[t.name] + _is_subject(text, t) * MARGIN)
        rival = max((scores[t.name] for t in tools if not t.is_guarded), default=0)
        if rival >= max(CLEAR, scores[tool.name]):
            return None
        known = Lookups(self._registry, question, tool)
        shown = known.shown()
        numbered = cited(text, tool, shown) and (shown or _is_subject(text, tool))
        if not (numbered or said.plainly(Act.LOOKUP) or scores[tool.name] >= _LIKE_AN_EXAMPLE):
            points = glossary.has(text, "it") or not strange(text, tool)
            may_be = said.act is Act.LOOKUP or scores[tool.name] >= CLEAR
            may_be |= bool(shown) and (points or pick(text, tool, shown, shown).named)
            if not may_be or said.act not in (Act.ASK, Act.LOOKUP):
                return None
            if (await self._registry.find(said.query, question)).text:
                return None
        if tool.missing({}) not in ([], [thing_parameter(tool)]):
            return Offer([tool]) if self._service.model_reads(question) else [Call(tool.name, {})]
        found = pick(text, tool, await known.every(), shown)
        if known.detail and found.sure and (found.named or not _is_subject(text, tool)):
            return [known.detail_of(thing) for thing in found.sure[:_SHORTLIST]]
        return [Call((known.listers[0] if tool.missing({}) and known.listers else tool).name, {})]

    def are_concerned(self, question: Question, said: Said) -> bool:
        """Whether an answer could be taken for a report of a deed, or of the thing it touched."""
        tools = [self._registry.tools.get(step.tool) for step in question.steps]
        acted_on = {
            w for t in self._registry.tools.values() if t.writes for w in glossary.subjects(t.name)
        }
        kin = any(
            t and (t.writes or acted_on.intersection(glossary.subjects(t.name))) for t in tools
        )
        return said.touches_a_write or kin

    async def permit(
        self, call: Call, tool: Tool, question: Question, said: Said
    ) -> Call | Done | None:
        doubted = tool.writes and call.by == "model"
        if doubted and (call.cut or not await self._may_mean(question, said, tool)):
            question.note("guard", tool=tool.name, why="cut off" if call.cut else "not asked for")
            return call
        if tool.needs_visitor and not question.visitor:
            return Done(question.say("action.sign_in"), "clarify", sign_in=True)
        if call.by == "model" and not self._service.model_reads(question):
            call = replace(
                call, args={}
            )  # What it makes of a language that it cannot read is noise.
        again = call.by == "model" and any(step.tool == tool.name for step in question.steps)
        if again and not keys_in(call.args) <= keys_in(said.request):
            return None  # The lookup has had its turn, and the model is only guessing on.

        name, things = thing_parameter(tool), list[Thing]()
        if name and not (call.by == "visitor" and name in call.args):
            found = await self._pick(question, said, tool)
            own = [t for t in found.sure if keys_in(t.id) == keys_in(call.args.get(name))]
            things = found.sure if tool.writes else own or found.sure[:1]
            call = replace(call, args=_without_thing(tool, call.args))
        elif name:
            things = [Thing(str(call.args[name]))]
        which = {name: things[0].id} if name and things else {}
        call, missing = await asyncio.to_thread(settle, call, tool, question, said, True, which)
        if name and not things:
            lookups.show(question, tool, found.options, {})
            choices = [Choice(label=t.line or t.id, value=t.id) for t in found.options]
            return ask_for(question, tool, _without_thing(tool, call.args), [name], choices)
        if missing:
            args = {key: value for key, value in call.args.items() if key not in missing}
            return ask_for(question, tool, args, missing)
        return await self._propose(question, tool, call.args, things) if tool.writes else call

    def remember(self, question: Question) -> None:
        lookups.remember(question, self._registry.tools)

    async def _propose(
        self, question: Question, tool: Tool, args: Json, things: list[Thing]
    ) -> Done:
        if not (name := thing_parameter(tool)):
            return await self.ledger.propose(question, tool, [(args, "")])
        known, proposals = Lookups(self._registry, question, tool), list[Proposal]()
        listed = {each: each for each in await known.every()}
        for number, thing in enumerate(things):
            thing = listed.get(thing, thing)
            if number < _SHORTLIST and isinstance(thing := await known.described(thing), Step):  # type: ignore[assignment]
                return endings.failed(question, thing)
            proposals.append((args | {name: filling.fitted(tool, name, thing.id)}, thing.line))
        lookups.show(question, tool, [Thing(things[0].id, proposals[0][1])], proposals[0][0])
        return await self.ledger.propose(question, tool, proposals)

    async def _pick(self, question: Question, said: Said, tool: Tool) -> Pick:
        if not thing_parameter(tool):
            return Pick([], [])
        known = Lookups(self._registry, question, tool)
        things, shown = await known.every(), known.shown()
        if question.awaited and question.awaited["choices"] and said.act is Act.AGREE:
            return Pick(shown if len(shown) == 1 else [], shown)
        done = [
            d["args"] for d in deeds_of(question) if (d["tool"], d["state"]) == (tool.name, "done")
        ]
        found = await asyncio.to_thread(pick, said.request, tool, things, shown)
        # "The other one" and "all of them" leave out what has been dealt with.
        if glossary.has(said.request, "other", "all") and done and len(tool.missing({})) == 1:
            left = [each for each in things if not keys_in(each.id) <= keys_in(done)]
            found = await asyncio.to_thread(pick, said.request, tool, left, shown)
        return found

    async def _requested(self, question: Question, said: Said) -> list[Tool]:
        """The writes that the visitor's own words ask for, best first. No page has a say."""
        text, scores = said.request, said.scores
        writes = [tool for tool in self._registry.offered(question.reach).values() if tool.writes]
        best = max(scores.values())
        asked: dict[str, float] = {}
        for tool in writes:
            score, stances = scores[tool.name], set[str]()
            if glossary.names(text, [*glossary.deeds(tool.name), *glossary.WORDS["unwanted"]]):
                stances = {part.stance for part in parts_of(text, tool)}
            if "keep" in stances and "take" not in stances:
                continue
            named = "take" in stances and await self._orders(said, tool)
            alike = (
                score >= best - MARGIN / 2
                and not glossary.has(text, "keep")
                and (
                    (said.act is Act.REQUEST and score >= LIKELY)
                    or (
                        score >= _LIKE_AN_EXAMPLE
                        and said.act not in (Act.LOOKUP, Act.REFUSE)
                        and not said.is_question
                    )
                )
            )
            if named or alike:
                # Of two tools that cancel, "it" means the one whose subject was just looked up.
                at_hand = bool(Lookups(self._registry, question, tool).shown())
                asked[tool.name] = score + named + _is_subject(text, tool) + at_hand / 2
        top = max(asked.values(), default=0)
        near = [tool for tool in writes if asked.get(tool.name, -1) >= top - MARGIN]
        return sorted(near, key=lambda tool: -asked[tool.name])

    async def _orders(self, said: Said, tool: Tool) -> bool:
        """Whether a sentence that names the deed does more than ask about it."""
        sentences = list(filter(None, _SENTENCE.split(said.request)))
        for sentence in sentences[:8]:
            if any(part.stance == "take" for part in parts_of(sentence, tool)):
                alone = len(sentences) == 1
                reading = said.reading if alone else await self._service.reader.read(sentence)
                sure = reading.plain or reading.confidence > 0.5 or glossary.is_asked(sentence)
                if not (sure and reading.act in (Act.ASK, Act.LOOKUP, Act.THANK, Act.PERSON)):
                    return True
        return False

    async def _may_mean(self, question: Question, said: Said, tool: Tool) -> bool:
        """The more the model has read besides the visitor's words, the less it is believed."""
        if tool in await self._requested(question, said):
            return True
        stances = {part.stance for part in parts_of(said.request, tool)}
        if "keep" in stances and "take" not in stances:
            return False
        if "take" in stances and await self._orders(said, tool):
            return True
        has_read = question.steps or question.background or question.history
        replies = question.awaited and question.awaited["tool"] == tool.name
        if replies or not (has_read or self._service.settings.shortcuts):
            return not said.is_question or not has_read
        return said.act is Act.REQUEST and not question.steps

    async def _is_for_pages(self, question: Question, said: Said, tool: Tool) -> bool:
        """Whether it only shares the verb, as "Cancel my plan" does with a tool for orders."""
        text = said.request
        odd = {term for part in parts_of(text, tool) for term in strange(part.text, tool)}
        points = _is_subject(text, tool) or glossary.has(text, "it") or keys_in(text)
        if points or not odd or said.scores[tool.name] >= _LIKE_AN_EXAMPLE:
            return False
        if (await self._pick(question, said, tool)).named:
            return False
        found = await self._registry.find(said.query, question)
        return bool(odd & glossary.telling(found.text)) or (
            said.scores[tool.name] < FAINT / 2 and said.act is not Act.REQUEST
        )

    async def _asks_for_more(self, question: Question, said: Said) -> bool:
        if said.act is Act.PERSON or max(said.scores.values()) >= SURE:
            return True
        return said.act is Act.ASK and bool((await self._registry.find(said.query, question)).text)

    async def _asked_after(self, question: Question, said: Said) -> Deed | None:
        """The deed whose fate the message asks about."""
        text = said.request
        for deed in reversed(deeds_of(question)):
            if not (tool := self._registry.named(deed["tool"], question.reach)):
                continue
            of_deed = glossary.names(text, glossary.deeds(tool.name))
            vague = not strange(text, tool)
            if said.act is Act.LOOKUP:
                asks = of_deed or not (_is_subject(text, tool) or keys_in(text))
            else:
                asks = of_deed and vague and glossary.is_asked(text) and not said.reading.plain
            if asks:
                found = await self._pick(question, said, tool)
                meant = [keys_in(each.id) for each in found.sure or found.options if found.named]
                if not meant or any(keys <= keys_in(deed["args"]) for keys in meant):
                    return deed
        return None


def _told(question: Question, deed: Deed) -> str:
    return question.say(f"deed.{deed['state']}", action=deed["summary"])


def _is_subject(text: str, tool: Tool) -> bool:
    return glossary.names(text, glossary.subjects(tool.name))


def _without_thing(tool: Tool, args: Json) -> Json:
    return {name: value for name, value in args.items() if name != thing_parameter(tool)}
