"""Completing a call without a capable model: items are picked, and other values read or asked."""

import asyncio
import re

from toolrouter.agent import arguments, endings, forms
from toolrouter.agent.cards import tool_label
from toolrouter.agent.identifiers import contains_token
from toolrouter.agent.intents import Intent
from toolrouter.agent.items import Item, features, is_time, shape_of
from toolrouter.agent.lookups import is_identifier
from toolrouter.agent.loop import Decision
from toolrouter.agent.picker import ItemPicker, Pick
from toolrouter.agent.small_model import SmallModel
from toolrouter.agent.toolbox import Toolbox
from toolrouter.conversation import ToolCall
from toolrouter.events import Call, Choice, Done, Json, leaves
from toolrouter.language.dates.grammar import time_phrases
from toolrouter.question import Question
from toolrouter.tools.tool import Tool

_SHORT_REPLY_CHARS = 40


class CallBuilder:
    def __init__(
        self, question: Question, toolbox: Toolbox, picker: ItemPicker, model: SmallModel
    ) -> None:
        self._question, self._toolbox, self._picker, self._model = question, toolbox, picker, model
        self._lookups = toolbox.lookups(question)
        self._task = question.conversation.task

    async def complete(self, tool: Tool, args: Json, request: str) -> Decision:
        """The whole call, or the ending that asks for what the request does not give.

        A request with several identifiers gives a call for each.
        """
        question = self._question
        if tool.needs_visitor and not question.visitor:
            return endings.sign_in(question)
        for name in forms.invalid_contacts(tool, args):
            others = {key: value for key, value in args.items() if key != name}
            asked = forms.ask(question, tool, others, name, str(args[name]))
            return endings.led_by(question.say("ask.invalid"), asked)

        item_names = [name for name in tool.properties if self._lookups.takes_item(tool, name)]
        uses_model = bool(request) and not question.call and self._model.is_available
        queries = [name for name in tool.properties if arguments.is_site_query(tool, name)]
        skipped = [*item_names, *(queries if uses_model else ())]
        args = await asyncio.to_thread(arguments.fill, tool, request, args, skipped)
        further_items: list[Json] = []  # Each gets a call of its own.
        for name in item_names:
            if name in args:
                continue
            values = await self._pick(tool, name, args, request)
            if isinstance(values, Done):
                return values
            if values:
                args[name] = values[0]
                further_items = [{name: value} for value in values[1:]] or further_items

        wanted = [name for name in tool.missing(args) if name not in (*item_names, *tool.pasted)]
        if wanted and uses_model:
            found = await self._from_model(tool, request, item_names)
            whole_message_args = dict.fromkeys(set(queries) & set(wanted), request)
            args = whole_message_args | found | args
        if missing := tool.missing(args):
            is_only_text = [arguments.kind_of(tool, name) for name in tool.properties] == ["text"]
            prefills = missing[0] in tool.pasted or is_only_text
            return forms.ask(question, tool, args, missing[0], request if prefills else "")
        return [Call(tool.name, args | item) for item in ({}, *further_items)]

    async def with_reply(self, tool: Tool, args: Json, name: str, intent: Intent) -> Json | None:
        """Add the reply as the argument that we asked for. None if it is no reply to that."""
        text, kind = self._question.text, arguments.kind_of(tool, name)
        is_one_word = len(text.split()) == 1 and text.isascii() and intent is Intent.OTHER
        if tool.spec(name).get("type") == "boolean":
            is_reply = intent in (Intent.YES, Intent.NO)
            return args | {name: intent is Intent.YES} if is_reply else None
        if self._lookups.takes_item(tool, name):
            pick = await self._picker.pick(tool, name, text, args)
            gives_time = self._question.is_brief and any(map(is_time, features(text, True)))
            if pick.named or (pick.items and gives_time):
                self._task.request = text  # `complete` picks the item from this.
                return args
            return args | {name: text.strip()} if is_one_word and not pick.items else None
        if intent is Intent.NO and len(text) < _SHORT_REPLY_CHARS and "@" not in text:
            return None
        if tool.spec(name).get("type") == "array" and not self._question.is_asking:
            values = arguments.coerce(tool, name, re.split(r"\s*[,，、\n]\s*", text.strip()))
            return args | {name: values} if values else None
        if kind in ("text", "message"):
            if self._question.is_asking:
                return None
            if name not in args:
                return args | {name: text.strip()}
            # The tool has the message and asked for a time. A longer reply is a new request.
            words = [feature for feature in features(text) if not is_time(feature)]
            is_addition = len(words) <= 1 and bool(time_phrases(text) or re.search(r"\d", text))
            return args | {name: f"{args[name]}\n{text}"} if is_addition else None
        values = await asyncio.to_thread(arguments.values_in, text, tool, name)
        if not values and kind == "contact" and ("@" in text or is_one_word):
            values = [text.strip()]  # `complete` refuses it, as it would from a form.
        return args | {name: values[0]} if len(values) == 1 else None

    async def revised(self, tool: Tool, args: Json) -> Json | None:
        """Replace arguments with the new values in the message. None if it has none.

        An argument with several new values is removed, so that the visitor is asked for it.
        """
        message, revised = self._question.text, dict(args)
        for name in tool.properties:
            if self._lookups.takes_item(tool, name):
                others = {key: value for key, value in args.items() if key != name}
                pick = await self._picker.pick(tool, name, message, others)
                # An item that matches the same words as the current one is no correction.
                current = [
                    words for item, words in pick.matched.items() if item.id == str(args.get(name))
                ]
                named = [item for item in pick.named if pick.matched.get(item) not in current]
                # Nor is a bare "3" after a card for S-12, unless a list has such an item.
                shape = shape_of(str(args.get(name)))
                named = [item for item in named if item.label or shape_of(item.id) == shape]
                values = [_value(tool, name, item) for item in named]
                self._show_source(pick, values[:1])
            elif arguments.kind_of(tool, name) == "message":
                continue
            else:
                values = await asyncio.to_thread(arguments.values_in, message, tool, name)
            values = [value for value in values if value not in args.values()]
            if len(values) == 1:
                revised[name] = values[0]
            elif values:
                revised.pop(name, None)
        return revised if revised != args else None

    def is_only_correction(self, message: str, tool: Tool, old: Json, new: Json) -> bool:
        """Whether the message gives a new address, or has only the tool's and the values' words."""
        changed = [name for name in new if new[name] != old.get(name)]
        if all(forms.takes_contact(tool, name) for name in changed):
            return True
        texts = [tool.name, tool.description, *tool.properties]
        for value in (*old.values(), *new.values()):
            texts += [str(value), self._picker.label_of(value)]
        unexplained = features(message, True) - features(" ".join(texts))
        return all(map(is_time, unexplained))

    async def _pick(self, tool: Tool, name: str, args: Json, request: str) -> list[object] | Done:
        """The values that are surely meant, or the ending that offers every item."""
        question = self._question
        pick = await self._picker.pick(tool, name, request, args)
        if pick.sure:
            values = [_value(tool, name, item) for item in pick.sure]
            # A typed identifier is evidence by itself, but a card quotes its line in the list.
            need_source = [v for v in values if tool.writes or not contains_token(request, str(v))]
            self._show_source(pick, need_source)
            is_unlisted = not pick.sure[0].label
            if tool.writes and is_unlisted:
                return await self._refusal(tool, name, values[0]) or values
            return values
        if name not in tool.missing(args):
            return []
        if pick.items:
            return self._offer(tool, name, args, pick)
        lookup = self._lookups.find(tool, name)
        if lookup and (needed := lookup.missing({})):  # The lookup needs an argument of its own.
            calls = await self.complete(lookup, {}, request)
            # The picker ran what code could fill in, so a new call has a small model's arguments.
            if isinstance(calls, list) and calls[0].key not in question.ran:
                await self._toolbox.run(calls[:1], question)
                return await self._pick(tool, name, args, request)
            self._task.goal = ToolCall(tool.name, args)
            if isinstance(calls, Done):
                return calls
            return forms.ask(question, lookup, calls[0].args, needed[0])  # It found nothing.
        if not (pick.steps and is_identifier(tool, name)):
            return []
        (step,) = self._toolbox.show(pick.steps[-1:], question, trusted=True)
        if not step.ok:
            return endings.failed(question, step)
        if tool.personal and step.result.final:  # It says that there are none.
            return endings.quoted([step])
        # No line could be read as an item: the list is empty, or is worded in some other way.
        return endings.led_by(endings.quoted([step]).text, forms.ask(question, tool, args, name))

    def _offer(self, tool: Tool, name: str, args: Json, pick: Pick) -> Done:
        question = self._question
        self._toolbox.show([step for step in pick.steps if step.found], question, trusted=True)
        self._task.unfinished, self._task.asked = ToolCall(tool.name, args), name
        choices = [
            Choice(label=item.label, tool=tool.name, args=args | {name: _value(tool, name, item)})
            for item in pick.items[: forms.MAX_CHOICES]
        ]
        text = question.say("ask.item", action=tool_label(tool, question))
        if hidden := len(pick.items) - len(choices):
            text += "\n\n" + question.say("ask.narrow", count=hidden)
        return Done(text, "clarify", choices=choices)

    def _show_source(self, pick: Pick, values: list[object]) -> None:
        """Show the lookup that gave the values, which makes it evidence for the guard."""
        for _, value in leaves(values):
            steps = [step for step in pick.steps if contains_token(step.whole_text, str(value))]
            self._toolbox.show(steps[:1], self._question, trusted=True)

    async def _refusal(self, tool: Tool, name: str, value: object) -> Done | None:
        """Before a card, ask a tool that reads one such item whether it exists."""
        if not (detail := self._lookups.detail_for(tool, name)):
            return None
        call = Call(detail.name, {detail.missing({})[0]: value})
        (step,) = await self._toolbox.run([call], self._question)
        return endings.failed(self._question, step) if step.fault == "refused" else None

    async def _from_model(self, tool: Tool, request: str, item_names: list[str]) -> Json:
        """The arguments that a small model finds in the request. It may invent none."""
        decision = await self._model.decide([tool])
        if not isinstance(decision, list) or decision[0].tool != tool.name or decision[0].cut:
            return {}
        args = {}
        for name, given in decision[0].args.items():
            if name in tool.properties and name not in (*item_names, *tool.pasted):
                value = arguments.coerce(tool, name, given)
                if value is not None and arguments.is_taken_from(request, tool, name, value):
                    args[name] = value
        return args


def _value(tool: Tool, name: str, item: Item) -> object:
    value = arguments.coerce(tool, name, item.id)
    return item.id if value is None else value
