"""Telling what a visitor pasted from what they asked, without changing a byte of it."""

import re

_FENCE = re.compile(
    r"(?<!`)(?P<fence>`{3,}+)(?:[\w+#.-]*[ \t]*\r?\n(?P<block>.*?)\r?\n[ \t]*|(?P<line>[^\n]+?))"
    r"(?P=fence)(?!`)",
    re.S,
)
_QUOTE = re.compile(
    r'"([^"]+)"|“([^“”]+)”|「([^「」]+)」|‘([^‘’]+)’|`([^`]+)`|(?<![a-zA-Z])\'([^\']+)\'(?![a-zA-Z])'
)
_COLON = re.compile(r"(?:(?<!\d):(?!//)|：)(?:[ \t]*\r?\n| ?)")


def split(text: str) -> tuple[str, tuple[str, ...]]:
    """The request, and the spans pasted into it. Whichever mark comes first sets them off."""
    marks = [
        each for each in (_FENCE.search(text), _QUOTE.search(text), _COLON.search(text)) if each
    ]
    if not marks:
        return text, ()
    first = min(marks, key=re.Match.start)
    rest = text[first.end() :]
    if first.re is _COLON and rest and not _FENCE.match(rest.lstrip()):
        return text[: first.start()], (rest,)
    spans = _QUOTE if first.re is _QUOTE else _FENCE
    return spans.sub(" ", text), tuple(each[each.lastindex or 0] for each in spans.finditer(text))


def without_blocks(text: str) -> str:
    """The text without what is surely pasted: a fenced block, or several lines after a colon."""
    request, pastes = split(text)
    return request if any("\n" in each.strip() for each in pastes) else _FENCE.sub(" ", text)


def fenced(text: str) -> str | None:
    """What is inside, if the whole text is one fenced block."""
    block = _FENCE.fullmatch(text.strip())
    return block[block.lastindex or 0] if block else None
