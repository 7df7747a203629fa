"""Asking for a missing argument, and reading the reply."""

import re
from typing import Any

from toolrouter.actions.arguments import ORDINALS, Doubt, described, fitted, is_identifier
from toolrouter.actions.identifiers import Mention, holds, mentions, normal, without_mentions
from toolrouter.actions.intent import is_enquiry, vocabulary
from toolrouter.actions.sentences import label_of, say
from toolrouter.actions.spellings import PHONE, respellings
from toolrouter.events import Call, Done, Json
from toolrouter.knowledge.words import content_terms, terms
from toolrouter.question import Question
from toolrouter.registry.tool import Tool

_MOST_CHOICES = 8
_YES = re.compile(
    r"\W*(?:(?:y|yes|yeah|yep|ok|okay|sure|confirm|go ahead|do it|please|[是对好]的?|确[认定]|可以)"
    r"\W*){1,3}",
    re.I,
)
_NO = re.compile(
    r"\W*(?:no|nope|no,? thanks|never ?mind|forget it|stop|none|不|不是|不用了?|不要了?|算了)\W*",
    re.I,
)
_FILLER = frozenset(
    terms("yes no ok okay sure sorry oh think mean meant one thanks thank use try here reach call")
    + terms("订单号 编号 号码 邮箱 电话 手机")
)
_PLACES = ORDINALS | {r"\blast\b|最后": -1}


def ask(question: Question, tool: Tool, values: Json, doubt: Doubt) -> Done:
    """Put the question, and note with the conversation what its answer is for."""
    spec, language = tool.parameters["properties"].get(doubt.name, {}), question.language
    label = label_of(tool, doubt.name, language)
    choices = doubt.choices[:_MOST_CHOICES]
    options = [each.text for each in choices] or [str(each) for each in spec.get("enum", ())]
    form = "which" if len(options) > 1 else "this" if choices else "what"
    listed = ("、" if language == "zh" else ", ").join(options[:_MOST_CHOICES])
    question.notes["waiting"] = {
        "tool": tool.name,
        "args": values,
        "name": doubt.name,
        "choices": [[each.text, each.line] for each in choices],
    }
    return Done(say(form, language).format(label=label, options=listed), "clarify")


def is_yes(text: str) -> bool:
    return bool(_YES.fullmatch(text))


def is_no(text: str) -> bool:
    return bool(_NO.fullmatch(text))


def completed(waiting: Json, tool: Tool, reply: str) -> Call | None:
    """The waiting call with the reply in it. None if the visitor has moved on."""
    name = waiting["name"]
    choices = [Mention(text, frozenset(), line) for text, line in waiting["choices"]]
    if (value := _value(reply, tool, name, choices)) is None:
        return None
    return Call(tool.name, waiting["args"] | {name: value})


def _value(reply: str, tool: Tool, name: str, choices: list[Mention]) -> Any:
    spec = tool.parameters["properties"].get(name, {})
    numeric = spec.get("type") in ("integer", "number")
    prose = not (is_identifier(tool, name) or choices or numeric)
    # Free text may open like a question: "When I plug it in it sparks".
    if is_enquiry(reply) and (not prose or "enum" in spec or spec.get("type") == "boolean"):
        return None
    if spec.get("type") == "boolean" and (is_yes(reply) or is_no(reply)):
        return is_yes(reply)
    if is_no(reply):
        return None
    if options := spec.get("enum"):
        named = [each for each in options if holds(reply, str(each))]
        return named[0] if len(named) == 1 else None
    found = [each.text for each in mentions(reply)]
    if choices and not found and (chosen := _chosen(reply, tool, choices)):
        return chosen.text
    if numeric and not found and len(terms(reply)) <= 3:
        spelled = respellings(reply)
        return spelled.pop() if len(spelled) == 1 else None
    if prose:
        return None if reply.endswith(("?", "？")) else reply
    if vocabulary(tool) & {"phone", "contact"} and (phone := PHONE.search(normal(reply))):
        found = found if "@" in reply else [phone[0]]
    if len(found) == 1 and _says_little(reply, tool):
        return found[0]
    if found and spec.get("type") == "array" and _says_little(reply, tool):
        return found
    # A name with no digit is taken only where the owner has said that it is an identifier.
    word = re.fullmatch(r"[\w.-]+", reply, re.ASCII) and not _says_little(reply, tool)
    return fitted(tool, name, reply) if word and tool.identifiers else None


def _chosen(reply: str, tool: Tool, choices: list[Mention]) -> Mention | None:
    if len(choices) == 1 and is_yes(reply):
        return choices[0]
    for words, place in _PLACES.items():
        rest, count = re.subn(words, " ", reply, flags=re.IGNORECASE)
        if count and place < len(choices) and _says_little(rest, tool):
            return choices[place]
    matching = described(reply, choices, tool)
    if len(matching) == 1 and _says_little(reply, tool, matching[0].line):
        return matching[0]
    return None


def _says_little(reply: str, tool: Tool, also: str = "") -> bool:
    """Whether the reply is only a value, and not another request that happens to hold one."""
    usual = vocabulary(tool) | _FILLER | set(content_terms(also))
    rest = set(content_terms(without_mentions(reply))) - usual
    # Chinese terms are pairs that straddle words, so its characters are counted instead.
    characters = set("".join(rest)) - set("".join(usual))
    looks_up = characters & set("查看")
    return not any(map(str.isascii, rest)) and len(characters) <= 2 and not looks_up
