"""The remembered facts, and ranking them against a text."""

import time
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import orjson

from toolrouter.language.dates.numbers import in_digits
from toolrouter.language.text import content_terms, has_unspaced_script
from toolrouter.storage.store import Store

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder, Floats

# `earlier` lists the statements that a fact replaced in formats 1 and 2, which are erased with it.
# `embedder` and `vector` stay empty: vectors are kept in memory, which leaves less to erase.
_TABLE = """
CREATE TABLE IF NOT EXISTS facts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL, told REAL NOT NULL,
    earlier TEXT NOT NULL, embedder TEXT, vector BLOB);
CREATE INDEX IF NOT EXISTS facts_by_age ON facts (told);
"""
_EMBEDDED_AT_ONCE = 50  # So that the first question after a restart is not held up.
# Set with `tests.bench.memory`.
RELATED_SIMILARITY, ANSWER_SIMILARITY = 0.38, 0.6


@dataclass(frozen=True)
class Fact:
    id: int
    text: str
    told: float
    earlier: tuple[str, ...]

    @property
    def code(self) -> str:
        """Its identifier in tools. A bare number could be a reminder's, or a count."""
        return f"F{self.id}"


@dataclass(frozen=True)
class FactMatch:
    fact: Fact
    coverage: float  # The share of the text's keywords that the fact holds.
    similarity: float  # 0 without an embedder.

    @property
    def score(self) -> float:
        return self.coverage / 2 + self.similarity

    @property
    def has_every_keyword(self) -> bool:
        return self.coverage >= 0.8

    @property
    def is_answer(self) -> bool:
        return self.has_every_keyword or self.similarity >= ANSWER_SIMILARITY

    @property
    def is_related(self) -> bool:
        return self.coverage >= 0.5 or self.similarity >= RELATED_SIMILARITY


class Facts:
    """Every method blocks, and may be called from any thread."""

    def __init__(self, store: Store) -> None:
        store.define(_TABLE)
        self._store = store
        self._vectors: dict[tuple[str, int], Floats] = {}  # By embedder and fact.

    def all(self) -> list[Fact]:
        """Oldest first."""
        rows = self._store.db.execute("SELECT id, text, told, earlier FROM facts ORDER BY id")
        return [Fact(id, text, told, tuple(orjson.loads(old))) for id, text, told, old in rows]

    def add(self, text: str) -> None:
        """Keep a fact. Told again, it only becomes the latest."""
        with self._store.db.conn as connection:
            sql = "DELETE FROM facts WHERE text = ? RETURNING earlier"
            deleted = connection.execute(sql, [text]).fetchall()
            sql = "INSERT INTO facts (text, told, earlier) VALUES (?, ?, ?)"
            connection.execute(sql, (text, time.time(), deleted[0][0] if deleted else "[]"))

    def remove(self, facts: list[Fact]) -> None:
        with self._store.db.conn as connection:
            connection.executemany("DELETE FROM facts WHERE id = ?", [[fact.id] for fact in facts])

    def rank(self, text: str, embedder: "Embedder | None" = None) -> list[FactMatch]:
        """Every fact, the nearest to the text first. Among equals, the latest comes first."""
        wanted, facts = keywords(text), self.all()[::-1]
        coverage = {
            fact.id: len(wanted & keywords(fact.text)) / (len(wanted) or 1) for fact in facts
        }
        facts.sort(key=lambda fact: -coverage[fact.id])  # The likeliest are embedded first.
        similarity = {}
        if embedder and facts and embedder.reads(text):
            similarity = self._similarity(text, facts, embedder)
        matches = [
            FactMatch(fact, coverage[fact.id], similarity.get(fact.id, 0.0)) for fact in facts
        ]
        return sorted(matches, key=lambda match: -match.score)

    def _similarity(self, text: str, facts: list[Fact], embedder: "Embedder") -> dict[int, float]:
        vectors, name = self._vectors, embedder.name
        for fact in [fact for fact in facts if (name, fact.id) not in vectors][:_EMBEDDED_AT_ONCE]:
            vectors[name, fact.id] = embedder.embed([fact.text])[0]
        ids = [fact.id for fact in facts if (name, fact.id) in vectors]
        matrix = np.array([vectors[name, id] for id in ids])
        similarity = embedder.similarity(matrix, embedder.embed([text])[0])
        return dict(zip(ids, similarity.tolist(), strict=True))


@lru_cache(maxsize=16_384)
def keywords(text: str) -> frozenset[str]:
    """Content words. Chinese goes by character, since a dropped particle changes the pairs."""
    found: set[str] = set()
    for term in content_terms(in_digits(text)):
        found.update(term if has_unspaced_script(term) else [term])
    return frozenset(found)
