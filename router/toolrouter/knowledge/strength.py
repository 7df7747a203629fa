"""How surely the site covers a question."""

import math

from toolrouter.knowledge.ranking import Ranking
from toolrouter.knowledge.selection import Choice

THRESHOLD = 0.5


def strength(ranking: Ranking, choices: list[Choice]) -> float:
    top = ranking.candidates[:3]
    share = max(each.shares[0] for each in top)
    like = max((each.likeness or [0])[0] for each in top)
    return 1 / (1 + math.exp(-10 * (max(share, like) - 0.45)))
