"""Telling, by the usual conventions, that a reply is only one page of a list."""

import re
from typing import Any

import httpx

# Names are compared in lower case, without separators.
_HOLDERS = {"meta", "links", "page", "paging", "pagination", "pageinfo", "responsemetadata"}
_FLAG = re.compile(r"has(more|next(page)?)|more")
_NEXT = re.compile(r"(odata)?next(page|cursor|link|offset|token)(url|token)?")
_TOTAL = re.compile(r"(odata|total)(count|elements|items|results|records)")
_BESIDE_A_TOTAL = {"page", "perpage", "pagesize", "limit", "offset", "previous", "currentpage"}


def beyond(rows: int, data: Any, response: httpx.Response) -> int | None:
    """How many items the reply leaves out: 0 for none, and None for some."""
    facts = _facts(data)
    totals = [value for name, value in facts.items() if _TOTAL.fullmatch(name)]
    if facts.keys() & _BESIDE_A_TOTAL:  # Alone, a `total` is as likely a price.
        totals += [facts.get("total"), facts.get("count")]
    totals += [response.headers.get(name) for name in ("x-total-count", "x-total", "x-wp-total")]
    total = max((int(str(n)) for n in totals if re.fullmatch("[0-9]{1,15}", str(n))), default=0)
    if total > rows:
        return total - rows
    following = [value for name, value in facts.items() if _NEXT.fullmatch(name)]
    following += [value is True for name, value in facts.items() if _FLAG.fullmatch(name)]
    following += [re.search(r"[/?]|^\d+$", str(facts.get("next"))), response.links.get("next")]
    return None if any(following) else 0


def _facts(data: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in data.items() if isinstance(data, dict) else ():
        found[name := re.sub("[^a-z]", "", key.lower())] = value
        if name in _HOLDERS:
            found |= _facts(value)
    return found
