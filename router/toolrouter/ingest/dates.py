"""Dates as pages state them."""

import re
from datetime import date, datetime

_YEAR_FIRST = re.compile(r"\s*(\d{4})[-/.年]\s*(\d\d?)[-/.月]\s*(\d\d?)")
_SPELLED = ("%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y")


def iso_date(value: object) -> str:
    """The day, or nothing where it is unclear: 01/02/2024 names two."""
    text = str(value or "")[:60]
    try:
        if found := _YEAR_FIRST.match(text):
            return date(*map(int, found.groups())).isoformat()
    except ValueError:
        return ""
    words = re.findall(r"\d+|[A-Za-z]{3,}", re.sub(r"^[A-Za-z]+, ", "", text))
    for spelling in _SPELLED if words else ():
        try:
            return datetime.strptime(" ".join(words[:3]), spelling).date().isoformat()
        except ValueError:
            continue
    return ""
