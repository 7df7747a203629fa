"""Which arguments are identifiers, and finding one in a text as a whole token."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from toolrouter.events import Json, leaves
from toolrouter.language.detection import UNSPACED
from toolrouter.tools.tool import Tool

IDENTIFIER_WORDS = frozenset(
    ("id", "uuid", "number", "no", "num", "code", "ref", "reference", "key", "slug", "sku")
)
CONTACT_WORDS = frozenset(("contact", "email", "phone"))
EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}", re.ASCII | re.IGNORECASE)
PHONE = re.compile(r"\+?\(?\d[\d ()-]{5,}\d")

_ALNUM = f"[^\\W_{UNSPACED}]"  # Chinese puts no space before or after an identifier.
TOKEN = re.compile(rf"{_ALNUM}+(?:(?:[-_.@+]|(?<=\d):(?=\d)){_ALNUM}+)*")
_DATE_OR_TIME = re.compile(
    r"\d{4}[-/]\d\d?(?:[-/]\d\d?(?:[t ]\d\d?:\d\d[\d:.+z-]*)?)?|\d\d?[./]\d\d?[./]\d{4}"
    r"|\d\d?:\d\d(?::\d\d)? ?(?:[ap]m)?(?:-\d\d?:\d\d)?",
    re.IGNORECASE,
)
# "5pm" and "16GB" are quantities. "14C", with its one capital, is a seat or a room.
_QUANTITY = re.compile(r"\d+[.,]\d{1,2}|\d{1,3}(?:\.\d+)?(?:[a-z]|[A-Za-z]{2,4}|-[A-Za-z-]+)")
_PRICE = re.compile(r"[$€£¥￥] ?\d[\d.,]*|(?<![\w.,-])\d[\d.,]* ?[%€元]", re.ASCII)
_SMALL_NUMBER = re.compile(r"\d{1,3}|(?:19|20)\d\d")  # Within a sentence, a count or a year.


def name_words(name: str) -> list[str]:
    """`booking_id` and `bookingId` both give "booking" and "id"."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().split() or [name]


def is_named_like_identifier(name: str) -> bool:
    return name_words(name)[-1].removesuffix("s") in IDENTIFIER_WORDS


def is_contact(name: str) -> bool:
    """Whether a parameter is named like `email`, `email_address` or `phone_number`."""
    words = name_words(name)[-2:]
    has_contact_word = not CONTACT_WORDS.isdisjoint(words)
    return has_contact_word and words[-1] in (*CONTACT_WORDS, "address", "number")


def is_date_or_time(text: str) -> bool:
    return bool(_DATE_OR_TIME.fullmatch(text))


def identifiers_in(tool: Tool, args: Json) -> Iterator[tuple[str, str]]:
    """Each identifier among the arguments, with the name of its parameter."""
    for name, value in args.items():
        spec = tool.spec(name)
        if tool.identifiers is not None:
            if name in tool.identifiers:
                yield from ((name, str(leaf)) for _, leaf in leaves(value) if leaf is not None)
            continue
        exempt = _declared_values(spec)
        # `cancel_order(order: int)` takes an identifier, though only the tool's name says so.
        names_an_item = name in tool.lookups or name == name_words(tool.name)[-1].removesuffix("s")
        for key, leaf in leaves(value, name):
            if leaf in (None, "") or isinstance(leaf, bool) or leaf in exempt:
                continue
            if is_named_like_identifier(key) or is_contact(key):
                yield name, str(leaf)
            elif isinstance(leaf, str):
                yield from ((name, code) for code in codes_in(leaf))
            elif names_an_item and isinstance(leaf, int) and leaf >= 100:
                yield name, str(leaf)


def codes_in(text: str) -> list[str]:
    """The tokens with a digit or an @ that are neither dates, times nor quantities."""
    text = unicodedata.normalize("NFKC", text).strip()
    is_sentence = not TOKEN.fullmatch(text)
    return [
        token
        for token in TOKEN.findall(_DATE_OR_TIME.sub(lambda date: _blank(date, text), text))
        if re.search(r"[\d@]", token)
        and not _QUANTITY.fullmatch(token)
        and not (is_sentence and _SMALL_NUMBER.fullmatch(token))
    ]


def without_prices_and_dates(text: str) -> str:
    return _DATE_OR_TIME.sub(" ", _PRICE.sub(" ", text))


def contains_token(text: str, identifier: str) -> bool:
    """Whether the text has the identifier whole. 104 is not in 1042, nor 71 in INV-71."""
    text, wanted = fold(text), fold(identifier).strip().removeprefix("#")
    if not wanted:
        return False
    is_phone = PHONE.fullmatch(wanted) and len(_digits(wanted)) >= 7
    if is_phone and _digits(wanted) in map(_digits, PHONE.findall(text)):  # Spacing varies.
        return True
    if wanted not in text:
        return False
    before_dot = r"\d" if wanted.isdigit() else _ALNUM  # "No.1042" holds 1042.
    start = rf"(?<!{_ALNUM})(?<!{_ALNUM}[-_@+])(?<!{before_dot}\.)"
    return bool(re.search(rf"{start}{re.escape(wanted)}(?![-_.@]?{_ALNUM})", text))


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _blank(date: re.Match[str], text: str) -> str:
    """Remove a date, unless it is part of a longer code such as INV-2027-01."""
    around = text[max(0, date.start() - 1) : date.start()] + text[date.end() : date.end() + 1]
    return date[0] if re.search(r"[A-Za-z0-9_-]", around) else " "


def _declared_values(spec: Any) -> list[Any]:
    """The defaults and choices anywhere in a schema. The owner wrote them, so none is a guess."""
    return [leaf for key, leaf in leaves(spec) if key in ("default", "enum", "const")]
