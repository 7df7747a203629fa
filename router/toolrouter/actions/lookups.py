"""Finding a visitor's things, with the tools that read what a write would change."""

from itertools import groupby

from toolrouter import glossary
from toolrouter.actions.things import Thing, cited, thing_parameter, things_in
from toolrouter.arguments.identifiers import key_of, keys_in
from toolrouter.events import Call, Json, Step
from toolrouter.question import Lookup, Question
from toolrouter.registry import SEARCH, Registry
from toolrouter.registry.tool import Tool

_KEPT = 5


class Lookups:
    """What can be known of one tool's things, for one question."""

    def __init__(self, registry: Registry, question: Question, tool: Tool) -> None:
        self._registry, self._question, self._tool = registry, question, tool
        self._kin = {
            name: each
            for name, each in registry.offered(question.reach).items()
            if are_kin(name, tool.name)
        }
        reads = [each for each in self._kin.values() if not each.writes and each.name != SEARCH]
        reads = [each for each in reads if question.visitor or not each.needs_visitor]
        self.listers = [each for each in reads if each.needs_visitor and not each.missing({})][:2]
        single = (each for each in reads if each.missing({}) == [thing_parameter(each)])
        self.detail = next(single, None)

    def shown(self) -> list[Thing]:
        """The things last before the visitor's eyes."""
        last = [each for each in seen(self._question) if each["tool"] in self._kin][-1:]
        return [thing for each in last for thing in self._in(each)]

    async def every(self) -> list[Thing]:
        """As they are now if a tool lists them, and otherwise as tools have shown them."""
        steps = [await self._peek(Call(each.name, {})) for each in self.listers]
        listed = [
            t for step in steps if step.found for t in things_in(step.result.text, self._tool)
        ]
        earlier = [each for each in seen(self._question) if each["tool"] in self._kin]
        known = listed + [thing for each in earlier[::-1] for thing in self._in(each)]
        return list(dict.fromkeys(known))

    async def described(self, thing: Thing) -> Thing | Step:
        """The thing with its present state, or the step that says there is no such thing."""
        if not self.detail or (thing.line and self.listers):
            return thing
        step = await self._peek(self.detail_of(thing))
        if step.fault == "refused":
            return step
        return Thing(thing.id, step.result.text.strip()[:300]) if step.found else thing

    def detail_of(self, thing: Thing) -> Call:
        assert self.detail
        return Call(self.detail.name, {self.detail.missing({})[0]: thing.id}, "visitor")

    def _in(self, lookup: Lookup) -> list[Thing]:
        tool, text = self._kin[lookup["tool"]], lookup["text"]
        if text and (asked := lookup["args"].get(thing_parameter(tool) or "")):
            return [Thing(str(asked), text)]
        return things_in(text, self._tool)

    async def _peek(self, call: Call) -> Step:
        """A read that the visitor is not shown. It runs once for a question, however many ask."""
        peeked, key = self._question.peeked, call.key
        if key not in peeked:
            peeked[key] = await self._registry.run(call, self._question)
            self._question.note("lookup", tool=call.tool, ok=peeked[key].ok)
        return peeked[key]


def are_kin(one: str, other: str) -> bool:
    """Whether two tools are about the same kind of thing, going by their names."""
    return one == other or not set(glossary.subjects(one)).isdisjoint(glossary.subjects(other))


def seen(question: Question) -> list[Lookup]:
    """What tools have shown lately. A failure has no text, so that "it" then means nothing."""
    steps = [s for s in question.steps if s.tool != SEARCH and (s.ok or s.fault == "refused")]
    now = []
    for tool, group in groupby(steps, lambda step: step.tool):
        first, *more = group
        text = "\n".join(step.result.text[:4000] for step in (first, *more) if step.ok)
        now.append(Lookup(tool=tool, args={} if more else first.args, text=text))
    return [*question.notes.get("lookups", ()), *now][-_KEPT:]


def show(question: Question, tool: Tool, things: list[Thing], args: Json) -> None:
    """Note that a card or a question puts these things before the visitor."""
    text = "\n".join(each.line or each.id for each in things)
    question.pointed_at = {"tool": tool.name, "args": args, "text": text}


def remember(question: Question, tools: dict[str, Tool]) -> None:
    """Keep what was shown with the conversation, for a later "cancel it"."""
    lookups = [each for each in seen(question) if each["tool"] in tools]
    if question.pointed_at:
        lookups.append(question.pointed_at)
    elif lookups and lookups == question.notes.get("lookups"):
        last = lookups[-1]
        others = {key_of(each.text) for each in cited(question.text[:1000], tools[last["tool"]])}
        # The visitor has turned to another thing, or to the pages.
        if question.steps or others - keys_in([last["text"], last["args"]]):
            lookups.append({"tool": last["tool"], "args": {}, "text": ""})
    if lookups:
        question.notes["lookups"] = lookups[-_KEPT:]
