"""What differs between languages and their scripts."""

import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
_EMPTY = ("asks", "opens", "joins", "refers", "you", "other")
# A letter of these scripts tells the language. Kana and Hangul come first: both mix with Han.
_SCRIPTS = {
    "ja": "\u3040-\u30fa\u30fc",
    "ko": "\uac00-\ud7af",
    "th": "\u0e01-\u0e4e",
    "zh": HAN,
}
# The scripts that leave no space between words, Lao, Burmese and Khmer among them.
JOINED = "".join(_SCRIPTS.values()) + "\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3"
_LETTERS = {language: re.compile(f"[{letters}]") for language, letters in _SCRIPTS.items()}
_WORD = re.compile(f"[^\\W\\d_{JOINED}]+")
_LATIN = re.compile("[A-Za-z\u00c0-\u024f\u1e00-\u1eff]")
_DENSE = re.compile(f"[{HAN}{_SCRIPTS['ja']}{_SCRIPTS['ko']}]")
_CODE = re.compile(r"(?s)```.*?(?:```|\Z)|`[^`\n]*`|(?<!\S)[^\s/_=@<>{}]*+\S+", re.ASCII)
_CONTRACTION = re.compile(r"(?:n['’]t|(?<=\w\w)['’](?:s|re|ve|ll|d))\b")
_SAMPLE = 2000  # Characters that tell a text's language.


def language_of(text: str, default: str = "en") -> str:
    """A tag such as `en`, `zh` or `zh-Hant`. A text too short to tell has the `default`.

    It blocks for half a second the first time that function words do not settle it.
    """
    text = _CODE.sub(lambda code: "" if code[0].isascii() else code[0], text[:_SAMPLE])
    written = _WORD.findall(_CONTRACTION.sub(" is", text))
    words = [word.casefold() for word in written]
    if not text.isascii() and (language := _by_script(text, words, default)):
        return language
    is_latin = 2 * sum(bool(_LATIN.match(word)) for word in words) >= len(words)
    if is_latin and len(words) < 5 and all(map(str.istitle, written)) and "?" not in text:
        return default  # A name, such as "São Paulo".
    if any(map(str.islower, written)):  # Nor do the names in a sentence tell its language.
        words = words[:1] + [word.casefold() for word in written[1:] if not word.istitle()]

    held = {tag: sum(word in known for word in words) for tag, known in _spaced().items()}
    best = max(held, key=lambda tag: (held[tag], tag == default, tag == "en"))
    # One small word is chance, as in "non refundable", unless a question begins with it.
    if len(_spaced()[best].intersection(words)) == 1 and best not in ("en", default):
        held[best] = int("?" in text and words[0] in function_words(best, "asks", "opens"))
    if held[best] >= max(1, len(words) / 8):
        return best
    # Keywords, or a terse English sentence, for which the identifier is not worth its 100 MB.
    latin_letters = "".join(word for word in words if _LATIN.match(word))
    needed = 3 if not latin_letters.isascii() else 30 if held["en"] else 8
    if is_latin and len(written) < needed:
        return "en" if default not in _spaced() and len(words) >= 3 else default
    guess, chance = _identifier().classify(text)
    return str(guess) if chance > 0.5 else best if held[best] else default


def _by_script(text: str, words: list[str], default: str) -> str | None:
    counts = {language: len(letters.findall(text)) for language, letters in _LETTERS.items()}
    # These languages borrow Latin terms freely, so a character outweighs a word.
    if (total := sum(counts.values())) * 2 <= len(words) or not total:
        return None
    language = next(tag for tag, count in counts.items() if count * 10 >= total)
    if words and total < 6 and primary(default) not in _SCRIPTS:
        # A word among others, as in "thanks ツ", unless the sentence is built in its language.
        is_english = any(word in function_words("en") for word in words)
        if is_english or not any(word in text for word in (*function_words(language), "？")):
            return None
    if language != "zh":
        return language
    if total < 5 and default == "ja":
        return default
    traditional = sum(map(str.__ne__, text, simplified(text))) * 20 > total
    return "zh-Hant" if traditional or (total < 5 and default == "zh-Hant") else "zh"


@lru_cache(maxsize=256)
def primary(tag: str) -> str:
    """`pt` of `pt-BR`."""
    return re.split("[-_]", tag)[0].lower()


def lineage(tag: str) -> list[str]:
    """From the general to the particular: `zh`, `zh-Hant` and `zh-TW` of `zh_tw`."""
    language, *rest = re.split("[-_]", tag.lower())
    if language == "zh" and rest[:1] in (["tw"], ["hk"], ["mo"]):
        rest.insert(0, "hant")
    parts = (part.title() if len(part) == 4 else part.upper() for part in rest)
    return [language, *(f"{language}-{part}" for part in parts)]


def simplified(text: str) -> str:
    """With Traditional characters as Simplified ones, so that either finds the other."""
    if text.isascii() or not _LETTERS["zh"].search(text):
        return text
    return str(_opencc().convert(text.encode(errors="replace").decode().replace("\0", " ")))


def function_words(language: str, *kinds: str) -> frozenset[str]:
    """Those of these kinds in function_words.toml, or of every kind that carries no subject."""
    return _function_words(primary(language), kinds or _EMPTY)


@cache
def _function_words(language: str, kinds: tuple[str, ...]) -> frozenset[str]:
    table = _tables().get(language, {})
    return frozenset(word for kind in kinds for word in table.get(kind, "").split())


@cache
def _tables() -> dict[str, dict[str, str]]:
    return tomllib.loads((Path(__file__).parent / "function_words.toml").read_text("utf-8"))


@cache
def _spaced() -> dict[str, frozenset[str]]:
    tags = [tag for tag in _tables() if tag not in _SCRIPTS]
    return {tag: function_words(tag, *_EMPTY, "denies") for tag in tags}


@cache
def _opencc() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def width(text: str) -> int:
    """Length as a reader feels it: 200 Chinese characters say what 480 Latin ones do."""
    return len(text) if text.isascii() else len(text) + len(_DENSE.findall(text)) * 7 // 5


def count_tokens(text: str) -> int:
    """An estimate that needs no tokenizer: four Latin characters a token, or one Chinese."""
    wide = (len(text.encode(errors="replace")) - len(text)) // 2
    return wide + (len(text) - wide + 3) // 4


def clip(text: str, tokens: int) -> str:
    """The text within about so many tokens, marked where it was cut."""
    if count_tokens(text[: tokens * 4 + 4]) <= tokens:
        return text
    text = text[: tokens * 4]
    while text and (size := count_tokens(text)) > tokens:
        text = text[: len(text) * tokens // size]
    return text.rstrip() + "…"


def share_tokens(texts: list[str], room: int) -> list[str]:
    """Fit the texts into so many tokens by cutting the longest."""
    for fitted, size in enumerate(sorted(map(count_tokens, texts))):
        if size > (share := max(room, 0) // (len(texts) - fitted)):
            return [clip(text, share) for text in texts]
        room -= size
    return texts
