"""Declined, unsure and downvoted questions, grouped by meaning before the owner looks."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

from toolrouter.admin.records.tables import WAITING
from toolrouter.language.text import characters, content_terms
from toolrouter.storage.store import Database

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder, Floats

_BY_WORDS, _BY_MEANING = 0.6, 0.7
_REMEMBERED = 4000  # The most frequent gaps, with which a new question is compared.
_COMPARED_CHARS = 300
_STAMP = "SELECT count(*), total(number) FROM gaps"


@dataclass
class Gap:
    number: int
    asked: int
    downvoted: int
    last: float
    wordings: list[tuple[str, int, str]]  # Text, times asked, and the id of its latest answer.
    comments: list[str]


def listed(db: Database, limit: int, offset: int = 0) -> tuple[list[Gap], int, int]:
    """The most frequent gaps, how many there are, and how many questions await grouping."""
    rows = db.execute(
        "SELECT gap, count(*), total(helpful = 0), max(at) FROM records "
        "WHERE gap > 0 GROUP BY gap ORDER BY 2 DESC, 4 DESC"
    ).fetchall()
    gaps = [
        Gap(number, asked, int(downvoted), last, *_sample(db, number))
        for number, asked, downvoted, last in rows[offset : offset + limit]
    ]
    waiting = db.execute("SELECT count(*) FROM records WHERE gap = ?", [WAITING]).fetchone()[0]
    return gaps, len(rows), waiting


def _sample(db: Database, gap: int) -> tuple[list[tuple[str, int, str]], list[str]]:
    sql = "SELECT question, id, comment FROM records WHERE gap = ? ORDER BY at DESC LIMIT 500"
    rows = db.execute(sql, [gap]).fetchall()
    latest = {question: id for question, id, _ in reversed(rows)}
    counts = Counter(question for question, _, _ in rows).most_common(8)
    comments = list(dict.fromkeys(comment for _, _, comment in rows if comment))
    return [(question, times, latest[question]) for question, times in counts], comments[:3]


def settle(db: Database, gap: int, until: float) -> None:
    """Take a gap off the list, as it stood at a time. Asked again, it returns."""
    db.execute("UPDATE records SET gap = NULL WHERE gap = ? AND at <= ?", [gap, until])


def answered(db: Database, wordings: list[str]) -> None:
    """Take these questions off the list, whichever gaps they are in."""
    # A form sends each line break as CRLF, whatever the question held.
    known = {" ".join(wording.split()) for wording in wordings}
    rows = db.execute("SELECT number, question FROM records WHERE gap IS NOT NULL").fetchall()
    done = [(number,) for number, question in rows if " ".join(question.split()) in known]
    db.conn.executemany("UPDATE records SET gap = NULL WHERE number = ?", done)


class Grouper:
    """Each question joins the gap whose first question is most like it, or founds a new one."""

    def __init__(self) -> None:
        self._stamp: object = None
        self._forget()

    def group_some(self, db: Database, embedder: "Embedder | None", seconds: float) -> bool:
        """Group for about so long, the latest questions first, and say whether there were any."""
        sql = "SELECT number, question FROM records WHERE gap = ? ORDER BY at DESC LIMIT 500"
        if not (waiting := db.execute(sql, [WAITING]).fetchall()):
            return False
        stamp = (db.execute(_STAMP).fetchone(), embedder)
        if stamp != self._stamp or len(self._sizes) > 2 * _REMEMBERED:
            self._recall(db, embedder)
        self._stamp = None  # Until this batch is written.
        until, joined, founded = time.monotonic() + seconds, [], []
        for number, question in waiting:
            gap, vector = self._place(number, question[:_COMPARED_CHARS], embedder)
            joined.append((gap, number, WAITING))
            if gap == number:
                packed = None if vector is None else vector.astype("float16").tobytes()
                founded.append((embedder.name if embedder else None, packed, number))
            if time.monotonic() > until:
                break
        # Written last, so that the file is not locked while the embedder works.
        sql = "REPLACE INTO gaps SELECT number, ?, ? FROM records WHERE number = ?"
        db.conn.executemany(sql, founded)
        db.conn.executemany(
            "UPDATE records SET gap = ?1 WHERE number = ?2 AND gap = ?3 "
            "AND EXISTS (SELECT 1 FROM gaps WHERE number = ?1)",
            joined,
        )
        count, total = stamp[0]
        self._stamp = ((count + len(founded), total + sum(row[2] for row in founded)), embedder)
        return True

    def _place(
        self, number: int, text: str, embedder: "Embedder | None"
    ) -> tuple[int, "Floats | None"]:
        words = _words(text)
        shared = Counter(chain.from_iterable(self._holding.get(word, ()) for word in words))
        overlaps = [(n / (len(words) + self._sizes[gap] - n), gap) for gap, n in shared.items()]
        overlap, gap = max(overlaps, default=(0.0, number))
        vector = None
        if overlap < 1 and embedder and embedder.reads(text):
            vector = embedder.embed([text])[0]
            if self._matrix is not None:
                scores = embedder.similarity(self._matrix[: len(self._embedded)], vector).tolist()
                score, nearest = max(zip(scores, self._embedded, strict=True))
                if score >= _BY_MEANING:
                    return nearest, None
            if gap in self._embedded:  # Its meaning was compared, and outweighs its words.
                overlap = 0.0
        if overlap >= _BY_WORDS:
            return gap, None
        self._remember(number, words, vector)
        return number, vector

    def _forget(self) -> None:
        self._holding: dict[str, list[int]] = defaultdict(list)
        self._sizes: dict[int, int] = {}
        self._embedded: list[int] = []
        self._matrix: Floats | None = None

    def _recall(self, db: Database, embedder: "Embedder | None") -> None:
        self._forget()
        rows = db.execute(
            "SELECT number, question, embedder, vector FROM gaps JOIN records USING (number) "
            "WHERE number IN (SELECT gap FROM records WHERE gap > 0 GROUP BY gap "
            "ORDER BY count(*) DESC, gap DESC LIMIT ?)",
            [_REMEMBERED],
        )
        for number, question, name, packed in rows:
            vector = None
            if embedder and packed and name == embedder.name:
                import numpy as np

                vector = np.frombuffer(packed, np.float16).astype(np.float32)
            self._remember(number, _words(question[:_COMPARED_CHARS]), vector)

    def _remember(self, gap: int, words: set[str], vector: "Floats | None") -> None:
        self._sizes[gap] = len(words)
        for word in words:
            self._holding[word].append(gap)
        if vector is not None:
            import numpy as np

            rows = len(self._embedded)
            if self._matrix is None or rows == len(self._matrix):
                before = vector if self._matrix is None else self._matrix
                self._matrix = np.resize(before, (rows + 256, len(vector)))
            self._matrix[rows] = vector
            self._embedded.append(gap)


def _words(text: str) -> set[str]:
    """Chinese goes by character, because a dropped particle would change the pairs around it."""
    words = {part for term in content_terms(text) for part in characters(term) or [term]}
    return words or {text.casefold().strip()}
