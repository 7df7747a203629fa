"""What differs between English and Chinese text."""

import re

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
_HAN = re.compile(f"[{HAN}]")
_WORD = re.compile(f"[^\\W\\d_{HAN}]+")
_SMALL = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ENGLISH = {word: n for n, word in enumerate(_SMALL.split(), 1)}
_ENGLISH |= {word: n * 10 for n, word in enumerate(_TENS.split(), 2)}
_DIGITS = {character: n for n, character in enumerate("一二三四五六七八九", 1)} | {"两": 2}
_NUMERAL = rf"(?:{'|'.join(_ENGLISH)}|hundred|thousand)\b"
# A pattern for a number in words, taken whole: "twenty-two" is not 2, and nor is "二百".
NUMBER = rf"\b{_NUMERAL}(?:(?:[ -]|(?<=d) and ){_NUMERAL})*+|[零一二两三四五六七八九十百千万]++"


def language_of(text: str) -> str:
    """`zh` or `en`. Chinese borrows Latin terms freely, so a character outweighs a word."""
    characters = len(_HAN.findall(text))
    return "zh" if characters and characters * 2 > len(_WORD.findall(text)) else "en"


def read_number(words: str) -> int | None:
    """1 to 99 in lower-case words, such as "twenty-two" or "二十二". None for anything else."""
    if chinese := re.fullmatch("([二三四五六七八九]?)十([一二三四五六七八九]?)", words):
        return _DIGITS.get(chinese[1], 1) * 10 + _DIGITS.get(chinese[2], 0)
    match [_ENGLISH.get(word) or _DIGITS.get(word) for word in re.split("[ -]", words)]:
        case [number]:
            return number
        case [int(tens), int(ones)] if tens >= 20 and ones < 10:
            return tens + ones
    return None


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
