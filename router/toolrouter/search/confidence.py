"""How likely a question is on the site's subject, and how likely the excerpt answers it.

Each is a logistic regression over a few features of the best match. tests/bench/confidence.py
fits the weights, and reports on sites that were left out of the fit.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from toolrouter.language.text import characters, has_unspaced_script
from toolrouter.search.lexicon import Lexicon, coverage
from toolrouter.search.ranking import WEIGHTS, Match, Query

RUNNERS_UP = 4  # How many matches from other sections the best one's lead is measured against.


class Features(NamedTuple):
    """A regression's inputs, or its weights. The four counts are given as logarithms."""

    constant: float  # For the intercept.
    meaning: float  # This and the next two are the best match's `ranking.Scores`.
    tokens: float
    words: float
    coverage: float  # The share of the question's words that the best passage holds.
    lead: float  # Of the best passage over the next few, as a share of its score.
    unknown: float  # How many of the question's words the site never uses.
    is_foreign: float  # The site has no page in the question's language.
    length: float  # How many terms the question has.
    has_unspaced_script: float  # It is in Chinese or the like, where short terms match by chance.
    questions: float  # How many the passage has. With more, one is likelier to match by chance.
    size: float  # How many passages the site has, for the same reason.


# The weights, keyed by `Match.is_embedded`: True with embeddings, False with keywords alone.
ON_SUBJECT = {
    True: Features(-4.28, 9.67, 8.55, -2.05, 2.18, 2.18, -0.85, -1.89, 1.1, -0.64, -1.47, -0.52),
    False: Features(0.19, 0.0, 0.0, 8.11, 0.92, 0.21, -1.3, 0.0, 2.39, -0.67, 0.0, -0.72),
}
ANSWERS = {
    True: Features(-6.3, 5.33, 4.8, -1.23, 1.95, 9.53, -0.27, -0.34, 0.63, -0.15, -1.13, -0.46),
    False: Features(-2.12, 0.0, 0.0, 5.63, 1.7, 2.51, -0.48, 0.0, 1.55, -0.1, 0.0, -0.73),
}


def features_of(query: Query, ranked: Sequence[Match], lexicon: Lexicon, language: str) -> Features:
    """Compute the features of the best match in a ranking."""
    best = ranked[0]
    # The boost for a pin or a correction ranks a passage first, but is no evidence that it answers.
    score = best.score - WEIGHTS.owner * best.scores.owner
    rivals = [match.score for match in ranked if match.passage.section != best.passage.section]
    next_few = sum(rivals[:RUNNERS_UP]) / RUNNERS_UP
    # Chinese bigrams are left out: many span two words, so an unknown one means nothing.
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
        has_unspaced_script=float(has_unspaced_script(query.text)),
        questions=math.log1p(min(len(best.passage.questions), 4)) if best.is_embedded else 0.0,
        size=math.log(min(max(lexicon.size, 20), 2000)),
    )


def probability(weights: Features, features: Features) -> float:
    log_odds = sum(weight * value for weight, value in zip(weights, features, strict=True))
    return 1 / (1 + math.exp(-max(log_odds, -30)))
