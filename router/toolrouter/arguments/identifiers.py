"""Identifiers in text. They match as whole tokens, so 104 is not in 1042."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from toolrouter.language import HAN
from toolrouter.text import content_terms, terms

_CHARACTER = f"[^\\W_{HAN}]"
_TOKEN = re.compile(
    rf"(?<![\d,])\d{{1,3}}(?:,\d{{3}})+(?:\.\d+)?(?!{_CHARACTER}|,\d)"
    rf"|(?:(?<!{_CHARACTER})(?<!-)[-+](?=\d))?{_CHARACTER}+(?:[-_.@+:']{_CHARACTER}+)*"
)
NUMBER = re.compile(r"\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")
_AMOUNT = re.compile(r"-?[\d,]+(\.\d{1,2})?")
_MARK = re.compile(r"[\d@]")
# What is typed against an identifier, and is no part of it: "id:1042", "No.1042", "1042's".
_ATTACHED = re.compile(r"(?<=[^\W\d]):(?=\S)|(?<=\bno)\.(?=\d)|(?<=\d)'(?=s\b)", re.IGNORECASE)
_BETWEEN_ITEMS = re.compile(r"(?:[\s,、/&#]|and|or|和|或)+")


@dataclass(frozen=True)
class Mention:
    """An identifier, where it stands in a text."""

    text: str
    label: frozenset[str]  # The terms just before it, as "order" in "order #1042".
    line: str

    @property
    def key(self) -> str:
        return key_of(self.text)

    @property
    def shape(self) -> str:
        return re.sub(r"[^\W\d]+", "a", re.sub(r"\d", "9", self.key))


def mentions(text: str) -> list[Mention]:
    """Every token with a digit or an @."""
    found: list[Mention] = []
    for line in _ATTACHED.sub(": ", normal(text)).splitlines():
        end, label = 0, frozenset[str]()
        for match in _TOKEN.finditer(line):
            if _MARK.search(match[0]):
                before = line[end : match.start()]
                if not (end and _BETWEEN_ITEMS.fullmatch(before)):  # A list shares its label.
                    label = _label(before)
                found.append(Mention(match[0], label, line))
                end = match.end()
    return found


def keys_in(value: Any) -> set[str]:
    """The identifiers in a text or an argument, each in its one spelling."""
    return {mention.key for text in leaves(value) for mention in mentions(text)}


def leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from leaves(each)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def key_of(token: str) -> str:
    """1,200.50 and 1200.5 are one amount. Leading zeros stay, since 007 is not order 7."""
    token = token.casefold().removeprefix("+")
    if amount := _AMOUNT.fullmatch(token):
        token = token.replace(",", "")
        return token.rstrip("0").rstrip(".") if amount[1] else token
    return token


def holds(text: str, phrase: str) -> bool:
    """Whether the text has the phrase, and not merely as a part of a longer word."""
    pattern = re.escape(normal(phrase).strip())
    whole = rf"(?<!{_CHARACTER})(?<!{_CHARACTER}[-_.@]){pattern}(?![-_.@]?{_CHARACTER})"
    return bool(pattern and re.search(whole, normal(text), re.IGNORECASE))


def without_mentions(text: str) -> str:
    return _TOKEN.sub(lambda match: " " if _MARK.search(match[0]) else match[0], normal(text))


def decimals(text: str) -> set[Decimal]:
    return {Decimal(each.replace(",", "")) for each in NUMBER.findall(normal(text))}


def normal(text: str) -> str:
    # A Chinese comma separates; it never groups thousands.
    return unicodedata.normalize("NFKC", text.replace("，", ", "))


def _label(before: str) -> frozenset[str]:
    clause = re.split(r"[,;(。]", before[-40:])[-1]
    last = terms(re.sub(r"\b(?:is|was)\b|[是为]", " ", clause))[-2:]
    # In "my order of 2 days ago", the 2 has none.
    return frozenset(last if last and last[-1] in content_terms(clause) else ())
