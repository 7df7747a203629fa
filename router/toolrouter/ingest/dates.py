"""Dates as pages state them."""

import re
from contextlib import suppress
from datetime import date, datetime

from dateutil import parser

_YEAR_FIRST = re.compile(r"\s*(\d{4})[-/.年]\s*(\d\d?)[-/.月]\s*(\d\d?)")
_DEFAULTS = (datetime(1, 1, 1), datetime(4, 3, 2))


def iso_date(value: object) -> str:
    """The day, or nothing where it is unclear: 01/02/2024 names two."""
    text = str(value or "")[:60]
    with suppress(ValueError, OverflowError):
        if found := _YEAR_FIRST.match(text):
            return date(*map(int, found.groups())).isoformat()
        if re.search(r"\d{4}", text):
            # A day is sure only if neither the order of its parts nor a default changes it.
            days = {
                parser.parse(text, default=default, dayfirst=is_first, ignoretz=True).date()
                for default, is_first in zip(_DEFAULTS, (False, True), strict=True)
            }
            return days.pop().isoformat() if len(days) == 1 else ""
    return ""
