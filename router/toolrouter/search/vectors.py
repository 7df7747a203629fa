"""The encodings of passages and questions: made in the background, and kept in SQLite.

Memory holds only the signs of each vector (binary quantisation), 48 bytes for 384 numbers. Their
Hamming distances give a shortlist, which is then rescored with the full vectors.
"""

import threading
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from toolrouter.search.encoders import Embedder, Encoding, Floats
from toolrouter.search.native import release_freed_memory
from toolrouter.search.passages import with_headings
from toolrouter.search.view import View
from toolrouter.storage.store import Store

BATCH = 16
SHORTLIST = 300
# Each gives id, hash, text, and a passage's title, address and headings. The owner waits for a
# new question to take effect, and the questions are short, so they come first.
_SOURCES = {
    "passage_questions": "SELECT id, hash, text, '', '', NULL FROM passage_questions AS texts",
    "passages": "SELECT texts.id, hash, texts.text, ifnull(title, ''), ifnull(url, ''), headings "
    "FROM passages AS texts JOIN sections ON sections.id = section "
    "LEFT JOIN pages ON pages.id = texts.page",
}
_LACKS_VECTOR = (
    "texts.id > ? AND NOT EXISTS "
    "(SELECT 1 FROM passage_vectors WHERE hash = texts.hash AND embedder = ?)"
)


class Vectors:
    def __init__(self, store: Store, embedder: Embedder) -> None:
        self._store, self.embedder = store, embedder
        self._embedded_up_to = dict.fromkeys(_SOURCES, 0)  # An id of each table. Ids only grow.
        self._loaded_up_to = 0  # A vector's id.
        self._version = -1
        self._ids = self._hashes = np.empty(0, np.int64)
        self._signs = _signs(np.empty((0, embedder.size), np.float32))
        self._lock = threading.Lock()

    def pending(self) -> int:
        """How many passages and questions wait for a vector."""
        total = 0
        for table, done in self._embedded_up_to.items():
            count, last = self._store.db.execute(
                f"SELECT count(DISTINCT hash), (SELECT max(id) FROM {table}) "
                f"FROM {table} AS texts WHERE {_LACKS_VECTOR}",
                [done, self.embedder.name],
            ).fetchone()
            if not count:  # So that an idle service does not look through them all again.
                self._embedded_up_to[table] = last or 0
            total += count
        return total

    def embed_some(self) -> int:
        """Embed a batch of what is pending, and return its size."""
        for table, select in _SOURCES.items():
            rows = self._store.db.execute(
                f"{select} WHERE {_LACKS_VECTOR} ORDER BY texts.id LIMIT {BATCH}",
                [self._embedded_up_to[table], self.embedder.name],
            ).fetchall()
            if not rows:
                continue
            made = [(digest, self.embedder.name, *self._encode(*rest)) for _, digest, *rest in rows]
            with self._store.db.conn as db:  # The page may have gone meanwhile.
                db.executemany(
                    "INSERT OR IGNORE INTO passage_vectors SELECT NULL, ?1, ?2, ?3, ?4 "
                    f"WHERE EXISTS (SELECT 1 FROM {table} WHERE hash = ?1)",
                    made,
                )
            self._embedded_up_to[table] = rows[-1][0]
            release_freed_memory()
            return len(rows)
        return 0

    def nearest(self, view: View, vector: Floats, count: int) -> list[int]:
        """The hashes of the texts in this view that are most like the vector."""
        hashes, signs = self.refresh(view.version)
        distances = np.bitwise_count(signs ^ _signs(vector[None])).sum(axis=0, dtype=np.int32)
        if view.hidden_hashes:
            visible = ~np.isin(hashes, view.hidden_hashes)
            hashes, distances = hashes[visible], distances[visible]
        if len(hashes) > (size := max(SHORTLIST, count)):
            hashes = hashes[distances <= np.partition(distances, size)[size]][: size * 2]
        rows = self._read("vector", hashes.tolist())
        similarities = np.vecdot(self._matrix(rows), vector)
        return [rows[number][0] for number in np.argsort(-similarities, kind="stable")[:count]]

    def encodings(self, hashes: Iterable[int]) -> dict[int, Encoding]:
        """The encodings of those of these texts that have one."""
        rows = self._read("vector, tokens", list(hashes))
        encodings = {}
        for (digest, _, tokens), vector in zip(rows, self._matrix(rows), strict=True):
            packed = np.frombuffer(tokens, np.uint8).reshape(-1, (len(vector) + 7) // 8)
            signs = np.unpackbits(packed, axis=1, count=len(vector)).view(np.int8) * 2 - 1
            encodings[digest] = Encoding(vector, signs.astype(np.float32))
        return encodings

    def refresh(self, version: int) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
        """Load what any process has written since the last call. Return all hashes and signs."""
        db, name = self._store.db, self.embedder.name
        with self._lock:
            if version != self._version and len(self._ids):
                sql = "SELECT id FROM passage_vectors WHERE embedder = ?"
                stored = [key for (key,) in db.execute(sql, [name])]
                # Another thread may have read a later state of the index than this one sees.
                alive = np.isin(self._ids, stored) | (self._ids > max(stored, default=0))
                self._ids, self._hashes = self._ids[alive], self._hashes[alive]
                self._signs = self._signs[:, alive]
            self._version = version
            while rows := db.execute(
                "SELECT hash, vector, id FROM passage_vectors "
                "WHERE id > ? AND +embedder = ? ORDER BY id LIMIT 4096",
                [self._loaded_up_to, name],
            ).fetchall():
                self._loaded_up_to = rows[-1][2]
                rows = [row for row in rows if row[1]]
                self._ids = np.append(self._ids, np.array([row[2] for row in rows], np.int64))
                self._hashes = np.append(self._hashes, np.array([row[0] for row in rows], np.int64))
                self._signs = np.append(self._signs, _signs(self._matrix(rows)), axis=1)
            return self._hashes, self._signs

    def _encode(self, text: str, title: str, url: str, headings: str | None) -> tuple[bytes, bytes]:
        """A text's vector and the signs of its tokens' vectors, or nothing if it is unreadable."""
        if not self.embedder.reads(text):
            return b"", b""
        if headings is None:
            encoding = self.embedder.encode(text)
        else:
            text = with_headings(title, url, orjson.loads(headings), text)
            encoding = self.embedder.encode(text, "passage")
        signs = np.packbits(encoding.tokens > 0, axis=1)
        return encoding.vector.astype("<f2").tobytes(), signs.tobytes()

    def _read(self, columns: str, hashes: Collection[int]) -> list[Any]:
        return self._store.db.execute(
            f"SELECT hash, {columns} FROM passage_vectors WHERE embedder = ? "
            "AND hash IN (SELECT value FROM json_each(?)) AND length(vector) ORDER BY hash",
            [self.embedder.name, orjson.dumps(hashes).decode()],
        ).fetchall()

    def _matrix(self, rows: list[Any]) -> Floats:
        halves = np.frombuffer(b"".join(row[1] for row in rows), "<f2")
        return halves.reshape(len(rows), self.embedder.size).astype(np.float32)


def _signs(matrix: Floats) -> NDArray[np.uint64]:
    """A column of bits for each row of the matrix, in which form they are compared fastest."""
    bits = np.pad(matrix > 0, [(0, 0), (0, -matrix.shape[1] % 64)])
    return np.ascontiguousarray(np.packbits(bits, axis=1).view(np.uint64).T)
