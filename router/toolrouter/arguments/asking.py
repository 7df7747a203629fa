"""Asking the visitor for an argument, and finding it in their reply."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from toolrouter import glossary
from toolrouter.arguments import filling
from toolrouter.arguments.identifiers import mentions, without_mentions
from toolrouter.arguments.pastes import fenced
from toolrouter.arguments.spellings import respellings
from toolrouter.events import Choice, Done, Form, FormField, Json
from toolrouter.language import language_of
from toolrouter.question import Question
from toolrouter.reading import Act
from toolrouter.registry.tool import Tool

if TYPE_CHECKING:
    from toolrouter.said import Said

_MOST_CHOICES = 8


def ask_for(
    question: Question,
    tool: Tool,
    args: Json,
    missing: list[str],
    choices: Sequence[Choice] = (),
    asked: str = "",
) -> Done:
    """Ask for the first of the missing, and note with the conversation what the reply is for."""
    name, choices = missing[0], list(choices[:_MOST_CHOICES])
    label = label_of(tool, name, question.language)
    question.notes["waiting"] = {
        "tool": tool.name,
        "args": args,
        "name": name,
        "choices": [[each["value"], each["label"]] for each in choices],
    }
    if len(missing) == 1 and not choices:
        options = tool.spec(name).get("enum", ())[: _MOST_CHOICES + 1]
        if len(options) <= _MOST_CHOICES:
            choices = [Choice(label=str(each), value=str(each)) for each in options]
    if choices:
        asked = asked or question.say("ask.which" if len(choices) > 1 else "ask.this")
        listed = "\n".join(f"- {each['label']}" for each in choices)
        return Done(f"{asked}\n\n{listed}", "clarify", choices=choices)
    asked = question.say("ask.paste" if name in tool.pasted else "ask.what", label=label)
    fields = [_field(tool, each, args, question.language) for each in tool.parameters["properties"]]
    return Done(asked, "clarify", form=Form(tool=tool.name, fields=fields))


def _field(tool: Tool, name: str, args: Json, language: str) -> FormField:
    spec = tool.spec(name)
    kinds = {"integer": "number", "number": "number", "boolean": "boolean", "date": "date"}
    kind = kinds.get(str(spec.get("format") or spec.get("type")), "text")
    field = FormField(
        name=name,
        label=label_of(tool, name, language),
        type="paste" if name in tool.pasted else "choice" if "enum" in spec else kind,
        required=name in tool.parameters.get("required", ()),
    )
    if "enum" in spec:
        field["choices"] = spec["enum"]
    if name in args:
        field["value"] = args[name]
    return field


def value_in(reply: str, said: "Said", tool: Tool, name: str) -> Any:
    """What the reply gives for the parameter. None if the visitor has moved on."""
    spec, text = tool.spec(name), said.request
    if name in tool.pasted:
        return fenced(reply) or reply
    if spec.get("type") == "boolean":
        return {Act.AGREE: True, Act.REFUSE: False}.get(said.act)
    if filling.is_prose(tool, name):  # It may open like a question: "When I plug it in it sparks".
        return None if text.endswith(("?", "？")) else text
    bare = not filling.unusual(" ".join(glossary.telling(without_mentions(text))), tool)
    if said.is_question and not (bare or filling.is_contact(tool, name) or "enum" in spec):
        return None
    if spec.get("type") == "array":
        return [each.text for each in mentions(text)] or None
    if (value := filling.only_value(text, tool, name, {})) is not None:
        return value
    if spec.get("type") in ("integer", "number") and len(spelled := respellings(text)) == 1:
        return filling.fitted(tool, name, spelled.pop())
    # A name with no digit is taken only where the owner has said that it is an identifier.
    is_name = tool.identifiers and name in tool.identifiers and re.fullmatch(r"[\w.-]+", text, re.A)
    return filling.fitted(tool, name, text) if is_name and not bare else None


def label_of(tool: Tool, name: str, language: str) -> str:
    """What to call a parameter: its description if that is short, or else its name."""
    about = in_language(tool.spec(name).get("description", ""), language).rstrip(".。")
    label = about if 0 < len(about) <= 40 else name.replace("_", " ")
    return re.sub(r"^(?:the|your|an?) ", "", label, flags=re.IGNORECASE)


def in_language(description: str, language: str) -> str:
    """The visitor's half of a description such as "order number / 订单号"."""
    halves = description.split(" / ")
    by_language = {language_of(half): half for half in halves}
    if len(halves) == 1 or len(by_language) < len(halves):
        return description
    return by_language.get(language.partition("-")[0], halves[0])
