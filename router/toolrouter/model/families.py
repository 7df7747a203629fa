"""What a model's name tells about it."""

import re

from toolrouter.config import Settings
from toolrouter.language import count_tokens

_ENGLISH_ONLY = re.compile(r"smollm(?!3)|tinyllama", re.IGNORECASE)
_SIZE = re.compile(r"(?<![\w.])(?:(\d+)x)?e?(\d+(?:\.\d+)?)([bm])(?![a-z])")
# Families with no small member, which are often served under a name that gives no size.
_LARGE = re.compile(
    r"(?<![a-z])(?:gpt-?[3-9]|o[1-9](?!\w)|claude|gemini|deepseek|grok|kimi|moonshot|glm|doubao"
    r"|ernie|minimax|mixtral|command-[ar]|mistral-(?:small|medium|large)|qwen[\d.]*-(?:max|plus|turbo))"
)
CAPABLE_BILLIONS, CAPABLE_CONTEXT = 7, 16_384
_DIGIT, _MARK, _WIDE = map(re.compile, (r"\d", r"[!-/:-@\[-`{-~]", r"[^\x00-\x7f]"))


def languages_of(name: str) -> frozenset[str] | None:
    """The languages it writes, or None for any."""
    return frozenset({"en"}) if _ENGLISH_ONLY.search(name) else None


def is_capable(name: str, settings: Settings) -> bool:
    """Whether it can be trusted to combine sources. An address says nothing about that."""
    if settings.model_size != "auto":
        return settings.model_size == "capable"
    name = name.lower().replace("_", "-")
    if size := _SIZE.search(name):
        return size[3] == "b" and int(size[1] or 1) * float(size[2]) >= CAPABLE_BILLIONS
    return bool(_LARGE.search(name)) or settings.context_size >= CAPABLE_CONTEXT


def most_tokens(text: str, name: str) -> int:
    """A cautious count. Digits take a token each, and Chinese two where it is not written."""
    wide = 1.2 * len(_WIDE.findall(text)) if languages_of(name) else 0
    return count_tokens(text) + int(len(_DIGIT.findall(text)) + len(_MARK.findall(text)) / 2 + wide)
