"""The shape of a message: the questions in it, and the earlier turns that it leans on."""

import re
from collections.abc import Sequence
from functools import cache

from toolrouter.events import Message
from toolrouter.knowledge import layout
from toolrouter.knowledge.words import (
    content_words,
    ends_in_question_mark,
    fold,
    has_characters,
    words,
)
from toolrouter.language import function_words

MOST_PARTS = 3
SUBJECT_WEIGHT = 0.25  # Of an earlier turn, against the question.
LEANING = 2  # Times that, when the question refers back.


def parts(q: str, language: str) -> list[str]:
    """The questions of a message, each with the statements that led up to it."""
    found, told = [], ""
    for clause in _clauses(q, language):
        if _asks(clause, language) and content_words(clause, language):
            found.append(told + clause)
            told = ""
        else:
            told += clause
    if not 1 < len(found) <= MOST_PARTS:
        return [q]
    joins = _finder(language, "joins")
    found = [each.strip(" \n,，") for each in [*found[:-1], found[-1] + told]]
    return [each[join.end() if (join := joins.match(each)) else 0 :].strip() for each in found]


def turns(q: str, history: Sequence[Message], language: str) -> list[tuple[str, float]]:
    """The question, then what may hold its subject, each with its weight."""
    if not words(q):
        return []
    recent = [(message["role"], message["content"][:400]) for message in history[-8:]]
    asked = [text for role, text in recent if role == "user" and not _is_vague(text, language)]
    if asked and _is_vague(q, language):
        q = asked.pop()
    answered = [text for role, text in recent[-1:] if role == "assistant"]
    weight = SUBJECT_WEIGHT * (LEANING if leans(q, language) else 1)
    earlier = [(text, weight) for text in asked[-1:] + answered]
    earlier.append((" ".join(asked[:-1])[-400:], weight / 2))
    return [(q, 1.0), *(turn for turn in earlier if words(turn[0]))]


def has(text: str, language: str, *kinds: str) -> bool:
    """Whether the text holds a function word of these kinds."""
    return bool(_finder(language, *kinds).search(fold(text)))


def _clauses(q: str, language: str) -> list[str]:
    found = []
    for sentence in layout.sentences(q):
        start = 0
        for join in _finder(language, "joins").finditer(sentence):
            before, after = sentence[start : join.start()], sentence[join.end() :]
            # "Tea and coffee" is one thing, but "and how" begins a question.
            if before.strip() and (has_characters(join[0]) or _opens(after, language)):
                found.append(before + "? " * (not _asks(before, language)))
                start = join.start()
        found.append(sentence[start:])
    return found


def _asks(clause: str, language: str) -> bool:
    return ends_in_question_mark(clause) or (
        has(clause, language, "asks") if has_characters(clause) else _opens(clause, language)
    )


def _opens(clause: str, language: str) -> bool:
    """Whether it begins as a question does."""
    said = [word for word in words(clause) if not has(word, language, "joins")]
    return bool(said) and has(said[0], language, "asks", "opens")


def leans(q: str, language: str) -> bool:
    joined = _finder(language, "joins").match(fold(q))
    return bool(joined) or has(q, language, "refers", "leads")


def _is_vague(text: str, language: str) -> bool:
    """Alone, "Why?" or "Tell me more" asks about the question before. "Where are you?" does not."""
    if said := content_words(text, language):
        return not _finder(language, "vague").sub("", " ".join(said)).strip()
    return not has(text, language, "you")


@cache
def _finder(language: str, *kinds: str) -> re.Pattern[str]:
    known = sorted(map(fold, function_words(language, *kinds)), key=len, reverse=True)
    choices = [w if has_characters(w) else rf"\b{w.replace('_', ' ')}\b" for w in known]
    return re.compile("|".join(choices) or "(?!)", re.IGNORECASE)
