"""The remembered facts: on disk, and in an index that follows the disk."""

import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

import orjson

from toolrouter.personal.meaning import Meaning, meaning, others, units
from toolrouter.store import Store

if TYPE_CHECKING:
    from toolrouter.knowledge.encoders import Embedder, Floats

# `earlier` lists the statements that a fact replaced, so that forgetting it erases those too.
_TABLE = """
CREATE TABLE IF NOT EXISTS facts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL, told REAL NOT NULL,
    earlier TEXT NOT NULL, embedder TEXT, vector BLOB);
CREATE INDEX IF NOT EXISTS facts_by_age ON facts (told);
"""
_CANDIDATES = 40


@dataclass(frozen=True)
class Fact:
    id: int
    text: str
    told: float
    earlier: list[str]
    meaning: Meaning


@dataclass(frozen=True)
class Match:
    fact: Fact
    covered: float  # The share of the question's units that the fact holds.
    cosine: float  # 0 without vectors.


class Facts:
    """Every method blocks, and may be called from any thread."""

    def __init__(self, store: Store) -> None:
        store.define(_TABLE)
        self._store, self._lock = store, threading.RLock()
        self._stamp: object = None
        self._facts: dict[int, Fact] = {}
        self._holders: defaultdict[str, set[int]] = defaultdict(set)
        self._vectors = _Vectors()
        self._unembedded: set[int] = set()

    def every(self) -> list[Fact]:
        with self._lock:
            self._refresh()
            return list(self._facts.values())

    def add(self, text: str) -> tuple[Fact, list[Fact]]:
        """Keep a statement. Gives it, and those that it replaced."""
        new = meaning(text)
        with self._lock:
            replaced = [fact for fact in self.every() if new.replaces(fact.meaning)]
            earlier = {each for fact in replaced for each in (fact.text, *fact.earlier)} - {text}
            with self._store.db.conn as connection:
                connection.executemany("DELETE FROM facts WHERE id = ?", [[f.id] for f in replaced])
                [(number,)] = connection.execute(
                    "INSERT INTO facts (text, told, earlier) VALUES (?, ?, ?) RETURNING id",
                    (text, time.time(), orjson.dumps(sorted(earlier)).decode()),
                )
            self._refresh()
            return self._facts[number], replaced

    def remove(self, facts: list[Fact]) -> None:
        with self._lock:
            with self._store.db.conn as connection:
                connection.executemany("DELETE FROM facts WHERE id = ?", [[f.id] for f in facts])
            self._refresh()

    def find(self, text: str, embedder: "Embedder | None", most: int = _CANDIDATES) -> list[Match]:
        """The facts nearest to a text by words or by meaning, best first."""
        asked = {unit: _weight(unit) for unit in units(text)}
        whom, total = others(frozenset(asked)), sum(asked.values()) or 1
        with self._lock:
            self._refresh()
            if not self._facts:
                return []
            held: Counter[int] = Counter()
            for unit, weight in asked.items():
                for number in self._holders.get(unit, ()):
                    held[number] += weight
            numbers = {number for number, _ in held.most_common(most)}
            cosines: dict[int, float] = {}
            if embedder and embedder.reads(text):
                self.embed_some(embedder)
                cosines = self._vectors.near(embedder.embed([text])[0], numbers)
            matches = [
                Match(fact, held[number] / total, cosines.get(number, 0.0))
                for number in numbers | cosines.keys()
                if (fact := self._facts.get(number))
                and whom <= fact.meaning.units
                and (whom or not fact.meaning.about or (held[number] == total and _names(asked)))
            ]
        return sorted(matches, key=lambda m: (m.covered + m.cosine, m.fact.id), reverse=True)

    def embed_some(self, embedder: "Embedder", most: int = 8) -> bool:
        """Give some facts their vectors, newest first, and say whether more are waiting."""
        import numpy as np

        with self._lock, self._store.db.conn as connection:
            self._refresh()
            while self._unembedded and most > 0:
                self._unembedded.remove(number := max(self._unembedded))
                text = self._facts[number].text
                sql = "SELECT vector FROM facts WHERE id = ? AND embedder = ?"
                if row := connection.execute(sql, (number, embedder.name)).fetchone():
                    self._vectors.put(number, np.frombuffer(row[0], np.float32))
                elif embedder.reads(text):
                    self._vectors.put(number, vector := embedder.embed([text])[0])
                    sql = "UPDATE facts SET embedder = ?, vector = ? WHERE id = ?"
                    connection.execute(sql, (embedder.name, vector.tobytes(), number))
                    most -= 1
            return bool(self._unembedded)

    def _refresh(self) -> None:
        """Catch up with the file, which another process may have changed. Ids are never reused."""
        db = self._store.db
        stamp = db.execute("SELECT (SELECT count(*) FROM facts), max(id) FROM facts").fetchone()
        if stamp == self._stamp:
            return
        for number in self._facts.keys() - {row[0] for row in db.execute("SELECT id FROM facts")}:
            for unit in self._facts.pop(number).meaning.units:
                self._holders[unit].discard(number)
            self._unembedded.discard(number)
            self._vectors.drop(number)
        sql = "SELECT id, text, told, earlier FROM facts WHERE id > ? ORDER BY id"
        for number, text, told, earlier in db.execute(
            sql, [max(self._facts, default=0)]
        ).fetchall():
            fact = self._facts[number] = Fact(
                number, text, told, orjson.loads(earlier), meaning(text)
            )
            for unit in fact.meaning.units:
                self._holders[unit].add(number)
            self._unembedded.add(number)
        self._stamp = stamp


class _Vectors:
    """One matrix, grown by doubling. A dropped fact leaves a row of zeros."""

    def __init__(self) -> None:
        self._matrix: Floats | None = None
        self._numbers: list[int] = []
        self._rows: dict[int, int] = {}

    def put(self, number: int, vector: "Floats") -> None:
        import numpy as np

        row = self._rows[number] = len(self._numbers)
        if self._matrix is None:
            self._matrix = np.zeros((64, len(vector)), np.float32)
        elif row == len(self._matrix):
            self._matrix = np.concatenate([self._matrix, np.zeros_like(self._matrix)])
        self._matrix[row] = vector
        self._numbers.append(number)

    def drop(self, number: int) -> None:
        if self._matrix is not None and number in self._rows:
            self._matrix[self._rows.pop(number)] = 0

    def near(self, vector: "Floats", also: set[int]) -> dict[int, float]:
        """The cosines of the nearest facts, and of some others."""
        import numpy as np

        if self._matrix is None:
            return {}
        # Not `@`, whose threads would fight the language model for the cores.
        cosines = np.einsum("ij,j->i", self._matrix[: len(self._numbers)], vector)
        rows = [
            *np.argsort(-cosines)[:_CANDIDATES],
            *(self._rows[n] for n in also & self._rows.keys()),
        ]
        return {self._numbers[row]: float(cosines[row]) for row in rows}


def _weight(unit: str) -> int:
    """A concept says most of what is asked, and a Chinese character is half a word."""
    return 3 if unit[0] == "@" else 2 if unit.isascii() else 1


def _names(asked: dict[str, int]) -> bool:
    """Whether it has a word of its own, as "Who is Rex?" has, beyond the shared concepts."""
    return any(unit[0] != "@" for unit in asked)
