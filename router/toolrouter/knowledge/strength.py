"""How surely the site covers a question: a logistic model over a few signs of a match.

docs/search.md says how the weights were fitted.
"""

import math
from collections.abc import Iterable

from toolrouter.knowledge.ranking import Ranking, rarity
from toolrouter.knowledge.selection import Choice
from toolrouter.knowledge.words import characters, indexed_terms
from toolrouter.language import language_of

THRESHOLD = 0.5
# A column for each judge: the best model that can read the question, or else its language's words.
JUDGES = ("reranker", "embedder", "en", "zh")
WEIGHTS = {
    "always": (1.1, -4.6, -3.1, -7.5),
    "size": (-0.6, -0.7, -0.7, 0),
    "length": (0, 0, 0.6, -2.6),
    "page": (0, 0, 1.2, 5.4),
    "topic": (0.6, 0, 3.3, 4.9),
    "passage": (2.3, 6.5, 7.8, 5.3),
    "heading": (1.8, 0, 7.7, 5.2),
    "sentence": (0, 0, 2.1, 7.5),
    "subject": (6.5, 6.0, 4.3, 0),
    "likeness": (10.6, 17.3, 0, 0),
    "odds": (0.44, 0, 0, 0),
}


def strength(ranking: Ranking, choices: list[Choice]) -> float:
    found = signs(ranking, choices)
    by_model = "reranker" if "odds" in found else "embedder"
    judge = JUDGES.index(by_model if "likeness" in found else language_of(ranking.queries[0].text))
    return 1 / (1 + math.exp(-sum(value * WEIGHTS[sign][judge] for sign, value in found.items())))


def signs(ranking: Ranking, choices: list[Choice]) -> dict[str, float]:
    """Each sign is a share from 0 to 1, or the logarithm of an amount."""
    question, top = ranking.queries[0], ranking.candidates[:3]
    counts, rarest = question.counts, rarity(0, ranking.size)
    # Chinese pairs tell words from chance, and single characters survive a paraphrase.
    pairs = {t: r for t, r in question.rarity.items() if characters(t) != [t]} or question.rarity
    singles = {t: rarity(n, ranking.size) for t, n in counts.items() if not characters(t)[1:]}
    on_page = {t: sum(f" {t} " in passage for passage in ranking.neighbours) for t in counts}
    # What a page keeps coming back to, and other pages do not, is its topic.
    topic = sum(question.rarity[t] * (n - 1) / counts[t] for t, n in on_page.items() if n)
    found = {
        "always": 1.0,
        "size": math.log(ranking.size),
        "length": math.log(len(singles) or 1),
        "page": sum(r for t, r in question.rarity.items() if on_page[t]) / question.total,
        "topic": math.log1p(topic / rarest),
        "passage": _most(pairs, (e.heading_terms + e.text_terms for e in top)) / sum(pairs.values()),
        "heading": _most(pairs, (each.heading_terms for each in top)) / sum(pairs.values()),
        "sentence": math.log1p(_most(singles, map(_terms_of, choices)) / rarest),
        # A follow-up counts where one passage matches both it and an earlier turn.
        "subject": max(math.sqrt(e.shares[0] * max(e.shares[1:], default=0)) for e in top),
    }
    if top[0].likeness:
        found["likeness"] = max(each.likeness[0] for each in top if each.likeness)
    if odds := [choice.odds for choice in choices if choice.odds is not None]:
        found["odds"] = max(odds)
    return found


def _most(rarities: dict[str, float], texts: Iterable[str]) -> float:
    return max(sum(r for term, r in rarities.items() if f" {term} " in text) for text in texts)


def _terms_of(choice: Choice) -> str:
    text = f"{choice.excerpt.label}. {choice.excerpt.words(choice.number)}"
    return f" {' '.join(indexed_terms(text))} "
