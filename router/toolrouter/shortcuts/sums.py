"""What several of a thing cost, where a page prices only one."""

import re

from toolrouter import glossary
from toolrouter.reading.numbers import in_digits
from toolrouter.search.layout import as_read
from toolrouter.text import content_terms, terms
from toolrouter.text import split_sentences as sentences

# Several of something: "3 seats", "three months", "三个月".
_COUNT = re.compile(
    r"(?<![\w.,-])(\d{1,3}) (?:[a-z]+ )?([a-z]+)s\b"
    r"|(?<![第\d])(\d{1,3}) ?(?:个(.)|([位名件份张台套年天周人]))"
)
_PRICE = re.compile(
    r"[$€£¥] ?(\d+(?:,\d+)*(?:\.\d+)?)|(\d[\d,]*(?:\.\d+)?) ?(?:[美欧]?元|euros|dollars)"
)


def counts_in(question: str) -> list[tuple[int, str]]:
    """Each number and unit that the question asks the price of."""
    if not glossary.has(question, "amount") or glossary.has(question, "bound"):
        return []
    found = [list(filter(None, groups)) for groups in _COUNT.findall(in_digits(question.lower()))]
    return [(int(number), unit) for number, unit in found if number != "1"]


def evident_sum(question: str, found: str) -> str | None:
    """Count times price, if the sentence that fits best has one price, and for that very unit.

    Left to it, a small model multiplies whatever numbers it sees.
    """
    counts, words = counts_in(question), set(content_terms(question))
    words -= {str(number) for number, _ in counts}
    priced = [each for each in sentences(as_read(found)) if _PRICE.search(each)]
    fits = [len(words & set(terms(each))) for each in priced]
    if len(counts) != 1 or not priced or fits.count(max(fits)) > 1:
        return None
    (number, unit), best = counts[0], priced[fits.index(max(fits))]
    price, *rest = _PRICE.finditer(best)
    near = best[max(0, price.start() - 6 - len(unit)) : price.end() + 6 + len(unit)].lower()
    per_unit = re.search(rf"(?:\b(?:an?|per) |/ ?|每个?){re.escape(unit)}", near)
    return f"{number} * {price[1] or price[2]}" if per_unit and not rest else None
