"""Whether the sources bear out what a model wrote."""

import re
from collections.abc import Sequence

from toolrouter.arguments.identifiers import decimals
from toolrouter.knowledge import layout
from toolrouter.knowledge.parts import has
from toolrouter.knowledge.words import content_terms, fold, has_characters
from toolrouter.language import language_of, primary

CITATION = re.compile(r"\s*\[(\d{1,2})\](?!\()")
RESTATES = 0.6  # The share of a sentence's terms that one source sentence holds, if it restates it.
_LINK = re.compile(r"(?:https?://|www\.)[!#-&*-;=?-Z_a-z~]+|[\w.+-]+@\w[\w.-]+", re.I | re.ASCII)
_TARGET = re.compile(r"\]\(([^)\s]+)")
_NUMBERING = re.compile(r"^\s*\d{1,2}[.)、](?!\d)(?=\s*\S)|\[\d{1,2}\]", re.M)
_NAME = re.compile(r"(?<=[\w,] )[A-Z][\w-]+|`[^`\n]+`")
_LATIN = re.compile(r"[A-Za-z][A-Za-z-]+")
_VERDICT = re.compile(r"\W*\w{1,5}[,，]")  # "No, …" answers the question, and negates no fact.
_CONTRACTED = re.compile(r"n['’]t\b")


def is_grounded(answer: str, sources: Sequence[str]) -> bool:
    """Whether every number and link of the answer stands in the sources."""
    known = " ".join(sources)
    said = _LINK.sub(" ", _NUMBERING.sub(" ", answer))
    linked = _links(answer) <= _links(known) and all(to in known for to in _TARGET.findall(answer))
    return linked and decimals(said) <= decimals(known)


class Evidence:
    """The sources of an answer, against which each sentence is held before it is sent."""

    def __init__(self, texts: Sequence[str], links: Sequence[str], q: str, language: str) -> None:
        self._given, self._language = [*texts, *links], language
        self._folded = fold(" ".join([*texts, q]))
        self._translated = primary(language_of(" ".join(texts), language)) != primary(language)
        lines = [each for text in texts for each in layout.sentences(layout.as_read(text))]
        self._lines = [(line, set(content_terms(line, language))) for line in lines]
        self._terms = set(content_terms(" ".join(texts), language))
        self._q, self._lacking = q, set(content_terms(q, language)) - self._terms

    def refutes(self, sentence: str, strict: bool) -> str:
        """What is wrong with a sentence, if anything. A small model is held to `strict` rules."""
        text = CITATION.sub("", sentence)
        denies = self._denies(text)
        # A visitor's false premise may be repeated only to deny it.
        if not is_grounded(text, [*self._given, self._q * denies]):
            return "number or link"
        pattern = _LATIN if has_characters(text) else _NAME
        names = [] if self._translated and pattern is _NAME else pattern.findall(text)
        if any(fold(name).strip("`") not in self._folded for name in names):
            return "name"
        terms = set(content_terms(text, self._language))
        if self._translated or not terms:
            return ""
        best = max((len(terms & held) for _, held in self._lines), default=0)
        nearest = [line for line, held in self._lines if len(terms & held) == best]
        if best >= RESTATES * len(terms):
            if all(self._denies(line) != denies for line in nearest):
                return "negation"
            # "Shipping is free" is false where the page says "over $60".
            if strict and not decimals(text) and all(map(decimals, nearest)):
                return "condition"
        return "claim" if strict and terms & self._lacking and not denies else ""

    def supports(self, sentence: str) -> bool:
        """Whether it draws on the sources at all, as "I don't know" does not."""
        text = CITATION.sub("", sentence)
        terms = set(content_terms(text, self._language))
        if self._translated:
            return text != sentence or bool(terms & self._terms) or not self._denies(text)
        cited = text != sentence and not self._denies(text)
        return len(terms & self._terms) >= max(1, len(terms) / (4 if cited else 2))

    def is_refusal(self, text: str) -> bool:
        return self._denies(text) and not self.supports(text)

    def _denies(self, text: str) -> bool:
        verdict = _VERDICT.match(text)
        claim = _CONTRACTED.sub(" not", text[verdict.end() if verdict else 0 :])
        return has(claim, self._language, "denies")


def _links(text: str) -> set[str]:
    return {link.rstrip(".,;:!?/*").lower() for link in _LINK.findall(text)}
