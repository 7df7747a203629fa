"""Language detection, language tags, function words, and the size of a text in any script."""

import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
# The kinds in function_words.toml that are stop words.
_STOP_WORD_KINDS = ("asks", "opens", "joins", "refers", "you", "other")
# Each of these scripts identifies its language. Kana and Hangul come first: both mix with Han.
_SCRIPTS = {
    "ja": "\u3040-\u30fa\u30fc",
    "ko": "\uac00-\ud7af",
    "th": "\u0e01-\u0e4e",
    "zh": HAN,
}
# The scripts that are written without spaces between words: those above, Lao, Burmese and Khmer.
UNSPACED = "".join(_SCRIPTS.values()) + "\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3"
_LETTERS = {language: re.compile(f"[{letters}]") for language, letters in _SCRIPTS.items()}
_WORD = re.compile(f"[^\\W\\d_{UNSPACED}]+")
_LATIN = re.compile("[A-Za-z\u00c0-\u024f\u1e00-\u1eff]")
_CJK = re.compile(f"[{HAN}{_SCRIPTS['ja']}{_SCRIPTS['ko']}]")
# Code in backticks, and words with the punctuation of a URL, a path or an identifier.
_CODE = re.compile(r"(?s)```.*?(?:```|\Z)|`[^`\n]*`|(?<!\S)[^\s/_=@<>{}]*+\S+", re.ASCII)
_CONTRACTION = re.compile(r"(?:n['’]t|(?<=\w\w)['’](?:s|re|ve|ll|d))\b")
_SAMPLE_CHARS = 2000


def language_of(text: str, default: str = "en") -> str:
    """Detect a text's language, such as `en` or `zh-Hant`. A text too short to tell gets `default`.

    It goes by the script, then by function words, and only then by a statistical classifier,
    whose first use blocks for half a second.
    """
    text = _CODE.sub(lambda code: "" if code[0].isascii() else code[0], text[:_SAMPLE_CHARS])
    # An English contraction counts as a function word.
    cased_words = _WORD.findall(_CONTRACTION.sub(" is", text))
    words = [word.casefold() for word in cased_words]
    if not text.isascii() and (language := _by_script(text, words, default)):
        return language
    is_latin = 2 * sum(bool(_LATIN.match(word)) for word in words) >= len(words)
    if is_latin and len(words) < 5 and all(map(str.istitle, cased_words)) and "?" not in text:
        return default  # Only a name, such as "São Paulo".
    if any(map(str.islower, cased_words)):  # Drop names, which say nothing about the language.
        words = words[:1] + [word.casefold() for word in cased_words[1:] if not word.istitle()]

    best, hits = _count_function_words(words, default, is_question="?" in text)
    if hits[best] >= max(1, len(words) / 8):
        return best
    if is_latin and len(cased_words) < _words_needed_to_classify(words, hits["en"]):
        return "en" if default not in _function_words_by_language() and len(words) >= 3 else default
    guess, probability = _classifier().classify(text)
    if probability > 0.5:
        return str(guess)
    return best if hits[best] else default


def _by_script(text: str, words: list[str], default: str) -> str | None:
    """The language of a text that is mostly in one of `_SCRIPTS`. `words` are its other words."""
    counts = {language: len(letters.findall(text)) for language, letters in _LETTERS.items()}
    total = sum(counts.values())
    # These languages borrow Latin terms freely, so one character outweighs nearly two words.
    if total * 2 <= len(words):
        return None
    language = next(tag for tag, count in counts.items() if count * 10 >= total)
    if words and total < 6 and primary(default) not in _SCRIPTS:
        # A few characters, as in "thanks ツ", count only if the grammar around them is theirs too.
        has_english_grammar = any(word in function_words("en") for word in words)
        has_own_grammar = any(word in text for word in (*function_words(language), "？"))
        is_half_of_it = total >= 2 * len(words)  # As in "iPhone 价格".
        if has_english_grammar or not (has_own_grammar or is_half_of_it):
            return None
    if language != "zh":
        return language
    if total < 5 and default in ("ja", "zh-Hant"):  # A few Han characters fit these just as well.
        return default
    traditional_characters = sum(map(str.__ne__, text, simplified(text)))
    return "zh-Hant" if traditional_characters * 20 > total else "zh"


