"""How likely a question is on the site's subject, and how likely the excerpt answers it.

Each is a logistic regression over a few features of the best match. tests/bench/confidence.py
fits the weights, and reports on sites that were left out of the fit.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from toolrouter.search.lexicon import Lexicon, coverage
from toolrouter.search.ranking import WEIGHTS, Match, Query
from toolrouter.text import characters, has_characters

RIVALS = 4


class Features(NamedTuple):
    constant: float
    meaning: float
    tokens: float
    words: float
    coverage: float  # The share of the question's words that the best passage holds.
    lead: float  # Of the best passage over the next few, as a share of its score.
    unknown: float  # The question's words that the site never uses.
    is_foreign: float  # The site has no page in the question's language.
    length: float  # The question's terms.
    has_characters: float  # It is in Chinese or the like, where short terms match by chance.
    questions: float  # The passage's. The more there are, the likelier one matches by chance.
    size: float  # The site's passages, for the same reason.


# By whether the best passage was compared by its meaning, or by its words alone.
ON_SUBJECT = {
    True: Features(-4.31, 9.55, 8.81, -2.07, 2.13, 2.22, -0.86, -1.91, 1.1, -0.65, -1.49, -0.52),
    False: Features(0.21, 0.0, 0.0, 8.08, 0.94, 0.18, -1.3, 0.0, 2.38, -0.66, 0.0, -0.72),
}
ANSWERS = {
    True: Features(-6.29, 5.31, 4.75, -1.22, 1.94, 9.55, -0.27, -0.33, 0.63, -0.14, -1.13, -0.45),
    False: Features(-2.1, 0.0, 0.0, 5.65, 1.69, 2.49, -0.47, 0.0, 1.54, -0.09, 0.0, -0.73),
}


def features_of(query: Query, ranked: Sequence[Match], lexicon: Lexicon, language: str) -> Features:
    """The counts among them are logarithms."""
    best = ranked[0]
    # The owner's say puts a passage first, but is no evidence that it answers.
    score = best.score - WEIGHTS.owner * best.scores.owner
    rivals = [match.score for match in ranked if match.passage.section != best.passage.section]
    next_few = sum(rivals[:RIVALS]) / RIVALS
    # Many pairs of characters are the ends of two words, so only single ones tell.
    singles = [term for term in query.idf if len(characters(term)) < 2]
    unknown = [term for term in singles if not lexicon.count(term)]
    is_foreign = best.is_embedded and not lexicon.has_language(language)
    return Features(
        constant=1.0,
        meaning=best.scores.meaning if best.is_embedded else 0.0,
        tokens=best.scores.tokens,
        words=best.scores.words,
        coverage=coverage(query.idf, best.passage.heading_terms + best.passage.text_terms),
        lead=min(max(1 - next_few / max(score, 1e-6), 0), 0.35 if best.is_embedded else 1),
        unknown=0.0 if is_foreign else math.log1p(len(unknown)),
        is_foreign=float(is_foreign),
        length=math.log(len(singles) or 1),
        has_characters=float(has_characters(query.text)),
        questions=math.log1p(min(len(best.passage.questions), 4)) if best.is_embedded else 0.0,
        size=math.log(min(max(lexicon.size, 20), 2000)),
    )


def probability(weights: Features, features: Features) -> float:
    odds = sum(weight * value for weight, value in zip(weights, features, strict=True))
    return 1 / (1 + math.exp(-max(odds, -30)))
