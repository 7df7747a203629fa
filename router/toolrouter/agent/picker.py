"""Finding the items that a parameter can take, and those of them that a message means."""

import asyncio
from dataclasses import dataclass, field

from toolrouter.agent import arguments, items
from toolrouter.agent.identifiers import codes_in
from toolrouter.agent.items import Item
from toolrouter.agent.lookups import identify_same_kind, is_identifier
from toolrouter.agent.results import lines_of
from toolrouter.agent.toolbox import Toolbox
from toolrouter.events import Call, Json, Step
from toolrouter.question import Question
from toolrouter.tools.tool import Tool


@dataclass
class Pick:
    items: list[Item] = field(default_factory=list)  # All of them, the likeliest first.
    named: list[Item] = field(default_factory=list)  # Those that the message fits best.
    sure: list[Item] = field(default_factory=list)  # Those that need no button.
    matched: dict[Item, frozenset[str]] = field(default_factory=dict)  # What names each of `named`.
    steps: list[Step] = field(default_factory=list)  # The lookups that listed them.


class ItemPicker:
    def __init__(self, question: Question, toolbox: Toolbox) -> None:
        self._question, self._toolbox = question, toolbox
        self._lookups = toolbox.lookups(question)
        self._labels: dict[str, str] = {}  # Of every item listed so far, by its identifier.

    async def pick(self, tool: Tool, name: str, message: str, other_args: Json) -> Pick:
        """Match the message to the items that a parameter can take, given the `other_args`."""
        steps = await self._look_up(tool, name, message)
        return await asyncio.to_thread(self._pick, tool, name, message, other_args, steps)

    def label_of(self, value: object) -> str:
        """The line of an item that has been listed, or else an empty text."""
        return self._labels.get(str(value), "")

    async def is_mentioned(self, tool: Tool, name: str, include_focus: bool) -> bool:
        """Whether the message names an item. With `include_focus`, one just shown counts too."""
        steps = await self._look_up(tool, name, "")
        listed = await asyncio.to_thread(self._items, tool, name, steps)
        if include_focus and any(item.id in self._question.conversation.focus for item in listed):
            return True
        return await asyncio.to_thread(items.are_mentioned, listed, self._question.text[:1000])

    async def _look_up(self, tool: Tool, name: str, message: str) -> list[Step]:
        """Run the lookup with the message's values, with its last arguments, and with none."""
        question, lookup = self._question, self._lookups.find(tool, name)
        if not lookup or (lookup.needs_visitor and not question.visitor):
            return []
        narrowed = await asyncio.to_thread(arguments.fill, lookup, message, {}) if message else {}
        recent = [result for turn in question.conversation.turns[-1:] for result in turn.results]
        shown = [
            result.args
            for result in (*recent, *question.results)
            if result.tool == lookup.name and result.ok
        ]
        calls = [Call(lookup.name, args) for args in (narrowed, *shown[-1:], {})]
        calls = list({call.key: call for call in calls if not lookup.missing(call.args)}.values())
        # The whole list comes last, so that the items which were just shown come first.
        calls.sort(key=lambda call: not call.args)
        return list(await asyncio.gather(*(self._toolbox.peek(call, question) for call in calls)))

    def _items(self, tool: Tool, name: str, steps: list[Step]) -> list[Item]:
        found = [
            item
            for step in steps
            if step.found
            for item in items.parse(step.whole_text, tool, name)
        ]
        if not steps:
            found = self._items_of_earlier_calls(tool, name)
        unique: dict[str, Item] = {}
        for item in found:
            unique.setdefault(item.id, item)
        self._labels |= {item.id: item.label for item in unique.values()}
        return list(unique.values())

    def _items_of_earlier_calls(self, tool: Tool, name: str) -> list[Item]:
        """The items that the conversation has looked up, the latest first."""
        offered, found = self._toolbox.offered(self._question), []
        for result in reversed(self._question.conversation.results):
            if result.evidence and result.tool in offered:
                for key, value in result.args.items():
                    if identify_same_kind(tool, name, offered[result.tool], key):
                        lines = lines_of(result.text) or [str(value)]
                        found.append(Item(str(value), lines[0][:200]))
        return found

    def _pick(
        self, tool: Tool, name: str, message: str, other_args: Json, steps: list[Step]
    ) -> Pick:
        listed = self._items(tool, name, steps)
        clues = items.features(message, is_message=True)
        clues -= items.features(f"{tool.name} {tool.description}")
        # In an example with an identifier, the other words describe the request and not the item.
        # With "Has order 7 shipped?" as an example, "shipped" does not pick the shipped order.
        clues -= items.features(" ".join(filter(codes_in, tool.examples)))
        times = {feature for feature in clues if items.is_time(feature)}
        ranked = items.by_overlap(listed, clues)
        if self._has_other_time(tool, name):
            clues -= times  # In "move my class to Monday", Monday says nothing of the class.
        else:  # And in "move Monday's class", it says nothing of the new time.
            already_picked = items.features(" ".join(map(self.label_of, other_args.values())))
            clues -= times & {feature for feature in already_picked if feature.startswith("day ")}
        best = items.best_matches(listed, clues)
        named = [item for item in best if not items.contradicts(item, clues)]
        pick = Pick(list(dict.fromkeys([*named, *ranked])), named, steps=steps)
        pick.matched = {item: clues & items.features(item.label) for item in named}

        in_focus = [item for item in listed if item.id in self._question.conversation.focus]
        likeliest = named or in_focus
        if typed := items.typed_in(message, listed) or self._unlisted(tool, name, message, listed):
            taken = set(map(str, other_args.values()))
            pick.sure = pick.named = [item for item in typed if item.id not in taken]
        elif len(likeliest) == 1 and not items.contradicts(likeliest[0], clues):
            pick.sure = likeliest
        if tool.sensitive and not tool.writes:
            # No card will show the choice, so the one item must have every word of the message.
            has_other_words = any(clues - times - items.features(item.label) for item in pick.sure)
            if has_other_words or len(pick.sure) > 1 or not (clues or times):
                pick.sure = []
        return pick

    def _has_other_time(self, tool: Tool, name: str) -> bool:
        """Whether this is the visitor's own item, and a day may be meant for another argument."""
        lookup = self._lookups.find(tool, name)
        return bool(lookup and (lookup.needs_visitor or lookup.personal)) and any(
            arguments.kind_of(tool, other) in ("date", "time", "date-time", "message")
            or self._lookups.takes_item(tool, other)
            for other in tool.properties
            if other != name
        )

    def _unlisted(self, tool: Tool, name: str, message: str, listed: list[Item]) -> list[Item]:
        """A typed identifier that no list has. A list may be cut short, or may not exist."""
        typed = arguments.values_in(message, tool, name) if is_identifier(tool, name) else []
        shapes = {items.shape_of(item.id) for item in listed}
        fitting = [
            Item(code, "")
            for code in map(str, typed)
            if not shapes or items.shape_of(code) in shapes
        ]
        return fitting if len(fitting) == 1 else []
