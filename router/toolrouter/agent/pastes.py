"""Finding where a paste begins and ends, by its marks alone and without changing a byte of it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

PLACEHOLDER = "[pasted text]"
_FENCE = re.compile(
    r"(?<!`)(?P<ticks>`{3,}+|~{3,}+(?=\w*\r?\n)|\"{3}(?=\r?\n))"
    r"(?:[\w+#.-]*[ \t]*\r?\n(?P<block>.*?)(?:\r?\n[ ]{0,3})?"
    r"|(?P<line>[^\n]+?))(?<!`)(?P=ticks)(?!`)",
    re.DOTALL,
)
_QUOTE = re.compile(
    r'"(?:\\.|[^"])+"|“[^“”]+”|「[^「」]+」|『[^『』]+』|‘[^‘’]+’|`[^`]+`'
    r"|(?<![a-zA-Z])'(?:[^']|(?<=\w)'(?=[a-z]))+'(?![a-zA-Z])"
)
# A colon that is not inside a time, an address or "key:value", with the space or break after it.
_COLON = re.compile(r"(?:(?<![A-Za-z0-9]):|:(?![A-Za-z0-9]|//)|：)(?:(?:[ \t]*\r?\n)+| ?)")
_BREAK = re.compile(r"(?:\r?\n){1,2}")
_OPENER = re.compile(r"(?<![A-Za-z0-9\\^$*+)\]])[{\[]")
# Text that looks like more of a JSON structure, and not like the visitor's words.
_STRUCTURAL = re.compile(r"""["{}\[\]]|[:,]\s*\Z|\A\s*[:,]\s*[\d'"]|\A[-+*/|\\$(=]""")
# A word with the special characters of a regular expression.
_SYMBOLS = re.compile(r"(?<![!-~])[!-~]*?[\\^$*+\[|][!-~]*?(?=[:,]\s|(?![!-~]))")
_LABELLED_LINE = re.compile(r"^([^\n:：=]{1,30})(?:[:：] ?|(?<= )= )(.+?)\r?$", re.MULTILINE)
# Either may be a part of the paste, or the visitor's own label, sign-off or ruled line.
_SHORT_OPENING = re.compile(r".{1,11}(?:：|: |:?\r?\n\r?\n)")
_SHORT_LAST_PARAGRAPH = re.compile(r"\S\s*\n\r?\n.{1,11}\Z")
_NUMBER = re.compile(r"(?<![\w.-])-?\d+(?:\.\d+)?(?!\w)", re.ASCII)
_TYPED_CHARS = 200  # Lines after a colon may be the visitor's own words, if they are so short.
_REQUEST_CHARS = 400  # A paste begins within so many characters.


@dataclass(frozen=True)
class Split:
    """One way to part a message into a request and a paste."""

    request: str
    paste: str
    is_block: bool = False  # It is surely pasted: a fence, a structure, or much after a colon.
    is_exact: bool = True  # False if the paste may end earlier.


@dataclass(frozen=True)
class Span:
    text: str
    lead: str  # The words before it.
    is_marked: bool = True  # False for a bare run of symbols, which may go on past a space.


def splits(text: str, is_small_talk: Callable[[str], bool] = lambda _: False) -> list[Split]:
    """The ways to read a message with one paste. There are several if the request may come last."""
    if "```" in text or "~~~" in text or '"""\n' in text:
        fences = list(_FENCE.finditer(text))
        if len(fences) == 1:
            return [_around(text, *fences[0].span(), _inside(fences[0]), is_block=True)]
        if fences:
            return []
    start = _after_greeting(text, is_small_talk)
    head = text[: start + _REQUEST_CHARS]
    marks = [pattern.search(head, start) for pattern in (_COLON, _BREAK, _OPENER)]
    first = min(filter(None, marks), key=lambda mark: mark.start(), default=None)
    quote = _quote_at(text, start, first.start() if first else len(head))
    if quote:
        return [_around(text, *quote, text[quote[0] + 1 : quote[1] - 1])]
    if not first:
        return []
    begin = first.start() if first.re is _OPENER else first.end()
    if text[begin:].lstrip().startswith(("{", "[")):
        end = _structure_end(text, begin)
        return [_around(text, begin, end, text[begin:end], is_block=True)]
    return list(_line_splits(text, first, is_small_talk))


def without_blocks(text: str) -> str:
    """The message with a placeholder for whatever is surely pasted."""
    if "```" in text:  # A fence that never closes runs to the end.
        return re.sub(r"(?s)```.*", PLACEHOLDER, _FENCE.sub(PLACEHOLDER, text))
    for split in splits(text):
        if split.is_block:
            return text.replace(split.paste, PLACEHOLDER)
    return text


def has_block(text: str) -> bool:
    return without_blocks(text) != text


def spans(text: str) -> list[Span]:
    """The candidates for several pastes: fences, labelled lines, quotations and runs of symbols."""
    found: list[tuple[int, int, str]] = []

    def add(start: int, end: int, paste: str) -> None:
        if not any(start < other_end and other < end for other, other_end, _ in found):
            found.append((start, end, paste))

    for fence in _FENCE.finditer(text):
        add(*fence.span(), _inside(fence))
    labelled = list(_LABELLED_LINE.finditer(text))
    for line in labelled if len(labelled) > 1 else ():
        if not _QUOTE.fullmatch(line[2]):
            add(*line.span(2), line[2])
    head = text[: _REQUEST_CHARS * 5]
    for quote in _QUOTE.finditer(head):
        add(*quote.span(), quote[0][1:-1])
    marked = {start for start, _, _ in found}
    for symbols in _SYMBOLS.finditer(text[:_REQUEST_CHARS]):
        if len(symbols[0]) > 1:
            add(*symbols.span(), symbols[0])
    found.sort()
    ends = [0, *(end for _, end, _ in found)]
    return [
        Span(paste, text[end:start], start in marked)
        for (start, _, paste), end in zip(found, ends, strict=False)
    ]


def lone_number(text: str) -> Split | None:
    """The one long number in a message, which needs no marks around it."""
    numbers = _NUMBER.findall(text[:_REQUEST_CHARS])
    longest = [number for number in numbers if len(number) > 3] or numbers
    return Split(text, longest[0]) if len(longest) == 1 else None


def unfenced(text: str) -> str:
    """What is inside, if the whole text is one fenced block, and otherwise the text."""
    fence = _FENCE.fullmatch(text.strip())
    return _inside(fence) if fence else text


def _inside(fence: re.Match[str]) -> str:
    return fence["block"] or fence["line"] or ""


def _around(text: str, start: int, end: int, paste: str, is_block: bool = False) -> Split:
    return Split(f"{text[:start]} {text[end:]}".strip(), paste, is_block)


def _after_greeting(text: str, is_small_talk: Callable[[str], bool]) -> int:
    """Where the text goes on after any greeting, whose colon or line break starts no paste."""
    greeting = re.match(r"([\w ,.!，！。]{1,30})[:：\n]\s*", text)
    return greeting.end() if greeting and is_small_talk(greeting[1]) else 0


def _quote_at(text: str, start: int, before: int) -> tuple[int, int] | None:
    """The quotation that opens before another mark, if it is the only one."""
    for opening in re.compile("[\"“「『‘`']").finditer(text, start, before):
        if quote := _QUOTE.match(text, opening.start()):
            last = text.rindex(quote[0][-1]) + 1
            if re.match(r'[a-zA-Z0-9{\["]', text[quote.end() :]):  # It has quotation marks inside.
                return quote.start(), last
            return None if _QUOTE.search(text, quote.end()) else quote.span()
    return None


def _structure_end(text: str, begin: int) -> int:
    """Where pasted JSON ends: at its last bracket or, if it is broken, with its paragraph."""
    end = max(text.rfind("}"), text.rfind("]")) + 1
    if end > begin and not _STRUCTURAL.search(text[end:]):
        return end
    paragraph = text.find("\n\n", max(end, begin))
    return paragraph if paragraph > 0 and not _STRUCTURAL.search(text[paragraph:]) else len(text)


def _line_splits(
    text: str, mark: re.Match[str], is_small_talk: Callable[[str], bool]
) -> Iterator[Split]:
    """Two splits: the paste follows the mark, or it precedes a request on the last line."""
    rest = text[mark.end() :]
    body, _, last_line = rest.rstrip().rpartition("\n")
    if body.strip() and len(last_line) < 40 and is_small_talk(last_line):
        rest = body.rstrip("\r\n")
    is_exact = not _SHORT_LAST_PARAGRAPH.search(rest.rstrip()[-200:])
    if rest.strip():
        is_block = mark.re is _COLON and "\n" in mark[0] + rest and len(rest) > _TYPED_CHARS
        yield Split(text[: mark.start()], rest, is_block, is_exact)
    before, _, last_line = text.rstrip().rpartition("\n")
    if before.strip() and len(last_line) < _REQUEST_CHARS:
        paste = before.rstrip("\r\n")
        has_edges = _SHORT_OPENING.match(paste) or _SHORT_LAST_PARAGRAPH.search(paste[-200:])
        yield Split(last_line, paste, is_exact=not has_edges)
