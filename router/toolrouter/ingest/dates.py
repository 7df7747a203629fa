"""Dates as pages state them."""

from datetime import date

from toolrouter.reading.times import days_in


def iso_date(value: object) -> str:
    """The day, or nothing where it is unclear: 01/02/2024 names two, and 3 May has no year."""
    days = days_in(str(value or "")[:60], today=date(10, 1, 1))
    return next((day.isoformat() for day in days if day.year > 1000), "")
