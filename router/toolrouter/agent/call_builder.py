"""Completing a call without a capable model: items are picked, and other values read or asked."""

import asyncio
import re
from collections.abc import Iterable
from dataclasses import dataclass

from toolrouter.agent import arguments, endings, forms
from toolrouter.agent.identifiers import holds
from toolrouter.agent.items import (
    Item,
    contradicts,
    is_identifier,
    items_in,
    lookup_for,
    ranked,
    takes_same_item,
)
from toolrouter.agent.results import lines_of
from toolrouter.agent.small_model import SmallModel
from toolrouter.agent.toolbox import Toolbox
from toolrouter.conversation import ToolCall, ToolResult
from toolrouter.dates.times import without_times
from toolrouter.events import Call, Choice, Done, Json, Step, leaves
from toolrouter.question import Question
from toolrouter.registry.tool import Tool
from toolrouter.text import content_terms


@dataclass
class Listing:
    """The items that a parameter can take."""

    items: list[Item]
    steps: list[Step]  # The lookups that gave them.
    lookup: Tool | None = None


class CallBuilder:
    """Builds the calls of one question."""

    def __init__(self, question: Question, tools: Toolbox, model: SmallModel) -> None:
        self._question, self._toolbox, self._model = question, tools, model
        self._tools = tools.offered(question)
        self._task = question.conversation.task

    async def complete(self, tool: Tool, args: Json, request: str) -> list[Call] | Done:
        """The whole call, or the ending that asks for what the request does not give."""
        question = self._question
        if tool.needs_visitor and not question.visitor:
            return endings.sign_in(question)
        if invalid := forms.invalid_contacts(tool, args):
            others = {name: value for name, value in args.items() if name not in invalid}
            asked = forms.ask(question, tool, others, invalid[0], str(args[invalid[0]]))
            return endings.led_by(question.say("ask.invalid"), asked)

        listed = [name for name in tool.properties if self.is_listed(tool, name)]
        filled = await asyncio.to_thread(arguments.fill, tool, request, args)
        args = {name: value for name, value in filled.items() if name in args or name not in listed}
        further: list[Json] = []
        for name in [name for name in listed if name not in args]:
            picked = await self._pick(tool, name, args, request)
            if isinstance(picked, Done):
                return picked
            values = [self._value(tool, name, item) for item in picked]
            args |= {name: values[0]} if values else {}
            further = [{name: value} for value in values[1:]] or further
        for name in listed:  # A button's item needs its line too, for the card.
            await self._show_source(tool, name, args.get(name))

        if request and not question.call and self._model.is_available:
            args = await self._with_model(tool, args, request, listed)
        if missing := tool.missing(args):
            is_text = arguments.kind_of(tool, missing[0]) in ("text", "paste")
            return forms.ask(question, tool, args, missing[0], request if is_text else "")
        return [Call(tool.name, args | other) for other in ({}, *further)]

    def is_listed(self, tool: Tool, name: str) -> bool:
        return is_identifier(tool, name) or bool(lookup_for(tool, name, self._tools.values()))

    def users_of(self, lookup: Tool) -> list[Tool]:
        """The tools that act on the items which a lookup lists."""
        return [
            tool
            for tool in self._tools.values()
            if any(lookup_for(tool, name, [lookup]) for name in tool.properties)
            and any(lookup_for(tool, n, self._tools.values()) is lookup for n in tool.properties)
        ]

    async def named_items(self, tool: Tool, name: str, text: str, args: Json) -> list[Item]:
        """The items that a text names, by their identifier or their label."""
        listing = await self.listing(tool, name, text)
        if typed := _typed_items(listing.items, text):
            return typed
        return (await asyncio.to_thread(self._rank, tool, name, listing, text, args))[1]

    async def revise(self, call: ToolCall, message: str) -> Json | None:
        """The call's arguments with the other values that a message gives. None if it gives none.

        An argument for which it gives several is left out, to be asked for.
        """
        tool, args = self._tools[call.tool], dict(call.args)
        for name in tool.properties:
            if self.is_listed(tool, name):
                others = {key: value for key, value in call.args.items() if key != name}
                items = await self.named_items(tool, name, message, others)
                values = [self._value(tool, name, item) for item in items]
            elif arguments.kind_of(tool, name) != "message":
                values = await asyncio.to_thread(arguments.values_in, message, tool, name)
            else:
                continue
            values = [value for value in values if value not in call.args.values()]
            if len(values) == 1:
                args[name] = values[0]
            elif values:
                args.pop(name, None)
        return args if args != call.args else None

    async def listing(self, tool: Tool, name: str, request: str) -> Listing:
        """What a lookup lists now, and what other calls have shown."""
        question = self._question
        lookup = lookup_for(tool, name, self._tools.values())
        steps: list[Step] = []
        if lookup and (question.visitor or not lookup.needs_visitor):
            wanted = await asyncio.to_thread(arguments.fill, lookup, request, {})
            shown = [r.args for r in self._recent_results() if r.tool == lookup.name and r.ok]
            tries = [args for args in (wanted, *shown[-1:], {}) if not lookup.missing(args)]
            calls = {(call := Call(lookup.name, args)).key: call for args in tries}
            steps = [await self._toolbox.peek(call, question) for call in calls.values()]
        texts = [step.whole_text for step in steps if step.found]
        items = [
            item for text in texts for item in await asyncio.to_thread(items_in, text, tool, name)
        ]
        if not steps:
            items = list(self._items_seen(tool, name))
        return Listing(list({item.id: item for item in items}.values()), steps, lookup)

    async def _pick(self, tool: Tool, name: str, args: Json, request: str) -> list[Item] | Done:
        """The items that are surely meant, or the ending that offers them all."""
        question = self._question
        listing = await self.listing(tool, name, request)
        order, named = await asyncio.to_thread(self._rank, tool, name, listing, request, args)
        if typed := _typed_items(listing.items, request):
            return typed
        if unlisted := self._unlisted_identifier(tool, name, listing, request, args):
            return await self._looked_up(tool, name, unlisted)
        is_fixed = self._is_fixed_in_time(tool, name, listing)
        if len(named) == 1 and (is_fixed or not contradicts(named[0], request)):
            return named
        if name not in tool.missing(args):
            return []
        shown = [item for item in order if item.id in question.conversation.focus]
        if len(shown) == 1 and not named and (is_fixed or not contradicts(shown[0], request)):
            return shown
        if order:
            return self._offer(tool, name, args, [*named, *order], listing)
        if listing.lookup and not listing.steps:  # The lookup needs an argument of its own.
            asked = await self.complete(listing.lookup, {}, request)
            self._task.goal = ToolCall(tool.name, args)
            return asked if isinstance(asked, Done) else await self._after(asked, tool, name, args)
        if not listing.steps or not is_identifier(tool, name):
            return []
        (step,) = self._toolbox.show(listing.steps[-1:], question, trusted=True)
        if not step.ok:
            return endings.failed(question, step)
        return endings.led_by(step.text, forms.ask(question, tool, args, name))

    async def _after(
        self, calls: list[Call], tool: Tool, name: str, args: Json
    ) -> list[Item] | Done:
        """Pick from a lookup whose arguments a model has filled in."""
        self._task.goal = None
        await self._toolbox.run(calls[:1], self._question)
        return await self._pick(tool, name, args, self._task.request)

    def _offer(
        self, tool: Tool, name: str, args: Json, items: list[Item], listing: Listing
    ) -> Done:
        question, items = self._question, list(dict.fromkeys(items))
        self._toolbox.show([step for step in listing.steps if step.found], question, trusted=True)
        self._task.unfinished, self._task.asked = ToolCall(tool.name, args), name
        choices = [
            Choice(
                label=item.label, tool=tool.name, args=args | {name: self._value(tool, name, item)}
            )
            for item in items[: forms.MAX_CHOICES]
        ]
        action = forms.action_label(tool, question)
        text = question.say("ask.item", action=action)
        if len(items) > len(choices):
            text += "\n\n" + question.say("ask.narrow", count=len(items) - len(choices))
        return Done(text, "clarify", choices=choices)

    def _rank(
        self, tool: Tool, name: str, listing: Listing, text: str, args: Json
    ) -> tuple[list[Item], list[Item]]:
        use_times = not self._is_fixed_in_time(tool, name, listing)
        return ranked(listing.items, text, f"{tool.name} {tool.description}", use_times)

    def _is_fixed_in_time(self, tool: Tool, name: str, listing: Listing) -> bool:
        """Whether a day in the request is likelier meant for another argument.

        In "move my class to Monday", Monday is the new day, and says nothing of the class.
        """
        if not (listing.lookup and listing.lookup.needs_visitor):
            return False
        others = [other for other in tool.properties if other != name]
        return any(
            arguments.kind_of(tool, other) in ("date", "time", "date-time")
            or self.is_listed(tool, other)
            for other in others
        )

    def _unlisted_identifier(
        self, tool: Tool, name: str, listing: Listing, request: str, args: Json
    ) -> str:
        """A typed identifier that no list has. Lists may be cut, or may not exist."""
        if not is_identifier(tool, name):
            return ""
        typed = [str(value) for value in arguments.values_in(request, tool, name)]
        typed = [code for code in typed if code not in map(str, args.values())]
        if listing.items:
            shapes = {re.sub(r"\d", "9", item.id.casefold()) for item in listing.items}
            typed = [code for code in typed if re.sub(r"\d", "9", code.casefold()) in shapes]
        return typed[0] if len(typed) == 1 else ""

    async def _looked_up(self, tool: Tool, name: str, id: str) -> list[Item] | Done:
        """Before a card, ask a tool that reads one such item whether it exists."""
        for other in self._tools.values() if tool.writes else ():
            needed = other.missing({})
            is_read = not (other.writes or other.sensitive)
            if is_read and len(needed) == 1 and takes_same_item(tool, name, other, needed[0]):
                (step,) = await self._toolbox.run(
                    [Call(other.name, {needed[0]: id})], self._question
                )
                if step.fault == "refused":
                    return endings.failed(self._question, step)
                break
        return [Item(id, id)]

    async def _show_source(self, tool: Tool, name: str, value: object) -> None:
        """Show the lookup that gave a value, which makes it evidence for the guard."""
        lookup = lookup_for(tool, name, self._tools.values())
        for step in list(self._question.ran.values()) if lookup and value is not None else ():
            if step.tool == lookup.name and any(
                holds(step.whole_text, str(v)) for _, v in leaves(value)
            ):
                self._toolbox.show([step], self._question, trusted=True)
                return

    async def _with_model(self, tool: Tool, args: Json, request: str, listed: list[str]) -> Json:
        """The arguments, with those that the model finds in the request. It may invent none."""
        wanted = [name for name in tool.missing(args) if name not in (*listed, *tool.pasted)]
        if not wanted:
            return args
        decision = await self._model.decide([tool])
        if not isinstance(decision, list) or decision[0].tool != tool.name or decision[0].cut:
            return args
        found = {
            name: fitted
            for name, value in decision[0].args.items()
            if name in tool.properties and name not in (*listed, *tool.pasted)
            if (fitted := arguments.fitted(tool, name, value)) is not None
            if _is_from(request, tool, name, fitted)
        }
        return found | args

    def _recent_results(self) -> list[ToolResult]:
        last_turn = self._question.conversation.turns[-1:]
        return [*(result for turn in last_turn for result in turn.results), *self._question.results]

    def _items_seen(self, tool: Tool, name: str) -> Iterable[Item]:
        """The items that earlier calls were about, the latest first."""
        for result in reversed(self._question.conversation.results):
            other = self._tools.get(result.tool)
            for key, value in result.args.items() if other and result.evidence else ():
                if takes_same_item(tool, name, other, key):
                    yield Item(str(value), next(iter(lines_of(result.text)), str(value))[:200])

    @staticmethod
    def _value(tool: Tool, name: str, item: Item) -> object:
        value = arguments.fitted(tool, name, item.id)
        return item.id if value is None else value


def _typed_items(items: list[Item], text: str) -> list[Item]:
    """The items whose identifier stands in the text. A small number may be a date or a count."""
    typed = [item for item in items if holds(text, item.id)]
    small = [item for item in typed if item.id.isdigit() and len(item.id) < 3]
    if small and len(re.findall(r"\d+", without_times(text))) != len(small):
        return [item for item in typed if item not in small]
    return typed


def _is_from(request: str, tool: Tool, name: str, value: object) -> bool:
    """Whether a small model took the value from the request."""
    kind, text = arguments.kind_of(tool, name), " ".join(str(leaf) for _, leaf in leaves(value))
    if kind in ("contact", "date", "time", "date-time"):
        return value in arguments.values_in(request, tool, name)
    if kind == "choice":
        return not tool.writes  # The grammar found none, so it can only be a synonym or a guess.
    if not arguments.has_only_given_numbers(value, request):
        return False
    # A public lookup may be given a translation, such as "mile" for 英里.
    is_quoted = set(content_terms(text)) <= set(content_terms(request))
    return is_quoted or not tool.is_guarded
