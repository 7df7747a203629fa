"""Which passages match a question: by its words, by its meaning, and in the reranker's opinion."""

import math
import operator
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import orjson

from toolrouter.knowledge import passages
from toolrouter.knowledge.lexicon import Lexicon, Query
from toolrouter.knowledge.parts import SUBJECT_WEIGHT
from toolrouter.knowledge.passages import Passage
from toolrouter.knowledge.view import View
from toolrouter.language import primary

if TYPE_CHECKING:
    from toolrouter.knowledge.encoders import Reranker
    from toolrouter.knowledge.vectors import Vectors

CANDIDATES = 40  # From each way of looking.
MOST_POSTINGS = 4000  # How many passages SQLite scores for one look.
SATURATION, LENGTH_EFFECT = 1.2, 0.5  # BM25's k1 and b.
HEADING_WEIGHT = 1.5
WORDS_WEIGHT = 0.02
PAGE_WEIGHT = 0.2  # Of the question's words that stand anywhere among a page's candidates.
# These two depend on whether the encoder is multilingual: that embedder is weak at finding
# passages, and that reranker strong.
LEAST_WORDS = {False: 0.35, True: 0.65}
FIRST_IMPRESSION = {False: 0.9, True: 0.35}  # What is kept of a score when the reranker has read.
LONE_SUBJECT = 0.1
WEAK_MATCH = 0.4
OTHER_LANGUAGE = 0.6  # So that a page comes before its translations.
DATED = 0.85  # A post may be out of date, where an undated page is kept true.
SCALE = 10  # Of a match by words and vectors, against the reranker's log-odds.
OPENING = 3  # For the top of a page, when the question only names that page.
ASKED_CHARACTERS = 320  # What the reranker reads of a long question: its end.


