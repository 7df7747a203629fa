"""Which pin, if any, a question asks for. A wrong pin is worse than none, so doubt means none."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from toolrouter.likeness import likeness
from toolrouter.pins.wording import Wording, conflict, is_terse, leans_on_history, read, same_words

if TYPE_CHECKING:
    from toolrouter.knowledge.encoders import Embedder, Floats

MAX_WORDING = 500
_LEAD = 0.06  # Over the next pin that might be meant.


@dataclass(frozen=True)
class Pin:
    id: int
    questions: list[str]
    answer: str
    updated: float = 0.0


@dataclass(frozen=True)
class Match:
    pin: Pin
    wording: str
    by: str  # "wording", "words" or "meaning"
    likeness: float = 1.0


class Matcher:
    """Its methods block. Of pins that ask the same, the first one given is served."""

    def __init__(self, pins: Sequence[Pin], earlier: "Matcher | None" = None) -> None:
        self.pins = list(pins)
        self._wordings = [(pin, read(text)) for pin in pins for text in pin.questions]
        self._known: dict[tuple[str, str], Floats] = dict(earlier._known) if earlier else {}
        self._matrices: dict[str, Floats] = {}
        self._lock = threading.Lock()

    def match(self, text: str, embedder: "Embedder | None", follow_up: bool) -> Match | None:
        asked = read(text)
        if follow_up and leans_on_history(asked):
            return None
        for pin, wording in self._wordings:
            if asked.verbatim == wording.verbatim and asked.verbatim:
                return Match(pin, wording.text, "wording")
        if follow_up and is_terse(asked):
            return None
        for pin, wording in self._wordings:
            if same_words(wording, asked) and not conflict(wording, asked):
                return Match(pin, wording.text, "words")
        return self._by_meaning(asked, embedder) if embedder and embedder.reads(text) else None

    def vectors(self, embedder: "Embedder") -> "Floats":
        """A row for each wording. Only new wordings are embedded."""
        import numpy as np

        with self._lock:
            if embedder.name not in self._matrices:
                keys = [(embedder.name, wording.text) for _, wording in self._wordings]
                self._known = {
                    key: self._known[key] if key in self._known else embedder.embed(key[1:])[0]
                    for key in keys
                }
                self._matrices[embedder.name] = np.array([self._known[key] for key in keys])
            return self._matrices[embedder.name]

    def _by_meaning(self, asked: Wording, embedder: "Embedder") -> Match | None:
        # Most questions are near no pin, and then they do not wait for the embedder.
        if not any(_may_mean(wording, asked) for _, wording in self._wordings):
            return None
        scores = likeness(embedder, self.vectors(embedder), embedder.embed([asked.text])[0])
        ranked = sorted(zip(scores, self._wordings, strict=True), key=lambda row: -row[0])
        open_to_it = [row for row in ranked[:20] if not conflict(row[1][1], asked)]
        if not open_to_it:
            return None
        score, (pin, wording) = open_to_it[0]
        rivals = [
            rival_score
            for rival_score, (rival, other) in open_to_it
            if rival.answer != pin.answer and other.verbatim != wording.verbatim
        ]
        if score < _needed(wording, asked) or (rivals and score - rivals[0] < _LEAD):
            return None
        return Match(pin, wording.text, "meaning", round(score, 3))


def _may_mean(pinned: Wording, asked: Wording) -> bool:
    return not set(pinned.words).isdisjoint(asked.words) and not conflict(pinned, asked)


def _needed(pinned: Wording, asked: Wording) -> float:
    """How alike two questions must be, given how their words differ."""
    theirs, ours = set(asked.words), set(pinned.words)
    if theirs < ours and len(ours - theirs) > 1 and len(theirs) > 2:
        return 0.88  # A long question put briefly.
    if len(theirs - ours) == len(ours - theirs) == 1:
        # One word swapped is how a neighbour looks, and a long sentence hides the swap.
        return min(0.98, 0.90 + 0.01 * len(theirs & ours))
    return 0.915
