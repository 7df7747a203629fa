"""What a sentence about oneself is about, going by the examples in `topics.toml`."""

import re
import tomllib
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from itertools import groupby, pairwise
from pathlib import Path

from toolrouter.likeness import normalised, subject
from toolrouter.reading.numbers import in_digits

Shape = tuple[str, ...]  # A sentence's words, with `_` for each run that no example has.
_DATA = tomllib.loads(Path(__file__).with_name("topics.toml").read_text(encoding="utf-8"))
_EXAMPLES = {
    tuple(example.removesuffix("?").split()): (topic, example.endswith("?"))
    for table in ("one", "usually_one", "many")
    for topic, examples in _DATA[table].items()
    for example in examples
}
_SAME = {word: key for key, words in _DATA["same"].items() for word in words}
_KNOWN = {word for shape in _EXAMPLES for word in shape} - {"0"}
_JOINED = sorted((w for w in (*_KNOWN, *_SAME, *_DATA["ignored"]) if not w.isascii()), key=len)
_WORD = re.compile("|".join([*reversed(_JOINED), r"[a-z\u00c0-\u04ff]+|\d+|\w"]))
_COPULA = re.compile(r" (?:is|are) |是")


@dataclass(frozen=True)
class Sense:
    topic: str  # Or `is` for any other "X is Y", or nothing.
    asks: bool
    exact: bool  # It is worded just like an example.
    whose: frozenset[str]  # Whom or what it is about, if not the speaker.
    particular: frozenset[str]  # Its terms that no example has.
    terms: frozenset[str]

    def rivals(self, older: "Sense") -> bool:
        """Whether the two may not both be true."""
        topics = {self.topic, older.topic}
        if self.whose != older.whose:
            return False
        if topics == {"is", "name"} or (len(topics) == 1 and self.has_one_value):
            return True
        alike = self.particular and self.particular == older.particular
        return bool(alike) and (len(topics) == 1 or "past" in topics)

    def replaces(self, older: "Sense") -> bool:
        """Whether it is so plainly the rival's new value that nobody need be asked."""
        if self.topic == "is":  # A number, unlike a quality, leaves no room for another.
            return all(any(map(str.isdigit, each.terms - each.whose)) for each in (self, older))
        return self.exact and older.exact and self.topic not in _DATA["usually_one"]

    def is_named_by(self, other: "Sense") -> bool:
        """Whether this says "X is Y", and the other has all of X."""
        return self.topic == "is" and self.whose <= other.terms

    def concerns(self, asked: "Sense") -> bool:
        """A fact about my sister answers no question about my brother, nor about me."""
        return not asked.asks or (asked.whose <= self.terms and self.whose <= asked.terms)

    @property
    def units(self) -> frozenset[str]:
        return self.terms | {f"@{self.topic}"}

    @property
    def is_own(self) -> bool:
        return self.has_one_value and not self.whose

    @property
    def has_one_value(self) -> bool:
        return bool(self.topic) and self.topic not in _DATA["many"]


def meaning(text: str) -> Sense:
    folded = in_digits(normalised(text))
    words = _WORD.findall(folded.replace("'", ""))
    words = [_SAME.get(word, word) for word in words if word not in _DATA["ignored"]]
    runs = [(known, [*run]) for known, run in groupby(words, _KNOWN.__contains__)]
    shape = tuple(word for known, run in runs for word in (run if known else [_blank(run)]))
    example = _nearest(shape)
    topic, asks = _EXAMPLES.get(example, ("", False))

    owned = [
        run
        for (_, before), (known, run) in pairwise(runs)
        if not known and before[-1] in _DATA["owning"] and _blank(run) == "_"
    ]
    whose = _terms(owned[0]) if owned else frozenset[str]()
    thing, *value = _COPULA.split(folded, 1)
    is_simple = value and "," not in thing and example != shape and not asks
    if is_simple and (named := meaning(thing).terms):
        topic, whose = "is", named
    counted = topic == "has"  # Three cats replace two.
    others = [w for w in words if w not in _KNOWN and not (counted and w.isdigit())]
    exact = example in (shape, tuple("_" if word == "0" else word for word in shape))
    return Sense(topic, asks, exact, whose, _terms(others), _terms(words))


def _blank(run: list[str]) -> str:
    return "0" if "".join(run).isdigit() else "_"


def _terms(words: list[str]) -> frozenset[str]:
    return frozenset(subject(" ".join(words)))


@lru_cache(maxsize=4096)
def _nearest(shape: Shape) -> Shape:
    """The example most like a sentence, or else the longest way of asking that it holds."""
    if shape in _EXAMPLES:
        return shape
    close = [tuple(each) for each in get_close_matches(shape[:30], _EXAMPLES, 1, 0.8)]
    line = f" {' '.join(shape)} "
    held = [each for each, (_, asks) in _EXAMPLES.items() if asks and f" {' '.join(each)} " in line]
    return max(close or held, key=len, default=())
