"""The rules about acting, and about a visitor's own things. `pipeline.rules` gives their order."""

from toolrouter import glossary
from toolrouter.actions import lookups
from toolrouter.actions.ledger import Ledger, deeds_of, live_card
from toolrouter.actions.permit import permit
from toolrouter.actions.things import (
    Pick,
    Thing,
    cited,
    is_among,
    says_more,
    strange,
    thing_parameter,
)
from toolrouter.actions.wishes import LIKE_AN_EXAMPLE, Wishes
from toolrouter.arguments.asking import ask_for, in_language
from toolrouter.arguments.filling import fill
from toolrouter.arguments.identifiers import keys_in
from toolrouter.events import Call, Choice, Done
from toolrouter.finish import endings
from toolrouter.protocol.deciding import Decision, Offer
from toolrouter.question import Deed, Question
from toolrouter.reading import Act
from toolrouter.registry import HANDOVER, SEARCH
from toolrouter.registry.tool import Tool
from toolrouter.said import CLEAR, MARGIN, SURE, Said, is_on_subject
from toolrouter.service import Service

_SHORTLIST = 3


class Actions:
    def __init__(self, service: Service) -> None:
        self._service, self._registry = service, service.registry
        self.ledger = Ledger(service)

    async def reply_to_card(self, question: Question, said: Said) -> Decision | None:
        """A question leaves the card open, a yes points at its button, all else withdraws it."""
        deed, wishes = live_card(question), Wishes(self._service, question, said)
        if not (deed and (tool := self._registry.named(deed["tool"], question.reach))):
            return None
        asked = await wishes.writes()
        if said.is_question and not asked:
            return None
        found, own = await wishes.things(tool), keys_in(deed["args"])
        holds_back = said.act is Act.REFUSE or wishes.stances(tool) & {"keep", "doubt"}
        is_same = not found.named or [keys_in(each.id) <= own for each in found.sure] == [True]
        is_same &= keys_in(said.request) <= own and not glossary.has(said.request, "other", "all")
        repeats = tool in asked and found.sure and len(deed["args"]) == 1
        if is_same and not holds_back and (said.act is Act.AGREE or repeats):
            return await self.ledger.show_again(question, deed)

        await self.ledger.withdraw(deed)
        if (asked and not (is_same and holds_back)) or await wishes.carries_on(deed):
            return None
        if not holds_back and await self._asks_for_more(question, said):
            return None
        return Done(question.say(f"action.{deed['state']}"), "direct", outcome=deed["state"])

    async def reply_to_choices(self, question: Question, said: Said) -> Decision | None:
        """Which thing is meant is for `permit` to find, as it would in a request."""
        asked = question.awaited
        if (
            asked
            and asked["choices"]
            and (tool := self._registry.named(asked["tool"], question.reach))
        ):
            picks = is_among(said, asked["choices"], tool)
            if asked.get("needs_yes") and said.act is not Act.AGREE:
                picks = said.request == asked["choices"][0][0]  # Its button was pressed.
            return [Call(tool.name, asked["args"], "visitor")] if picks else None
        for deed in deeds_of(question)[-1:]:
            wishes = Wishes(self._service, question, said)
            if tool := await wishes.carries_on(deed):
                args = {k: v for k, v in deed["args"].items() if k != thing_parameter(tool)}
                return [Call(tool.name, args, "visitor")]
        return None

    async def after_a_deed(self, question: Question, said: Said) -> Decision | None:
        """What became of an action is told from the ledger, and from a fresh lookup."""
        wishes = Wishes(self._service, question, said)
        if not (deed := await wishes.deed_asked_after()):
            return None
        tool = self._registry.tools[deed["tool"]]
        known, name = wishes.lookups(tool), thing_parameter(tool)
        if known.detail and name:
            return [known.detail_of(Thing(str(deed["args"][name])))]
        return Done(_told(question, deed), "direct")

    async def report_of_deed(self, question: Question, said: Said) -> Decision | None:
        last, wishes = question.steps[-1], Wishes(self._service, question, said)
        if last.tool == SEARCH or not (deed := await wishes.deed_asked_after()):
            return None
        fresh = endings.quoted([last]) if last.found else Done("", "direct")
        return endings.led_by(_told(question, deed), fresh)

    async def plain_request(self, question: Question, said: Said) -> Decision | None:
        wishes = Wishes(self._service, question, said)
        for tool in self._registry.offered(question.reach).values():
            name = tool.writes and thing_parameter(tool)
            if name and not question.awaited and (things := await wishes.hints_at(tool)):
                lookups.show(question, tool, things, {})
                choices = [Choice(label=each.line or each.id, value=each.id) for each in things]
                deed = in_language(tool.description, question.language).rstrip(".。")
                asked = question.say("ask.whether", deed=deed)
                done = ask_for(question, tool, {}, [name], choices, asked)
                is_vague = said.act is Act.ASK and wishes.stances(tool) == {""}
                is_vague &= len(things) == 1 and not glossary.has(said.request, "retract")
                question.notes["waiting"]["needs_yes"] = is_vague
                return done
        tools = [tool for tool in await wishes.writes() if tool.name != HANDOVER][:_SHORTLIST]
        if not (tools := [tool for tool in tools if not await wishes.are_for_pages(tool)]):
            return None
        best = tools[0]
        is_whole = best.parameters["properties"].keys() <= {
            thing_parameter(best),
            *fill(best, said, {}),
        }
        if (len(tools) == 1 and is_whole) or not self._service.model_reads(question):
            return [Call(best.name, {})]
        return Offer(tools)

    async def own_things(self, question: Question, said: Said) -> Decision | None:
        """A message about the visitor's own order is looked up, since no page knows of it."""
        wishes, tools = (
            Wishes(self._service, question, said),
            self._registry.offered(question.reach),
        )
        reads = [tool for tool in tools.values() if tool.needs_visitor and not tool.writes]
        if not reads or said.plainly(Act.GREET, Act.THANK, Act.GOODBYE, Act.ABILITIES):
            return None
        text, scores = said.request, said.scores
        tool = max(reads, key=lambda each: scores[each.name] + wishes.names_subject(each) * MARGIN)
        rival = max(scores[name] for name, each in tools.items() if not each.is_guarded)
        is_taken = rival >= max(CLEAR, scores[tool.name]) and not glossary.has(text, "state")
        if is_taken and (
            keys_in(text) or not _only_names(text, tool, await wishes.mentioned(tool))
        ):
            return None
        if not await self._is_own(wishes, tool):
            return None
        if tool.missing({}) not in ([], [thing_parameter(tool)]):
            return Offer([tool]) if self._service.model_reads(question) else [Call(tool.name, {})]
        known = wishes.lookups(tool)
        found = await wishes.mentioned(tool)
        is_one = (found.named or not wishes.names_subject(tool)) and not glossary.has(
            text, "other", "except"
        )
        if known.detail and found.sure and is_one:
            return [known.detail_of(thing) for thing in found.sure[:_SHORTLIST]]
        return [Call((known.listers[0] if tool.missing({}) and known.listers else tool).name, {})]

    def are_concerned(self, question: Question, said: Said) -> bool:
        """Whether an answer could be taken for a report of a deed, or of the thing it touched."""
        writes = [tool for tool in self._registry.tools.values() if tool.writes]
        ran = [step.tool for step in question.steps if step.tool != SEARCH]
        return said.touches_a_write or any(lookups.are_kin(n, t.name) for n in ran for t in writes)

    async def permit(
        self, call: Call, tool: Tool, question: Question, said: Said
    ) -> Call | Done | None:
        return await permit(call, tool, Wishes(self._service, question, said), self.ledger)

    def remember(self, question: Question) -> None:
        lookups.remember(question, self._registry.tools)

    async def _is_own(self, wishes: Wishes, tool: Tool) -> bool:
        """Whether the visitor asks after something of their own, and not about the site."""
        said, known = wishes.said, wishes.lookups(tool)
        text, shown, score = said.request, known.shown(), said.scores[tool.name]
        numbered = cited(text, tool, shown) and (
            shown or wishes.names_subject(tool) or said.act is Act.LOOKUP
        )
        if numbered or said.plainly(Act.LOOKUP) or score >= LIKE_AN_EXAMPLE:
            return True
        pages = await self._registry.find(said.query, wishes.question)
        is_plain = said.plainly(Act.ASK) and not glossary.has(text, "mine")
        if not wishes.question.visitor:  # Signing in is a lot to ask on a guess.
            return (said.act is Act.LOOKUP or score >= CLEAR) and not is_on_subject(pages)
        found = await wishes.mentioned(tool)
        is_named, is_bare = found.named, _only_names(text, tool, found)
        if is_bare and (shown or not pages.sure) and not glossary.has(text, "amount"):
            return True  # "And the massage?"
        if is_plain and is_on_subject(pages):
            return False
        if pages.sure:
            return is_named and not (said.plainly(Act.ASK) or glossary.has(text, "amount"))
        if is_named or said.act is Act.LOOKUP:
            return True
        points = glossary.has(text, "it", "state") or not strange(text, tool)
        points |= len(shown) == 1 and not said.reading.plain
        return bool(shown and points and said.act is Act.ASK) or score >= CLEAR

    async def _asks_for_more(self, question: Question, said: Said) -> bool:
        if said.act in (Act.PERSON, Act.LOOKUP) and said.reading.plain:
            return True
        if max(said.scores.values()) >= SURE and said.act is not Act.AGREE:
            return True
        return said.plainly(Act.ASK) and (await self._registry.find(said.query, question)).sure


def _only_names(text: str, tool: Tool, found: Pick) -> bool:
    """Whether the message names a thing of the visitor's, and says nothing else."""
    return found.named and not says_more(text, tool, found.options)


def _told(question: Question, deed: Deed) -> str:
    return question.say(f"deed.{deed['state']}", action=deed["summary"])
