"""The items in a lookup's result: reading them from its lines, and matching them to a message."""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from toolrouter.agent.identifiers import IDENTIFIER_WORDS, TOKEN, codes_in, contains_token
from toolrouter.agent.lookups import item_noun
from toolrouter.agent.results import lines_of
from toolrouter.language.dates.times import clock_times_in, days_in, hours_in, without_times
from toolrouter.language.text import content_terms, terms
from toolrouter.tools.tool import Tool

_LABEL_CHARS = 200
_LIST_MARK = re.compile(r"^(?:[-*•]|\d{1,3}[.)、]) +")
_SEPARATOR = r"[:：|—–]"
_MIN_ID_SCORE = 3  # On the scale of `_identifier_score`.


@dataclass(frozen=True)
class Item:
    id: str
    label: str


def parse(text: str, tool: Tool, name: str) -> list[Item]:
    """The lines of a result that each give a value for the parameter."""
    spec = tool.spec(name)
    nouns = item_noun(tool, name) | set(content_terms(spec.get("description", ""))[:2])
    shapes = set(map(shape_of, codes_in(spec.get("description", ""))))  # "such as B100"
    scores: dict[Item, int] = {}
    for line in lines_of(text):
        label = _LIST_MARK.sub("", line)[:_LABEL_CHARS]
        codes, tokens = codes_in(label), list(TOKEN.finditer(label))
        if spec.get("type") == "integer":
            tokens = [token for token in tokens if token[0].isdigit()]
        # Reversed, so that a repeated token keeps the score of its first place.
        candidates = {
            token[0]: _identifier_score(token, codes, nouns, shapes) for token in reversed(tokens)
        }
        if spec.get("type") == "integer" and (numbering := re.match(r"(\d{1,3})[.)、] ", line)):
            candidates[numbering[1]] = _MIN_ID_SCORE + 1  # Wins if the line has no clearer one.
        best = max(reversed(candidates), key=candidates.__getitem__, default="")
        if candidates.get(best, 0) >= _MIN_ID_SCORE:
            scores[Item(best, label)] = candidates[best]
    # A result may list several kinds of item. Those of the right kind score highest.
    highest = max(scores.values(), default=0)
    return [item for item, score in scores.items() if score >= highest - 2]


def features(text: str, is_message: bool = False) -> frozenset[str]:
    """Content words, and days and times in one spelling, such as "day 2031-05-06"."""
    return _features(text[:1000], is_message, date.today())


def is_time(feature: str) -> bool:
    return feature.startswith(("day ", "time ", "hour "))


def by_overlap(items: list[Item], clues: frozenset[str]) -> list[Item]:
    """The items, those with most of a message's features first."""
    return sorted(items, key=lambda item: -len(clues & features(item.label)))


def best_matches(items: list[Item], clues: frozenset[str]) -> list[Item]:
    """The items that a message's features set apart from the others."""
    overlaps = {item: clues & features(item.label) for item in items}
    common = frozenset.intersection(*overlaps.values()) if len(items) > 1 else frozenset()
    distinct = {overlap for overlap in overlaps.values() if overlap - common}
    # A part of the day narrows other clues down, and names nothing by itself.
    distinct = {overlap for overlap in distinct if not all(f.startswith("hour ") for f in overlap)}
    # An item loses to one that matches the same features and more.
    best = {overlap for overlap in distinct if not any(overlap < other for other in distinct)}
    return by_overlap([item for item in items if overlaps[item] in best], clues)


def are_mentioned(items: list[Item], message: str) -> bool:
    """Whether the message has an identifier, or a word that sets some of the items apart."""
    words = frozenset(feature for feature in features(message, True) if not is_time(feature))
    return bool(typed_in(message, items) or best_matches(items, words))


def typed_in(message: str, items: list[Item]) -> list[Item]:
    """The items whose identifier stands in the message. A small number may be a date or a count."""
    codes = {code.casefold() for code in codes_in(message) if not code.isdigit()}  # b202 for B-202.
    typed = [
        item
        for item in items
        if contains_token(message, item.id) or item.id.replace("-", "").casefold() in codes
    ]
    small = [item for item in typed if item.id.isdigit() and len(item.id) < 3]
    if small and len(re.findall(r"\d+", without_times(message))) != len(small):
        typed = [item for item in typed if item not in small]
    # An identifier that is a plain word, such as "home", is matched like any word of its label.
    return [item for item in typed if not item.id.isalpha()]


def contradicts(item: Item, clues: frozenset[str]) -> bool:
    """Whether a message gives a day or a time, and the item has only others."""
    for kind in ("day ", "time ", "hour "):
        wanted = {feature for feature in clues if feature.startswith(kind)}
        given = {feature for feature in features(item.label) if feature.startswith(kind)}
        if wanted and given and not wanted & given:
            return True
    return False


def _identifier_score(
    token: re.Match[str], codes: list[str], nouns: frozenset[str], shapes: set[str]
) -> int:
    """How strongly a token's place and form mark it as its line's identifier."""
    text, before, after = token[0], token.string[: token.start()], token.string[token.end() :]
    if re.search(r"[$€£¥]$|\d[-/:]$", before) or re.match(r"[%元月日年]|\.\d", after):
        return 0  # It is part of a price or a date.
    opens_line = not before.strip("#*`[ ")
    is_key = bool(re.match(rf"[*`\]]*\s*(?:{_SEPARATOR}|- )", after))
    is_key &= not re.search(_SEPARATOR, before)
    is_bracketed = bool(re.search(r"[#\[(（`]$", before) and re.match(r"[\])）`:]|$", after))
    lead = terms(before[-30:])[-2:]
    follows_noun = bool(nouns.intersection(lead) or IDENTIFIER_WORDS.intersection(lead[-1:]))
    is_code = text in codes and not re.fullmatch(r"\d{1,3}", text)
    is_slug = text.islower() and bool(re.search(r"[a-z][-_][a-z]", text))
    if is_code or is_slug or text.isdigit() or text.isupper():
        cues = [
            8 * (opens_line and is_key),
            4 * follows_noun,
            4 * (shape_of(text) in shapes),
            3 * is_code,
            2 * (is_key or is_bracketed or before.endswith("#")),
            is_slug + opens_line,
        ]
        return sum(cues)
    # A plain word is an identifier only as its line's key, or as the value of an `id` field.
    if re.search(r"(?i)(?:id|code|key|slug)\W{1,3}$", before):
        return 7
    is_record = ": " in after[1:]  # In "name: Ann, town: Leeds", no key is an identifier.
    if is_key and after.strip(":： ") and not is_record and not nouns.intersection(terms(text)):
        return 11 if opens_line and text.islower() else 6 * follows_noun + 3 * opens_line
    return 0


@lru_cache(maxsize=4096)
def _features(text: str, is_message: bool, today: date) -> frozenset[str]:
    words = {term for term in content_terms(without_times(text)) if not term.isdigit()}
    times = clock_times_in(text)
    if not is_message:  # A visitor's "10:00" may mean 22:00, but a tool uses the 24-hour clock.
        times = [t for t in times if t.hour < 12 or t.replace(hour=t.hour - 12) not in times]
    hours = hours_in(text) if is_message else [time.hour for time in times]
    return frozenset(
        [
            *(word for word in words if len(word) > 1),
            *(f"day {day}" for day in days_in(text, today)),
            *(f"time {time:%H:%M}" for time in times),
            *(f"hour {hour}" for hour in hours),
        ]
    )


def shape_of(code: str) -> str:
    """The code with every digit as a 9, so that B-101 and B-245 compare equal."""
    return re.sub(r"\d", "9", code.casefold())
