"""The small words of a message, and the names of deeds and things, from `glossary.toml`."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from toolrouter.language import HAN
from toolrouter.text import content_terms, terms

_FILE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
WORDS: dict[str, list[str]] = _FILE["words"]
_KINDS: dict[str, list[str]] = WORDS | _FILE["orders"]
_EDGES = " \t\n,.:;!?，。：；！？、"
# In Chinese, people type a space for a comma.
_CLAUSE = re.compile(rf"\w(?:(?!(?<=[{HAN}]) +[{HAN}])[^,.!?;，。！？；、\n])*[?？]?")
_LOOKING = frozenset(terms("get list find look show my all status by api v id"))


def either(words: Iterable[str], inflected: bool = False) -> str:
    """A pattern for any of the words, whole, the longest first."""

    def whole(word: str) -> str:
        start = r"(?<![a-z])" if word[0].isascii() and word[:2] not in ("n'", "'d") else ""
        end = "[a-z]{0,6}" * inflected + r"(?![a-z])" if word.isascii() else ""
        return start + re.escape(word).replace("'", "['’]?" if start else "['’]") + end

    return "|".join(map(whole, sorted(words, key=len, reverse=True))) or "(?!)"


@cache
def pattern(*kinds: str) -> re.Pattern[str]:
    return re.compile(either(word for kind in kinds for word in _KINDS[kind]), re.IGNORECASE)


def has(text: str, *kinds: str) -> bool:
    return bool(pattern(*kinds).search(text))


def less(text: str, *kinds: str) -> str:
    return pattern(*kinds).sub(" ", text)


def opens_with(text: str, kind: str) -> bool:
    return bool(_opening(kind).match(text))


def content_of(text: str, kind: str, edges: str = _EDGES) -> str:
    """What an order is about: "call Ann" from "please remind me to call Ann"."""
    content = _opening(kind).sub("", text).strip(edges)
    return re.sub(f"(?:{pattern('closing').pattern})$", "", content, flags=re.I).strip(edges)


@cache
def _opening(kind: str) -> re.Pattern[str]:
    polite, order, joining = (pattern(each).pattern for each in ("polite", kind, "joining"))
    return re.compile(rf"^\W*(?:(?:{polite})\W*){{0,6}}(?:{order})(?:[ ,:]*(?:{joining})\b)?", re.I)


def clauses(text: str, *kinds: str) -> list[str]:
    """Parted at punctuation, and at words of these kinds."""
    return _CLAUSE.findall(pattern(*kinds).sub(",", text))


def is_asked(text: str) -> bool:
    """Whether it ends as a question does."""
    return text.rstrip("。. ").endswith(("?", "？", *WORDS["asked"]))


def is_question(text: str) -> bool:
    """Whether it ends or opens as a question does, or holds a word that only questions have."""
    opening = re.sub(rf"^(?:\W|{pattern('retract', 'but', 'and').pattern})*+", "", text, flags=re.I)
    return is_asked(text) or bool(pattern("asking").match(opening)) or has(text, "asking_anywhere")


def telling(text: str) -> set[str]:
    """The terms that are neither grammar nor filler."""
    return set(content_terms(pattern(*WORDS).sub(" ", text)))


def name_words(name: str) -> list[str]:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().split()


@cache
def deeds(tool: str) -> tuple[str, ...]:
    """The words for what a tool of this name does."""
    words = name_words(tool)
    # In `post_order_cancel` the last verb is the deed, and in `cancel_purchase` the first.
    verbs = words[:0:-1] + words[:1] if words[0] in ("post", "put") else words
    rows = (row for word in verbs for row in _FILE["deeds"][::-1] if word in row)
    return tuple(next(rows, words[:1]))


@cache
def subjects(tool: str) -> tuple[str, ...]:
    """The words for what a tool of this name is about."""
    words = [word for word in name_words(tool) if not _LOOKING.issuperset(terms(word))]
    verbs = {word for row in _FILE["deeds"] for word in row}
    return with_synonyms([word.removesuffix("s") for word in words if word not in verbs])


def with_synonyms(words: list[str]) -> tuple[str, ...]:
    rows = (row for row in _FILE["things"] if set(row) & set(words))
    return (*words, *(word for row in rows for word in row))


def names(text: str, words: Iterable[str], inflected: bool = True) -> bool:
    return bool(_compiled(tuple(words), inflected).search(text))


def names_another_deed(text: str, tool: str) -> bool:
    """Whether it names a deed that the tool does not do. To "make it" is none."""
    rows = (row for row in _FILE["deeds"] if row[0] not in (deeds(tool)[0], "create"))
    others = [word for row in rows for word in row if word not in deeds(tool)]
    return names(without(text, subjects(tool)), others, inflected=False)


def without(text: str, words: Iterable[str]) -> str:
    return _compiled(tuple(words), True).sub(" ", text)


@cache
def _compiled(words: tuple[str, ...], inflected: bool) -> re.Pattern[str]:
    return re.compile(either(words, inflected), re.IGNORECASE)
