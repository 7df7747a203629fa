"""Other ways to write a value that the visitor gave: 2 for "two", 19:00 for "7pm"."""

import re
from datetime import date

from toolrouter.arguments.identifiers import normal
from toolrouter.reading.numbers import numbers_in
from toolrouter.reading.times import clock_times_in, days_in

PHONE = re.compile(r"\+?\(?\d[\d ()-]{5,}\d")
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}", re.A | re.I)
_MEASURE = re.compile(r"(?<![\w.-])(\d+(?:\.\d+)?)(?:[a-z]{1,3})\b")


def respellings(text: str, counts: bool = False) -> set[str]:
    """The numbers, times and dates that a text spells out. If it `counts`, "a mug" gives 1."""
    found = {"1"} if counts and re.search(r"\ban?\b", text, re.IGNORECASE) else set()
    text = normal(text).casefold()
    # "一下" and "一起" count nothing.
    found |= {n.digits for n in numbers_in(text) if not text.startswith(("下", "起"), n.stop)}
    for at in clock_times_in(text):
        found |= {f"{hour}:{at:%M}" for hour in (f"{at:%H}", at.hour, at.hour % 12 or 12)}
    return found.union(map(str, days_in(text, date.today())), _MEASURE.findall(text))


def phones(text: str) -> set[str]:
    """Long numbers without the spaces, brackets and dashes that people put in them."""
    return {re.sub(r"\D", "", each) for each in PHONE.findall(normal(text))}


def is_phone(value: str, known: set[str]) -> bool:
    return bool(PHONE.fullmatch(value)) and phones(value) <= known


def contact_in(text: str, kind: str = "contact") -> str | None:
    """The first whole `email` address or `phone` number. A `contact` is either."""
    emails = _EMAIL.findall(text := normal(text))
    numbers = [each for each in PHONE.findall(text) if 7 <= sum(map(str.isdigit, each)) <= 15]
    numbers = [each for each in numbers if not re.fullmatch(r"\d{4}-\d\d-\d\d", each)]
    return next(iter({"email": emails, "phone": numbers}.get(kind, emails + numbers)), None)
