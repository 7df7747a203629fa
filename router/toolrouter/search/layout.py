"""Chunking: splitting a section into passages, along the page's own units.

A unit is what a reader needs in one piece: a paragraph, a whole procedure, a table, or code with
the line that introduces it. Short units share a passage. A long one is split, and each part still
reads alone: rows keep their header and lines their fence.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from toolrouter.language.detection import width
from toolrouter.language.text import split_sentences

# A passage's target length, by `width`. Code gets more, since a few lines mean little alone.
WIDTH, CODE_WIDTH = 480, 1200
Kind = Literal["prose", "list", "steps", "table", "code"]
_BLOCK = re.compile(  # Fenced code, or else text up to a blank line or a fence.
    r"(?ms)^[ \t]*(`{3,}).*?(?:^[ \t]*\1[ \t]*$|\Z)"
    r"|(?<![ \t])[ \t]*\S.*?(?=\n[ \t]*(?:\n|```)|\Z)"
)
_STEP = re.compile(r"(\d+)[.)] ")
_ITEM = re.compile(r"\n(?=(?:[-*]|\d+[.)]) )")
_LAST_BREAK = re.compile(r"(?s).*(?:[,;:]\s|[，；：、])|.*\s")
_RULE = re.compile(r"[|:\-\s]+")  # The line below a table's header.


@dataclass(frozen=True)
class Piece:
    """Markdown that reads alone."""

    text: str
    kind: Kind = "prose"
    unit: int = 0  # Its unit's number in the section.
    joint: str = "\n\n"  # The whitespace between it and the piece before.
    repeated: int = 0  # How many of its first characters repeat a header or a fence.

    def plus(self, other: "Piece") -> "Piece":
        """Join two pieces as the page had them, without a repeated header or fence."""
        text = self.text
        if other.repeated and other.text.lstrip().startswith("```"):
            text = text.rpartition("\n")[0]
        kind = other.kind if self.kind == "prose" else self.kind
        return replace(self, text=text + other.joint + other.text[other.repeated :], kind=kind)


def passages(text: str) -> list[Piece]:
    found: list[Piece] = []
    whole = False  # Whether the last passage holds only whole units.
    for number, blocks in enumerate(_units(text)):
        kind = next((block for block in blocks if block.kind != "prose"), blocks[0]).kind
        size = sum(width(block.text) for block in blocks)
        fits = size <= (CODE_WIDTH if kind == "code" else WIDTH * 1.1)
        parts = blocks if fits else [part for block in blocks for part in _parts(block)]
        packed = [replace(part, unit=number, kind=kind) for part in _pack(parts, fits)]
        if whole and fits and width(found[-1].text + packed[0].text) <= WIDTH:
            found[-1] = found[-1].plus(packed[0])
        else:
            found += packed
        whole = fits
    return found


def linearise(text: str) -> str:
    """The text as a model reads it best: no code fences, and table cells as "Size: 4"."""
    lines: list[str] = []
    header: list[str] = []
    for line in text.split("\n"):
        cells = [cell.strip() for cell in line.strip().strip("|").split("|")]
        if not line.startswith("|"):
            header = []
            lines += [] if line.lstrip().startswith("```") else [line.strip()]
        elif not header:
            header = cells
        elif not _RULE.fullmatch(line):
            pairs = zip(header + [""] * len(cells), cells, strict=False)
            lines.append(", ".join(f"{k}: {v}" if k else v for k, v in pairs if v) + ".")
    return "\n".join(filter(None, lines)) or text


def plain(text: str) -> str:
    """On one line, without the marks of fences and table rules."""
    return " ".join(re.sub(r"(?m)^[ \t]*+(?:```.*|[|:\- ]+)$", "", text).split())


def _blocks(text: str) -> Iterator[Piece]:
    for match in _BLOCK.finditer(text):
        block = match[0].rstrip()
        if match[1]:
            yield Piece(block, "code")
        elif block.startswith("|"):
            yield Piece(block, "table")
        else:
            listed: Kind = "list" if block.startswith(("- ", "* ")) else "prose"
            yield Piece(block, "steps" if _STEP.match(block) else listed)


def _units(text: str) -> list[list[Piece]]:
    units: list[list[Piece]] = []
    procedure = None  # The unit that has the latest numbered step.
    for block in _blocks(text):
        last = units[-1][-1] if units else None
        step = _STEP.match(block.text)
        if step and step[1] != "1" and procedure is not None:  # It resumes after code or a note.
            units[procedure] += [part for unit in units[procedure + 1 :] for part in unit]
            del units[procedure + 1 :]
        elif not last or not _continues(last, block):
            units.append([])
        units[-1].append(block)
        procedure = len(units) - 1 if step else procedure
    return units


def _continues(last: Piece, block: Piece) -> bool:
    """Whether the block belongs to the same unit as the one before it."""
    listed = last.kind in ("list", "steps")
    introduces = last.text.endswith((":", "：")) or (
        last.kind in ("prose", "steps") and block.kind == "code" and width(last.text) < WIDTH / 2
    )
    return introduces or block.text[0] in " \t" or (listed and block.kind == last.kind)


def _parts(block: Piece) -> list[Piece]:
    """A block in the smallest parts that read alone."""
    lines = block.text.split("\n")
    if block.kind == "prose":
        return _sentences(block.text, "\n\n")
    if block.kind in ("list", "steps"):
        items = enumerate(_ITEM.split(block.text))
        return [part for n, item in items for part in _item(item, "\n" if n else "\n\n")]
    if block.kind == "table":
        rows = 2 if lines[1:] and _RULE.fullmatch(lines[1]) else 1
        head, body, foot = "\n".join(lines[:rows]) + "\n", lines[rows:], ""
    else:
        fence = lines[0][: lines[0].rindex("`") + 1]
        head, foot = lines[0] + "\n", "\n" + fence
        body = lines[1 : -1 if lines[-1].strip() == fence.strip() else None]
    if not body or width(head) > WIDTH * 2:
        return _sentences(block.text, "\n\n")
    body = [cut for line in body for cut in _split_long(line, WIDTH * 3) or [""]]
    first, *rest = (Piece(head + line + foot, block.kind, 0, "\n", len(head)) for line in body)
    return [replace(first, joint="\n\n", repeated=0), *rest]


def _item(text: str, joint: str) -> list[Piece]:
    return [Piece(text, joint=joint)] if width(text) <= WIDTH * 2 else _sentences(text, joint)


def _sentences(text: str, joint: str) -> list[Piece]:
    found = []
    for sentence in split_sentences(text):
        for part in _split_long(sentence, WIDTH):
            found.append(Piece(part.rstrip(), joint=joint))
            joint = part[len(part.rstrip()) :]
    return found


def _split_long(text: str, most: int) -> list[str]:
    """Split text into parts no wider than `most`, at punctuation or a space if possible."""
    found, start = [], 0
    while start < len(text):
        part = text[start : start + most]
        part = part[: len(part) * most // max(width(part), most)]
        if start + len(part) < len(text) and (pause := _LAST_BREAK.match(part, len(part) // 2)):
            part = part[: pause.end()]
        found.append(part)
        start += len(part)
    return found


def _pack(parts: Iterable[Piece], as_one: bool) -> list[Piece]:
    """Merge parts into passages of even size. Each row of a long table is its own passage."""
    parts = list(parts)
    sizes = [width(part.text[part.repeated :]) for part in parts]
    room = sum(sizes) / -(-sum(sizes) // WIDTH) if any(sizes) else WIDTH
    packed: list[Piece] = []
    filled = 0
    for part, size in zip(parts, sizes, strict=True):
        row = part.kind == "table" and part.repeated
        introduced = packed and filled < WIDTH and packed[-1].text.endswith((":", "："))
        if packed and (as_one or (not row and (filled + size / 2 <= room or introduced))):
            packed[-1], filled = packed[-1].plus(part), filled + size
        else:
            packed.append(part)
            filled = size
    return packed
