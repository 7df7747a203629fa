"""How likely a question is on the site's subject, and how likely the excerpt answers it.

Each is a logistic regression over a few features of the best match. tests/bench/confidence.py
fits the weights, and reports on sites that were left out of the fit.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from toolrouter.search.lexicon import Lexicon, coverage
from toolrouter.search.ranking import Match, Query


class Features(NamedTuple):
    constant: float
    meaning: float
    tokens: float
    words: float
    lead: float  # Of the best passage over the best of any other section, as a share of its score.
    known: float  # The share of the question that stands anywhere on the site.
    length: float  # The logarithm of the number of its terms.
    size: float  # The logarithm of the number of passages. The more, the likelier a chance match.


# By whether the best passage was compared by its meaning, or by its words alone.
ON_SUBJECT = {True: Features(1, 0, 0, 0, 0, 0, 0, 0), False: Features(1, 0, 0, 0, 0, 0, 0, 0)}
ANSWERS = {True: Features(1, 0, 0, 0, 0, 0, 0, 0), False: Features(1, 0, 0, 0, 0, 0, 0, 0)}


def features_of(query: Query, ranked: Sequence[Match], lexicon: Lexicon) -> Features:
    best = ranked[0]
    rivals = (match.score for match in ranked if match.passage.section != best.passage.section)
    known_terms = " ".join(term for term in query.idf if lexicon.count(term))
    return Features(
        constant=1.0,
        meaning=best.scores.meaning,
        tokens=best.scores.tokens,
        words=best.scores.words,
        lead=min(1 - next(rivals, 0.0) / best.score, 0.3),
        known=coverage(query.idf, f" {known_terms} "),
        length=math.log(len(query.idf) or 1),
        size=math.log(min(max(lexicon.size, 20), 2000)),
    )


def probability(weights: Features, features: Features) -> float:
    odds = sum(weight * value for weight, value in zip(weights, features, strict=True))
    return 1 / (1 + math.exp(-max(odds, -30)))
