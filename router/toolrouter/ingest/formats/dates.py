"""Dates as pages state them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

from dateutil import parser

_YEAR_FIRST = re.compile(r"\s*(\d{4})[-/.年년]\s*(\d\d?)[-/.月월]\s*(\d\d?)")
_ZONED = re.compile(r"\d:\d\d.*(?:Z|UTC|GMT|[+-]\d\d:?\d\d)$")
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


def _today() -> str:
    return date.today().isoformat()


def has_come(text: str) -> set[bool]:
    """Whether the date is past, by each way of reading it. Empty if it is no date."""
    text, today = text[:60], _today()
    with suppress(ValueError, OverflowError, TypeError):
        if _ZONED.search(text):
            return {parser.parse(text) <= datetime.now(UTC)}
    if day := iso_date(text):
        return {day <= today}
    if not (year := re.search(r"(?<!\d)([12]\d{3})(?:\d{4})?(?!\d)", text)):
        return set()
    with suppress(ValueError, OverflowError):
        orders = (False,) if text.startswith(year[1]) else (False, True)
        days = [
            parser.parse(text, default=_DEFAULTS[0], dayfirst=order, ignoretz=True)
            for order in orders
        ]
        return {day.date().isoformat() <= today for day in days}
    return {year[1] < today[:4]} if year[1] != today[:4] else set()  # A month in another language.
