"""How sure an answer is: two logistic models over a few signs of a match.

One tells the site's subjects from others, and one an answer from the nearest thing to it.
tests/bench/confidence.py fits them, writes confidence.json, and reports on suites held out.
"""

import math
from functools import cache
from pathlib import Path

import orjson

from toolrouter.knowledge.layout import WIDTH
from toolrouter.knowledge.lexicon import Lexicon, Query, rarity
from toolrouter.knowledge.parts import has
from toolrouter.knowledge.passages import Passage
from toolrouter.knowledge.quoting import Excerpt
from toolrouter.knowledge.words import characters
from toolrouter.language import width

WEIGHTS = Path(__file__).with_suffix(".json")
TINY, LARGE = 500, 50_000  # Terms on a site. The fewer, the less often a match is chance.
Signs = dict[str, float]


def signs_of(
    query: Query, ranked: list[Passage], shown: Excerpt, lexicon: Lexicon, language: str
) -> Signs:
    best, top, first = ranked[0], ranked[:3], ranked[:8]
    rarest, terms = rarity(0, lexicon.size), shown.terms
    # In Chinese, pairs of characters tell words from chance, and single ones survive a paraphrase.
    singles = [term for term in query.counts if not characters(term)[1:]]
    missing = [r for term, r in query.rarity.items() if f" {term} " not in terms]
    rivals = [each.score for each in ranked if each.section != best.section]
    volume = min(max(lexicon.size * lexicon.usual_length, TINY), LARGE)
    signs = {
        "always": 1.0,
        "small": math.log(LARGE / volume),
        "joined": float(any(map(characters, singles))),
        "length": math.log(len(singles) or 1),
        "unknown": math.log1p(sum(not query.counts[term] for term in singles)),
        "known": sum(r for term, r in query.rarity.items() if query.counts[term]) / query.total,
        "share": query.share(terms),
        "anywhere": max(each.shares[0] for each in ranked),
        "page": query.share("".join(e.text_terms for e in ranked if e.page == best.page) + terms),
        "amount": math.log1p(query.share(terms) * query.total / rarest),
        "missing": max(missing, default=0) / rarest,
        "heading": max(query.share(each.heading_terms) for each in top),
        "named": max([0, *(r for t, r in query.rarity.items() if f" {t} " in best.heading_terms)])
        / rarest,
        "sentence": max(shown.lines(query).values(), default=0),
        # The encoders expect an encyclopedia, and think less of any match that is unlike one.
        "personal": float(has(query.text, language, "you", "me")),
        "flowing": sum(
            each.piece.kind == "prose" and width(each.piece.text) > WIDTH / 2 for each in first
        )
        / len(first),
        "margin": min(best.score - max(rivals, default=0), 8) / 8,
        # A follow-up counts where one passage matches both it and an earlier turn.
        "subject": max(math.sqrt(e.shares[0] * max(e.shares[1:], default=0)) for e in top),
    }
    if alike := [each.likeness[0] for each in ranked if each.likeness]:
        signs["likeness"] = max(alike)
    if best.opinion is not None:
        signs["opinion"] = best.opinion / 5
        signs["opinions"] = sum(each.opinion or 0 for each in top) / len(top) / 5
    return signs


def chance(judge: str, of: str, signs: Signs) -> float:
    """`of` is `subject` or `answer`."""
    odds = sum(signs.get(sign, 0) * weight for sign, weight in _weights()[judge][of].items())
    return 1 / (1 + math.exp(-max(odds, -30)))


@cache
def _weights() -> dict[str, dict[str, Signs]]:
    weights: dict[str, dict[str, Signs]] = orjson.loads(WEIGHTS.read_bytes())
    return weights
