"""The rules that every site has: named calls, replies to our questions, and wanting a person."""

from toolrouter import glossary
from toolrouter.arguments import asking, filling
from toolrouter.arguments.identifiers import mentions
from toolrouter.events import Call, Done
from toolrouter.finish import endings
from toolrouter.protocol.deciding import Decision, Enough
from toolrouter.question import Question
from toolrouter.reading import Act
from toolrouter.registry import HANDOVER, SEARCH, Registry
from toolrouter.said import CLEAR, SURE, Said, is_on_subject


class Dialogue:
    def __init__(self, registry: Registry, shortcuts: bool) -> None:
        self._registry, self._shortcuts = registry, shortcuts

    @property
    def can_hand_over(self) -> bool:
        return HANDOVER in self._registry.tools

    async def named_call(self, question: Question, said: Said) -> Decision | None:
        return [question.call] if question.call else None

    async def reply_to_our_question(self, question: Question, said: Said) -> Decision | None:
        waiting = question.awaited
        if not (waiting and (tool := self._registry.named(waiting["tool"], question.reach))):
            return None
        name, args = waiting["name"], waiting["args"]
        is_switch = tool.spec(name).get("type") == "boolean"
        is_long = len(said.request) > 30 or mentions(said.request)
        if said.plainly(Act.REFUSE) and not (is_switch or is_long):
            return Done(question.say("action.refused"), "direct")
        if waiting["choices"]:
            return None
        if (value := asking.value_in(question.text, said, tool, name)) is not None:
            return [Call(tool.name, filling.fill(tool, said, args | {name: value}), "visitor")]
        tries = filling.is_contact(tool, name) and mentions(said.request)
        return [Call(tool.name, args, "visitor")] if tries else None

    async def wants_a_person(self, question: Question, said: Said) -> Decision | None:
        last = question.history[-1]["content"] if question.history else ""
        if said.act is Act.AGREE and last == question.notes.get("offered_a_person"):
            return [Call(HANDOVER, {}, "visitor")]
        if said.act not in (Act.PERSON, Act.COMPLAIN):
            return None
        is_sure = said.reading.plain or said.scores.get(HANDOVER, 0) >= CLEAR
        asks = glossary.is_question(said.request)
        if (question.owner and asks) or (not is_sure and (question.owner or asks)):
            return None
        if not is_sure and is_on_subject(await self._registry.find(said.query, question)):
            return None
        if said.act is Act.COMPLAIN:
            return await self._apologise(question)
        if self._registry.named(HANDOVER, question.reach):
            return [Call(HANDOVER, {}, "visitor")]
        if is_on_subject(
            await self._registry.find(contact := question.say("talk.contact"), question)
        ):
            step = await self._registry.step(Call(SEARCH, {"q": contact}), question)
            return endings.led_by(
                question.say("talk.reach"), endings.quoted([step] if step else [])
            )
        return Done(question.say("talk.nobody"), "direct")

    async def _apologise(self, question: Question) -> Done:
        asked = [turn["content"] for turn in question.history if turn["role"] == "user"]
        hits = (await self._registry.find(asked[-1][:1000], question)).hits if asked else []
        nearest = list({hit.ref.page: hit.ref for hit in hits}.values())[:3]
        text = question.say("talk.sorry_person" if self.can_hand_over else "talk.sorry")
        if self.can_hand_over:
            question.notes["offered_a_person"] = text
        return Done(text, "direct", related=nearest, handover=self.can_hand_over or None)

    async def exact_result(self, question: Question, said: Said) -> Decision | None:
        """What a tool made of a paste, or of arguments that the request named, stays as it is."""
        step = question.steps[-1]
        tool = self._registry.tools.get(step.tool)
        if not (tool and (tool.pasted or question.call)):
            return None
        if not step.ok:
            return endings.failed(question, step)
        if tool.name == SEARCH or not step.found:
            return Enough()
        return endings.code(step) if tool.pasted else endings.quoted([step])

    def failure(self, question: Question, said: Said) -> Done | None:
        """The failure of a tool that was surely meant, since no page can stand in for it."""
        for step in reversed(question.steps):
            if step.found:
                break
            tool = self._registry.tools.get(step.tool)
            if not tool or tool.writes or step.fault not in ("refused", "broke"):
                continue
            meant = not self._shortcuts or question.awaited or said.scores[tool.name] >= SURE
            if tool.personal:
                return Done(step.result.text, "clarify")
            own_search = tool.name == SEARCH and self._registry.own_search
            if tool.needs_visitor or own_search or (meant and step.fault == "refused"):
                return endings.failed(question, step)
        return None
