"""Which passages match a question, by its words and by its meaning."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

import orjson

from toolrouter.events import Message
from toolrouter.knowledge.words import characters, content_terms, has_characters, terms
from toolrouter.store import Store

if TYPE_CHECKING:
    from toolrouter.knowledge.vectors import Vectors

CANDIDATES = 40  # From each way of looking.
MOST_TERMS = 64
MOST_POSTINGS = 4000  # How many passages SQLite scores for one look.
SATURATION, LENGTH_EFFECT = 1.2, 0.5  # BM25's k1 and b.
HEADING_WEIGHT = 1.5
PHRASE_WEIGHT = 0.5
CHARACTER_WEIGHT = 0.25  # Of one Chinese character, against a pair.
SEAM_WEIGHT = 0.3  # A pair of characters that the site never uses is often parts of two words.
WORDS_WEIGHT = 0.02
SUBJECT_WEIGHT = 0.25  # Of an earlier turn, against the question.
LEANING = 2  # Times that, when the question refers back.
LONE_SUBJECT = 0.1
WEAK_MATCH = 0.4
NEIGHBOURS = 6
# On a site in two languages, the page in the question's comes first. A code or a name in Latin
# letters says less about the visitor's language than Chinese does.
OTHER_SCRIPT = {True: 0.5, False: 0.8}
_PASSAGES = "passages CROSS JOIN passage_terms ON passage_terms.rowid = id"
# With a space at each end, `" term " in text` finds whole terms.
_HEADING_TERMS, _TEXT_TERMS = "' ' || headings || ' '", "' ' || text || ' '"
_LEANS = re.compile(
    r"(?i)\b(?:it|its|they|them|their|he|him|his|she|her|these|those)\b|\b(?:this|that|one)\W*$"
    r"|^\W*(?:and|(?:what|how) about)\b|(?<![其吉])他|[它她这]|^那|呢\W*$"
)

# Alone, these ask about the question before: "Why?", "How often?", "Tell me more".
_VAGUE = frozenset(
    terms("long often soon far more else again detail example explain exactly really")
    + terms("详细点 详细说说 具体 举个例子 还有 然后 继续 真")
)
_YOU = re.compile(r"(?i)\byour?\b|[你您]")


@dataclass
class Query:
    """The question, or an earlier turn that lends it a subject."""

    text: str
    weight: float
    rarity: dict[str, float]  # Of each term: its inverse document frequency.
    counts: dict[str, int]  # How many passages hold each term.
    phrases: dict[str, float]  # Terms that stand side by side.

    @property
    def total(self) -> float:
        return sum(self.rarity.values())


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

    @property
    def has_characters(self) -> bool:
        return has_characters(self.heading_terms + self.text_terms)


@dataclass
class Ranking:
    queries: list[Query]
    candidates: list[Candidate]  # Best first.
    size: int  # Passages on the whole site.
    volume: float  # Terms on the whole site.
    neighbours: list[str]  # The terms of the best passage, and of those around it on its page.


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
            return Ranking(queries, [], self._size, 0, [])
        limit, weights = max(CANDIDATES, 4 * k), [query.weight for query in queries]
        ids = self._matching(queries[:1], limit)
        if queries[1:]:
            ids += self._matching(queries, limit)
        if vectors and (meanings := vectors.of([query.text for query in queries])).any():
            candidates = self._fetch(ids, vectors.nearest(meanings, weights, limit, self.version))
            likeness = vectors.likeness(meanings, [each.hash for each in candidates])
        else:
            candidates, likeness = self._fetch(ids, []), {}

        for each in candidates:
            self._match_words(each, queries)
            each.likeness = likeness.get(each.hash)
        asked, *earlier = (self._blend(candidates, number) for number in range(len(queries)))
        lifts = _lifts(earlier, weights[1:]) if earlier else [0.0] * len(asked)
        best, joined = max(asked, default=0), has_characters(q)
        for each, own, lift in zip(candidates, asked, lifts, strict=True):
            # The subject multiplies, so it chooses among passages that match the question and
            # hardly brings back one that does not. The weaker the question, the more it counts.
            each.score = own + lift / max(best, WEAK_MATCH) * (own + LONE_SUBJECT * best)
            if each.has_characters != joined:
                each.score *= OTHER_SCRIPT[joined]
        found = sorted((e for e in candidates if e.score > 0), key=lambda e: (-e.score, e.id))
        neighbours = self._neighbours(found[0]) if found else []
        return Ranking(queries, found, self._size, self._size * self._usual_length, neighbours)

    def _blend(self, passages: list[Candidate], query: int) -> list[float]:
        """Words and meaning together. Words lead where the query quotes a passage in full."""
        quoted = max((each.shares[query] for each in passages), default=0)
        # The larger a site, the more of its passages mean much the same, so the more words count.
        scale = WORDS_WEIGHT * quoted**2 * math.log(self._size + 100)
        likest = max((each.likeness[query] for each in passages if each.likeness), default=0)
        return [
            scale * each.words[query]
            # A passage that still waits for its vector must not lose for that.
            + (each.likeness[query] if each.likeness else likest * each.shares[query])
            for each in passages
        ]

    def _query(self, text: str, weight: float) -> Query:
        said = (content_terms(text) or terms(text))[: MOST_TERMS * 8]
        counts = {term: self._count(term) for term in said + characters("".join(said))}
        kept = sorted(counts.items(), key=lambda pair: pair[1] or math.inf)[:MOST_TERMS]
        worth = {term: rarity(n, self._size) * _discount(term, n) for term, n in kept}
        phrases = {
            f"{a} {b}": PHRASE_WEIGHT * min(worth[a], worth[b])
            for a, b in pairwise(said)
            if a in worth and b in worth and counts[a] and counts[b]
        }
        return Query(text, weight, worth, dict(kept), phrases)

    def _neighbours(self, passage: Candidate) -> list[str]:
        rows = self._store.db.execute(
            f"SELECT {_HEADING_TERMS} || {_TEXT_TERMS} FROM {_PASSAGES} "
            "WHERE page = ? AND id BETWEEN ? AND ?",
            [passage.page, passage.id - NEIGHBOURS, passage.id + NEIGHBOURS],
        )
        return [row[0] for row in rows]

    def _count_passages(self, term: str) -> int:
        sql = "SELECT doc FROM passage_vocabulary WHERE term = ?"
        return int((self._store.db.execute(sql, [term]).fetchone() or [0])[0])

    def _matching(self, queries: list[Query], limit: int) -> list[int]:
        """Passages by FTS5's own ranking, which is quick and near enough to make a shortlist."""
        counts = {term: n for query in queries for term, n in query.counts.items() if n}
        rare: list[str] = []
        common: list[str] = []
        postings = 0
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
            f"SELECT id, page, section, start, stop, hash, {_HEADING_TERMS}, {_TEXT_TERMS} "
            f"FROM {_PASSAGES} WHERE id IN (SELECT value FROM json_each(?) UNION "
            "SELECT (SELECT min(id) FROM passages WHERE hash = value) FROM json_each(?))",
            [orjson.dumps(ids).decode(), orjson.dumps(hashes).decode()],
        )
        return [Candidate(*row) for row in rows]

    def _match_words(self, passage: Candidate, queries: list[Query]) -> None:
        """BM25, with headings and phrases counting extra."""
        headings, text = passage.heading_terms, passage.text_terms
        length = (headings.count(" ") + text.count(" ")) / self._usual_length
        damping = SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * length)
        for query in queries:
            score = held = 0.0
            for term, worth in (query.rarity | query.phrases).items():
                needle = f" {term} "
                if count := text.count(needle) + HEADING_WEIGHT * headings.count(needle):
                    score += worth * count / (count + damping)
                    held += query.rarity.get(term, 0)
            passage.words.append(score)
            passage.shares.append(held / query.total)