def _count_function_words(
    words: list[str], default: str, is_question: bool
) -> tuple[str, dict[str, int]]:
    """The language with the most function words among `words`, and each language's count."""
    known = _function_words_by_language()
    hits = {tag: sum(word in known[tag] for word in words) for tag in known}
    best = max(hits, key=lambda tag: (hits[tag], tag == default, tag == "en"))
    # A single function word may be chance, as in "non refundable", unless it opens a question.
    if len(known[best].intersection(words)) == 1 and best not in ("en", default):
        hits[best] = int(is_question and words[0] in function_words(best, "asks", "opens"))
    return best, hits


def _words_needed_to_classify(words: list[str], english_hits: int) -> int:
    """The classifier takes 100 MB, which keywords or a terse English sentence do not justify."""
    has_accents = any(_LATIN.match(word) and not word.isascii() for word in words)
    if has_accents:
        return 3
    return 30 if english_hits else 8


@lru_cache(maxsize=256)
def primary(tag: str) -> str:
    """The primary subtag of a language tag: `pt` for `pt-BR`."""
    return re.split("[-_]", tag)[0].lower()


def fallback_chain(tag: str) -> list[str]:
    """A tag and its parents, most general first: `zh`, `zh-Hant` and `zh-TW` for `zh_tw`."""
    language, *rest = re.split("[-_]", tag.lower())
    if language == "zh" and rest[:1] in (["tw"], ["hk"], ["mo"]):
        rest.insert(0, "hant")
    parts = (part.title() if len(part) == 4 else part.upper() for part in rest)
    return [language, *(f"{language}-{part}" for part in parts)]


def simplified(text: str) -> str:
    """Convert Traditional Chinese to Simplified, so that a search in either finds both."""
    if text.isascii() or not _LETTERS["zh"].search(text):
        return text
    return str(_opencc().convert(text.encode(errors="replace").decode().replace("\0", " ")))


def function_words(language: str, *kinds: str) -> frozenset[str]:
    """A language's words of these kinds in function_words.toml. By default, its stop words."""
    return _function_words(primary(language), kinds or _STOP_WORD_KINDS)


@cache
def _function_words(language: str, kinds: tuple[str, ...]) -> frozenset[str]:
    table = _tables().get(language, {})
    return frozenset(word for kind in kinds for word in table.get(kind, "").split())


@cache
def _tables() -> dict[str, dict[str, str]]:
    return tomllib.loads((Path(__file__).parent / "function_words.toml").read_text("utf-8"))


@cache
def _function_words_by_language() -> dict[str, frozenset[str]]:
    """For the languages that their script does not identify."""
    tags = [tag for tag in _tables() if tag not in _SCRIPTS]
    return {tag: function_words(tag, *_STOP_WORD_KINDS, "denies") for tag in tags}


@cache
def _opencc() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


@cache
def _classifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def width(text: str) -> int:
    """Length in Latin characters. 200 Chinese characters count as 480, which say as much."""
    return len(text) if text.isascii() else len(text) + len(_CJK.findall(text)) * 7 // 5


def count_tokens(text: str) -> int:
    """Estimate without a tokenizer: a token is four Latin characters, or one Chinese."""
    # A Chinese character takes two more bytes in UTF-8 than an ASCII one.
    wide = (len(text.encode(errors="replace")) - len(text)) // 2
    return wide + (len(text) - wide + 3) // 4


def clip(text: str, tokens: int) -> str:
    """Truncate a text to about `tokens` tokens, with an ellipsis if anything was cut."""
    if count_tokens(text[: tokens * 4 + 4]) <= tokens:
        return text
    text = text[: tokens * 4]
    while text and (size := count_tokens(text)) > tokens:
        text = text[: len(text) * tokens // size]
    return text.rstrip() + "…"


def share_tokens(texts: list[str], budget: int) -> list[str]:
    """Fit texts into a token budget. The short ones stay whole, and the rest share what is left."""
    for index, size in enumerate(sorted(map(count_tokens, texts))):
        share = max(budget, 0) // (len(texts) - index)
        if size > share:
            return [clip(text, share) for text in texts]
        budget -= size
    return texts
