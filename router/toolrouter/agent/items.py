"""The items that a lookup lists: which tool lists them, and which one a message names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from toolrouter.agent.identifiers import (
    IDENTIFIER_WORDS,
    TOKEN,
    codes_in,
    holds,
    is_contact,
    is_named_like_identifier,
    name_words,
)
from toolrouter.agent.results import lines_of
from toolrouter.dates.times import clock_times_in, days_in, hours_in, without_times
from toolrouter.registry.tool import Tool
from toolrouter.text import content_terms, has_characters, terms

_LABEL_CHARS = 200
_LIST_MARK = re.compile(r"^(?:[-*•]|\d{1,3}[.)、]) +")


@dataclass(frozen=True)
class Item:
    id: str
    label: str


def item_noun(tool: Tool, name: str) -> set[str]:
    """The stems of what a parameter identifies: "booking" for `booking_id`.

    A bare `id` or `number` takes them from its tool's name.
    """
    words = [word for word in name_words(name) if word.removesuffix("s") not in IDENTIFIER_WORDS]
    return _stems(words or name_words(tool.name))


def can_take_item(tool: Tool, name: str) -> bool:
    spec = tool.spec(name)
    is_free = not {"enum", "format"} & spec.keys() and not is_contact(name)
    return is_free and spec.get("type") in ("string", "integer", "array")


def is_identifier(tool: Tool, name: str) -> bool:
    declared = name in tool.lookups or name in (tool.identifiers or ())
    return can_take_item(tool, name) and (declared or is_named_like_identifier(name))


def lookup_for(tool: Tool, name: str, tools: Iterable[Tool]) -> Tool | None:
    """The read that lists a parameter's values: the one that the owner named, or a namesake."""
    if not can_take_item(tool, name):
        return None
    noun = item_noun(tool, name)
    about = f"{tool.spec(name).get('description', '')} {tool.description} {tool._notes}"

    def rank(other: Tool) -> tuple[bool, ...]:
        subject = _stems(name_words(other.name)[-1:])
        return (
            tool.lookups.get(name) == other.name,
            holds(tool.spec(name).get("description", ""), other.name),
            bool(noun & subject),
            is_identifier(tool, name) and bool(noun & _stems(name_words(other.name))),
            is_identifier(tool, name) and holds(about, other.name),
        )

    def needs_the_item(other: Tool) -> bool:
        return any(takes_same_item(tool, name, other, needed) for needed in other.missing({}))

    reads = [other for other in tools if other.is_owners and other is not tool]
    reads = [other for other in reads if not (other.writes or other.sensitive or other.pasted)]
    ranks = {other.name: rank(other) for other in reads}
    paired = [other for other in reads if any(ranks[other.name]) and not needs_the_item(other)]
    return max(paired, key=lambda other: (ranks[other.name], -len(other.missing({}))), default=None)


def takes_same_item(tool: Tool, name: str, other: Tool, other_name: str) -> bool:
    return is_identifier(other, other_name) and bool(
        item_noun(tool, name) & item_noun(other, other_name)
    )


def items_in(text: str, tool: Tool, name: str) -> list[Item]:
    """The lines of a result that each give a value for the parameter."""
    description = tool.spec(name).get("description", "")
    nouns = item_noun(tool, name) | set(content_terms(description)[:2])
    shapes = set(map(_shape, codes_in(description)))  # "such as B100"
    wants_number = tool.spec(name).get("type") == "integer"
    scored: dict[str, tuple[int, str]] = {}
    for line in lines_of(text):
        label = _LIST_MARK.sub("", line)
        head = label[:_LABEL_CHARS]
        codes = codes_in(head)
        tokens = [token for token in TOKEN.finditer(head) if token[0].isdigit() or not wants_number]
        candidates = [(_cues(token, codes, nouns, shapes), token[0]) for token in tokens]
        score, id = max(candidates, key=lambda candidate: candidate[0], default=(0, ""))
        if score >= 3 and score > scored.get(id, (0, ""))[0]:
            scored[id] = score, head
    best = max((score for score, _ in scored.values()), default=0)
    # A result may list several kinds of thing. Those of the right kind have the most cues.
    return [Item(id, label) for id, (score, label) in scored.items() if score >= best - 2]


