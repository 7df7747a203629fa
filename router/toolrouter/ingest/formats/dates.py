"""Parsing the dates that pages state, in any spelling."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

from dateutil import parser

_YEAR_FIRST = re.compile(r"\s*(\d{4})[-/.年년]\s*(\d\d?)[-/.月월]\s*(\d\d?)")
_HAS_TIME_ZONE = re.compile(r"\d:\d\d.*(?:Z|UTC|GMT|[+-]\d\d:?\d\d)$")
# They differ in every field, so a date with a missing part parses differently with each.
_DEFAULTS = (datetime(1, 1, 1), datetime(4, 3, 2))


def iso_date(value: object) -> str:
    """The date as YYYY-MM-DD. Empty if it is invalid, or ambiguous like 01/02/2024."""
    text = str(value or "")[:60]
    with suppress(ValueError, OverflowError):
        if found := _YEAR_FIRST.match(text):
            return date(*map(int, found.groups())).isoformat()
        if re.search(r"\d{4}", text):
            # Parse it with both day orders and different defaults. It is certain if they agree.
            day = _parse(text, _DEFAULTS[0], day_first=False)
            return day if day == _parse(text, _DEFAULTS[1], day_first=True) else ""
    return ""


def past_or_future(text: str) -> set[bool]:
    """The set has True if the date may be past, and False if it may be in the future.

    An ambiguous date such as 01/02/2024 can give both. Text that is no date gives neither.
    """
    text, today = text[:60], date.today().isoformat()
    with suppress(ValueError, OverflowError, TypeError):
        if _HAS_TIME_ZONE.search(text):
            return {parser.parse(text) <= datetime.now(UTC)}
    if day := iso_date(text):
        return {day <= today}
    if not (year := re.search(r"(?<!\d)([12]\d{3})(?:\d{4})?(?!\d)", text)):
        return set()
    with suppress(ValueError, OverflowError):
        orders = (False,) if text.startswith(year[1]) else (False, True)
        return {_parse(text, _DEFAULTS[0], day_first) <= today for day_first in orders}
    # The month may be in a language that the parser does not know, so only the year is compared.
    return {year[1] < today[:4]} if year[1] != today[:4] else set()


def _parse(text: str, default: datetime, day_first: bool) -> str:
    return parser.parse(text, default=default, dayfirst=day_first, ignoretz=True).date().isoformat()
