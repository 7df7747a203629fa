"""Taking the words of an order off what it is about: "call Ann" from "remind me to call Ann".

The reader decides what a message does. These only trim it, and leave whole what they do not know.
"""

import re
import tomllib
from functools import cache
from pathlib import Path

_EDGES = " \t\n,.:;!?，。：；！？、"


def content_of(text: str, kind: str) -> str:
    """What follows the opening words of this kind of order, less any courtesy around them."""
    opening = f"(?:{_any('polite')}\\W*)*{_any(kind)}(?:\\W*{_any('joining')})?"
    text = re.sub(f"^\\W*{opening}", "", text, flags=re.I)
    return re.sub(f"{_any('closing')}$", "", text.strip(_EDGES), flags=re.I).strip(_EDGES)


def opens_with(text: str, kind: str) -> bool:
    return bool(re.match(f"\\W*(?:{_any('polite')}\\W*)*{_any(kind)}", text, re.I))


def mentions(text: str, kind: str) -> bool:
    return bool(re.search(_any(kind), text, re.I))


def without(text: str, *kinds: str) -> str:
    return re.sub("|".join(map(_any, kinds)), " ", text, flags=re.I)


@cache
def _any(kind: str) -> str:
    """A pattern for any phrase of the kind, the longest first. Only Latin ones need a boundary."""
    phrases = sorted(_phrases()[kind], key=len, reverse=True)
    choices = "|".join(re.escape(phrase).replace("'", "['’]?") for phrase in phrases)
    edge = "(?:(?<![a-zа-я0-9-])|(?![a-zа-я0-9-]))"
    return f"{edge}(?:{choices}){edge}"


@cache
def _phrases() -> dict[str, list[str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
