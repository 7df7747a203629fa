"""The few things that a message can do besides asking, learnt from the examples in `examples/`."""

import threading
import tomllib
from collections import defaultdict
from collections.abc import Callable
from enum import StrEnum, auto
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from toolrouter.agent.matcher import ExampleMatcher

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder

# Set with `tests.bench.intents`.
MIN_SCORE, MIN_LEAD = 0.35, 0.1
_MIN_PLAIN_SCORE, _MAX_PLAIN_CHARS = 0.6, 60  # For `plain_intent`, which compares words alone.
_MAX_CHARS = 200  # A longer message has more in it than an intent.
_building = threading.Lock()


class Intent(StrEnum):
    OTHER = auto()  # A question or a request, which is for the tools and the search.
    YES = auto()
    NO = auto()
    GREET = auto()
    THANK = auto()
    GOODBYE = auto()
    ABILITIES = auto()  # Asks who the assistant is, or what it can do.
    COMPLAIN = auto()  # About our answer. A complaint about a product is for the pages.
    PERSON = auto()
    REMEMBER = auto()  # Tells a fact about oneself. This and the next are the owner's alone.
    FORGET = auto()


SMALL_TALK = (Intent.GREET, Intent.THANK, Intent.GOODBYE, Intent.ABILITIES)
PERSONAL = (Intent.REMEMBER, Intent.FORGET)


class Intents:
    """The intent classifier. All calls are blocking."""

    def __init__(self, embedder: Callable[[], "Embedder | None"]) -> None:
        self._embedder = embedder

    def prepare(self) -> None:
        """Embed the examples. Until then, a message is classified by its words."""
        _matcher().prepare(self._embedder())

    def classify(self, text: str, personal: bool = False) -> Intent:
        scores = _matcher().scores(text[:_MAX_CHARS], self._embedder())
        intent = _best(scores, MIN_SCORE)
        if intent in PERSONAL:
            return intent if personal else Intent.OTHER
        return intent if len(text) <= _MAX_CHARS else Intent.OTHER

    def is_small_talk(self, text: str) -> bool:
        return self.plain_intent(text) in SMALL_TALK

    def plain_intent(self, text: str) -> Intent:
        """The intent of a short message that has nearly the words of an example."""
        if len(text) >= _MAX_PLAIN_CHARS:
            return Intent.OTHER
        return _best(_matcher().scores(text), _MIN_PLAIN_SCORE)


def _best(scores: dict[str, float], minimum: float) -> Intent:
    best = max(scores, key=scores.__getitem__)
    rivals = [scores[Intent.OTHER], *([scores[Intent.NO]] if best == Intent.YES else [])]
    is_clear = scores[best] >= minimum and scores[best] - max(rivals) >= MIN_LEAD
    return Intent(best) if is_clear else Intent.OTHER


@cache
def examples() -> dict[str, list[str]]:
    groups: dict[str, list[str]] = defaultdict(list)
    for file in sorted(Path(__file__).with_name("examples").glob("*.toml")):
        for name, texts in tomllib.loads(file.read_text(encoding="utf-8")).items():
            groups[Intent(name)] += texts
    return groups


def _matcher() -> ExampleMatcher:
    # Two threads would each build one, and the one that is kept might never get the embedder.
    with _building:
        return _built_matcher()


@cache
def _built_matcher() -> ExampleMatcher:
    return ExampleMatcher(examples())
