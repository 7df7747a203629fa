"""The site's own words: how rare each is, and which of them a visitor meant."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from toolrouter.knowledge.view import View
from toolrouter.knowledge.words import (
    SPELLING,
    characters,
    content_words,
    fold,
    has_characters,
    identifiers,
    stems,
    words,
)
from toolrouter.language import function_words, primary

MOST_TERMS, MOST_TYPOS = 64, 6
PHRASE_WEIGHT = 0.5
CHARACTER_WEIGHT = 0.25  # Of one Chinese character, against a pair.
SEAM_WEIGHT = 0.3  # A pair of characters that the site never uses is often parts of two words.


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
        return sum(self.rarity.values()) or 1.0

    def share(self, terms: str) -> float:
        """How much of the query stands in these terms, which have a space on each side."""
        return sum(r for term, r in self.rarity.items() if f" {term} " in terms) / self.total


class Lexicon:
    """Of the pages that one view shows, so that hidden pages sway no ranking or correction."""

    def __init__(self, view: View) -> None:
        self.view, self._store = view, view.store
        sql = f"SELECT count(*), avg(size) FROM passages WHERE {view.allows('page')}"
        self.size, length = self._store.db.execute(sql).fetchone()
        self.usual_length = length or 1
        self._stemmed_as = [*dict.fromkeys(map(primary, view.languages))][:6] or ["en"]
        self._count = lru_cache(maxsize=20_000)(self._count_passages)
        self._spellings = lru_cache(maxsize=64)(self._read_spellings)

    def query(self, text: str, weight: float, language: str) -> Query:
        spoken = (content_words(text, language) or words(text))[: MOST_TERMS * 8]
        spoken += words(identifiers(text))
        said = [term for word in spoken for term in self._terms(word)][: MOST_TERMS * 8]
        counts = {term: self._count(term) for term in said + characters("".join(said))}
        kept = sorted(counts.items(), key=lambda pair: pair[1] or math.inf)[:MOST_TERMS]
        worth = {term: rarity(n, self.size) * _discount(term, n) for term, n in kept}
        phrases = {
            f"{a} {b}": PHRASE_WEIGHT * min(worth[a], worth[b])
            for a, b in pairwise(said)
            if a in worth and b in worth and counts[a] and counts[b]
        }
        return Query(text, weight, worth, dict(kept), phrases)

    def corrected(self, text: str, language: str, is_word: Callable[[str], bool]) -> str:
        """With each word that neither the site nor `is_word` knows as the nearest of the site's."""
        if primary(language) not in self._stemmed_as:
            return text
        unknown = [
            word
            for word in dict.fromkeys(content_words(text, language))
            if len(word) > 3 and word.isalpha() and not has_characters(word)
            if not self._count(self._terms(word)[0])
        ]
        typos = [word for word in unknown[:MOST_TYPOS] if not is_word(word)]
        meant = {word: self._nearest(word, function_words(language)) for word in typos}
        return re.sub(r"\w+", lambda word: meant.get(fold(word[0])) or word[0], text)

    def in_own_words(self, text: str, synonyms: list[list[str]]) -> str:
        """With each of the owner's synonyms as those of its group that the site uses."""
        for group in synonyms:
            used = [each for each in group if all(self.query(each, 1, "en").counts.values())]
            any_one = "|".join(map(re.escape, sorted(group, key=len, reverse=True)))
            if used and (said := re.search(f"(?i)(?<![a-z])(?:{any_one})s?(?![a-z])", text)):
                text = text.replace(said[0], " / ".join(used))
        return text

    def _nearest(self, word: str, small: frozenset[str]) -> str | None:
        """Of words that are as near, the commonest that has a subject, as `small` ones do not."""
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        known = self._spellings(word[0])
        slips = 1 if len(word) < 8 else 2
        near = process.extract(word, known, scorer=OSA.distance, score_cutoff=slips, limit=None)
        counts = {spelling: self._count(SPELLING + spelling) for spelling, _, _ in near}
        near = [match for match in near if counts[match[0]]]
        near.sort(key=lambda match: (match[1], match[0] in small, -counts[match[0]]))
        shuffled = (each for each in small if sorted(each) == sorted(word))
        return near[0][0] if near else min(shuffled, default=None)

    def _read_spellings(self, initial: str) -> list[str]:
        rows = self._store.db.execute(
            "SELECT substr(term, 2) FROM passage_vocabulary WHERE term >= ? AND term < ?",
            [SPELLING + initial, SPELLING + chr(ord(initial) + 1)],
        )
        return [spelling for (spelling,) in rows]

    def _terms(self, word: str) -> list[str]:
        """Stemmed as the site's pages were, since a short question hides its language."""
        ways = [stems([word], language) for language in self._stemmed_as]
        return max(ways, key=lambda terms: self._count(terms[0])) if ways[1:] else ways[0]

    def _count_passages(self, term: str) -> int:
        if self.view.hides_pages:
            sql = (
                "SELECT count(*) FROM passage_terms('\"' || ? || '\"') AS found "
                f"JOIN passages ON passages.id = found.rowid WHERE {self.view.allows('page')}"
            )
        else:
            sql = "SELECT doc FROM passage_vocabulary WHERE term = ?"
        return int((self._store.db.execute(sql, [term]).fetchone() or [0])[0])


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
