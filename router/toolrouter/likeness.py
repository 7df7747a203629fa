"""How alike two texts are, by their words and by their meaning."""

import math
import re
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from toolrouter.glossary import less
from toolrouter.text import content_terms, has_characters, terms

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder, Floats

Features = dict[str, float]
_OPERATOR = re.compile(
    r"(?<=[\d)])\s*(?:%|(?:\*\*|[+*/×÷^x]|\s-|times|plus|minus|\w+ed by|[加减乘除][上去以]?)"
    r"(?=\s*[\d(]))"
)
_NUMERALS = re.compile("[零一二两三四五六七八九十百千万亿]{2,}|[二两三四五六七八九十]")
# Characters that turn up in Chinese about anything.
_COMMON = frozenset(
    "的一是不了在人有我他她它你这那个们中来上大为和国地到以说要就出会可也对能而子得于着下自之"
    "过后作里用所然家种事成方多经么去如都同当没起看分还好小其些主样心本前但因只从想什请给帮把吗"
)
_UNRELATED = (
    "When does the museum open?",
    "How do I compile this program?",
    "Is rice poisonous to birds?",
    "Who won the chess final?",
    "Why was my card refused?",
)
_MINOR = 0.4  # The weight of a function word: "how do I" tells a little, "refund" a lot.


def normalised(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("’", "'").casefold().split())


def subject(text: str) -> list[str]:
    """The stems and Chinese characters that say what a question is about, in order.

    Chinese goes by character, because a dropped particle would change the pairs around it.
    """
    found: list[str] = []
    for term in content_terms(text):
        if not has_characters(term):
            found.append(term)
        else:  # Pairs overlap.
            found += term[1:] if found[-1:] == [term[0]] else term
    return found


def likeness(embedder: "Embedder", vectors: "Floats", vector: "Floats") -> Sequence[float]:
    """For each of the vectors, 1 if it means the same and about 0 if it is unrelated.

    Some embedders give unrelated texts a cosine of 0.75, so raw cosines suit no fixed threshold.
    """
    floor = _floor(embedder)
    scaled: list[float] = ((vectors @ vector - floor) / (1 - floor)).tolist()
    return scaled


@lru_cache(maxsize=2)
def _floor(embedder: "Embedder") -> float:
    vectors, count = embedder.embed(_UNRELATED), len(_UNRELATED)
    return max(0.0, (float((vectors @ vectors.T).sum()) - count) / (count * (count - 1)))


def bare(text: str) -> str:
    """Without the polite words that could lead up to any request."""
    return less(text, "lead_up").strip() or text


def features(text: str) -> Features:
    """Words, Chinese characters and their pairs. All numbers look alike, and so do operators."""
    text = _NUMERALS.sub(" 0 ", unicodedata.normalize("NFKC", bare(text)))
    text, operators = _OPERATOR.subn(" ", text)
    content = set(content_terms(text))
    found: Features = {"+": 2.0} if operators else {}
    for term in terms(text):
        if has_characters(term):
            telling = term in content and not _COMMON.issuperset(term)
            found[term] = 0.7 if telling else _MINOR / 2
            for character in term:
                weight = 1.0 if term in content and character not in _COMMON else _MINOR / 2
                found[character] = max(weight, found.get(character, 0))
        elif term.isdigit():
            found["0"] = _MINOR
        else:
            found[term] = 1.0 if term in content else _MINOR
    return found


class Matcher:
    """Scores by words always, and by meaning where the embedder reads the language."""

    def __init__(self, groups: Mapping[str, Sequence[str]]) -> None:
        self._examples = [(name, text) for name, texts in groups.items() for text in texts]
        rows = [features(text) for _, text in self._examples]
        self._users: dict[str, set[str]] = defaultdict(set)
        for (name, _), row in zip(self._examples, rows, strict=True):
            for feature in row:
                self._users[feature].add(name)
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for number, row in enumerate(rows):
            for feature, weight in self._unit(row).items():
                self._postings[feature].append((number, weight))
        self._vectors: dict[str, tuple[list[str], Floats]] = {}
        self._embedding = threading.Lock()

    def score(self, text: str, embedder: "Embedder | None") -> dict[str, float]:
        """For each group: under 0.3 is unrelated, over 0.5 is the same kind of question."""
        words = self._by_words(text)
        if not embedder or not embedder.reads(text):
            # Chinese spreads over more features, so the same likeness gives a smaller cosine.
            scale = 1.5 if has_characters(text) else 1.2
            return {name: score * scale for name, score in words.items()}
        meaning = self._by_meaning(text, embedder)
        return words | {
            name: 0.75 * each + 0.3 * words.get(name, 0) for name, each in meaning.items()
        }

    def prepare(self, embedder: "Embedder") -> tuple[list[str], "Floats"]:
        """Embed the examples, once for each embedder."""
        with self._embedding:
            if embedder.name not in self._vectors:
                known = [(name, text) for name, text in self._examples if embedder.reads(text)]
                matrix = embedder.embed([bare(text) for _, text in known])
                self._vectors[embedder.name] = [name for name, _ in known], matrix
            return self._vectors[embedder.name]

    def _by_words(self, text: str) -> dict[str, float]:
        """The likeness to a group's nearest example, and to all of its examples together."""
        cosines: dict[int, float] = defaultdict(float)
        covered: dict[str, float] = defaultdict(float)
        for feature, weight in self._unit(features(text)).items():
            for number, theirs in self._postings.get(feature, ()):
                cosines[number] += weight * theirs
            for name in self._users.get(feature, ()):
                covered[name] += weight**2
        nearest: dict[str, float] = defaultdict(float)
        for number, cosine in cosines.items():
            name = self._examples[number][0]
            nearest[name] = max(nearest[name], cosine)
        return {name: (nearest[name] + share) / 2 for name, share in covered.items()}

    def _by_meaning(self, text: str, embedder: "Embedder") -> dict[str, float]:
        names, matrix = self.prepare(embedder)
        nearest: dict[str, float] = {}
        cosines = likeness(embedder, matrix, embedder.embed([bare(text)])[0])
        for name, cosine in zip(names, cosines, strict=True):
            nearest[name] = max(cosine, nearest.get(name, 0.0))
        return nearest

    def _unit(self, row: Features) -> Features:
        """Weighted down by how many groups share a feature, and scaled to length one."""
        weighted = {f: w / (len(self._users.get(f, ())) or 1) ** 0.35 for f, w in row.items()}
        length = math.hypot(*weighted.values())
        return {feature: weight / length for feature, weight in weighted.items()}
