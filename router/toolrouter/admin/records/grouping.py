"""Groups failed questions into gaps, by their embeddings or else by their words.

A gap has the number of its first question's record, and new questions are compared with that one.
"""

import time
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from toolrouter.admin.records.schema import UNGROUPED
from toolrouter.language.text import characters, content_terms
from toolrouter.storage.store import Database

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder, Floats

_MIN_WORD_OVERLAP = 0.6  # Jaccard index.
_MIN_SIMILARITY = 0.7  # Between two questions' embeddings.
_GAPS_COMPARED = 4000  # The most frequent ones.
_CHARS_COMPARED = 300


class GapIndex:
    """The first question of each gap, in memory, by its words and by its vector."""

    def __init__(self, embedder: "Embedder | None") -> None:
        self._embedder = embedder
        self._gaps_by_word: dict[str, list[int]] = defaultdict(list)
        self._word_counts: dict[int, int] = {}
        self._embedded_gaps: list[int] = []  # One for each used row of the matrix.
        self._matrix: Floats | None = None

    def __len__(self) -> int:
        return len(self._word_counts)

    def add(self, gap: int, question: str, vector: "Floats | None") -> None:
        words = _words(question)
        self._word_counts[gap] = len(words)
        for word in words:
            self._gaps_by_word[word].append(gap)
        if vector is not None:
            import numpy as np

            rows = len(self._embedded_gaps)
            if self._matrix is None or rows == len(self._matrix):
                old = vector if self._matrix is None else self._matrix
                self._matrix = np.resize(old, (rows + 256, len(vector)))
            self._matrix[rows] = vector
            self._embedded_gaps.append(gap)

    def match(self, question: str) -> tuple[int | None, "Floats | None"]:
        """The gap that the question belongs to, if any, and its vector if it was embedded."""
        overlap, by_words = self._nearest_by_words(question)
        embedder, text = self._embedder, question[:_CHARS_COMPARED]
        vector = None
        if overlap < 1 and embedder and embedder.reads(text):
            vector = embedder.embed([text])[0]
            if self._matrix is not None:
                used_rows = self._matrix[: len(self._embedded_gaps)]
                scores = embedder.similarity(used_rows, vector).tolist()
                similarity, by_meaning = max(zip(scores, self._embedded_gaps, strict=True))
                if similarity >= _MIN_SIMILARITY:
                    return by_meaning, vector
            if by_words in self._embedded_gaps:  # It shares words, but its meaning differs.
                return None, vector
        return by_words if overlap >= _MIN_WORD_OVERLAP else None, vector

    def _nearest_by_words(self, question: str) -> tuple[float, int]:
        words = _words(question)
        shared = Counter(gap for word in words for gap in self._gaps_by_word.get(word, ()))
        overlaps = [
            (count / (len(words) + self._word_counts[gap] - count), gap)
            for gap, count in shared.items()
        ]
        return max(overlaps, default=(0.0, UNGROUPED))


class Grouper:
    def __init__(self) -> None:
        self._index = GapIndex(None)
        # What the index was built from. It is rebuilt once a gap is deleted, another process adds
        # one, or the embedder changes.
        self._version: object = None

    def group_batch(self, db: Database, embedder: "Embedder | None", seconds: float) -> bool:
        """Group the latest ungrouped questions for about this long. False if there were none."""
        sql = "SELECT number, question FROM records WHERE gap = ? ORDER BY at DESC LIMIT 500"
        if not (ungrouped := db.execute(sql, [UNGROUPED]).fetchall()):
            return False
        count, checksum = db.execute("SELECT count(*), total(number) FROM gaps").fetchone()
        if (count, checksum, embedder) != self._version or len(self._index) > 2 * _GAPS_COMPARED:
            self._index = _load_index(db, embedder)
        self._version = None  # In case this batch cannot be written.

        deadline = time.monotonic() + seconds
        gap_of: dict[int, int] = {}
        new_gaps: dict[int, Floats | None] = {}
        for number, question in ungrouped:
            gap, vector = self._index.match(question)
            if gap is None:
                gap, new_gaps[number] = number, vector
                self._index.add(number, question, vector)
            gap_of[number] = gap
            if time.monotonic() > deadline:
                break
        # Written last, so that the database is not locked while the embedder works.
        _save(db, gap_of, new_gaps, embedder.name if embedder else None)
        self._version = (count + len(new_gaps), checksum + sum(new_gaps), embedder)
        return True


def _load_index(db: Database, embedder: "Embedder | None") -> GapIndex:
    index = GapIndex(embedder)
    rows = db.execute(
        "SELECT number, question, embedder, vector FROM gaps JOIN records USING (number) "
        "WHERE number IN (SELECT gap FROM records WHERE gap > 0 GROUP BY gap "
        "ORDER BY count(*) DESC, gap DESC LIMIT ?)",
        [_GAPS_COMPARED],
    )
    for gap, question, embedder_name, blob in rows:
        vector = None
        if embedder and blob and embedder_name == embedder.name:
            import numpy as np

            vector = np.frombuffer(blob, np.float16).astype(np.float32)
        index.add(gap, question, vector)
    return index


def _save(
    db: Database, gap_of: dict[int, int], new_gaps: "dict[int, Floats | None]", embedder: str | None
) -> None:
    """Store new gaps and each record's gap, skipping records deleted or resolved meanwhile."""
    for gap, vector in new_gaps.items():
        blob = None if vector is None else vector.astype("float16").tobytes()
        sql = "REPLACE INTO gaps SELECT number, ?, ? FROM records WHERE number = ?"
        db.conn.execute(sql, [embedder, blob, gap])
    db.conn.executemany(
        f"UPDATE records SET gap = ?2 WHERE number = ?1 AND gap = {UNGROUPED} "
        "AND EXISTS (SELECT 1 FROM gaps WHERE number = ?2)",
        gap_of.items(),
    )


def _words(question: str) -> set[str]:
    """Chinese is split into characters, since dropping a particle changes the bigrams around it."""
    text = question[:_CHARS_COMPARED]
    words = {part for term in content_terms(text) for part in characters(term) or [term]}
    return words or {text.casefold().strip()}
