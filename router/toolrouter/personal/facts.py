"""The remembered facts, and finding those that bear on a text."""

import time
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import orjson

from toolrouter.dates.numbers import in_digits
from toolrouter.store import Store
from toolrouter.text import content_terms, has_characters

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder, Floats

# `earlier` lists the statements that a fact replaced in formats 1 and 2, which are erased with it.
# Vectors stay in memory, whatever the columns allow: that leaves less to erase.
_TABLE = """
CREATE TABLE IF NOT EXISTS facts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL, told REAL NOT NULL,
    earlier TEXT NOT NULL, embedder TEXT, vector BLOB);
CREATE INDEX IF NOT EXISTS facts_by_age ON facts (told);
"""
_EMBEDDED = 100  # The most facts whose meaning is compared with one text.


@dataclass(frozen=True)
class Fact:
    id: int
    text: str
    told: float
    earlier: tuple[str, ...]


@dataclass(frozen=True)
class FactMatch:
    fact: Fact
    covered: float  # The share of the text's keywords that the fact holds.
    similarity: float  # 0 without an embedder.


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
            (earlier,), *_ = [*connection.execute(sql, [text]), ("[]",)]
            sql = "INSERT INTO facts (text, told, earlier) VALUES (?, ?, ?)"
            connection.execute(sql, (text, time.time(), earlier))

    def remove(self, facts: list[Fact]) -> None:
        with self._store.db.conn as connection:
            connection.executemany("DELETE FROM facts WHERE id = ?", [[fact.id] for fact in facts])

    def find(self, text: str, embedder: "Embedder | None" = None) -> list[FactMatch]:
        """Every fact, the nearest to the text first."""
        wanted = keywords(text)
        covered = {
            fact: len(wanted & keywords(fact.text)) / (len(wanted) or 1) for fact in self.all()
        }
        compared = sorted(covered, key=lambda fact: (covered[fact], fact.id))[-_EMBEDDED:]
        similar = self._similarity(text, compared, embedder) if embedder else {}
        matches = [FactMatch(fact, covered[fact], similar.get(fact, 0.0)) for fact in covered]
        return sorted(matches, key=lambda m: (m.covered + m.similarity, m.fact.id), reverse=True)

    def _similarity(self, text: str, facts: list[Fact], embedder: "Embedder") -> dict[Fact, float]:
        import numpy as np

        facts = [fact for fact in facts if embedder.reads(fact.text)]
        if not facts or not embedder.reads(text):
            return {}
        for fact in facts:
            if (embedder.name, fact.id) not in self._vectors:
                self._vectors[embedder.name, fact.id] = embedder.embed([fact.text])[0]
        vectors = np.array([self._vectors[embedder.name, fact.id] for fact in facts])
        similarity = embedder.similarity(vectors, embedder.embed([text])[0])
        return {fact: float(value) for fact, value in zip(facts, similarity, strict=True)}


@lru_cache(maxsize=16_384)
def keywords(text: str) -> frozenset[str]:
    """Content words. Chinese goes by character, since a dropped particle changes the pairs."""
    found = content_terms(in_digits(text))
    return frozenset(unit for term in found for unit in (term if has_characters(term) else [term]))
