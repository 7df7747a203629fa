"""Vectors of passages and pins: made in the background, kept in SQLite, and scanned in memory."""

import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from toolrouter.knowledge.encoders import Embedder, Floats
from toolrouter.knowledge.index import titled
from toolrouter.knowledge.words import ends_in_question_mark
from toolrouter.store import Store

BATCH = 16
BLOCK_ROWS = 4096
_LACKING = "NOT EXISTS (SELECT 1 FROM passage_vectors WHERE hash = passages.hash AND embedder = ?)"
_UNRELATED = ("How warm is the sea in May?", "Our invoices are due within thirty days of delivery.")


class _Block(NamedTuple):
    hashes: NDArray[np.int64]
    matrix: Floats


class Vectors:
    def __init__(self, store: Store, embedder: Embedder, table: str = "passage_vectors") -> None:
        self._store, self.embedder, self._table = store, embedder, table
        self._embedded_up_to = 0  # A passage's id. Ids only grow.
        self._loaded_up_to = 0  # A vector's id.
        self._version = -1
        self._blocks: list[_Block] = []  # In blocks, so that growing never copies them all.
        self._loading = threading.Lock()

    @cached_property
    def _floor(self) -> float:
        """Some embedders put even unrelated texts at 0.7. confidence.json is fitted to this."""
        return max(float(np.dot(*self.embedder.embed(_UNRELATED))), 0.0)

    def pending(self) -> int:
        sql = f"SELECT count(*) FROM passages WHERE id > ? AND {_LACKING}"
        rows = self._store.db.execute(sql, [self._embedded_up_to, self.embedder.name])
        return int(rows.fetchone()[0])

    def embed_some(self) -> int:
        db, name = self._store.db.conn, self.embedder.name
        rows = db.execute(
            "SELECT passages.id, hash, title, url, headings, passages.text, language "
            "FROM passages JOIN sections ON sections.id = section "
            "JOIN pages ON pages.id = passages.page "
            f"WHERE passages.id > ? AND {_LACKING} ORDER BY passages.id LIMIT {BATCH}",
            [self._embedded_up_to, name],
        ).fetchall()
        if not rows:
            return 0
        made = [
            (key, name, self._embed(title, url, orjson.loads(headings), text, language))
            for _, key, title, url, headings, text, language in rows
        ]
        with db:  # The page may have gone meanwhile.
            db.executemany(
                "INSERT OR IGNORE INTO passage_vectors SELECT NULL, ?1, ?2, ?3 "
                "WHERE EXISTS (SELECT 1 FROM passages WHERE hash = ?1)",
                made,
            )
        self._embedded_up_to = rows[-1][0]
        return len(rows)

    def _embed(self, title: str, url: str, headings: list[str], text: str, language: str) -> bytes:
        """A passage's vector, or nothing if the embedder cannot read its language."""
        if not self.embedder.multilingual and language not in ("en", ""):
            return b""
        texts = [titled(title, url, headings, text)]
        if ends_in_question_mark(heading := [title, *headings][-1]):
            texts.append(heading)  # Visitors rephrase an FAQ's question, not its answer.
        vector = self.embedder.embed(texts, "passage").sum(axis=0)
        return bytes((vector / np.linalg.norm(vector)).astype("<f2"))

    def keep(self, texts: Mapping[int, str]) -> int:
        """Store vectors for these texts and no others, a batch a call. Returns how many it made."""
        stored, name = self._stored(), self.embedder.name
        lacking = [key for key in texts if key not in stored][:BATCH]
        rows = zip(lacking, self.of([texts[key] for key in lacking]).astype("<f2"), strict=True)
        with self._store.db.conn as db:
            for key in stored - texts.keys():
                db.execute(f"DELETE FROM {self._table} WHERE hash = ?", [key])
            for key, row in rows:
                sql = f"INSERT OR IGNORE INTO {self._table} VALUES (NULL, ?, ?, ?)"
                db.execute(sql, [key, name, bytes(row) if row.any() else b""])
        return len(lacking)

    def of(self, texts: Sequence[str]) -> Floats:
        """A row for each text, of zeros where the embedder has no vote."""
        rows = np.zeros((len(texts), self.embedder.size), np.float32)
        for row, text in zip(rows, texts, strict=True):
            if self.embedder.reads(text):
                row[:] = self.embedder.embed([text])[0]
        return rows

    def likeness(self, queries: Floats, hashes: Sequence[int]) -> dict[int, list[float]]:
        """For each passage that has a vector, how like each query it is: 0 unrelated, 1 same."""
        rows = self._store.db.execute(
            f"SELECT hash, vector FROM {self._table} WHERE embedder = ? "
            "AND hash IN (SELECT value FROM json_each(?)) AND length(vector)",
            [self.embedder.name, orjson.dumps(hashes).decode()],
        ).fetchall()
        block = self._block(rows)
        cosines = np.vecdot(block.matrix[:, None], queries)
        scaled = ((cosines - self._floor) / (1 - self._floor)).clip(0)
        return dict(zip(block.hashes.tolist(), scaled.tolist(), strict=True))

    def nearest(
        self,
        queries: Floats,
        weights: Sequence[float],
        k: int,
        version: int,
        hidden: Sequence[int] = (),
    ) -> list[int]:
        """The hashes of the passages most like the weighted queries, but for the `hidden` ones."""
        blocks = self.refresh(version)
        if not blocks:
            return []
        query = np.asarray(weights, np.float32) @ queries
        hashes = np.concatenate([block.hashes for block in blocks])
        # Unlike `@`, this stays on one thread, and so stays quick on a busy machine.
        cosines = np.concatenate([np.vecdot(block.matrix, query) for block in blocks])
        if hidden:
            visible = np.isin(hashes, hidden, invert=True)
            hashes, cosines = hashes[visible], cosines[visible]
        best = np.argpartition(cosines, -k)[-k:] if len(cosines) > k else slice(None)
        return list(hashes[best].tolist())

    def refresh(self, version: int) -> list[_Block]:
        """Follow what any process has written since the last look."""
        db, name = self._store.db, self.embedder.name
        with self._loading:
            if version != self._version and self._blocks:
                self._drop_deleted()
            self._version = version
            while rows := db.execute(
                f"SELECT hash, vector, id FROM {self._table} "
                f"WHERE id > ? AND embedder = ? ORDER BY id LIMIT {BLOCK_ROWS}",
                [self._loaded_up_to, name],
            ).fetchall():
                block = self._block([row for row in rows if row[1]])
                if self._blocks and len(self._blocks[-1].hashes) < BLOCK_ROWS:
                    last = self._blocks.pop()
                    hashes = np.concatenate([last.hashes, block.hashes])
                    block = _Block(hashes, np.concatenate([last.matrix, block.matrix]))
                self._blocks.append(block)
                self._loaded_up_to = rows[-1][2]
            return list(self._blocks)

    def _stored(self) -> set[int]:
        sql = f"SELECT hash FROM {self._table} WHERE embedder = ?"
        return {key for (key,) in self._store.db.execute(sql, [self.embedder.name])}

    def _drop_deleted(self) -> None:
        kept = self._stored()
        for number, block in enumerate(self._blocks):
            alive = [key in kept for key in block.hashes.tolist()]
            if not all(alive):
                self._blocks[number] = _Block(block.hashes[alive], block.matrix[alive])

    def _block(self, rows: Sequence[tuple[int, bytes]]) -> _Block:
        halves = np.frombuffer(b"".join(row[1] for row in rows), "<f2")
        matrix = halves.reshape(len(rows), self.embedder.size).astype(np.float32)
        return _Block(np.array([row[0] for row in rows], np.int64), matrix)
