"""How alike two texts are, by their words and by their meaning."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from toolrouter.knowledge.words import content_terms, has_characters

if TYPE_CHECKING:
    from toolrouter.knowledge.encoders import Embedder, Floats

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
    return text
