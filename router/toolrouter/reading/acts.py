"""The things that a message can do, and the examples of each."""

import tomllib
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache
from pathlib import Path

from toolrouter.errors import SettingsError

EXAMPLES = Path(__file__).with_name("examples")


class Act(StrEnum):
    ASK = auto()  # A question, a keyword, a trouble, and whatever is like no other act.
    REQUEST = auto()  # To do something that changes the world: cancel, book, refund.
    AGREE = auto()
    REFUSE = auto()
    GREET = auto()
    THANK = auto()
    GOODBYE = auto()
    COMPLAIN = auto()  # About our answer. A complaint about a product asks for the pages.
    PERSON = auto()
    LOOKUP = auto()  # Asks after the visitor's own order or booking, or after a deed.
    ABILITIES = auto()  # Asks who the assistant is, or what it can do.
    # The rest are for the owner's own assistant.
    TELL = auto()  # States a lasting fact about oneself.
    REMEMBER = auto()
    FORGET = auto()
    FORGET_ALL = auto()
    LIST_FACTS = auto()
    REMIND = auto()
    LIST_REMINDERS = auto()
    CANCEL_REMINDER = auto()
    MOVE_REMINDER = auto()
    SEARCH_WEB = auto()
    RUN = auto()


@dataclass(frozen=True)
class Reading:
    act: Act
    confidence: float  # From 0 to 1.
    plain: bool  # Sure enough to act on without asking.


Examples = tuple[tuple[str, Act], ...]


@cache
def examples_in(folder: Path) -> Examples:
    return tuple(each for file in sorted(folder.glob("*.toml")) for each in _read(file))


def _read(file: Path) -> Examples:
    try:
        entries = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as exc:
        raise SettingsError(f"Cannot read the examples in {file}: {exc}. Correct it.") from exc
    for name, texts in entries.items():
        if name not in list(Act):
            raise SettingsError(f"`{name}` in {file} is no act. Use one of: {', '.join(Act)}.")
        if not isinstance(texts, list):
            raise SettingsError(f'`{name}` in {file} is no list. Write {name} = ["a sentence"].')
        for number, text in enumerate(texts, 1):
            if not isinstance(text, str) or not text.strip():
                raise SettingsError(
                    f"Entry {number} of `{name}` in {file} is no sentence. Correct or remove it."
                )
    return tuple((text, Act(name)) for name, texts in entries.items() for text in texts)
