"""Which pin a question asks for.

Encoders put "Can I call you?" as near to "Can you call me?" as any paraphrase, so only the same
words make a match sure. Meaning finds the near ones.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from toolrouter.knowledge.index import hash_of
from toolrouter.knowledge.lexicon import rarity
from toolrouter.knowledge.words import stems
from toolrouter.language import simplified
from toolrouter.likeness import normalised, subject

if TYPE_CHECKING:
    from toolrouter.knowledge.vectors import Vectors

MAX_WORDING = 500
NEAR, CLOSE = 0.55, 0.9  # On the scale of `PinMatch.score`. tests/bench/pins.py measures them.
_WORDS_WEIGHT, _WORDS_ALONE = 0.3, 0.92
_CANDIDATES, _SHOWN = 20, 3
_RIVAL = 0.15  # A pin this near to the best may as well be meant.
_FEWEST = 20  # A few pins say little about which words are rare.
_PUNCTUATION = re.compile(r"(?:[.,:]|-(?! ))(?!\d)|(?<!\d)[,:]|[?!;'\"“”。、¿¡]")
_TOKEN = re.compile(r"[a-z]+|\d+|\S")
_LETTER_A = re.compile(r"(?<=[a-z] )A\b")  # As in "plan A", which holds no article.


@dataclass(frozen=True)
class Pin:
    id: int
    questions: list[str]
    answer: str
    updated: float = 0.0


@dataclass(frozen=True)
class PinMatch:
    pin: Pin
    wording: str
    sure: bool = True
    score: float = 1 + _WORDS_WEIGHT  # Likeness, and a little for shared words.


class Wording(NamedTuple):
    hash: int
    keys: tuple[str, ...]  # As typed, then without idle words, then without "my" as well.
    terms: frozenset[str]


@lru_cache(maxsize=32_768)
def read(text: str) -> Wording:
    keys = " ".join(_tokens(text)), _stemmed(text), _stemmed(text)
    return Wording(hash_of(text), keys, frozenset(subject(text)))


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_PUNCTUATION.sub(" ", simplified(normalised(text))))


def _stemmed(text: str) -> str:
    return " ".join(term for each in _tokens(text) for term in stems([each], "en"))


class PinMatcher:
    """Of pins that ask the same, the first one given is served."""

    def __init__(self, pins: Sequence[Pin]) -> None:
        self.pins = list(pins)
        rows = [(read(text), PinMatch(pin, text)) for pin in pins[::-1] for text in pin.questions]
        self._by_hash = {wording.hash: match for wording, match in rows}
        self._by_key = {each.keys[n]: match for n in (2, 1, 0) for each, match in rows}
        self._counts = Counter(term for wording, _ in rows for term in wording.terms)
        self.texts = {key: match.wording for key, match in reversed(self._by_hash.items())}

    def sure(self, text: str) -> PinMatch | None:
        """A visitor may leave "my" out, but "Do you have my number?" is not about "a number"."""
        keys = read(text).keys[:2] if len(text) <= MAX_WORDING else ()
        return next((self._by_key[key] for key in keys if key and key in self._by_key), None)

    def nearest(self, text: str, vectors: "Vectors | None") -> list[PinMatch]:
        """The pins that may be meant, the likeliest first. It blocks."""
        if len(text) > MAX_WORDING:
            return []
        asked, alike = frozenset(subject(text)), {}
        if vectors and (meaning := vectors.of([text])).any():
            hashes = vectors.nearest(meaning, [1], _CANDIDATES, hash(tuple(self.texts)))
            alike = vectors.likeness(meaning, [key for key in hashes if key in self.texts])

        def score(key: int) -> float:
            own = read(self.texts[key]).terms
            shared = 2 * self._worth(asked & own) / (self._worth(asked) + self._worth(own) or 1)
            return alike[key][0] + _WORDS_WEIGHT * shared if alike else _WORDS_ALONE * shared

        ranked = sorted(((score(key), key) for key in alike or self.texts), reverse=True)
        found: dict[int, PinMatch] = {}
        for value, key in ranked:
            if value >= max(NEAR, ranked[0][0] - _RIVAL):
                pin = self._by_hash[key].pin
                found.setdefault(pin.id, PinMatch(pin, self.texts[key], False, round(value, 3)))
        return list(found.values())[:_SHOWN]

    def _worth(self, terms: frozenset[str]) -> float:
        return sum(rarity(self._counts[term], len(self.texts) + _FEWEST) for term in terms)
