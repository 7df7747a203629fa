"""The site's own words: how rare each is, and which of them a visitor meant."""

import math
import re
from collections.abc import Callable
from functools import lru_cache, partial

from toolrouter.language.detection import function_words, primary
from toolrouter.language.text import (
    characters,
    content_words,
    has_unspaced_script,
    normalize,
    stems,
    words,
)
from toolrouter.search.passages import SPELLING, identifiers
from toolrouter.search.view import View

MAX_TERMS, MAX_TYPOS = 64, 6
CHARACTER_WEIGHT = 0.25  # Of one Chinese character, relative to a bigram.
UNKNOWN_PAIR_WEIGHT = 0.3  # A bigram that the site never uses often just spans two words.


class Lexicon:
    """Term statistics of one view's pages, so that hidden pages affect no ranking or spelling."""

    def __init__(self, view: View) -> None:
        self.view, self._store = view, view.store
        sql = f"SELECT count(*), avg(size) FROM passages WHERE {view.allows('page')}"
        self.size, length = self._store.db.execute(sql).fetchone()
        self.mean_length = length or 1
        self._languages = [*dict.fromkeys(map(primary, view.languages))][:6] or ["en"]
        self.count = lru_cache(maxsize=20_000)(self._count_passages)
        self.weigh_cached = lru_cache(maxsize=5000)(self.weigh)  # For the passages' questions.
        self._spellings = lru_cache(maxsize=64)(partial(read_spellings, view))

    def has_language(self, language: str) -> bool:
        return primary(language) in self._languages

    def weigh(self, text: str, language: str) -> dict[str, float]:
        """The rarest terms of a question, each with its inverse document frequency."""
        asked = (content_words(text, language) or words(text))[: MAX_TERMS * 8]
        asked += words(identifiers(text))
        found = [term for word in asked for term in self._stem(word)][: MAX_TERMS * 8]
        counts = {term: self.count(term) for term in found + characters("".join(found))}
        idf = {}
        for term in sorted(counts, key=lambda term: counts[term] or math.inf)[:MAX_TERMS]:
            idf[term] = math.log(1 + (self.size - counts[term] + 0.5) / (counts[term] + 0.5))
            if len(characters(term)) == 1:
                idf[term] *= CHARACTER_WEIGHT
            elif has_unspaced_script(term) and not counts[term]:
                idf[term] *= UNKNOWN_PAIR_WEIGHT
        return idf

    def correct_typos(self, text: str, language: str, is_word: Callable[[str], bool]) -> str:
        """Replace each word that neither the site nor `is_word` knows with the site's nearest."""
        if not self.has_language(language):
            return text
        unknown = []
        for word in dict.fromkeys(content_words(text, language)):
            can_be_typo = len(word) > 3 and word.isalpha() and not has_unspaced_script(word)
            if can_be_typo and not self.count(self._stem(word)[0]):
                unknown.append(word)
        typos = [word for word in unknown[:MAX_TYPOS] if not is_word(word)]
        meant = {word: self._nearest(word, function_words(language)) for word in typos}
        return re.sub(r"\w+", lambda word: meant.get(normalize(word[0])) or word[0], text)

    def apply_synonyms(self, text: str, synonyms: list[list[str]]) -> str:
        """Replace a word from one of the owner's synonym groups with those that the site uses."""
        for group in synonyms:
            used = [word for word in group if all(map(self.count, self.weigh(word, "en")))]
            any_one = "|".join(map(re.escape, sorted(group, key=len, reverse=True)))
            if used and (match := re.search(f"(?i)(?<![a-z])(?:{any_one})s?(?![a-z])", text)):
                text = text.replace(match[0], " / ".join(used))
        return text

    def _nearest(self, word: str, stop_words: frozenset[str]) -> str | None:
        """The site's nearest word by edit distance. Ties go to content words, then common ones."""
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        known = self._spellings(word[0])
        max_edits = 1 if len(word) < 8 else 2
        near = process.extract(word, known, scorer=OSA.distance, score_cutoff=max_edits, limit=None)
        counts = {spelling: self.count(SPELLING + spelling) for spelling, _, _ in near}
        near = [match for match in near if counts[match[0]]]
        near.sort(key=lambda match: (match[1], match[0] in stop_words, -counts[match[0]]))
        if near:
            return near[0][0]
        return min((other for other in stop_words if sorted(other) == sorted(word)), default=None)

    def _stem(self, word: str) -> list[str]:
        """Stem in whichever site language matches most, as a short question hides its own."""
        ways = [stems([word], language) for language in self._languages]
        return max(ways, key=lambda terms: self.count(terms[0])) if len(ways) > 1 else ways[0]

    def _count_passages(self, term: str) -> int:
        if self.view.hides_pages:
            sql = (
                "SELECT count(*) FROM passage_terms('\"' || ? || '\"') AS found "
                f"JOIN passages ON passages.id = found.rowid WHERE {self.view.allows('page')}"
            )
        else:
            sql = "SELECT doc FROM passage_vocabulary WHERE term = ?"
        return int((self._store.db.execute(sql, [term]).fetchone() or [0])[0])


def read_spellings(view: View, initial: str) -> list[str]:
    """The words with this first letter, the commonest first. Some may be on hidden pages only."""
    rows = view.store.db.execute(
        "SELECT substr(term, 2) FROM passage_vocabulary "
        "WHERE term >= ? AND term < ? ORDER BY doc DESC",
        [SPELLING + initial, SPELLING + chr(ord(initial) + 1)],
    )
    return [spelling for (spelling,) in rows]


def coverage(idf: dict[str, float], terms: str) -> float:
    """The IDF-weighted share of a question's terms in `terms`, where spaces surround each term."""
    held = sum(weight for term, weight in idf.items() if f" {term} " in terms)
    return held / (sum(idf.values()) or 1)
