"""The remembered facts: on disk, and in an index that follows the disk."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from heapq import nlargest
from itertools import islice
from typing import TYPE_CHECKING

import orjson

from toolrouter.likeness import likeness
from toolrouter.personal.meaning import Sense, meaning
from toolrouter.store import Store

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder, Floats

# `earlier` lists the statements that a fact replaced, so that forgetting it erases those too.
# The stored format has `embedder` and `vector`, but vectors stay in memory: less to erase.
_TABLE = """
CREATE TABLE IF NOT EXISTS facts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL, told REAL NOT NULL,
    earlier TEXT NOT NULL, embedder TEXT, vector BLOB);
CREATE INDEX IF NOT EXISTS facts_by_age ON facts (told);
"""
_COMPARED = 1000  # The most facts whose meaning is compared with a question's,
_EMBEDDED = 30  # and the most that one question waits to have embedded.


@dataclass(frozen=True)
class Fact:
    id: int
    text: str
    told: float
    earlier: list[str]
    meaning: Sense


@dataclass(frozen=True)
class FactMatch:
    fact: Fact
    covered: float  # The share of what is asked that the fact holds.
    likeness: float  # 0 without an embedder.

    @property
    def score(self) -> float:
        return self.covered + self.likeness


class Facts:
    """Every method blocks, and may be called from any thread."""

    def __init__(self, store: Store) -> None:
        store.define(_TABLE)
        self._store, self._lock = store, threading.RLock()
        self._stamp: object = None
        self._facts: dict[int, Fact] = {}
        self._holders: defaultdict[str, set[int]] = defaultdict(set)
        self._vectors: dict[tuple[str, int], Floats] = {}  # By embedder and fact.

    def every(self) -> list[Fact]:
        with self._lock:
            self._refresh()
            return list(self._facts.values())

    def add(self, text: str, replaced: list[Fact]) -> Fact:
        earlier = {each for fact in replaced for each in (fact.text, *fact.earlier)} - {text}
        with self._lock:
            with self._store.db.conn as connection:
                connection.executemany("DELETE FROM facts WHERE id = ?", [[f.id] for f in replaced])
                [(number,)] = connection.execute(
                    "INSERT INTO facts (text, told, earlier) VALUES (?, ?, ?) RETURNING id",
                    (text, time.time(), orjson.dumps(sorted(earlier)).decode()),
                )
            self._refresh()
            return self._facts[number]

    def remove(self, facts: list[Fact]) -> None:
        with self._lock, self._store.db.conn as connection:
            connection.executemany("DELETE FROM facts WHERE id = ?", [[f.id] for f in facts])

    def find(self, text: str, embedder: "Embedder | None" = None) -> list[FactMatch]:
        """The facts that share words or a topic with a text, and the latest, best first."""
        asked = meaning(text)
        topical = asked.asks or asked.is_own
        wanted = {f"@{asked.topic}", *asked.particular} if topical else asked.terms
        with self._lock:
            self._refresh()
            held = dict.fromkeys(list(self._facts)[:-_COMPARED:-1], 0)
            for unit in wanted:
                for number in self._holders.get(unit, ()):
                    held[number] = held.get(number, 0) + 1
            facts = [
                self._facts[number] for number in nlargest(_COMPARED, held, key=held.__getitem__)
            ]
        facts = [fact for fact in facts if fact.meaning.concerns(asked)]
        alike = self._likeness(text, facts, embedder) if embedder and facts else {}
        matches = []
        for fact in facts:
            # However wordy the text, it bears on a fact whose subject it names.
            covered = max(held[fact.id] / (len(wanted) or 1), fact.meaning.is_named_by(asked) / 2)
            matches.append(FactMatch(fact, covered, alike.get(fact.id, 0)))
        return sorted(matches, key=lambda match: (match.score, match.fact.id), reverse=True)

    def _likeness(self, text: str, facts: list[Fact], embedder: "Embedder") -> dict[int, float]:
        import numpy as np

        if not embedder.reads(text):
            return {}
        lacking = (f for f in facts if (embedder.name, f.id) not in self._vectors)
        for fact in islice((f for f in lacking if embedder.reads(f.text)), _EMBEDDED):
            self._vectors[embedder.name, fact.id] = embedder.embed([fact.text])[0]
        if not (facts := [f for f in facts if (embedder.name, f.id) in self._vectors]):
            return {}
        vectors = np.array([self._vectors[embedder.name, fact.id] for fact in facts])
        alike = likeness(embedder, vectors, embedder.embed([text])[0])
        return {fact.id: each for fact, each in zip(facts, alike, strict=True)}

    def _refresh(self) -> None:
        """Catch up with the file, which another process may have changed. Ids are never reused."""
        db = self._store.db
        stamp = db.execute("SELECT (SELECT count(*) FROM facts), max(id) FROM facts").fetchone()
        if stamp == self._stamp:
            return
        for number in self._facts.keys() - {row[0] for row in db.execute("SELECT id FROM facts")}:
            for unit in self._facts.pop(number).meaning.units:
                self._holders[unit].discard(number)
        sql = "SELECT id, text, told, earlier FROM facts WHERE id > ? ORDER BY id"
        for number, text, told, earlier in db.execute(sql, [max(self._facts, default=0)]):
            self._facts[number] = Fact(number, text, told, orjson.loads(earlier), meaning(text))
            for unit in self._facts[number].meaning.units:
                self._holders[unit].add(number)
        self._stamp = stamp
