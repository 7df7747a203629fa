"""The parts of a section's text: blocks, their sentences or lines, and passages."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from toolrouter.language import count_tokens

PASSAGE_TOKENS = 220  # With its headings, about what a small embedder reads.
SENTENCE_TOKENS = 110

Kind = Literal["prose", "list", "table", "code"]
_BLOCK = re.compile(r"(?ms)^[ \t]*(`{3,}).*?(?:^[ \t]*\1[ \t]*$|\Z)|\S.*?(?=\n[ \t]*(?:\n|```)|\Z)")
_ITEM = re.compile(r"(?:-|\d+\.) ")
_END = re.compile(r"[.!?][\"'”’)\]]*\s+(?=[^a-z])|[。！？][”’」』）]*\s*|\n\s*")
_ABBREVIATION = re.compile(
    r"(?:\b(?:[A-Za-z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Rev|Gen|No|Fig|vs|al|approx|ca)|^\W*\d+)$"
)
_PAUSE = re.compile(r"(?s).*(?:[,;:]\s|[，；：、])|.*\s")


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind = "prose"


def blocks(text: str) -> list[Span]:
    """Paragraphs, lists, tables and code. A list with gaps between its items is one block."""
    found: list[Span] = []
    for match in _BLOCK.finditer(text):
        start, kind = match.start(), _kind(match)
        indented = text[start - 1 : start] == " " or text[start] == " "
        if found and found[-1].kind == "list" and (kind == "list" or indented):
            start, kind = found.pop().start, "list"
        found.append(Span(start, match.start() + len(match[0].rstrip()), kind))
    return found


def _kind(block: re.Match[str]) -> Kind:
    if block[1]:
        return "code"
    return "table" if block[0][0] == "|" else "list" if _ITEM.match(block[0]) else "prose"


def sentences(text: str, block: Span) -> Iterator[Span]:
    """The sentences of a block, or the lines of a table or of code. Endless ones are cut."""
    start = block.start
    for match in _END.finditer(text, block.start, block.end):
        before = text[max(start, match.start() - 8) : match.start()]
        if "\n" not in match[0] and (
            block.kind in ("table", "code") or (match[0][0] == "." and _ABBREVIATION.search(before))
        ):
            continue
        yield from _pieces(text, Span(start, match.start() + len(match[0].rstrip()), block.kind))
        start = match.end()
    yield from _pieces(text, Span(start, block.end, block.kind))


def _pieces(text: str, sentence: Span) -> Iterator[Span]:
    start, end, kind = sentence
    while start < end:
        piece = text[start : min(end, start + SENTENCE_TOKENS * 4)]
        while (size := count_tokens(piece)) > SENTENCE_TOKENS:
            piece = piece[: len(piece) * SENTENCE_TOKENS // size]
        if start + len(piece) < end and (pause := _PAUSE.match(piece, len(piece) // 2)):
            piece = piece[: pause.end()]
        if piece.strip():
            yield Span(start, start + len(piece.rstrip()), kind)
        start += len(piece)


def passages(text: str) -> list[Span]:
    """Runs of whole blocks. A long block is parted evenly, between its sentences."""
    found: list[Span] = []
    filled = 0
    for block in blocks(text):
        size = count_tokens(text[block.start : block.end])
        if size > PASSAGE_TOKENS:
            found += _parted(text, block, size)
            filled = count_tokens(text[found[-1].start : found[-1].end])
        elif found and filled + size <= PASSAGE_TOKENS:
            found[-1] = Span(found[-1].start, block.end)
            filled += size
        else:
            found.append(Span(block.start, block.end))
            filled = size
    return found


def _parted(text: str, block: Span, size: int) -> list[Span]:
    length = (block.end - block.start) / -(-size // PASSAGE_TOKENS)
    parts: dict[int, Span] = {}
    for start, end, _ in sentences(text, block):
        number = int(((start + end) / 2 - block.start) / length)
        parts[number] = Span(parts[number].start if number in parts else start, end)
    return list(parts.values())
