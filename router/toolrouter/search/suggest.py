"""Search as you type: sections found by prefix matching, with no model."""

import re
import time
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import orjson
from rapidfuzz.distance import OSA

from toolrouter.events import Ref
from toolrouter.language.detection import language_of, primary
from toolrouter.language.text import (
    characters,
    content_words,
    has_unspaced_script,
    stems,
    words,
)
from toolrouter.search.index import Index
from toolrouter.search.layout import plain
from toolrouter.search.lexicon import read_spellings
from toolrouter.search.pages import link_to
from toolrouter.search.passages import SPELLING
from toolrouter.search.view import View

SHOWN = 8
MAX_CHARS, MAX_WORDS = 300, 16
MAX_RANKED = 400  # Passages. A query that matches more is too vague to be worth ranking them all.
SNIPPET, LEAD_IN = 140, 24  # Characters: a snippet's length, and those before the matched word.
MIN_TYPO_CHARS = 4  # A shorter word is one typo away from too many others.
DISTINCTIVE_CHARS = 8  # From this length, a heading one typo away outranks matches in the text.


class Heading(NamedTuple):
    """A section's heading. `own` and `path` are normalised, with a space before each word."""

    section: int
    own: str
    path: str  # With the page's title and the headings above it.
    page: int
    language: str


