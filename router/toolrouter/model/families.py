"""What a model's name tells about it."""

import re

from toolrouter.language import count_tokens

_ENGLISH_ONLY = re.compile(r"smollm(?!3)|tinyllama", re.IGNORECASE)
_DIGIT, _MARK, _WIDE = map(re.compile, (r"\d", r"[!-/:-@\[-`{-~]", r"[^\x00-\x7f]"))


def languages_of(name: str) -> frozenset[str] | None:
    """The languages it writes, or None for any."""
    return frozenset({"en"}) if _ENGLISH_ONLY.search(name) else None


def most_tokens(text: str, name: str) -> int:
    """A cautious count. Digits take a token each, and Chinese two where it is not written."""
    wide = 1.2 * len(_WIDE.findall(text)) if languages_of(name) else 0
    return count_tokens(text) + int(len(_DIGIT.findall(text)) + len(_MARK.findall(text)) / 2 + wide)
