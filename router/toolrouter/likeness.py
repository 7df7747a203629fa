"""What pins and gaps compare questions by: their words, and their meaning."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from toolrouter.knowledge.words import content_terms
from toolrouter.language import HAN

if TYPE_CHECKING:
    from toolrouter.knowledge.encoders import Embedder, Floats

_CHINESE = re.compile(f"[{HAN}]")
_UNRELATED = (
    "When does the museum open?",
    "How do I compile this program?",
    "Is rice poisonous to birds?",
    "Who won the chess final?",
    "Why was my card refused?",
)


def subject(text: str) -> list[str]:
    """The stems and Chinese characters that say what a question is about, in order.

    Chinese goes by character, because a dropped particle would change the pairs around it.
    """
    found: list[str] = []
    for term in content_terms(text):
        if not _CHINESE.match(term):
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
