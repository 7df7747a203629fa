"""Whether the sources bear out what a model wrote."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from toolrouter import glossary
from toolrouter.arguments.identifiers import decimals
from toolrouter.language import function_words, language_of, primary
from toolrouter.reading.numbers import in_digits
from toolrouter.search import layout
from toolrouter.search.message import has_function_word as has
from toolrouter.text import content_terms, has_characters, normalize, split_sentences

CITATION = re.compile(r"(?<![ \t])[ \t]*\[(\d{1,2})\](?!\()")
RESTATES = 0.6  # The share of a sentence's terms that one source sentence holds, if it restates it.
_LINK = re.compile(
    r"(?:https?://|www\.)[!#-&*-;=?-Z_a-z~]+|(?<![\w.+-])[\w.+-]+@\w[\w.-]+", re.I | re.ASCII
)
_DOTTED = re.compile(r"(?<![\w.-])\w[\w.-]*\.[a-z]{2,}\b", re.ASCII)  # A host's name, or a file's.
_CODE = re.compile(r"(?s)```+(?:[\w+-]*\n)?(.*?)```+")
_CURRENCY = re.compile("[$€£¥₹]")
_AMOUNT = re.compile(r"(?:^|[，；;])[^0-9]*[0-9][^，；;]*")
_TARGET = re.compile(r"\]\(\s*([^)\s]+)")
_NUMBERING = re.compile(r"^[ \t]*\d{1,2}[.)、](?!\d)(?=\s*\S)|\[\d{1,2}\]", re.M)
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
    """The sources of an answer, against which each sentence is held before it is sent.

    Making one blocks.
    """

    def __init__(self, texts: Sequence[str], links: Sequence[str], q: str, language: str) -> None:
        self._language, whole = language, "\n".join(texts)
        self._source_language = language_of(whole, language)
        self._translated = primary(self._source_language) != primary(language)
        self._given = [whole, in_digits(whole, self._source_language), *links]
        self._folded = " ".join(normalize(" ".join([whole, *links, q])).split())
        self._code = " ".join(whole.split())
        lines = [each for text in texts for each in split_sentences(layout.as_read(text))]
        self._lines = [(line, set(content_terms(line, language))) for line in lines]
        self._amounts = [amount for text in texts for amount in self._amounts_in(text)]
        self._terms = set(content_terms(whole, language))
        self._q, self._asked = q, set(content_terms(q, language))
        self._theirs = decimals(" ".join(links))  # Such as a tool's arguments.

    def refutes(self, sentence: str, strict: bool, sure: bool = True) -> str:
        """What is wrong with a sentence, if anything. A small model is held to `strict` rules.

        `sure` says whether the search found what was asked for.
        """
        code = [
            " ".join(line.split()) for each in _CODE.findall(sentence) for line in each.split("\n")
        ]
        if sentence.count("```") % 2 or any(line not in self._code for line in code):
            return "code"
        text = CITATION.sub("", _CODE.sub("", sentence))
        denies = self._denies(text)
        # A visitor's false premise may be repeated only to deny it.
        if not is_grounded(text, [*self._given, self._q * denies]):
            return "number or link"
        if self._invents_a_name(text):
            return "name"
        if not denies and self._misplaces_a_number(text):
            return "number or link"
        terms = set(content_terms(text, self._language))
        if self._translated or not terms:
            return ""
        if fault := self._distortion(text, terms, strict):
            return fault
        verdict = _VERDICT.match(text)
        agrees = verdict and not sure and not has(verdict[0], self._language, "denies")
        echoes = terms & self._asked - self._terms and not denies
        return "claim" if echoes and (strict or agrees) else ""

    def supports(self, sentence: str) -> bool:
        """Whether it draws on the sources at all, as "I don't know" does not."""
        text = CITATION.sub("", sentence)
        terms = set(content_terms(text, self._language))
        if "```" in text:
            return True
        if self._translated:
            return text != sentence or bool(terms & self._terms) or not self._denies(text)
        cited = text != sentence and not self._denies(text)
        return len(terms & self._terms) >= max(1, len(terms) / (4 if cited else 2))

    def claims(self, sentence: str) -> bool:
        """Whether it states something, as a heading, an introduction or a bare "Yes." does not."""
        text = sentence.strip("* \n")
        terms = set(content_terms(text, self._language))
        lacks = self._denies(text) and terms & self._asked - self._terms
        return len(terms) > 1 and not (lacks or text[0] == "#" or text[-1] in ":：|")

    def _amounts_in(self, text: str) -> Iterator[tuple[set[str], set[Decimal]]]:
        """The numbers of each clause or row, with its terms and those of its heading."""
        heading = ""
        for each in split_sentences(_NUMBERING.sub("", layout.as_read(text))):
            heading = each if each.startswith("#") else heading
            for clause in _AMOUNT.findall(in_digits(each, self._source_language)):
                yield set(content_terms(f"{heading} {clause}", self._language)), decimals(clause)

    def _invents_a_name(self, text: str) -> bool:
        signs, known = set(_CURRENCY.findall(text)), set(_CURRENCY.findall(self._folded))
        names = _DOTTED.findall(text)
        if has_characters(text):
            names += _LATIN.findall(text)
        elif not self._translated and not text.lstrip().startswith("#"):
            names += _NAME.findall(text)
        unknown = any(normalize(name).strip("`") not in self._folded for name in names)
        return unknown or bool(known and signs - known)

    def _misplaces_a_number(self, text: str) -> bool:
        """Whether the sources say another number of this very thing."""
        text = _NUMBERING.sub(" ", text)
        said = decimals(in_digits(text, self._language))
        words = {term for term in content_terms(text, self._language) if not term.isdigit()}
        others = [words & terms for terms, numbers in self._amounts if not numbers & said]
        # "One" is as often a pronoun or an article.
        for number in said - self._theirs - ({Decimal(1)} - decimals(text)):
            own = [words & terms for terms, numbers in self._amounts if number in numbers]
            if not own and self._translated:
                return True
            # A count of the model's own, as in "two plans", stands in no line.
            if any(all(it > o for o in own) and (len(it) > 1 or own) for it in others):
                return True
        return False

    def _distortion(self, text: str, terms: set[str], strict: bool) -> str:
        """How it changes the sentence that it restates, if it restates one."""
        best = max((len(terms & held) for _, held in self._lines), default=0)
        if best < RESTATES * len(terms):
            return ""
        nearest = [line for line, held in self._lines if len(terms & held) == best]
        if all(self._denies(line) != self._denies(text) for line in nearest):
            return "negation"
        # "Shipping is free" is false where the page says "over $60".
        bounded = (
            decimals(line) if strict else _CURRENCY.search(line) and glossary.has(line, "bound")
            for line in nearest
        )
        return "condition" if not decimals(in_digits(text, self._language)) and all(bounded) else ""

    def is_refusal(self, text: str) -> bool:
        return self._denies(text) and not self.supports(text)

    def _denies(self, text: str) -> bool:
        verdict = _VERDICT.match(text)
        claim = _CONTRACTED.sub(" not", text[verdict.end() if verdict else 0 :])
        for word in function_words(self._language, "seems"):
            claim = normalize(claim).replace(word, " ")
        return has(claim, self._language, "denies")


def _links(text: str) -> set[str]:
    return {link.rstrip(".,;:!?/*").lower() for link in _LINK.findall(text)}
