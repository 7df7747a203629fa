"""The arguments that code can take from a message, with no model."""

import re
from collections import Counter
from typing import TYPE_CHECKING, Any

from toolrouter import glossary
from toolrouter.arguments.identifiers import holds, keys_in, mentions
from toolrouter.arguments.spellings import contact_in, respellings
from toolrouter.errors import ToolError
from toolrouter.events import Json
from toolrouter.language import HAN
from toolrouter.registry.schema import check
from toolrouter.registry.tool import Tool
from toolrouter.text import content_terms, terms

if TYPE_CHECKING:
    from toolrouter.said import Said

# A parameter so named takes the whole request, which its tool reads for itself.
WHOLE_REQUEST = ("q", "query", "question", "request", "expression")
# A parameter so named says nothing of what it identifies: the tool's name does.
BARE = frozenset(terms("id number no num code ref reference 编号 号码"))
_CONTACTS = ("contact", "email", "phone")
_SHAPES = {"date": r"\d{4}-\d\d-\d\d", "day": r"\d{4}-\d\d-\d\d", "time": r"\d\d:\d\d"}


def fill(tool: Tool, said: "Said", given: Json) -> Json:
    """The given arguments, and each required one that the message leaves no doubt of."""
    args = pasted(tool, said) | given
    for name in tool.missing(args):
        rivals = [each for each in tool.missing(args) if _kind(tool, each) == _kind(tool, name)]
        if rivals == [name] and (value := only_value(said.request, tool, name, args)) is not None:
            args[name] = value
    return args


def pasted(tool: Tool, said: "Said") -> Json:
    """The pastes, if there is one for each parameter that takes one."""
    fits = len(said.pastes) == len(tool.pasted)
    return dict(zip(tool.pasted, said.pastes, strict=True)) if fits else {}


def only_value(text: str, tool: Tool, name: str, taken: Json) -> Any:
    """The one thing in the text that the parameter could take: a choice, a contact, a number."""
    kind, used = _kind(tool, name), keys_in(taken)
    if kind == "choice":
        found = [each for each in tool.spec(name)["enum"] if holds(text, str(each))]
    elif kind in _CONTACTS:
        return contact_in(text, kind)
    elif kind in _SHAPES:
        written = respellings(text) | {each.text for each in mentions(text)}
        found = [each for each in written if re.fullmatch(_SHAPES[kind], each)]
    elif kind == "number":
        found = [each.text for each in mentions(text) if each.key not in used]
    else:
        return None
    values = {fitted(tool, name, each) for each in found} - {None}
    return values.pop() if len(values) == 1 else None


def _kind(tool: Tool, name: str) -> str:
    spec, last = tool.spec(name), glossary.name_words(name)[-1]
    if "enum" in spec or name in tool.pasted:
        return "choice" if "enum" in spec else "paste"
    if spec.get("type") in ("integer", "number"):
        return "number"
    if last in _CONTACTS or last in _SHAPES or spec.get("format") in _SHAPES:
        return last if last in _CONTACTS or last in _SHAPES else str(spec["format"])
    return "number" if is_identifier(tool, name) and spec.get("type") != "array" else "text"


def is_prose(tool: Tool, name: str) -> bool:
    return _kind(tool, name) == "text" and not is_identifier(tool, name)


def is_contact(tool: Tool, name: str) -> bool:
    return _kind(tool, name) in _CONTACTS


def is_identifier(tool: Tool, name: str) -> bool:
    """Whether the parameter takes an identifier, whatever value the model has put there."""
    if tool.identifiers is not None:
        return name in tool.identifiers
    spec, last = tool.spec(name), glossary.name_words(name)[-1]
    free = "enum" not in spec and spec.get("type") != "boolean"
    return free and (last in (*_CONTACTS, "sku") or bool(BARE.intersection(terms(last))))


def fitted(tool: Tool, name: str, value: Any) -> Any:
    """The value as the parameter wants it, or None if it does not fit."""
    try:
        return check({name: value}, {"properties": {name: tool.spec(name)}}).get(name)
    except ToolError:
        return None


def unusual(text: str, tool: Tool) -> set[str]:
    """What a text says beyond the usual way of asking for the tool."""
    # A word that only one example uses may be that example's argument.
    uses = Counter(unit for example in tool.examples for unit in units(example))
    usual = {unit for unit, n in uses.items() if n > 1} | units(f"{tool.name} {tool.description}")
    choices = [each.get("enum", ()) for each in tool.parameters["properties"].values()]
    usual -= units(" ".join(str(choice) for each in choices for choice in each))
    return {unit for unit in units(text) if unit not in usual or unit.isdigit()}


def leftover(text: str, tool: Tool) -> Json:
    """A lone optional text gets the unusual words, so that "in Tokyo" is not silently dropped."""
    match list(tool.parameters["properties"].items()):
        case [(name, {"type": "string"} as spec)] if "enum" not in spec:
            strange = unusual(text, tool)
            pieces = re.findall(f"[{HAN}]|[^\\W{HAN}]+ ?", text)
            value = "".join(each for each in pieces if ({each} | units(each)) & strange).strip()
            return {name: value} if value else {}
    return {}


def units(text: str) -> set[str]:
    """Words, and for Chinese single characters, since pairs straddle its words."""
    return {unit for term in content_terms(text) for unit in ([term] if term.isascii() else term)}
