"""What the wording of a question says about the work that it needs."""

import re
from collections import Counter
from dataclasses import dataclass

from toolrouter.events import Call, Json
from toolrouter.knowledge.words import content_terms, terms
from toolrouter.language import HAN
from toolrouter.reading.numbers import in_digits
from toolrouter.registry.tool import Tool

# Several of something: "3 seats", "three months", "三个月".
_COUNT = re.compile(
    r"(?<![\w.,-])(?P<english>\d{1,3}) (?:[a-z]+ )?(?P<thing>[a-z]+)s\b"
    r"|(?<![第\d])(?P<chinese>\d{1,3}) ?(?P<measure>[个位名件份张台套年天周人])"
)
_ASKS_AMOUNT = re.compile(
    r"how much|\b(?:cost|total|altogether|pay|price|come to)\b|多少钱|[一总]共|费用|要花"
)
_BOUND = re.compile(r"(?:\b(?:after|within|before|than|over|under) |超过)$")
_PRICE = re.compile(
    r"[$€£¥] ?(\d[\d,]*(?:\.\d+)?)|(\d[\d,]*(?:\.\d+)?) ?(?:[美欧]?元|euros|dollars)"
)
_CLAUSES = re.compile(
    r"[?？;；]|,? \b(?:and|also|then)\b,? (?=what|how|when|where|who|which|is |are |do|can |tell )"
    r"|[，,] ?(?:另外|还有|顺便|以及|然后)",
    re.I,
)
_FREE_TEXT = ("q", "query", "question", "request", "expression")


def clauses(question: str) -> list[str]:
    """The separate things asked, if there are several."""
    parts = [part for part in _CLAUSES.split(question) if content_terms(part)]
    return parts[:3] if len(parts) > 1 else []


@dataclass
class Count:
    """How many of what a question prices."""

    match: re.Match[str]  # In the question, in lower case and digits.
    number: int
    unit: str


def _counts(question: str) -> list[Count]:
    asked, counts = in_digits(question.lower()[:600]), []
    for match in _COUNT.finditer(asked):
        said, unit = match["english"] or match["chinese"], match["thing"] or match["measure"]
        if (number := int(said)) != 1:
            counts.append(Count(match, number, asked[match.end() :][:1] if unit == "个" else unit))
    return counts


def needs_sum(question: str, found: str) -> bool:
    """Whether it asks what several of a thing cost, and the text does not price that many."""
    asked = in_digits(question.lower()[:600])
    counts = _counts(question) if _ASKS_AMOUNT.search(asked) else []
    if not (counts and re.search(r"\d", found)):
        return False
    match = counts[0].match
    if _BOUND.search(asked[: match.start()]) or re.match("[以之]?[内后前]", asked[match.end() :]):
        return False  # "After ten days" is a condition, not a quantity.
    return match[0] not in in_digits(found.lower())


def evident_sum(question: str, found: str) -> str | None:
    """Count times price, if the sentence that fits best has one price, and for that very unit.

    Left to it, a small model multiplies whatever numbers it sees.
    """
    count, *others = _counts(question)
    words = set(content_terms(question))
    priced = [each for each in re.split(r"(?<=[.!?])\s|[。\n]", found) if _PRICE.search(each)]
    fits = [len(words & set(terms(each))) for each in priced]
    if others or not priced or fits.count(max(fits)) > 1:
        return None
    best = priced[fits.index(max(fits))]
    price, *rest = _PRICE.finditer(best)
    near = best[max(0, price.start() - 5) : price.end() + 6 + len(count.unit)].lower()
    per_unit = re.search(rf"(?:\b(?:an?|per) |/ ?|每个?){re.escape(count.unit)}", near)
    if rest or not count.number or not per_unit:
        return None
    return f"{count.number} * {price[1] or price[2]}"


def needs_no_arguments(question: str, tool: Tool) -> bool:
    """Whether the question holds nothing that could fill one of the tool's parameters."""
    if not tool.parameters["properties"]:
        return True
    return not tool.parameters.get("required") and not _unusual(question, tool)


def _unusual(question: str, tool: Tool) -> set[str]:
    """What the question says beyond the usual way of asking for the tool."""
    # A word that only one example uses may be that example's argument.
    uses = Counter(unit for example in tool.examples for unit in _units(example))
    usual = {unit for unit, n in uses.items() if n > 1} | _units(f"{tool.name} {tool.description}")
    choices = [each.get("enum", ()) for each in tool.parameters["properties"].values()]
    usual -= _units(" ".join(str(choice) for each in choices for choice in each))
    return {unit for unit in _units(question) if unit not in usual or unit.isdigit()}


def without_model(question: str, tool: Tool) -> Call | None:
    """The call that can be made with no model to fill in arguments, if there is one."""
    required = tool.parameters.get("required", [])
    if tool.writes or tool.needs_visitor:  # Their guard asks the visitor for what is missing.
        return Call(tool.name, {})
    if not required:
        return Call(tool.name, _leftover(question, tool))
    if len(required) == 1 and required[0] in _FREE_TEXT:
        return Call(tool.name, {required[0]: question})
    return None


def _leftover(question: str, tool: Tool) -> Json:
    """A lone text parameter gets the unusual words, so that "in Tokyo" is not silently dropped."""
    match list(tool.parameters["properties"].items()):
        case [(name, {"type": "string"} as spec)] if "enum" not in spec:
            unusual = _unusual(question, tool)
            pieces = re.findall(f"[{HAN}]|[^\\W{HAN}]+ ?", question)
            value = "".join(each for each in pieces if ({each} | _units(each)) & unusual).strip()
            return {name: value} if value else {}
    return {}


def without_inventions(call: Call, tool: Tool, said: str) -> Call:
    """A small model fills optional parameters with whatever is plausible. Drop such values."""
    known, required = set(terms(said)), tool.parameters.get("required", ())
    subject = set(terms(f"{tool.name} {tool.description}"))

    def invented(name: str, value: object) -> bool:
        if isinstance(value, list):
            return all(invented(name, item) for item in value)
        if value is True:  # A switch has no words but those that set it apart from its tool.
            about = tool.parameters["properties"].get(name, {}).get("description", "")
            return not known & {*content_terms(name), *set(content_terms(about)) - subject}
        # A code or a date may spell the visitor's words another way.
        if not isinstance(value, str) or value.isupper() or any(map(str.isdigit, value)):
            return False
        return not known & set(content_terms(f"{name} {value}"))

    kept = {k: value for k, value in call.args.items() if k in required or not invented(k, value)}
    return Call(call.tool, kept, call.cut)


def draws_on(question: str, call: Call) -> bool:
    """Whether a call's arguments have anything to do with the question."""
    given = set(terms(" ".join(map(str, call.args.values()))))
    return not given or bool(given & set(terms(question)))


def _units(text: str) -> set[str]:
    """Words, and for Chinese single characters, since pairs straddle its words."""
    return {unit for term in content_terms(text) for unit in ([term] if term.isascii() else term)}
