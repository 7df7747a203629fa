"""Numbers in words: "seventy five" and "一百二十"."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from text_to_num import Token, find_numbers

_SPELT = ("en", "de", "es", "fr", "it", "nl", "pt")
_TOKEN = re.compile(r"[A-Za-z\u00c0-\u024f]+(?:[-'’][A-Za-z]+)*|\S")
# A weekday's numeral stands alone: "周五三点" holds no 53.
_NUMERALS = re.compile(
    "(?<=[周期拜])[一二三四五六]|[零〇一二两三四五六七八九十][零〇一二两三四五六七八九十百千万亿]{0,19}"
)
_ROUGHLY = re.compile(
    "(?<![零〇])[一二两三四五六七八九]{2}(?![零〇一二三四五六七八九])"
)  # "两三个"


@dataclass(frozen=True)
class Number:
    start: int
    stop: int
    digits: str


@dataclass
class _Word(Token):  # type: ignore[misc]
    match: re.Match[str]

    def text(self) -> str:
        return self.match[0]


def numbers_in(text: str, language: str = "en") -> list[Number]:
    """Those that are spelt out, each taken whole and in order. Ordinals are left out."""
    words = [_Word(match) for match in _TOKEN.finditer(text)]
    spelt = find_numbers(words, language[:2] if language[:2] in _SPELT else "en", threshold=0)
    found = [
        Number(words[each.start].match.start(), words[each.end - 1].match.end(), each.text)
        for each in spelt
        if not each.is_ordinal
    ]
    return sorted([*found, *_numerals(text)], key=lambda number: number.start)


def in_digits(text: str, language: str = "en") -> str:
    return with_places(text, language)[0]


def with_places(text: str, language: str = "en") -> tuple[str, list[int]]:
    """The text with its numbers in digits, and where each position of that lies in the original."""
    written, places, end = "", list[int](), 0
    for number in numbers_in(text, language):
        written += text[end : number.start] + number.digits
        places += [*range(end, number.start), *[number.start] * len(number.digits)]
        end = number.stop
    return written + text[end:], [*places, *range(end, len(text) + 1)]


def _numerals(text: str) -> Iterator[Number]:
    for match in _NUMERALS.finditer(text):
        from cn2an import cn2an  # Slow to import, and needless on an English site.

        if not _ROUGHLY.match(match[0]):
            with suppress(ValueError, KeyError):
                yield Number(*match.span(), str(int(cn2an(match[0], "smart"))))
