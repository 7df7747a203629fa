"""Completing a call without a capable model: items are picked, and other values read or asked."""

import asyncio
import re
from dataclasses import replace

from toolrouter.agent import arguments, endings, forms
from toolrouter.agent.cards import tool_choice
from toolrouter.agent.identifiers import holds
from toolrouter.agent.intents import Intent
from toolrouter.agent.items import Item, features, is_time
from toolrouter.agent.lookups import is_identifier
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
    """Builds the calls of one question."""

    def __init__(
        self, question: Question, toolbox: Toolbox, picker: ItemPicker, model: SmallModel
    ) -> None:
        self._question, self._toolbox, self._picker, self._model = question, toolbox, picker, model
        self._lookups = toolbox.lookups(question)
        self._task = question.conversation.task

    async def complete(self, tool: Tool, args: Json, request: str) -> list[Call] | Done:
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
        further: list[Json] = []
        for name in item_names:
            if name in args:
                continue
            values = await self._pick(tool, name, args, request)
            if isinstance(values, Done):
                return values
            if values:
                args[name] = values[0]
                further = [{name: value} for value in values[1:]] or further

        wanted = [name for name in tool.missing(args) if name not in (*item_names, *tool.pasted)]
        if wanted and uses_model:
            found = await self._from_model(tool, request, item_names)
            args = dict.fromkeys(set(queries) & set(wanted), request) | found | args
        for name in tool.missing(args):
            texts = [n for n in tool.missing(args) if arguments.kind_of(tool, n) == "text"]
            takes_request = name in tool.pasted or texts == [name]
            return forms.ask(question, tool, args, name, request if takes_request else "")
        return [Call(tool.name, args | other) for other in ({}, *further)]

    async def with_reply(self, tool: Tool, args: Json, name: str, intent: Intent) -> Json | None:
        """The arguments with the one that we asked for. None if the visitor has moved on."""
        text, kind = self._question.text, arguments.kind_of(tool, name)
        is_one_word = len(text.split()) == 1 and text.isascii() and intent is Intent.OTHER
        if tool.spec(name).get("type") == "boolean":
            is_reply = intent in (Intent.YES, Intent.NO)
            return args | {name: intent is Intent.YES} if is_reply else None
        if self._lookups.takes_item(tool, name):
            pick = await self._picker.pick(tool, name, text, args)
            gives_time = self._question.is_brief and any(map(is_time, features(text, True)))
            if pick.named or (pick.items and gives_time):
                self._task.request = text
                return args
            return args | {name: text.strip()} if is_one_word and not pick.items else None
        if intent is Intent.NO and len(text) < _SHORT_REPLY_CHARS and "@" not in text:
            return None
        if tool.spec(name).get("type") == "array" and not self._question.is_asking:
            values = arguments.fitted(tool, name, re.split(r"\s*[,，、\n]\s*", text.strip()))
            return args | {name: values} if values else None
        if kind in ("text", "message"):
            if self._question.is_asking:
                return None
            if name not in args:
                return args | {name: text.strip()}
            # The tool asked for the time of a reminder. More than that is a new request.
            words = [feature for feature in features(text) if not is_time(feature)]
            is_addition = len(words) <= 1 and bool(time_phrases(text) or re.search(r"\d", text))
            return args | {name: f"{args[name]}\n{text}"} if is_addition else None
        values = await asyncio.to_thread(arguments.values_in, text, tool, name)
        if not values and kind == "contact" and ("@" in text or is_one_word):
            values = [text.strip()]  # `complete` refuses it, as it would from a form.
        return args | {name: values[0]} if len(values) == 1 else None

    async def revised(self, tool: Tool, args: Json) -> Json | None:
        """The arguments with the other values that the message gives. None if it gives none.

        One for which it gives several is left out, to be asked for.
        """
        message, revised = self._question.text, dict(args)
        for name in tool.properties:
            if self._lookups.takes_item(tool, name):
                others = {key: value for key, value in args.items() if key != name}
                pick = await self._picker.pick(tool, name, message, others)
                # Words that fit the present item just as well name no other.
                kept = [m for item, m in pick.matched.items() if item.id == str(args.get(name))]
                named = [item for item in pick.named if pick.matched.get(item) not in kept]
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
        return all(map(is_time, features(message, True) - features(" ".join(texts))))

    async def _pick(self, tool: Tool, name: str, args: Json, request: str) -> list[object] | Done:
        """The values that are surely meant, or the ending that offers every item."""
        question = self._question
        pick = await self._picker.pick(tool, name, request, args)
        if pick.sure:
            values = [_value(tool, name, item) for item in pick.sure]
            # A typed identifier needs its source only for the line on a card.
            self._show_source(
                pick, [v for v in values if tool.writes or not holds(request, str(v))]
            )
            is_unlisted = tool.writes and not pick.sure[0].label
            return (is_unlisted and await self._refusal(tool, name, values[0])) or values
        if name not in tool.missing(args):
            return []
        if pick.items:
            return self._offer(tool, name, args, pick)
        lookup = self._lookups.find(tool, name)
        if lookup and (needed := lookup.missing({})):  # The lookup needs an argument of its own.
            calls = await self.complete(lookup, {}, request)
            if isinstance(calls, list) and calls[0].key not in question.ran:  # A model filled it.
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
        text = question.say("ask.item", action=tool_choice(tool, {}, question)["label"])
        if hidden := len(pick.items) - len(choices):
            text += "\n\n" + question.say("ask.narrow", count=hidden)
        return Done(text, "clarify", choices=choices)

    def _show_source(self, pick: Pick, values: list[object]) -> None:
        """Show the lookup that gave the values, which makes it evidence for the guard."""
        for _, value in leaves(values):
            steps = [step for step in pick.steps if holds(step.whole_text, str(value))]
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
        if not isinstance(decision, list) or replace(decision[0], args={}) != Call(tool.name, {}):
            return {}
        args = {}
        for name, given in {} if decision[0].cut else decision[0].args.items():
            if name in tool.properties and name not in (*item_names, *tool.pasted):
                value = arguments.fitted(tool, name, given)
                if value is not None and arguments.is_from(request, tool, name, value):
                    args[name] = value
        return args


def _value(tool: Tool, name: str, item: Item) -> object:
    value = arguments.fitted(tool, name, item.id)
    return item.id if value is None else value