class Suggester:
    """Suggests sections for a partly typed query. It blocks, and is not thread-safe."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._version, self._kept_until = -1, 0.0
        self._headings: list[Heading] = []  # Of all pages, hidden or not.
        self._spellings: dict[str, list[str]] = {}  # By initial, the commonest first.

    def suggest(self, q: str, signed_in: bool, language: str = "") -> tuple[list[Ref], list[str]]:
        """The best sections, those in this language first, and the words to mark in them."""
        with self._index.view(signed_in) as view:
            return self._suggest(view, q[:MAX_CHARS], primary(language))

    def _suggest(self, view: View, q: str, language: str) -> tuple[list[Ref], list[str]]:
        if not (typed := " ".join(words(q)[:MAX_WORDS])):
            return [], []
        self._reload_headings(view)
        headings = self._headings
        if view.hides_pages:
            headings = [heading for heading in headings if heading.page in view]
        found: list[int] = []
        if len(view.languages) > 1 and language in map(primary, view.languages):
            own = [heading for heading in headings if heading.language == language]
            found, typed = self._find(view, own, typed, language)
        if len(found) < SHOWN:
            others, typed = self._find(view, headings, typed, "")
            found += others
        marks = _marks(typed)
        refs = [self._ref(view, section, marks) for section in [*dict.fromkeys(found)][:SHOWN]]
        shown = list({(ref.url, ref.heading): ref for ref in refs if ref}.values())
        seen = " ".join(f"{ref.title} {ref.heading} {ref.snippet}" for ref in shown).casefold()
        return shown, [mark for mark in dict.fromkeys(marks + _marks(q.lower())) if mark in seen]

    def _find(
        self, view: View, headings: list[Heading], typed: str, language: str
    ) -> tuple[list[int], str]:
        """Sections in this language, or in any, and what was typed once its typos are corrected."""
        found = _by_heading(headings, typed)
        if not found and len(typed) >= DISTINCTIVE_CHARS:
            found = _by_fuzzy_heading(headings, typed)
        if len(found) < SHOWN:
            found += self._by_text(view, typed, language)
        if found:
            return found, typed
        meant = " ".join(self._correct_typo(view, word) for word in typed.split())
        found = _by_heading(headings, meant) + self._by_text(view, meant, language)
        return found or _by_fuzzy_heading(headings, typed), meant

    def _reload_headings(self, view: View) -> None:
        """Reload the headings if the index changed, spending at most a tenth of the time on it."""
        began, version = time.monotonic(), view.version
        if version == self._version or began < self._kept_until:
            return
        rows = view.store.db.execute(
            "SELECT sections.id, title, headings, pages.id, language "
            "FROM sections JOIN pages ON pages.id = sections.page ORDER BY headings != '[]'"
        )
        every = []
        for section, title, headings, page, language in rows:
            path = [" " + " ".join(words(name)) for name in [title, *orjson.loads(headings)]]
            every.append(Heading(section, path[-1], "".join(path), page, primary(language)))
        # The less is left to type, the better the fit.
        every.sort(key=lambda heading: len(heading.own))
        self._headings = every
        self._version, self._spellings = version, {}
        self._kept_until = began + 10 * (time.monotonic() - began)

    def _by_text(self, view: View, typed: str, only: str) -> list[int]:
        """Sections with a passage that holds every word, `only` in one language if it is given."""
        language = language_of(typed)
        if not (clauses := [_clause(word, language) for word in content_words(typed, language)]):
            return []
        rows = view.store.db.execute(
            "SELECT section FROM (SELECT section, bm25(passage_terms, 3, 1) AS score "
            "FROM passage_terms(?1) CROSS JOIN passages ON passages.id = passage_terms.rowid "
            "CROSS JOIN pages ON pages.id = passages.page "
            f"WHERE {view.allows('pages.id')} "
            "AND (?2 IN ('', language) OR language LIKE ?2 || '-%') LIMIT ?3) ORDER BY score",
            [f"{{headings text}}: ({' AND '.join(clauses)})", only, MAX_RANKED],
        )
        return [section for (section,) in rows]

    def _correct_typo(self, view: View, word: str) -> str:
        """Keep a prefix of any word on the site, or else correct it to the commonest near one."""
        if len(word) < MIN_TYPO_CHARS or not word.isalpha() or has_unspaced_script(word):
            return word
        if (initial := word[0]) not in self._spellings:
            self._spellings[initial] = read_spellings(view, initial)
        known = self._spellings[initial]
        if _is_in_view(view, word):
            return word
        near = (known[number] for number in _near_starts(word, known))
        nearest = next((spelling for spelling in near if _is_in_view(view, spelling)), word)
        # Only as far as it was typed, so that "refnd" finds "refund" as well as "refunds".
        starts = (nearest[: len(word) + more] for more in (1, 0, -1))
        return min(starts, key=lambda start: OSA.distance(word, start))

    def _ref(self, view: View, section: int, marks: list[str]) -> Ref | None:
        """Read afresh, since the headings in memory may be a moment old."""
        row = view.store.db.execute(
            "SELECT title, url, anchor, pages.page, headings, date, substr(text, 1, 10000) "
            "FROM sections JOIN pages ON pages.id = sections.page "
            f"WHERE sections.id = ? AND {view.allows('pages.id')}",
            [section],
        ).fetchone()
        if not row:
            return None
        title, url, anchor, page, headings, date, text = row
        heading = [title, *orjson.loads(headings)][-1]
        sought = [mark for mark in marks if mark not in heading.casefold()]
        return Ref(title, link_to(url, anchor), _snippet(text, sought), page, heading, date)


def _is_in_view(view: View, start: str) -> bool:
    """Whether a word on a page that the visitor may see has this prefix."""
    rows = view.store.db.execute(
        "SELECT 1 FROM passage_terms(?) CROSS JOIN passages ON passages.id = passage_terms.rowid "
        f"WHERE {view.allows('page')} LIMIT 1",
        [f'"{SPELLING}{start}"*'],
    )
    return bool(rows.fetchone())


def _by_heading(headings: list[Heading], typed: str) -> list[int]:
    """Sections by heading: prefix matches, then every word in the heading, then in its path."""
    starts = [word if has_unspaced_script(word) else f" {word}" for word in typed.split()]
    for start in starts:
        headings = [heading for heading in headings if start in heading.path]
    ranked = chain(
        (heading for heading in headings if heading.own.startswith(f" {typed}")),
        (heading for heading in headings if all(start in heading.own for start in starts)),
        headings,
    )
    best = dict.fromkeys(heading.section for heading in islice(ranked, 3 * SHOWN))
    return list(best)[:SHOWN]


def _by_fuzzy_heading(headings: list[Heading], typed: str) -> list[int]:
    if len(typed) < MIN_TYPO_CHARS:
        return []
    near = _near_starts(f" {typed}", [heading.own for heading in headings])
    return [headings[number].section for number in islice(near, SHOWN)]


def _near_starts(typed: str, texts: list[str]) -> Iterator[int]:
    """The indexes of the texts that start with what was typed, allowing one typo."""
    # One typo leaves one half whole, which rules out most texts cheaply.
    head, tail = typed[: len(typed) // 2], typed[len(typed) // 2 + 1 :]
    lengths = (len(typed) - 1, len(typed), len(typed) + 1)
    for number, text in enumerate(texts):
        if (tail in text or text.startswith(head)) and any(
            OSA.distance(typed, text[:length], score_cutoff=1) <= 1 for length in lengths
        ):
            yield number


def _clause(word: str, language: str) -> str:
    """One word's FTS5 query. A normalised word has only letters and digits, so is no operator."""
    terms = [f'"{term}"' for term in stems([word], language)]
    if has_unspaced_script(word):  # Words may stand in another order, so one pair is enough.
        singles = " ".join(f'"{character}"' for character in characters(word))
        return f"({singles}) AND ({' OR '.join(terms)})"
    whole = " ".join(terms)
    return f'("{SPELLING}{word}"* OR ({whole}))' if len(word) > 2 else f"({whole})"


def _marks(typed: str) -> list[str]:
    """The words to highlight: as the index normalises them, and as typed, with their accents."""
    language = language_of(typed)
    said = content_words(typed, language) or words(typed)
    pairs = stems([word for word in said if has_unspaced_script(word)], language)
    return [*said, *pairs, *(word for word in re.findall(r"\w+", typed) if not word.isascii())]


def _snippet(text: str, sought: list[str]) -> str:
    """A snippet around the first of the `sought` words that the text has, or else its start."""
    folded = text.lower()
    at = next((folded.find(word) for word in sought if word in folded), 0)
    start = 0 if at < 2 * LEAD_IN else max(text.rfind(" ", 0, at - LEAD_IN // 2), at - LEAD_IN)
    line = plain(re.sub(r"(?m)^ *- ", "· ", text[start : start + 3 * SNIPPET])).replace("`", "")
    return "…" * bool(start) + line[:SNIPPET].strip("·| ")
