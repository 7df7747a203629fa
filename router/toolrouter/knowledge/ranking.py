"""Which passages match a question, by its words and by its meaning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

import orjson

from toolrouter.events import Message
from toolrouter.knowledge.words import characters, content_terms, terms
from toolrouter.store import Store

if TYPE_CHECKING:
    from toolrouter.knowledge.vectors import Vectors

CANDIDATES = 40  # From each way of looking.
MOST_TERMS = 64
MOST_POSTINGS = 4000  # How many passages SQLite scores for one look.
SATURATION, LENGTH_EFFECT = 1.2, 0.5  # BM25's k1 and b.
HEADING_WEIGHT = 1.5
PHRASE_WEIGHT = 0.5
SEAM_WEIGHT = 0.3  # A pair of characters that the site never uses is often parts of two words.
WORDS_WEIGHT = 0.01
EARLIER_QUESTION_WEIGHT, EARLIER_ANSWER_WEIGHT = 0.3, 0.2


@dataclass
class Query:
    """The question, or an earlier turn that lends it a subject."""

    text: str
    weight: float
    rarity: dict[str, float]  # Of each term: its inverse document frequency.
    counts: dict[str, int]  # How many passages hold each term.
    phrases: dict[str, float]  # Terms that stand side by side.


@dataclass
class Candidate:
    """A passage, and how it matches. The lists have an entry for each query."""

    id: int
    page: int
    section: int
    start: int
    stop: int
    hash: int
    heading_terms: str
    text_terms: str
    words: list[float] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)  # Of the query's rarity, from 0 to 1.
    likeness: list[float] | None = None
    score: float = 0.0


@dataclass
class Ranking:
    queries: list[Query]
    candidates: list[Candidate]  # Best first.
    size: int  # Passages on the whole site.


class Ranker:
    """Ranks passages in one version of the index."""

    def __init__(self, store: Store, version: int) -> None:
        self._store, self.version = store, version
        self._size, length = store.db.execute("SELECT count(*), avg(size) FROM passages").fetchone()
        self._usual_length = length or 1
        self._count = lru_cache(maxsize=20_000)(self._count_passages)

    def rank(
        self, q: str, history: Sequence[Message], vectors: "Vectors | None", k: int
    ) -> Ranking:
        queries = [self._query(text, weight) for text, weight in _turns(q, history)]
        if not self._size or not queries:
            return Ranking(queries, [], self._size)
        limit, weights = max(CANDIDATES, 4 * k), [query.weight for query in queries]
        ids = self._matching(queries[:1], limit)
        if queries[1:]:
            ids += self._matching(queries, limit)
        if vectors and (meanings := vectors.of([query.text for query in queries])).any():
            candidates = self._fetch(ids, vectors.nearest(meanings, weights, limit, self.version))
            likeness = vectors.likeness(meanings, [each.hash for each in candidates])
        else:
            candidates, likeness = self._fetch(ids, []), {}

        best = [max(column) for column in zip(*likeness.values(), strict=True)]
        # The larger a site, the more of its passages mean much the same, so the more words count.
        scale = WORDS_WEIGHT * math.log(self._size + 100)
        for each in candidates:
            self._match_words(each, queries)
            each.likeness = likeness.get(each.hash)
            # A passage that still waits for its vector must not lose for that.
            guess = [like * share for like, share in zip(best, each.shares, strict=False)]
            each.score = scale * _dot(weights, each.words) + _dot(weights, each.likeness or guess)
        candidates.sort(key=lambda each: (-each.score, each.id))
        return Ranking(queries, [each for each in candidates if each.score > 0], self._size)

    def _query(self, text: str, weight: float) -> Query:
        said = (content_terms(text) or terms(text))[: MOST_TERMS * 8]
        counts = {term: self._count(term) for term in said + characters("".join(said))}
        kept = sorted(counts, key=lambda term: counts[term] or math.inf)[:MOST_TERMS]
        rarity = {
            term: math.log(1 + (max(self._size - counts[term], 0) + 0.5) / (counts[term] + 0.5))
            for term in kept
        }
        for term in kept:
            if characters(term)[1:] and not counts[term]:
                rarity[term] *= SEAM_WEIGHT
        phrases = {
            f"{a} {b}": PHRASE_WEIGHT * min(rarity[a], rarity[b])
            for a, b in pairwise(said)
            if a in rarity and b in rarity and counts[a] and counts[b]
        }
        return Query(text, weight, rarity, {term: counts[term] for term in kept}, phrases)

    def _count_passages(self, term: str) -> int:
        sql = "SELECT doc FROM passage_vocabulary WHERE term = ?"
        return int((self._store.db.execute(sql, [term]).fetchone() or [0])[0])

    def _matching(self, queries: list[Query], limit: int) -> list[int]:
        """Passages by FTS5's own ranking, which is quick and near enough to make a shortlist."""
        counts = {term: n for query in queries for term, n in query.counts.items() if n}
        rare, common, postings = [], [], 0
        for term in sorted(counts, key=counts.__getitem__):
            postings += counts[term]
            # A term holds only letters and digits, so between quotes it cannot be syntax.
            (common if rare and postings > MOST_POSTINGS else rare).append(f'"{term}"')
        if not rare:
            return []
        match = " OR ".join(rare)
        if common:  # These add to a score, but bring in no passages.
            match = f"({match}) AND ({' OR '.join(rare[:1] + common)})"
        rows = self._store.db.execute(
            "SELECT rowid FROM passage_terms(?) ORDER BY bm25(passage_terms, ?) LIMIT ?",
            [match, HEADING_WEIGHT, limit],
        )
        return [rowid for (rowid,) in rows]

    def _fetch(self, ids: list[int], hashes: list[int]) -> list[Candidate]:
        rows = self._store.db.execute(
            "SELECT id, page, section, start, stop, hash, "
            "' ' || headings || ' ', ' ' || text || ' ' "
            "FROM passages CROSS JOIN passage_terms ON passage_terms.rowid = id "
            "WHERE id IN (SELECT value FROM json_each(?) UNION "
            "SELECT (SELECT min(id) FROM passages WHERE hash = value) FROM json_each(?))",
            [orjson.dumps(ids).decode(), orjson.dumps(hashes).decode()],
        )
        return [Candidate(*row) for row in rows]

    def _match_words(self, passage: Candidate, queries: list[Query]) -> None:
        """BM25, scaled by the share of the query that the passage holds.

        So words lead where a question quotes rare ones, and meaning where it paraphrases.
        """
        headings, text = passage.heading_terms, passage.text_terms
        length = (headings.count(" ") + text.count(" ")) / self._usual_length
        damping = SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * length)
        for query in queries:
            score = held = 0.0
            for term, rarity in (query.rarity | query.phrases).items():
                needle = f" {term} "
                if count := text.count(needle) + HEADING_WEIGHT * headings.count(needle):
                    score += rarity * count / (count + damping)
                    held += query.rarity.get(term, 0)
            share = held / sum(query.rarity.values())
            passage.shares.append(share)
            passage.words.append(score * share)


def _turns(q: str, history: Sequence[Message]) -> list[tuple[str, float]]:
    """The question, then the last exchange, too light to outvote a change of subject."""
    if not terms(q):
        return []
    asked = [m["content"] for m in history if m["role"] == "user" and content_terms(m["content"])]
    answered = [m["content"] for m in history[-1:] if m["role"] == "assistant"]
    turns = [(q, 1.0)] if content_terms(q) or not asked else [(asked.pop(), 1.0)]  # "Why?"
    turns += [(text[:400], EARLIER_QUESTION_WEIGHT) for text in asked[-1:]]
    turns += [(text[:400], EARLIER_ANSWER_WEIGHT) for text in answered]
    return [(text, weight) for text, weight in turns if terms(text)]


def _dot(weights: Sequence[float], values: Sequence[float]) -> float:
    return sum(weight * value for weight, value in zip(weights, values, strict=False))
