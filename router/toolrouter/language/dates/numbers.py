"""Converting numbers in words, such as "seventy five" and "一百二十", to digits."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from text_to_num import Token, find_numbers

_LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt")
_TOKEN = re.compile(r"[A-Za-z\u00c0-\u024f]+(?:[-'’][A-Za-z]+)*|\S")
# A weekday's numeral is matched alone, so that "周五三点" (Friday at 3) is not read as 53.
_NUMERALS = re.compile(
    "(?<=[周期拜])[一二三四五六]|[零〇一二两三四五六七八九十][零〇一二两三四五六七八九十百千万亿]{0,19}"
)
# Two digits in a row are an estimate: "两三个" is two or three, and not 23.
_APPROXIMATE = re.compile("(?<![零〇])[一二两三四五六七八九]{2}(?![零〇一二三四五六七八九])")
_Number = tuple[int, int, str]  # Its start, its stop, and its digits.


@dataclass
class _Word(Token):  # type: ignore[misc]
    """The token that text2num expects, with its position in the text."""

    match: re.Match[str]

    def text(self) -> str:
        return self.match[0]


def in_digits(text: str, language: str = "en") -> str:
    return in_digits_with_offsets(text, language)[0]


def in_digits_with_offsets(text: str, language: str = "en") -> tuple[str, list[int]]:
    """The text with its numbers in digits, and for each position, its offset in the original."""
    converted, end = "", 0
    offsets: list[int] = []
    for start, stop, digits in sorted([*_spelt_numbers(text, language), *_chinese_numerals(text)]):
        converted += text[end:start] + digits
        offsets += range(end, start)
        offsets += [start] * len(digits)
        end = stop
    return converted + text[end:], [*offsets, *range(end, len(text) + 1)]


def _spelt_numbers(text: str, language: str) -> Iterator[_Number]:
    words = [_Word(match) for match in _TOKEN.finditer(text)]
    language = language[:2] if language[:2] in _LANGUAGES else "en"
    for number in find_numbers(words, language, threshold=0):
        if not number.is_ordinal:
            yield words[number.start].match.start(), words[number.end - 1].match.end(), number.text


def _chinese_numerals(text: str) -> Iterator[_Number]:
    for match in _NUMERALS.finditer(text):
        from cn2an import cn2an  # Slow to import, and needless on an English site.

        if not _APPROXIMATE.match(match[0]):
            with suppress(ValueError, KeyError):
                yield match.start(), match.end(), str(int(cn2an(match[0], "smart")))