def ranked(
    items: list[Item], message: str, ignored: str, use_times: bool
) -> tuple[list[Item], list[Item]]:
    """The items with the likeliest first, and those that the message names best.

    Words of `ignored`, such as the tool's own, name no item.
    """
    said = _features(message, is_message=True) - _features(ignored, is_message=False)
    if not use_times:
        said = {feature for feature in said if " " not in feature}
    held = [said & _features(item.label, is_message=False) for item in items]
    common = set.intersection(*held) if len(items) > 1 else set()
    matched = {item: features - common for item, features in zip(items, held, strict=True)}
    order = sorted(items, key=lambda item: -len(matched[item]))
    # An item is out if another has all that it has of the message, and more.
    distinct = {frozenset(features) for features in matched.values() if features}
    best = {features for features in distinct if not any(features < other for other in distinct)}
    return order, [item for item in order if frozenset(matched[item]) in best]


def contradicts(item: Item, message: str) -> bool:
    """Whether the message gives a day or a time, and the item has only others."""
    said, own = _features(message, is_message=True), _features(item.label, is_message=False)
    for kind in ("day ", "time ", "hour "):
        wanted = {feature for feature in said if feature.startswith(kind)}
        given = {feature for feature in own if feature.startswith(kind)}
        if wanted and given and not wanted & given:
            return True
    return False


def _cues(token: re.Match[str], codes: list[str], nouns: set[str], shapes: set[str]) -> int:
    """How strongly a token's place and form mark it as its line's identifier."""
    before, after = token.string[: token.start()], token.string[token.end() :]
    if re.search(r"[$€£¥]$|\d[-/:]$", before) or re.match(r"[%元月日年]|\.\d", after):
        return 0
    lead = terms(before[-30:])[-2:]
    is_code = token[0] in codes and not re.fullmatch(r"\d{1,3}", token[0])
    is_slug = token[0].islower() and bool(re.search(r"[a-z][-_][a-z]", token[0]))
    is_key = bool(re.match(r"[*`]*\s*(?:[:：|—–]|- )", after)) and not re.search("[:：|—–]", before)
    is_marked = before.endswith("#") or (
        before.endswith(("[", "(", "（", "`")) and after[:1] in "])）`"
    )
    follows_noun = bool(nouns & set(lead) or IDENTIFIER_WORDS & set(lead[-1:]))
    if not (is_code or is_slug or token[0].isdigit() or token[0].isupper()):
        # A plain word is an identifier only as a key, or as the value of an `id` field.
        is_field = bool(re.search(r"(?i)(?:id|code|key|slug)\W{1,3}$", before))
        is_own_key = is_key and before.strip() and not nouns & set(terms(token[0]))
        return 6 * (is_field or (follows_noun and bool(is_own_key))) or 3 * (is_key and not before)
    cues = 4 * follows_noun + 4 * (_shape(token[0]) in shapes) + 2 * (is_key or is_marked)
    opens_line = not before.strip("#*`[ ")
    return cues + 3 * is_code + is_slug + opens_line + 8 * (opens_line and is_key)


def _features(text: str, is_message: bool) -> set[str]:
    """Content words, and the days and times in one spelling."""
    words = {term for term in content_terms(without_times(text)) if not term.isdigit()}
    words = {word for word in words if len(word) > 1 or has_characters(word)}
    times = clock_times_in(text)
    hours = hours_in(text) if is_message else [time.hour for time in times]
    return (
        words
        | {f"day {day}" for day in days_in(text, date.today())}
        | {f"time {time:%H:%M}" for time in times}
        | {f"hour {hour}" for hour in hours}
    )


def _stems(words: list[str]) -> set[str]:
    return set(content_terms(" ".join(words)))


def _shape(code: str) -> str:
    return re.sub(r"\d", "9", code.casefold())
