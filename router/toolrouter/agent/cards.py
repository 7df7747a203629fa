"""How a call is put to the visitor: as a card, or as a button."""

import logging
import re
from typing import Any

import orjson

from toolrouter.agent import items
from toolrouter.agent.identifiers import contains_token, fold, identifiers_in, is_contact
from toolrouter.agent.lookups import Lookups
from toolrouter.agent.trust import Evidence
from toolrouter.conversation import ToolCall
from toolrouter.events import Card, Choice, Done, Json
from toolrouter.language.detection import language_of, primary
from toolrouter.question import Question
from toolrouter.tools.tool import Tool

_LABEL_CHARS = 40
_MAX_OPTIONS = 4
log = logging.getLogger(__name__)


def card_for(
    tool: Tool, args: Json, question: Question, lookups: Lookups, id: str, expires: float
) -> Done:
    """The `Done` event that asks to confirm a call. Its text repeats the card, for text clients."""
    card = Card(
        id=id,
        tool=tool.name,
        args=args,
        description=in_language(tool.description, question.language),
        labels={name: parameter_label(tool, name, question) for name in args},
        details=_details(tool, args, question, lookups),
        summary=_summary(tool, args, question.language),
        expires=int(expires),
    )
    lines = [f"- {card['labels'][name]}: {_one_line(card['details'][name])}" for name in args]
    asked = question.say("action.confirm", action=_one_line(card["summary"]).rstrip(".。"))
    return Done("\n".join([asked, *lines]), "confirm", confirm=card)


def tool_choice(tool: Tool, args: Json, question: Question) -> Choice:
    """A button that starts a tool."""
    return Choice(label=tool_label(tool, question), tool=tool.name, args=args)


def tool_label(tool: Tool, question: Question) -> str:
    """Its translated name or its description's first sentence. The rest is often for a model."""
    translated = question.catalogue.written(question.language).get(f"tool_names.{tool.name}")
    label = translated or in_language(tool.description, question.language)
    return re.split(r"(?<=[a-z]{2})\. |。", label)[0].rstrip(".。")


def call_choice(tool: Tool, call: ToolCall, question: Question, lookups: Lookups) -> Choice:
    """A button for a whole call, which names its arguments."""
    label = _summary(tool, call.args, question.language).rstrip(".。")
    if call.args and not tool.summary:
        values = "; ".join(
            value.rstrip(".。") for value in _details(tool, call.args, question, lookups).values()
        )
        label = _with_values(label, values, question)
    return Choice(label=_one_line(label), tool=tool.name, args=call.args)


def other_options(tool: Tool, args: Json, question: Question) -> list[Choice]:
    """Buttons beneath a card, for the other values of a switch or enum left at its default."""
    choices = []
    for name in tool.properties:
        spec, label = tool.spec(name), parameter_label(tool, name, question)
        if "default" in spec and args.get(name, spec["default"]) == spec["default"]:
            options = (True, False) if spec.get("type") == "boolean" else spec.get("enum", ())
            others = [option for option in options if option != spec["default"]]
            for option in others[:_MAX_OPTIONS]:
                text = f"{label}: {_scalar(option, question)}"
                choices.append(Choice(label=text, tool=tool.name, args=args | {name: option}))
    return choices


def other_items(tool: Tool, args: Json, question: Question, lookups: Lookups) -> list[Choice]:
    """Buttons beneath a card whose item was inferred, in case "the other one" was meant."""
    lists = {result.tool: result.text for result in question.results if result.evidence}
    for name, value in args.items():
        lookup = lookups.find(tool, name)
        is_inferred = not question.call and not contains_token(question.text, str(value))
        if is_inferred and lookup and lookup.needs_visitor:
            listed = items.parse(lists.get(lookup.name, ""), tool, name)
            others = [item for item in listed if item.id != str(value)]
            if len(others) > _MAX_OPTIONS or not isinstance(value, str | int):
                return []
            return [
                Choice(
                    label=_with_values(tool_label(tool, question), item.label, question),
                    tool=tool.name,
                    args=args | {name: type(value)(item.id)},
                )
                for item in others
            ]
    return []


def parameter_label(tool: Tool, name: str, question: Question) -> str:
    """What to call a parameter: its description if that is a short phrase, or else its name."""
    described = in_language(tool.spec(name).get("description", ""), question.language).rstrip(".。")
    # A description may go on to tell the model which tool lists the values.
    phrase = re.split(r"[,，(（;；]", described)[0].strip()
    if 0 < len(phrase) <= _LABEL_CHARS and "_" not in phrase:
        return re.sub(r"^(?:the|your|an?) ", "", phrase, flags=re.IGNORECASE)
    translated = question.catalogue.written(question.language).get(f"argument_names.{name}")
    return translated or name.replace("_", " ")


def in_language(description: str, language: str) -> str:
    """The visitor's half of a description such as "order number / 订单号"."""
    halves = description.split(" / ")
    by_language = {language_of(half): half for half in halves}
    if len(halves) == 1 or len(by_language) < len(halves):
        return description
    return by_language.get(primary(language), halves[0])


def _with_values(label: str, values: str, question: Question) -> str:
    # Owners' own catalogues use the placeholder `deed` for the label.
    return question.say("action.with_values", deed=label, values=values.rstrip(".。"))


def _summary(tool: Tool, args: Json, language: str) -> str:
    try:
        summary = tool.summarize(args, language)
    except Exception:
        log.exception("The `summary` of %s failed, so its description is shown.", tool.name)
        summary = ""
    return summary or in_language(tool.description, language)


def _details(tool: Tool, args: Json, question: Question, lookups: Lookups) -> dict[str, str]:
    """Each argument as text. An identifier is the line of the result that it came from."""
    evidence = Evidence.of(question)
    identifiers = set(identifiers_in(tool, args))

    def listed_line(name: str, id: str) -> str:
        """The item's line in the result of the lookup that the parameter is paired with."""
        lookup = lookups.find(tool, name)
        results = [result for result in evidence.results if lookup and result.tool == lookup.name]
        listed = [item for result in results[-3:] for item in items.parse(result.text, tool, name)]
        return next((item.label for item in reversed(listed) if item.id == id), "")

    def source_line(name: str, id: str) -> str:
        """The result line that holds the id, or "id (line)" if it is about another item."""
        line = evidence.line_of(id)
        is_own_line = any(fold(item.id) == fold(id) for item in items.parse(line, tool, name))
        return f"{id} ({line})" if line and not is_own_line else line

    def describe(name: str, value: Any) -> str:
        if isinstance(value, list):
            return "; ".join(describe(name, item) for item in value) or "[]"
        if isinstance(value, dict):
            return (
                ", ".join(f"{key}: {describe(name, item)}" for key, item in value.items()) or "{}"
            )
        text = _scalar(value, question)
        is_item = (name, text) in identifiers and not is_contact(name)
        return listed_line(name, text) or (is_item and source_line(name, text)) or text

    return {name: describe(name, value) for name, value in args.items()}


def _scalar(value: Any, question: Question) -> str:
    if isinstance(value, bool):
        return question.say("widget.yes" if value else "widget.no")
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _one_line(text: str) -> str:
    """A line break in a value could pass for another argument."""
    return " ".join(text.split())
