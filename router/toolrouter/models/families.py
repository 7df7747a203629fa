"""What a model's name and size say about it."""

import re
from dataclasses import dataclass

from toolrouter.config import Settings
from toolrouter.language.detection import count_tokens

CAPABLE_BILLIONS = 6.5  # Models sold as "7B" have from 6.7 billion parameters.
_ENGLISH_ONLY = re.compile(r"smollm(?!3)|tinyllama", re.IGNORECASE)
_SMALL_FAMILIES = re.compile(r"smollm|tinyllama", re.IGNORECASE)
# Families with no small member, which are often served under a name that gives no size.
_LARGE_FAMILIES = re.compile(
    r"(?<![a-z])(?:gpt-?[3-9]|o[1-9](?!\w)|claude|gemini|deepseek(?!-coder)|grok|kimi|moonshot|glm"
    r"|doubao|ernie|minimax|mixtral|command-[ar]|mistral-(?:small|medium|large)"
    r"|qwen[\d.]*-(?:max|plus|turbo))",
    re.IGNORECASE,
)
_BILLIONS = re.compile(r"(?<![a-z\d.])(?:(\d+)x)?e?(\d+(?:\.\d+)?)b(?![a-z])")
_MILLIONS = re.compile(r"(?<![a-z\d.])(\d{2,3}(?:\.\d+)?)m(?![a-z])")  # "1m" is a context size.
_DECIMAL_UNDERSCORE = re.compile(r"(?<=-\d)_(?=\db)")  # As in "-1_8b".
_DIGIT = re.compile(r"\d")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_NON_ASCII = re.compile(r"[^\x00-\x7f]")


@dataclass(frozen=True)
class ModelInfo:
    """What a server reports about one of its models."""

    server: str = ""
    billions: float | None = None  # Of parameters.
    context: int | None = None


def judge_capability(name: str, info: ModelInfo, settings: Settings) -> tuple[bool, str]:
    """Whether a model is capable, and the reason in words."""
    if settings.model_size != "auto":
        return settings.model_size == "capable", f"`model_size` is `{settings.model_size}`"
    if billions := info.billions:
        return billions >= CAPABLE_BILLIONS, f"{info.server} reports {billions:.1f}B parameters"
    if billions := billions_in(name):
        return billions >= CAPABLE_BILLIONS, f"its name says {billions:.1f}B parameters"
    if _SMALL_FAMILIES.search(name):
        return False, "its family has only small models"
    if _LARGE_FAMILIES.search(name):
        return True, "its family has only large models"
    if settings.is_hosted:
        return True, "it is served behind a key"
    return False, "its size is unknown; if it has 7B or more, set `model_size` to `capable`"


def billions_in(text: str) -> float | None:
    """The billions of parameters in a name or a size, such as `llama3:8b` or `134.52M`."""
    text = _DECIMAL_UNDERSCORE.sub(".", text.lower())
    if size := _BILLIONS.search(text):
        experts = int(size[1] or 1)
        return experts * float(size[2])
    if size := _MILLIONS.search(text):
        return float(size[1]) / 1000
    return None


def languages_of(name: str) -> frozenset[str] | None:
    """The languages that a model writes, or None for any."""
    return frozenset({"en"}) if _ENGLISH_ONLY.search(name) else None


def most_tokens(text: str, name: str) -> int:
    """A high estimate. A digit takes a token, and Chinese twice as many in an English model."""
    extra = len(_DIGIT.findall(text)) + len(_PUNCTUATION.findall(text)) / 2
    if languages_of(name):
        extra += 1.2 * len(_NON_ASCII.findall(text))
    return count_tokens(text) + int(extra)
