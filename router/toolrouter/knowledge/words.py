"""Text as the terms that the index holds: stemmed words, and pairs of joined characters."""

import re
import threading
import unicodedata
from functools import cache, lru_cache

import regex
import Stemmer

from toolrouter.language import HAN, JOINED, function_words, primary, simplified

SPELLING = "·"  # Marks a word as it is written, which corrects typos and is never searched.
_RUN = regex.compile(rf"([{JOINED}]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{JOINED}]]{{1,64}})", regex.V1)
_CHARACTER = re.compile(f"[{JOINED}]")
_STRAY_SPACE = re.compile(f"(?<=[{HAN}])\\s(?=[{HAN}])")  # Left by a wrapped line or by markup.
_ACCENT = re.compile("[\u0300-\u036f\u064b-\u065f]")
_CONTRACTION = re.compile(r"n['’]t\b|['’](?:s|re|ve|ll|d|m)\b")
_PART = re.compile(r"\d+|\D+")
_CAMEL = re.compile(r"\b[A-Za-z]*[a-z][A-Z][A-Za-z]+\b", re.ASCII)
_SNAKE = re.compile(r"\b[A-Za-z]+(?:_[A-Za-z]+)+\b", re.ASCII)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_CAPITALS = re.compile(r"(?<![A-Za-z])[A-Z]{2,}(?![A-Za-z])|(?<=\w )May\b(?! (?:I|[Ww]e)\b)")
_stemming = threading.Lock()


def terms(text: str, language: str = "en") -> list[str]:
    """Every term of a text, in order."""
    return stems(words(_STRAY_SPACE.sub("", text)), language)


def content_terms(text: str, language: str = "en") -> list[str]:
    """The terms that say what a text is about."""
    return stems(content_words(text, language), language)


def content_words(text: str, language: str) -> list[str]:
    stop = _stop(language) - stop_words_as_names(text)
    return [
        word for word in _split(_joined_stop(language).sub(" ", fold(text))) if word not in stop
    ]


def words(text: str) -> list[str]:
    """Folded words, and runs of the characters that are written without spaces."""
    return _split(fold(text))


def stems(said: list[str], language: str) -> list[str]:
    return [term for word in said for term in _terms_of(word, primary(language))]


def stop_words_as_names(text: str) -> set[str]:
    """Such as "US", "IT" and "in May". Capitals say nothing in a text that is all capitals."""
    if text.isupper() and not has_characters(text):
        return set()
    return {word.lower() for word in _CAPITALS.findall(text)} & _stop("en")


def indexed_terms(text: str, language: str = "en") -> list[str]:
    """`terms`, the parts of camelCase, and single characters, which survive a paraphrase."""
    parts = " ".join(_HUMP.sub(" ", name) for name in _CAMEL.findall(text))
    return terms(f"{text} {parts} {identifiers(text)}", language) + characters(simplified(text))


def identifiers(text: str) -> str:
    """Each snake_case name as one word, since its parts are common to many."""
    return " ".join(name.replace("_", "") for name in _SNAKE.findall(text))


def spellings(text: str) -> list[str]:
    found = {word for word in words(text) if 2 < len(word) < 24 and word.isalpha()}
    return [SPELLING + word for word in sorted(found) if not has_characters(word)]


def characters(text: str) -> list[str]:
    """Those of the scripts that leave no space between words."""
    return _CHARACTER.findall(text)


def has_characters(text: str) -> bool:
    return not text.isascii() and bool(_CHARACTER.search(text))


def ends_in_question_mark(heading: str) -> bool:
    return heading.rstrip().endswith(("?", "？", "؟"))


def fold(text: str) -> str:
    if not text.isascii():
        bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
        text = simplified(unicodedata.normalize("NFKC", bare))
    return _CONTRACTION.sub("", text.casefold())


def _split(folded: str) -> list[str]:
    return [run or word for run, word in _RUN.findall(folded)]


def _terms_of(word: str, language: str) -> tuple[str, ...]:
    if has_characters(word):
        return tuple(word[i : i + 2] for i in range(max(len(word) - 1, 1)))
    return _stem(word, language)


@lru_cache(maxsize=20_000)
def _stem(word: str, language: str) -> tuple[str, ...]:
    if any(map(str.isdigit, word)):  # So that LX204 and LX-204 find each other.
        return tuple(_PART.findall(word))
    with _stemming:
        return (_stemmer(language).stemWord(word),)


@lru_cache(maxsize=64)
def _stemmer(language: str) -> Stemmer.Stemmer:
    try:
        return Stemmer.Stemmer(language, 0)
    except (KeyError, ValueError):  # Snowball lacks it. Its pages' Latin words are mostly English.
        return Stemmer.Stemmer("en", 0)


@cache
def _stop(language: str) -> frozenset[str]:
    own = function_words(language)
    spaced = own if own and not has_characters("".join(own)) else function_words("en")
    return frozenset(map(fold, spaced))


@cache
def _joined_stop(language: str) -> re.Pattern[str]:
    own = [word for word in function_words(language) if has_characters(word)]
    return re.compile("|".join(sorted(own or function_words("zh"), key=len, reverse=True)))
