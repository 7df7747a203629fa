"""The one reader of what a message does."""

import asyncio
import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from toolrouter import glossary
from toolrouter.reading.acts import EXAMPLES, Act, Examples, Reading, examples_in
from toolrouter.search import Search
from toolrouter.text import has_characters

if TYPE_CHECKING:
    from toolrouter.reading.fitting import Fit, Floats
    from toolrouter.search.encoders import Embedder

OPENING = 200  # Characters. What a message does shows in them, and a paste costs no more.
LEAST = 0.3  # A message with no higher score is taken to ask.
# The lead over every other act at which a reading is plain.
PLAIN_BY_MEANING, PLAIN_BY_CHARACTERS = 0.25, 0.33
DOUBT = 0.25  # An agreement that scores this much as a refusal is none.
_STORIES = (Act.ASK, Act.COMPLAIN, Act.LOOKUP, Act.PERSON, Act.TELL)
_PLEASANTRIES = (Act.GREET, Act.THANK, Act.GOODBYE, Act.AGREE, Act.ABILITIES)


class Reader:
    """Reads by characters at once, and by meaning too when the examples have been embedded.

    Scripts with and without spaces share no words, so each has a fit of its own, made when needed.
    """

    def __init__(self, knowledge: Search, folder: Path = EXAMPLES) -> None:
        self._knowledge, self._folder = knowledge, folder
        examples_in(folder)  # A broken file stops start-up, and no question.
        self._by_meaning: dict[tuple[str, bool], Fit] = {}
        self._learners: dict[tuple[str, bool], threading.Thread] = {}
        self._lock = threading.Lock()

    async def read(self, text: str) -> Reading:
        return await asyncio.to_thread(self.read_now, text)

    def read_now(self, text: str) -> Reading:
        """`read`, for a thread that may block."""
        text = text.strip()[:OPENING]
        if not text.strip("?？!！.。 "):
            return Reading(Act.ASK, 0.0, plain=False)
        whole = self._read(text)
        if whole.act not in _PLEASANTRIES:
            return self._by_its_end(text, whole)
        if len(clauses := glossary.clauses(text)) < 2:
            return whole
        # "Thanks! Is it waterproof?" asks, and "OK, don't" refuses.
        for clause in clauses[:-4:-1]:
            part = self._read(clause)
            if part.act is Act.REFUSE and whole.act is Act.AGREE:
                return part
            if part.act not in _PLEASANTRIES and part.plain and whole.confidence < 0.8:
                return part
        return whole

    def _by_its_end(self, text: str, whole: Reading) -> Reading:
        """A story blurs the reading, and what it leads up to comes last."""
        if whole.plain or whole.act not in _STORIES:
            return whole
        *story, end = glossary.clauses(text, "and", "but") or [text]
        part = self._read(end) if story else whole
        is_meant = part.act is Act.PERSON or (
            part.act is Act.LOOKUP and whole.act in (Act.LOOKUP, Act.PERSON)
        )
        return part if part.plain and is_meant else whole

    def prepare(self, *samples: str) -> None:
        """Block until messages in the scripts of these samples are read as well as they can be."""
        for sample in samples:
            self._read(sample)
        for learner in list(self._learners.values()):
            learner.join()

    def _read(self, text: str) -> Reading:
        embedder, joined = self._knowledge.embedder, has_characters(text)
        if embedder and embedder.reads(text) and (fit := self._learnt(embedder, joined)):
            return reading_of(fit.scores(text, partial(embed, embedder)), PLAIN_BY_MEANING)
        with self._lock:
            fit = _by_characters(self._folder, joined)
        return reading_of(fit.scores(text, None), PLAIN_BY_CHARACTERS)

    def _learnt(self, embedder: "Embedder", joined: bool) -> "Fit | None":
        key = embedder.name, joined
        with self._lock:
            if key not in self._learners:
                self._learners[key] = threading.Thread(target=self._learn, args=(embedder, joined))
                self._learners[key].start()
                self._learners[key].join(0.1)  # Long enough to read a fit that was kept.
        return self._by_meaning.get(key)

    def _learn(self, embedder: "Embedder", joined: bool) -> None:
        from toolrouter.reading.fitting import fit_once

        with suppress(CancelledError):
            examples = in_script(self._folder, joined)
            fit = fit_once(examples, partial(embed, embedder), embedder.name)
            self._by_meaning[embedder.name, joined] = fit


def reading_of(scores: dict[Act, float], plain_lead: float) -> Reading:
    act, second = sorted(scores, key=scores.__getitem__, reverse=True)[:2]
    confidence = min(max(scores[act], 0.0), 1.0)
    if act is Act.AGREE and scores[Act.REFUSE] >= DOUBT:
        return Reading(Act.REFUSE, scores[Act.REFUSE], plain=False)
    if confidence < LEAST:
        return Reading(Act.ASK, max(scores[Act.ASK], 0.0), plain=False)
    return Reading(act, confidence, scores[act] - scores[second] >= plain_lead)


def embed(embedder: "Embedder", text: str) -> "Floats":
    if not threading.main_thread().is_alive():  # The program's end does not wait for a fit.
        raise CancelledError
    vector: Floats = embedder.embed([text.casefold()])[0]
    return vector


def in_script(folder: Path, joined: bool) -> Examples:
    return tuple(each for each in examples_in(folder) if has_characters(each[0]) == joined)


@cache
def _by_characters(folder: Path, joined: bool) -> "Fit":
    from toolrouter.reading.fitting import fit_once

    return fit_once(in_script(folder, joined), None, "")