def rarity(count: int, size: int) -> float:
    """The inverse document frequency of a term that `count` of `size` passages hold."""
    return math.log(1 + (size - count + 0.5) / (count + 0.5))


def _discount(term: str, count: int) -> float:
    match characters(term):
        case [_]:
            return CHARACTER_WEIGHT
        case [_, _] if not count:
            return SEAM_WEIGHT
    return 1.0


def _turns(q: str, history: Sequence[Message]) -> list[tuple[str, float]]:
    """The question, then what may hold its subject, each with its weight."""
    if not terms(q):
        return []
    recent = [(message["role"], message["content"][:400]) for message in history[-8:]]
    asked = [text for role, text in recent if role == "user" and not _is_vague(text)]
    if asked and _is_vague(q):
        q = asked.pop()
    answered = [text for role, text in recent[-1:] if role == "assistant"]
    weight = SUBJECT_WEIGHT * (LEANING if _LEANS.search(q) else 1)
    earlier = [(text, weight) for text in asked[-1:] + answered]
    earlier.append((" ".join(asked[:-1])[-400:], weight / 2))
    return [(q, 1.0), *(turn for turn in earlier if terms(turn[0]))]


def _is_vague(text: str) -> bool:
    said = content_terms(text)
    # "Where are you?" has no term of its own, but its subject is the site's owner.
    return _VAGUE.issuperset(said) if said else not _YOU.search(text)


def _lifts(scores: list[list[float]], weights: list[float]) -> list[float]:
    """How well each passage fits the earlier turns, each turn's best match counting its weight."""
    scales = [w / (max(turn, default=0) or 1) for turn, w in zip(scores, weights, strict=True)]
    return [sum(map(operator.mul, scales, passage)) for passage in zip(*scores, strict=True)]
