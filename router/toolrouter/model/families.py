"""What a model's name tells about it."""

import re

_ENGLISH_ONLY = re.compile(r"smollm(?!3)|tinyllama", re.IGNORECASE)


def languages_of(name: str) -> frozenset[str] | None:
    """The languages it writes, or None for any."""
    return frozenset({"en"}) if _ENGLISH_ONLY.search(name) else None
