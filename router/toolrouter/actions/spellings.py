"""Other ways to write a value that the visitor gave: 2 for "two", 19:00 for "7pm"."""

import re
from datetime import date

from toolrouter.actions.identifiers import normal
from toolrouter.language import NUMBER, read_number

PHONE = re.compile(r"\+?\(?\d[\d ()-]{5,}\d")
_NUMBER = re.compile(f"(?:{NUMBER})(?![下起])")
_CLOCK = re.compile(
    r"(下午|晚上|今晚|明晚)?\s*(?<![\d:.])(\d{1,2})(?::(\d\d))?\s*([ap])?(?(4)\.?m\b|(?:点|o'clock))(半)?"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH, _DAY = rf"\b(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?", r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_DATES = (
    re.compile(rf"\b{_DAY} (?:of )?{_MONTH}(?:,? (?P<year>\d{{4}}))?"),
    re.compile(rf"{_MONTH} {_DAY}(?:,? (?P<year>\d{{4}}))?"),
    re.compile(r"(?:(?P<year>\d{4}) ?年 ?)?(?P<month>\d\d?) ?月 ?(?P<day>\d\d?) ?[日号]"),
)
_MEASURE = re.compile(r"(?<![\w.-])(\d+(?:\.\d+)?)(?:[a-z]{1,3})\b")


def respellings(text: str, counts: bool = False) -> set[str]:
    """The numbers, times and dates that a text spells out. If it `counts`, "a mug" gives 1."""
    found = {"1"} if counts and re.search(r"\ban?\b", text, re.IGNORECASE) else set()

    def digits(match: re.Match[str]) -> str:
        if (number := read_number(match[0])) is None:
            return match[0]
        found.add(str(number))
        return str(number)

    text = _NUMBER.sub(digits, normal(text).casefold())
    for evening, hour, minutes, half_day, half in _CLOCK.findall(text):
        hours = int(hour) % 12 + 12 if evening or half_day == "p" else int(hour)
        minutes = minutes or ("30" if half else "00")
        found |= {f"{hours}:{minutes}", f"{hours:02}:{minutes}", f"{hour}:{minutes}"}
    dates = (_iso(match) for pattern in _DATES for match in pattern.finditer(text))
    return found.union(dates, _MEASURE.findall(text))


def _iso(written: re.Match[str]) -> str:
    """A date with no year is the next such day."""
    name, today = written["month"], date.today()
    month, day = int(name) if name.isdigit() else _MONTHS.index(name) + 1, int(written["day"])
    year = written["year"] or today.year + ((month, day) < (today.month, today.day))
    return f"{year}-{month:02}-{day:02}"


def phones(text: str) -> set[str]:
    """Long numbers without the spaces, brackets and dashes that people put in them."""
    return {re.sub(r"\D", "", each) for each in PHONE.findall(normal(text))}


def is_phone(value: str, known: set[str]) -> bool:
    return bool(PHONE.fullmatch(value)) and phones(value) <= known