@dataclass
class Ranker:
    """Ranks passages for one visitor."""

    view: View
    lexicon: Lexicon
    vectors: "Vectors | None"
    language: str
    boost: Mapping[str, float]  # The owner's, by a pattern of paths.

    def rank(self, queries: list[Query], k: int = 0) -> list[Passage]:
        """The best first, with a score of `SCALE` for the best."""
        if not self.lexicon.size or not queries:
            return []
        candidates = self._candidates(queries, max(CANDIDATES, 4 * k))
        asked, *earlier = (self._blend(candidates, *turn) for turn in enumerate(queries))
        weights = [query.weight for query in queries[1:]]
        lifts = _lifts(earlier, weights) if earlier else [0.0] * len(asked)
        best = max(asked, default=0)
        for each, own, lift in zip(candidates, asked, lifts, strict=True):
            # The subject multiplies, so it chooses among passages that match the question and
            # hardly brings back one that does not. The weaker the question, the more it counts.
            each.score = own + lift / max(best, WEAK_MATCH) * (own + LONE_SUBJECT * best)
            each.score *= self._standing(each)
        found = sorted((e for e in candidates if e.score > 0), key=lambda e: (-e.score, e.id))
        for each in reversed(found):
            each.score *= SCALE / found[0].score
        distinct: dict[int, Passage] = {}  # Manuals repeat a passage on many pages.
        return [each for each in found if distinct.setdefault(each.hash, each) is each]

    def rerank(
        self, queries: list[Query], ranked: list[Passage], reranker: "Reranker", most: int
    ) -> list[Passage]:
        """The first few, with the reranker's opinion added to their scores."""
        leaning = [query.text for query in queries[1:2] if query.weight > SUBJECT_WEIGHT]
        asked = " ".join([*leaning, queries[0].text])[-ASKED_CHARACTERS:]
        first = ranked[:most]
        opinions = reranker.score(asked, [each.as_read() for each in first])
        for each, opinion in zip(first, opinions, strict=True):
            each.opinion = opinion
            each.score *= FIRST_IMPRESSION[reranker.multilingual]
            if (
                not each.headings
                and not each.piece.unit
                and queries[0].share(each.heading_terms) > 0.99
            ):
                each.score += OPENING
            each.score += opinion + SCALE / 2 * math.log(self._standing(each))
        return sorted(first, key=lambda each: -each.score)

    def _standing(self, passage: Passage) -> float:
        standing = DATED if passage.ref.date else 1.0
        if primary(passage.language or "en") != primary(self.language):
            standing *= OTHER_LANGUAGE
        paths = urlsplit(passage.ref.url).path, "/" + passage.ref.page
        for pattern, weight in self.boost.items():
            standing *= weight if any(fnmatch(path, pattern) for path in paths) else 1
        return standing

    def _candidates(self, queries: list[Query], limit: int) -> list[Passage]:
        ids, hashes = self._matching(queries[:1], limit), []
        if queries[1:]:
            ids += self._matching(queries, limit)
        vectors = self.vectors
        if vectors and (meanings := vectors.of([query.text for query in queries])).any():
            weights = [query.weight for query in queries]
            view = self.view
            hashes = vectors.nearest(meanings, weights, limit, view.version, view.hidden_hashes)
        found = passages.read(
            self.view.store,
            "passages.id IN (SELECT value FROM json_each(?) UNION SELECT (SELECT min(id) "
            f"FROM passages WHERE hash = value AND {self.view.allows('page')}) FROM json_each(?))",
            orjson.dumps(ids).decode(),
            orjson.dumps(hashes).decode(),
        )
        alike = vectors.likeness(meanings, [e.hash for e in found]) if vectors and hashes else {}
        for each in found:
            self._match_words(each, queries)
            each.likeness = alike.get(each.hash)
        return found

    def _blend(self, found: list[Passage], turn: int, query: Query) -> list[float]:
        """Words and meaning together. Words lead where the query quotes a passage in full."""
        quoted = max((each.shares[turn] for each in found), default=0)
        # The larger a site, the more of its passages mean much the same, so the more words count.
        least = LEAST_WORDS[bool(self.vectors and self.vectors.embedder.multilingual)]
        scale = WORDS_WEIGHT * max(quoted**2, least) * math.log(self.lexicon.size + 100)
        pages: dict[int, str] = defaultdict(str)
        for each in found:
            pages[each.page] += each.heading_terms + each.text_terms
        around = {page: PAGE_WEIGHT * query.share(terms) for page, terms in pages.items()}
        likest = max((each.likeness[turn] for each in found if each.likeness), default=0)
        return [
            scale * each.words[turn]
            + around[each.page] * bool(each.words[turn])
            # A passage that still waits for its vector must not lose for that.
            + (each.likeness[turn] if each.likeness else likest * each.shares[turn])
            for each in found
        ]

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
        rows = self.view.store.db.execute(
            "SELECT passages.id FROM passage_terms(?) CROSS JOIN passages "
            f"ON passages.id = passage_terms.rowid WHERE {self.view.allows('page')} "
            "ORDER BY bm25(passage_terms, ?) LIMIT ?",
            [match, HEADING_WEIGHT, limit],
        )
        return [rowid for (rowid,) in rows]

    def _match_words(self, passage: Passage, queries: list[Query]) -> None:
        """BM25, with headings and phrases counting extra."""
        headings, text = passage.heading_terms, passage.text_terms
        length = passage.size / self.lexicon.usual_length
        damping = SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * length)
        for query in queries:
            score = 0.0
            for term, worth in (query.rarity | query.phrases).items():
                if count := text.count(f" {term} ") + HEADING_WEIGHT * headings.count(f" {term} "):
                    score += worth * count / (count + damping)
            passage.words.append(score)
            passage.shares.append(query.share(headings + text))


def _lifts(scores: list[list[float]], weights: list[float]) -> list[float]:
    """How well each passage fits the earlier turns, each turn's best match counting its weight."""
    scales = [w / (max(turn, default=0) or 1) for turn, w in zip(scores, weights, strict=True)]
    return [sum(map(operator.mul, scales, passage)) for passage in zip(*scores, strict=True)]
