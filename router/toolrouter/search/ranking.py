"""Which passages answer a question: a weighted sum of four scores, each from 0 to 1."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

import orjson

from toolrouter.language.detection import primary
from toolrouter.search import passages
from toolrouter.search.lexicon import Lexicon, coverage
from toolrouter.search.passages import Passage, Question

if TYPE_CHECKING:
    from toolrouter.search.encoders import Encoding, Reranker
    from toolrouter.search.vectors import Vectors


class Scores(NamedTuple):
    meaning: float  # The similarity to the passage, or to the nearest of its questions.
    tokens: float  # Late interaction (ColBERT's MaxSim) between the question and those texts.
    words: float  # BM25 over those texts and the headings, as a share of the most possible.
    owner: float  # How surely the question rewords that of a pin or a correction on this passage.


# tests/bench/visitors.py measures the first three, and tests/bench/corrections.py the last.
WEIGHTS = Scores(meaning=0.25, tokens=0.55, words=0.2, owner=0.15)
REWORDING = (0.3, 0.6)  # The similarities between which `owner` rises from 0 to 1.
MIN_PIN_SIMILARITY = 0.5  # Below this, a pin comes first only if it has every query term.
SAME_QUESTION = 0.75  # The similarity from which other words are taken to ask the same.
# The sum is multiplied by these, and by the owner's `boost`.
OTHER_LANGUAGE = 0.85  # So that a page comes before its translations.
OTHER_LANGUAGE_BY_WORDS = 0.5  # Without an embedder, scores lie further apart.
DATED = 0.97  # A dated post may be stale, while an undated page is usually kept current.

# A reranker, if the owner has set one, reorders the top few that score nearly as well as the best.
RERANKED, CLOSE_SHARE, RERANKER_WEIGHT = 4, 0.9, 0.008

CANDIDATES = 15  # From keyword search, and as many again from vector search.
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
    """A passage, and how it fits the query that weighs most."""

    passage: Passage
    scores: Scores
    is_embedded: bool  # Whether `meaning` and `tokens` could be measured.
    question: Question | None  # The passage's nearest question.
    similarity: float  # Between the query and that question.
    score: float = 0.0  # Over all the queries.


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
            match.score = total * self._multiplier(match)
            matches.append(match)
        best_of_pages = max((match.score for match in matches if not match.passage.pin), default=0)
        for match in matches:
            if match.passage.pin and not self._may_lead(queries[0], match):
                match.score = min(match.score, 0.99 * best_of_pages)  # Ranks just below a page.
        matches = [match for match in matches if match.score > 0]
        matches.sort(key=lambda match: (-match.score, match.passage.ref.url, match.passage.id))
        distinct: dict[int, Match] = {}  # Manuals repeat a passage on many pages.
        for match in matches:
            distinct.setdefault(match.passage.hash, match)
        return list(distinct.values())

    def _score(
        self, query: Query, candidates: list[Passage], encodings: "dict[int, Encoding]"
    ) -> list[Match]:
        matches = [self._match(query, passage, encodings) for passage in candidates]
        # For a passage that is not embedded yet, estimate the vector scores from keyword coverage.
        measured = [match.scores for match in matches if match.is_embedded]
        for match in matches:
            scores, passage = match.scores, match.passage
            if measured and not match.is_embedded:
                share = coverage(query.idf, passage.heading_terms + passage.text_terms)
                scores = scores._replace(
                    meaning=share * max(other.meaning for other in measured),
                    tokens=share * max(other.tokens for other in measured),
                )
            match.score = sum(weight * score for weight, score in zip(WEIGHTS, scores, strict=True))
        return matches

    def _match(self, query: Query, passage: Passage, encodings: "dict[int, Encoding]") -> Match:
        questions = passage.questions
        is_embedded, meaning, tokens = False, 0.0, 0.0
        if self.vectors and query.encoding and passage.hash in encodings:
            questions = [question for question in questions if question.hash in encodings]
            stored = [encodings[passage.hash], *(encodings[q.hash] for q in questions)]
            similarities, tokens = self.vectors.embedder.compare(query.encoding, stored)
            is_embedded, meaning = True, max(0.0, *similarities)
            by_question = dict(zip(questions, similarities[1:], strict=True))
        else:
            by_question = {q: self._shared_words(query, q.text) for q in questions}
            meaning = max(by_question.values(), default=0.0) ** 2
        rewording = max((value for q, value in by_question.items() if q.by_owner), default=0.0)
        owner = min(max((rewording - REWORDING[0]) / (REWORDING[1] - REWORDING[0]), 0), 1)
        scores = Scores(meaning, tokens, self._bm25(query, passage), owner)
        nearest = max(by_question, key=by_question.__getitem__, default=None)
        return Match(
            passage, scores, is_embedded, nearest, by_question[nearest] if nearest else 0.0
        )

    def _may_lead(self, query: Query, pin: Match) -> bool:
        """Whether a pin may rank first. It is shown verbatim, so it must match closely."""
        has_every_word = coverage(query.idf, pin.passage.text_terms) > 0.999
        is_near = pin.similarity >= MIN_PIN_SIMILARITY and not self._swaps_a_word(query, pin)
        return is_near or has_every_word

    def _swaps_a_word(self, query: Query, match: Match) -> bool:
        """Whether the question keeps some words of the pin's nearest one and swaps another.

        An embedder finds "red wine" as near to "white wine" as it finds a true rewording.
        """
        if not match.question or match.similarity >= SAME_QUESTION:
            return False
        own = set(self.lexicon.weigh_cached(match.question.text, self.language))
        own = {term for term in own if len(term) > 1}  # One character is shared by chance.
        has_new = any(f" {t} " not in match.passage.text_terms for t in query.idf if len(t) > 1)
        return has_new and bool(own & query.idf.keys()) and bool(own - query.idf.keys())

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
        """The similarity of two questions without an embedder: IDF-weighted Dice overlap."""
        other = self.lexicon.weigh_cached(question, self.language)
        shared = sum(idf for term, idf in query.idf.items() if term in other)
        return 2 * shared / (sum(query.idf.values()) + sum(other.values()) or 1)

    def _multiplier(self, match: Match) -> float:
        """The factor on a score for the page's date, its language and the owner's `boost`."""
        passage = match.passage
        multiplier = DATED if passage.ref.date else 1.0
        if passage.pin:
            return multiplier
        if primary(passage.language or "en") != primary(self.language):
            multiplier *= OTHER_LANGUAGE if match.is_embedded else OTHER_LANGUAGE_BY_WORDS
        paths = urlsplit(passage.ref.url).path, "/" + passage.ref.page
        for pattern, weight in self.boost.items():
            if any(fnmatch(path, pattern) for path in paths):
                multiplier *= weight
        return multiplier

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


def rerank(ranked: list[Match], question: str, reranker: "Reranker") -> list[Match]:
    """Reorder the top matches, unless one clearly leads or a pin or correction is among them."""
    close = [match for match in ranked[:RERANKED] if match.score >= CLOSE_SHARE * ranked[0].score]
    if len(close) < 2 or any(match.scores.owner for match in close) or not reranker.reads(question):
        return ranked

    def combined(match: Match) -> float:
        passage, ref = match.passage, match.passage.ref
        text = passages.with_headings(ref.title, ref.url, passage.headings, passage.piece.text)
        return match.score + RERANKER_WEIGHT * reranker.score(question, text)

    return sorted(close, key=combined, reverse=True) + ranked[len(close) :]
