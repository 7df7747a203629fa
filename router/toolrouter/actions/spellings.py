"""Other ways to write a value that the visitor gave: 2 for "two", 19:00 for "7pm"."""

import re

from toolrouter.actions.identifiers import normal
from toolrouter.language import NUMBER, read_number

PHONE = re.compile(r"\+?\(?\d[\d ()-]{5,}\d")
_NUMBER = re.compile(f"(?:{NUMBER})(?![下起])")
_CLOCK = re.compile(
    r"(下午|晚上|今晚|明晚)?\s*(?<![\d:.])(\d{1,2})(?::(\d\d))?\s*([ap])?(?(4)\.?m\b|(?:点|o'clock))(半)?"
)
_MEASURE = re.compile(r"(?<![\w.-])(\d+(?:\.\d+)?)(?:[a-z]{1,3})\b")


def respellings(text: str, counts: bool = False) -> set[str]:
    """The numbers and times that a text gives in words. If it `counts`, "a mug" gives 1."""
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
    return found.union(_MEASURE.findall(text))


def phones(text: str) -> set[str]:
    """Long numbers without the spaces, brackets and dashes that people put in them."""
    return {re.sub(r"\D", "", each) for each in PHONE.findall(normal(text))}


def is_phone(value: str, known: set[str]) -> bool:
    return bool(PHONE.fullmatch(value)) and phones(value) <= known
