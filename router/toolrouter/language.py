"""What differs between English and Chinese text."""

import re

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
_HAN = re.compile(f"[{HAN}]")
_WORD = re.compile(f"[^\\W\\d_{HAN}]+")


def language_of(text: str) -> str:
    """`zh` or `en`. Chinese borrows Latin terms freely, so a character outweighs a word."""
    characters = len(_HAN.findall(text))
    return "zh" if characters and characters * 2 > len(_WORD.findall(text)) else "en"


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
