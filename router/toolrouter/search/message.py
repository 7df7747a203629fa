"""The shape of a message: the questions in it, and whether it refers to an earlier turn.

It looks only for function words. language/function_words.toml explains their kinds, such as "asks".
"""

import re
from collections.abc import Sequence
from functools import cache

from toolrouter.events import Message
from toolrouter.language.detection import function_words
from toolrouter.language.text import (
    content_words,
    ends_in_question_mark,
    has_unspaced_script,
    normalize,
    split_sentences,
    words,
)

MAX_QUESTIONS = 3
MAX_TURN_CHARS = 300


def split_questions(text: str, language: str) -> list[str]:
    """The questions of a message, each with the statements that led up to it."""
    questions, statements = [], ""
    for clause in _clauses(text, language):
        if _is_question(clause, language) and content_words(clause, language):
            questions.append(statements + clause)
            statements = ""
        else:
            statements += clause
    if not 1 < len(questions) <= MAX_QUESTIONS:
        return [text]
    questions[-1] += statements
    trimmed = []
    for question in questions:
        question = question.strip(" \n,，")
        conjunction = _pattern(language, "joins").match(question)
        trimmed.append(question[conjunction.end() :].strip() if conjunction else question)
    return trimmed


def earlier_question(history: Sequence[Message], language: str) -> str:
    """The visitor's last message that has a subject, or nothing."""
    for turn in reversed(history[-8:]):
        text = turn["content"][:MAX_TURN_CHARS]
        if turn["role"] == "user" and words(text) and not is_vague(text, language):
            return text
    return ""


def refers_back(text: str, language: str) -> bool:
    """Whether it begins with a conjunction, or holds a word such as "it" or "what about"."""
    starts_with_and = _pattern(language, "joins").match(normalize(text))
    return bool(starts_with_and) or has_function_word(text, language, "refers", "leads")


def is_vague(text: str, language: str) -> bool:
    """Whether it has no subject of its own, as "Why?" or "Tell me more". "Where are you?" has."""
    if content := content_words(text, language):
        return not _pattern(language, "vague").sub("", " ".join(content)).strip()
    return not has_function_word(text, language, "you")


def has_function_word(text: str, language: str, *kinds: str) -> bool:
    return bool(_pattern(language, *kinds).search(normalize(text)))


def _clauses(text: str, language: str) -> list[str]:
    clauses = []
    for sentence in split_sentences(text):
        start = 0
        for conjunction in _pattern(language, "joins").finditer(sentence):
            before, after = sentence[start : conjunction.start()], sentence[conjunction.end() :]
            # "Tea and coffee" is one thing, but "and how" begins a question.
            if before.strip() and (has_unspaced_script(conjunction[0]) or _opens(after, language)):
                clauses.append(before if _is_question(before, language) else f"{before}? ")
                start = conjunction.start()
        clauses.append(sentence[start:])
    return clauses


def _is_question(clause: str, language: str) -> bool:
    if ends_in_question_mark(clause):
        return True
    if has_unspaced_script(clause):
        return has_function_word(clause, language, "asks")
    return _opens(clause, language)


def _opens(clause: str, language: str) -> bool:
    """Whether it begins as a question does."""
    for word in words(clause):
        if not has_function_word(word, language, "joins"):
            return has_function_word(word, language, "asks", "opens")
    return False


@cache
def _pattern(language: str, *kinds: str) -> re.Pattern[str]:
    known = sorted(map(normalize, function_words(language, *kinds)), key=len, reverse=True)
    choices = [
        word if has_unspaced_script(word) else rf"\b{word.replace('_', ' ')}\b" for word in known
    ]
    return re.compile("|".join(choices) or "(?!)", re.IGNORECASE)
