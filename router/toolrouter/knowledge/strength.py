"""How surely the site covers a question: a logistic model over a few signs of a match.

docs/search.md says how the weights were fitted.
"""

import math
from collections.abc import Callable

from toolrouter.knowledge.ranking import Candidate, Ranking
from toolrouter.knowledge.selection import Choice
from toolrouter.knowledge.words import characters
from toolrouter.language import language_of

THRESHOLD = 0.5
# By the best judge at hand.
WEIGHTS = {
    "reranker": {"always": -0.8, "likeness": 8.6, "odds": 0.46, "share": 3.8},
    "embedder": {"always": -6.5, "likeness": 14.7, "share": 7.0},
    "en": {
        "always": 2.3,
        "share": 6.0,
        "words": 1.8,
        "heading": 5.5,
        "repeated": 1.1,
        "size": -0.6,
    },
    "zh": {"always": -3.6, "share": 9.0, "words": 2.5, "heading": 9.8, "repeated": 1.3},
}


def strength(ranking: Ranking, choices: list[Choice]) -> float:
    found = signs(ranking, choices)
    by_words = language_of(ranking.queries[0].text)
    judge = "reranker" if "odds" in found else "embedder"
    weights = WEIGHTS[judge if "likeness" in found else by_words]
    return 1 / (1 + math.exp(-sum(found[sign] * weight for sign, weight in weights.items())))


def signs(ranking: Ranking, choices: list[Choice]) -> dict[str, float]:
    question, top = ranking.queries[0], ranking.candidates[:3]
    rarest = math.log(2 * ranking.size + 2)
    # Single characters turn up everywhere by chance.
    terms = {t: r for t, r in question.rarity.items() if characters(t) != [t]} or question.rarity
    total = sum(terms.values())

    def held(times: Callable[[Candidate, str], float]) -> float:
        return max(sum(r for t, r in terms.items() if times(each, f" {t} ")) for each in top)

    share = held(lambda each, term: term in each.heading_terms + each.text_terms) / total
    repeated = held(lambda each, term: (each.heading_terms + each.text_terms).count(term) > 1)
    found = {
        "always": 1.0,
        "size": math.log(ranking.size),
        "share": share,
        "heading": held(lambda each, term: term in each.heading_terms) / total,
        "repeated": math.log1p(repeated / rarest),
        "words": math.log(0.1 + max(e.words[0] * e.shares[0] for e in top) / rarest),
        # A follow-up counts where one passage matches both it and the turn before.
        "subject": max(math.sqrt(math.prod(e.shares[:2])) for e in top) * bool(ranking.queries[1:]),
    }
    if top[0].likeness:
        found["likeness"] = max(each.likeness[0] for each in top if each.likeness)
    if odds := [choice.odds for choice in choices if choice.odds is not None]:
        found["odds"] = max(odds)
    return found
