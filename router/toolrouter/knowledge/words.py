"""Text as the terms that the index holds: stemmed words, and pairs of Chinese characters."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

from toolrouter.language import HAN

# Japanese and Korean join their words too, so pairs serve them as well.
_JOINED = f"{HAN}\u3040-\u30fa\u30fc\uac00-\ud7af"
_RUN = re.compile(f"([{_JOINED}]+)|([^\\W_{_JOINED}]{{1,64}})")
_CHARACTER = re.compile(f"[{_JOINED}]")
_STRAY_SPACE = re.compile(f"(?<=[{HAN}])\\s(?=[{HAN}])")  # Left by a wrapped line or by markup.
_ACCENT = re.compile("[\u0300-\u036f]")
_CONTRACTION = re.compile(r"n['’]t\b|['’](?:s|re|ve|ll|d|m)\b")
_PART = re.compile(r"\d+|\D+")

_STOP_WORDS = """
a about also am an and any anything are as at be been being but by ca can could did do does doing
for from had has have having he her hers him his how i if in into is it its just many may me might
much must my of on or our ours please shall she should so some something such tell than that the
their theirs them then there these they this those to us was we were what when where whether which
who whom whose why will with wo would you your yours
"""
_STOP = frozenset(_STOP_WORDS.split())
_CAPITALS = re.compile(r"(?<![A-Za-z])[A-Z]{2,}(?![A-Za-z])|(?<=\w )May\b(?! (?:I|[Ww]e)\b)")
_STOP_CHINESE = re.compile(
    "(?:为|叫做?|被?称为)?什么(?:时候|名字|地方|样)?|怎么[样办]?|怎样|[如为]何|何[时种处为]|"
    "多少|多久|多长时间|多大|哪一?[里儿个些种位年家座项条部支类次]?|几个|请问|想问|想知道|是否|能否|"
    "有没有|可以|[你您]好|一[个些下种]|[你您我他她它]们?|[这那][个些种么]|^那|[的了吗呢吧啊呀是谁]"
)
_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()


def terms(text: str) -> list[str]:
    """Every term of a text, in order."""
    return _terms(_STRAY_SPACE.sub("", _fold(text)), frozenset())


def content_terms(text: str) -> list[str]:
    """The terms that say what a text is about."""
    return _terms(_STOP_CHINESE.sub(" ", _fold(text)), _STOP - stop_words_as_names(text))


def stop_words_as_names(text: str) -> set[str]:
    """Such as "US", "IT" and "in May". Capitals say nothing in a text that is all capitals."""
    if text.isupper() and not has_characters(text):
        return set()
    return {word.lower() for word in _CAPITALS.findall(text)} & _STOP


def indexed_terms(text: str) -> list[str]:
    """`terms`, then single characters: some are whole words, and more survive a paraphrase."""
    return terms(text) + characters(text)


def characters(text: str) -> list[str]:
    """Those of the scripts that leave no space between words."""
    return _CHARACTER.findall(text)


def has_characters(text: str) -> bool:
    return not text.isascii() and bool(_CHARACTER.search(text))


def is_question(heading: str) -> bool:
    return heading.rstrip().endswith(("?", "？"))


def _fold(text: str) -> str:
    if not text.isascii():
        bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
        text = unicodedata.normalize("NFKC", bare)
    return _CONTRACTION.sub("", text.casefold())


def _terms(folded: str, without: frozenset[str]) -> list[str]:
    found: list[str] = []
    for run, word in _RUN.findall(folded):
        if run:
            found += [run[i : i + 2] for i in range(max(len(run) - 1, 1))]
        elif word not in without:
            found += _stems(word)
    return found


@lru_cache(maxsize=20_000)
def _stems(word: str) -> tuple[str, ...]:
    if not word.isalpha():  # So that LX204 and LX-204 find each other.
        return tuple(_PART.findall(word))
    with _stemming:
        return (_stemmer.stemWord(word),)
