"""Which passages answer a question: a weighted sum of four scores, each from 0 to 1."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

import orjson

from toolrouter.language import primary
from toolrouter.search import passages
from toolrouter.search.lexicon import Lexicon, coverage
from toolrouter.search.passages import Passage

if TYPE_CHECKING:
    from toolrouter.search.encoders import Encoding
    from toolrouter.search.vectors import Vectors


class Scores(NamedTuple):
    meaning: float  # The similarity to the passage, or to the nearest of its questions.
    tokens: float  # How well each token of the question finds its like in those texts.
    words: float  # BM25 over those texts and the headings, as a share of the most possible.
    owner: float  # How surely the question is a rewording of one that the owner gave the passage.


# tests/bench/visitors.py measures the first three, and tests/bench/corrections.py the last.
WEIGHTS = Scores(meaning=0.25, tokens=0.55, words=0.2, owner=0.3)
REWORDING = (0.55, 0.8)  # The similarities between which `owner` rises from 0 to 1.
# The sum is multiplied by these, and by the owner's `boost`.
OTHER_LANGUAGE = 0.85  # So that a page comes before its translations.
DATED = 0.97  # A post may be out of date, where an undated page is kept true.

CANDIDATES = 20  # By words, and as many by meaning.
MAX_POSTINGS = 2000  # How many passages SQLite may score for one shortlist.
BM25_K1, BM25_B, HEADING_WEIGHT = 1.2, 0.5, 1.5


@dataclass
class Query:
    """The question, or the question together with an earlier turn."""

    text: str
    weight: float
    idf: dict[str, float]
    encoding: "Encoding | None"


@dataclass(eq=False)
class Match:
    passage: Passage
    score: float
    scores: Scores  # For the query that weighs most.
    is_embedded: bool  # Whether `meaning` and `tokens` were measured.
    question: str  # The passage's question that is nearest to the visitor's, if it has any.


@dataclass
class Ranker:
    """Ranks passages for one visitor."""

    lexicon: Lexicon
    vectors: "Vectors | None"
    language: str  # The site's language that suits the visitor best.
    boost: Mapping[str, float]  # By a pattern of paths.

    def rank(self, queries: list[Query], count: int = 0) -> list[Match]:
        """The best first. `count` asks for more candidates than usual."""
        candidates = self._candidates(queries, max(CANDIDATES, 2 * count))
        encodings = {}
        if self.vectors and queries[0].encoding:
            hashes = [passage.hash for passage in candidates]
            hashes += [question.hash for passage in candidates for question in passage.questions]
            encodings = self.vectors.encodings(hashes)
        by_query = [self._score(query, candidates, encodings) for query in queries]
        matches = []
        for own in zip(*by_query, strict=True):
            match = own[0]
            total = sum(query.weight * one.score for query, one in zip(queries, own, strict=True))
            match.score = total * self._standing(match.passage)
            if match.score > 0:
                matches.append(match)
        matches.sort(key=lambda match: (-match.score, match.passage.ref.url, match.passage.id))
        distinct: dict[int, Match] = {}  # Manuals repeat a passage on many pages.
        for match in matches:
            distinct.setdefault(match.passage.hash, match)
        return list(distinct.values())

    def _score(
        self, query: Query, candidates: list[Passage], encodings: "dict[int, Encoding]"
    ) -> list[Match]:
        matches = [self._match(query, passage, encodings) for passage in candidates]
        # A passage that still waits for its vector is taken to mean what its words suggest.
        best_meaning = max((match.scores.meaning for match in matches), default=0)
        best_tokens = max((match.scores.tokens for match in matches), default=0)
        for match in matches:
            scores, passage = match.scores, match.passage
            if not match.is_embedded:
                share = coverage(query.idf, passage.heading_terms + passage.text_terms)
                scores = scores._replace(meaning=best_meaning * share, tokens=best_tokens * share)
            match.score = sum(weight * score for weight, score in zip(WEIGHTS, scores, strict=True))
        return matches

    def _match(self, query: Query, passage: Passage, encodings: "dict[int, Encoding]") -> Match:
        meaning = tokens = 0.0
        if is_embedded := bool(self.vectors and query.encoding and passage.hash in encodings):
            assert self.vectors and query.encoding
            questions = [question for question in passage.questions if question.hash in encodings]
            stored = [encodings[passage.hash], *(encodings[q.hash] for q in questions)]
            similarities, tokens = self.vectors.embedder.compare(query.encoding, stored)
            meaning = max(0.0, *similarities)
            nearness = dict(zip(questions, similarities[1:], strict=True))
        else:
            nearness = {q: self._shared_words(query, q.text) for q in passage.questions}
        nearest = max(nearness, key=nearness.__getitem__, default=None)
        rewording = max((value for q, value in nearness.items() if q.by_owner), default=0.0)
        owner = min(max((rewording - REWORDING[0]) / (REWORDING[1] - REWORDING[0]), 0), 1)
        scores = Scores(meaning, tokens, self._bm25(query, passage), owner)
        return Match(passage, 0.0, scores, is_embedded, nearest.text if nearest else "")

    def _bm25(self, query: Query, passage: Passage) -> float:
        length = passage.size / self.lexicon.mean_length
        damping = BM25_K1 * (1 - BM25_B + BM25_B * length)
        score = 0.0
        for term, idf in query.idf.items():
            count = HEADING_WEIGHT * passage.heading_terms.count(f" {term} ")
            count += passage.text_terms.count(f" {term} ")
            score += idf * count / (count + damping)
        return score / (sum(query.idf.values()) or 1)

    def _shared_words(self, query: Query, question: str) -> float:
        """What stands in for the similarity of two questions where there is no embedder."""
        other = self.lexicon.weigh(question, self.language)
        shared = sum(idf for term, idf in query.idf.items() if term in other)
        return 2 * shared / (sum(query.idf.values()) + sum(other.values()) or 1)

    def _standing(self, passage: Passage) -> float:
        standing = DATED if passage.ref.date else 1.0
        if passage.pin:
            return standing
        if primary(passage.language or "en") != primary(self.language):
            standing *= OTHER_LANGUAGE
        paths = urlsplit(passage.ref.url).path, "/" + passage.ref.page
        for pattern, weight in self.boost.items():
            if any(fnmatch(path, pattern) for path in paths):
                standing *= weight
        return standing

    def _candidates(self, queries: list[Query], count: int) -> list[Passage]:
        view = self.lexicon.view
        ids: set[int] = set()
        hashes = []
        for query in queries:
            ids.update(self._by_words(query, count))
            if self.vectors and query.encoding:
                hashes += self.vectors.nearest(view, query.encoding.vector, count)
        rows = view.store.db.execute(
            f"SELECT (SELECT min(id) FROM passages WHERE hash = value AND {view.allows('page')}) "
            "FROM json_each(?1) UNION SELECT passage FROM passage_questions AS questions "
            "JOIN passages ON passages.id = passage "
            f"WHERE questions.hash IN (SELECT value FROM json_each(?1)) AND {view.allows('page')} "
            "LIMIT ?2",
            [orjson.dumps(hashes).decode(), 2 * len(hashes)],
        )
        ids.update(key for (key,) in rows if key)
        return passages.read(view.store.db.conn, ids)

    def _by_words(self, query: Query, count: int) -> list[int]:
        """Passages by FTS5's own ranking, which is quick and near enough for a shortlist."""
        rare: list[str] = []
        common: list[str] = []
        postings = 0
        for term in sorted(filter(self.lexicon.count, query.idf), key=self.lexicon.count):
            postings += self.lexicon.count(term)
            # A term holds only letters and digits, so between quotes it cannot be syntax.
            (common if rare and postings > MAX_POSTINGS else rare).append(f'"{term}"')
        if not rare:
            return []
        match = " OR ".join(rare)
        if common and not query.encoding:  # These add to a score, but bring in no passages.
            match = f"({match}) AND ({' OR '.join(rare[:1] + common)})"
        view = self.lexicon.view
        rows = view.store.db.execute(
            "SELECT passages.id FROM passage_terms(?) CROSS JOIN passages "
            f"ON passages.id = passage_terms.rowid WHERE {view.allows('page')} "
            "ORDER BY bm25(passage_terms, ?) LIMIT ?",
            [match, HEADING_WEIGHT, count],
        )
        return [key for (key,) in rows]
