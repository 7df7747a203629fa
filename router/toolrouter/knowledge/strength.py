"""How surely the site covers a question: a logistic model over a few signs of a match.

tests/bench/declining.py fits the weights, and docs/search.md says how well they hold.
"""

import math
from collections.abc import Callable, Container, Iterable

from toolrouter.knowledge.ranking import Ranking, rarity
from toolrouter.knowledge.selection import Choice
from toolrouter.knowledge.words import characters
from toolrouter.language import language_of

THRESHOLD = 0.5
DOUBT = -2.5, 1.0  # Log-odds that the reranker could overturn.
# It was trained on passages that answer outright, so its no says less than its yes.
OPINION_WEIGHT, NEUTRAL_OPINION = 0.2, -7.0
# Terms on a site. The fewer, the less often a match is chance, so the weaker one will do.
TINY, LARGE = 500, 50_000
# A column for each judge: the embedder if it read the question, or else that language's words.
JUDGES = ("embedder", "en", "zh")
WEIGHTS = {
    "always": (-6.6, -5.1, -10.3),
    "small": (0.8, 1.0, 1.9),
    "length": (-0.9, 0.6, 0),
    "unknown": (0, -2.1, -1.4),
    "share": (4.6, 1.6, 3.2),
    "sentence": (0, 3.4, 4.7),
    "heading": (0, 6.0, 0),
    "page": (0, 1.5, 6.2),
    "topic": (2.0, 2.3, 2.7),
    "subject": (6.6, 5.1, 0),
    "likeness": (16.7, 0, 0),
}


def strength(q: str, signs: dict[str, float], second_opinion: Callable[[], float | None]) -> float:
    """`second_opinion` gives the reranker's log-odds. It is slow, so it is asked only in doubt."""
    column = JUDGES.index(judge_of(q, signs))
    odds = sum(signs.get(sign, 0) * weights[column] for sign, weights in WEIGHTS.items())
    if DOUBT[0] < odds < DOUBT[1] and (opinion := second_opinion()) is not None:
        odds += OPINION_WEIGHT * (opinion - NEUTRAL_OPINION)
    # A keyword or a code that the site uses is never declined, whatever the weights say.
    return max(1 / (1 + math.exp(-odds)), THRESHOLD * signs["whole"])


def judge_of(q: str, signs: dict[str, float]) -> str:
    return "embedder" if "likeness" in signs else language_of(q)


def signs_of(ranking: Ranking, choices: list[Choice]) -> dict[str, float]:
    """Each sign is a share from 0 to 1, or the logarithm of an amount."""
    question, top = ranking.queries[0], ranking.candidates[:3]
    counts, rarest = question.counts, rarity(0, ranking.size)
    # In Chinese, pairs of characters tell words from chance, and single ones survive a paraphrase.
    words = {t: r for t, r in question.rarity.items() if characters(t) != [t]} or question.rarity
    singles = {t: rarity(n, ranking.size) for t, n in counts.items() if not characters(t)[1:]}
    on_page = {t: sum(f" {t} " in passage for passage in ranking.neighbours) for t in counts}
    # What a page keeps coming back to, and other pages do not, is its topic.
    topic = sum(question.rarity[t] * (n - 1) / counts[t] for t, n in on_page.items() if n)
    headings = [set(each.heading_terms.split()) for each in top]
    sentences = [c.excerpt.terms(c.number) | c.excerpt.label_terms for c in choices]
    found = {
        "always": 1.0,
        "small": math.log(LARGE / min(max(ranking.volume, TINY), LARGE)),
        "length": math.log(len(singles) or 1),
        "unknown": math.log1p(sum(not counts[term] for term in singles)),
        "share": max(choice.share for choice in choices),
        "sentence": math.log1p(_most(singles, sentences) / rarest),
        "heading": _most(words, headings) / sum(words.values()),
        "page": sum(r for t, r in question.rarity.items() if on_page[t]) / question.total,
        "topic": math.log1p(topic / rarest),
        # A follow-up counts where one passage matches both it and an earlier turn.
        "subject": max(math.sqrt(e.shares[0] * max(e.shares[1:], default=0)) for e in top),
        "whole": float(any(math.isclose(each.shares[0], 1) for each in top)),
    }
    if top[0].likeness:
        found["likeness"] = max(each.likeness[0] for each in top if each.likeness)
    return found


def _most(rarities: dict[str, float], texts: Iterable[Container[str]]) -> float:
    return max(sum(r for term, r in rarities.items() if term in text) for text in texts)
