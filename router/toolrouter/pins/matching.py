"""Which pin, if any, a question asks for. A wrong pin is worse than none, so doubt means none."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from toolrouter.likeness import likeness
from toolrouter.pins.wording import Wording, conflict, is_terse, leans_on_history, read, same_words

if TYPE_CHECKING:
    from toolrouter.knowledge.encoders import Embedder, Floats, Reranker

MAX_WORDING = 500
_LEAD = 0.06  # Over the next pin that might be meant.
_NEAR = 0.82  # From here on, a pin's answer may speak for a doubtful question.
_WORSE = 0.5  # Log-odds by which that answer may fit it worse than the pin's own wording.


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

    def match(
        self,
        text: str,
        embedder: "Embedder | None",
        follow_up: bool,
        reranker: "Reranker | None" = None,
    ) -> Match | None:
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
        if embedder and embedder.reads(text):
            return self._by_meaning(asked, embedder, reranker)
        return None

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

    def _by_meaning(
        self, asked: Wording, embedder: "Embedder", reranker: "Reranker | None"
    ) -> Match | None:
        # Most questions are near no pin, and then they do not wait for the embedder.
        if not any(_may_mean(wording, asked) for _, wording in self._wordings):
            return None
        scores = likeness(embedder, self.vectors(embedder), embedder.embed([asked.text])[0])
        ranked = sorted(zip(scores, self._wordings, strict=True), key=lambda row: -row[0])
        open_to_it = [row for row in ranked[:20] if not conflict(row[1][1], asked)]
        if not open_to_it:
            return None
        score, (pin, wording) = open_to_it[0]

        def leads(rows: list[tuple[float, tuple[Pin, Wording]]]) -> bool:
            return all(
                score - rival_score >= _LEAD
                for rival_score, (rival, other) in rows
                if rival.answer != pin.answer and other.verbatim != wording.verbatim
            )

        sure = score >= _needed(wording, asked) and leads(open_to_it)
        # Related pins have related answers, so an answer speaks only for a pin that leads them all.
        if not sure and reranker and score >= _NEAR and leads(ranked):
            sure = _answers(reranker, pin, wording, asked)
        return Match(pin, wording.text, "meaning", round(score, 3)) if sure else None


def _answers(reranker: "Reranker", pin: Pin, pinned: Wording, asked: Wording) -> bool:
    """Whether the pin's answer fits the question about as well as it fits its own.

    A neighbour sounds as alike as a paraphrase does, but asks for something that the answer lacks.
    """
    if not reranker.reads(asked.text):
        return False
    (fit,) = reranker.score(asked.text, [pin.answer])
    return fit > 0 and fit >= reranker.score(pinned.text, [pin.answer])[0] - _WORSE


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
