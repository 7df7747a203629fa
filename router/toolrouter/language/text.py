"""Normalising text, and splitting it into sentences and into the terms that the index holds.

A term is a stemmed word or, in scripts that leave no space between words, a pair of characters.
"""

import re
import threading
import unicodedata
from functools import cache, lru_cache

import regex
import Stemmer

from toolrouter.language.detection import HAN, UNSPACED, function_words, primary, simplified

_WORD = regex.compile(rf"[{UNSPACED}]+|[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]{{1,64}}", regex.V1)
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")
_STRAY_SPACE = re.compile(f"(?<=[{HAN}])\\s(?=[{HAN}])")  # Left by a wrapped line or by markup.
_ACCENT = re.compile("[\u0300-\u036f\u064b-\u065f]")
_CONTRACTION = re.compile(r"n't\b|'(?:s|re|ve|ll|d|m)\b")
_DIGITS_OR_LETTERS = re.compile(r"\d+|\D+")
_CAPITALS = re.compile(r"(?<![A-Za-z])[A-Z]{2,}(?![A-Za-z])|(?<=\w )May\b(?! (?:I|[Ww]e)\b)")
_SENTENCE_END = re.compile(r"[.!?][\"'”’»)\]]*\s+(?=[^a-z])|[。！？।؟][”’」』）]*\s*|\n\s*")
_ABBREVIATION = re.compile(
    r"(?:\b(?:[A-Za-z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Rev|Gen|No|Fig|vs|al|approx|ca)|^\W*\d+|\. \d+)$"
)
_stemmer_lock = threading.Lock()


def normalize(text: str) -> str:
    """The text in lower case and Simplified characters, without accents or extra spaces."""
    if not text.isascii():
        unaccented = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
        text = simplified(unicodedata.normalize("NFKC", unaccented)).replace("’", "'")
    return " ".join(text.casefold().split())


def split_sentences(text: str) -> list[str]:
    """Split into sentences. Each keeps its trailing space, so joining them restores the text."""
    sentences, start = [], 0
    for end in _SENTENCE_END.finditer(text):
        is_full_stop = end[0][0] == "." and "\n" not in end[0]
        if is_full_stop and _ABBREVIATION.search(text[max(0, end.start() - 8) : end.start()]):
            continue
        sentences.append(text[start : end.end()])
        start = end.end()
    if start < len(text):
        sentences.append(text[start:])
    return sentences


def terms(text: str, language: str = "en") -> list[str]:
    """Every term of a text, in order."""
    return stems(words(_STRAY_SPACE.sub("", text)), language)


def content_terms(text: str, language: str = "en") -> list[str]:
    """The terms of a text, without its stop words."""
    return stems(content_words(text, language), language)


def words(text: str) -> list[str]:
    """Normalised words, and runs of the characters that are written without spaces."""
    return _split(normalize(text))


def content_words(text: str, language: str) -> list[str]:
    """`words`, without the language's stop words."""
    stop_words = _stop_words(language) - _capitalized_stop_words(text)
    remaining = _unspaced_stop_words(language).sub(" ", normalize(text))
    return [word for word in _split(remaining) if word not in stop_words]


def stems(words: list[str], language: str) -> list[str]:
    """Stem each word. A run of characters without spaces becomes its bigrams."""
    found: list[str] = []
    for word in words:
        if has_unspaced_script(word):
            found += [word[start : start + 2] for start in range(max(len(word) - 1, 1))]
        else:
            found += _stem(word, primary(language))
    return found


def characters(text: str) -> list[str]:
    """The characters of the scripts that leave no space between words."""
    return _UNSPACED_CHARACTER.findall(text)


def has_unspaced_script(text: str) -> bool:
    """Whether any of the text is in a script without spaces, such as Chinese or Thai."""
    return not text.isascii() and bool(_UNSPACED_CHARACTER.search(text))


def ends_in_question_mark(text: str) -> bool:
    return text.rstrip().endswith(("?", "？", "؟"))


def _split(normalized: str) -> list[str]:
    return _WORD.findall(_CONTRACTION.sub("", normalized))


def _capitalized_stop_words(text: str) -> set[str]:
    """Stop words that are names where they are capitalized, as in "US", "IT" and "in May"."""
    if text.isupper() and not has_unspaced_script(text):
        return set()
    return {word.lower() for word in _CAPITALS.findall(text)} & _stop_words("en")


@lru_cache(maxsize=20_000)
def _stem(word: str, language: str) -> tuple[str, ...]:
    if any(map(str.isdigit, word)):  # So that LX204 and LX-204 find each other.
        return tuple(_DIGITS_OR_LETTERS.findall(word))
    with _stemmer_lock:
        return (_stemmer(language).stemWord(word),)


@lru_cache(maxsize=64)
def _stemmer(language: str) -> Stemmer.Stemmer:
    try:
        return Stemmer.Stemmer(language, 0)
    except (KeyError, ValueError):
        # Snowball has no stemmer for it, and the Latin words on such pages are mostly English.
        return Stemmer.Stemmer("en", 0)


@cache
def _stop_words(language: str) -> frozenset[str]:
    """The stop words between spaces. Text in Chinese or an unlisted language gets English ones."""
    stop_words = function_words(language)
    if not stop_words or has_unspaced_script("".join(stop_words)):
        stop_words = function_words("en")
    return frozenset(map(normalize, stop_words))


@cache
def _unspaced_stop_words(language: str) -> re.Pattern[str]:
    """The stop words within runs of characters. A language that has none gets Chinese ones."""
    own = [word for word in function_words(language) if has_unspaced_script(word)]
    return re.compile("|".join(sorted(own or function_words("zh"), key=len, reverse=True)))
