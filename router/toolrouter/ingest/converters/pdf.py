"""The text of each page of a PDF, with its tables, its title and its chapters.

A PDF has no tables, only words at positions. They are taken in the order of writing, which is
cell by cell, and a row's cells are matched to the columns that they stand in.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pypdfium2 as pdfium

_MOST_CHARACTERS = 20_000_000
_CELL_GAP = 0.7  # Of the height of a line. A space is narrower.
_TALLEST_CELL = 5  # Lines.
_SMALLEST_TABLE = 3  # Rows, and columns.


@dataclass
class _Cell:
    text: str
    left: float
    bottom: float
    right: float
    top: float

    def overlaps(self, other: "_Cell") -> bool:
        return self.left < other.right and other.left < self.right

    def extend(self, other: "_Cell", joint: str = "") -> None:
        self.text += joint + other.text
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)
        self.bottom = other.bottom


def read(data: bytes, kind: str) -> dict[str, Any]:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as exc:
        if exc.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
            return {"problem": "is encrypted; save a copy without a password"}
        raise
    pages, room = [], _MOST_CHARACTERS
    for page in document:
        pages.append("\n".join(_lines(_rows(_words(page.get_textpage())))))
        page.close()
        if (room := room - len(pages[-1])) < 0:
            raise MemoryError
    marks = [(mark.get_dest(), mark.get_title()) for mark in document.get_toc(max_depth=1)]
    chapters = {place.get_index(): title for place, title in marks if place}
    return {"pages": pages, "title": document.get_metadata_value("Title"), "chapters": chapters}


def _words(page: Any) -> Iterator[_Cell]:
    codes = (pdfium.raw.FPDFText_GetUnicode(page.raw, index) for index in range(page.count_chars()))
    # PDFium marks a hyphen at the end of a line as \x02.
    for word in re.finditer(r"[^\s\x02]+\x02?", "".join(map(chr, codes))):
        left, bottom, _, top = page.get_charbox(word.start(), loose=True)
        right = page.get_charbox(word.end() - 1, loose=True)[2]
        text = word[0].replace("\x02", "-").encode("utf-16", "surrogatepass")
        yield _Cell(text.decode("utf-16", "replace"), left, bottom, right, top)


def _rows(words: Iterator[_Cell]) -> list[list[_Cell]]:
    rows: list[list[_Cell]] = []
    previous = None
    for word in words:
        row, height = rows[-1] if rows else [], word.top - word.bottom
        is_level = previous and abs(word.bottom - previous.bottom) < height * 0.6
        is_near = row and row[-1].bottom - height < word.top < row[-1].top + height * _TALLEST_CELL
        if previous and is_level and word.left - previous.right < height * _CELL_GAP:
            row[-1].extend(word, " ")
        elif is_near and word.left > row[-1].right and word.top > row[-1].bottom + height * 0.3:
            row.append(replace(word))
            # A first cell that wraps was taken for rows of its own.
            while rows[1:] and len(rows[-2]) == 1 and word.top > rows[-2][0].bottom + height * 0.3:
                rows[-2][0].extend(row[0], "\n")
                row[0] = rows.pop(-2)[0]
        elif is_near and row[1:] and row[-2].right < word.left < row[-1].right:
            row[-1].extend(word, "\n")
        else:
            rows.append([replace(word)])
        previous = word
    return rows


def _lines(rows: list[list[_Cell]]) -> Iterator[str]:
    while rows:
        table = _table(rows) if len(rows[0]) >= _SMALLEST_TABLE - 1 else []
        if len(table) < _SMALLEST_TABLE or len(table[0]) < _SMALLEST_TABLE:
            yield " ".join(cell.text for cell in rows.pop(0))
            continue
        del rows[: len(table)]
        if not any(text[:1].isdigit() for text in table[0][1:]):  # Else it runs on from a page.
            table.insert(1, ["---"] * len(table[0]))
        yield from ["", *(f"| {' | '.join(row)} |" for row in table), ""]


def _table(rows: list[list[_Cell]]) -> list[list[str]]:
    """The rows from the first on whose cells each stand in one of its columns."""
    columns = [replace(cell, text="") for cell in rows[0]]
    if rows[1:] and rows[1][0].right < columns[0].left:  # The corner of the header is empty.
        columns.insert(0, replace(rows[1][0], text=""))
    table: list[list[str]] = []
    for row in rows:
        texts = [""] * len(columns)
        for index, cell in enumerate(row):
            places = [place for place, column in enumerate(columns) if column.overlaps(cell)]
            if not places and len(row) == len(columns):  # Aligned otherwise than its heading.
                places = [index]
            if len(places) != 1 or texts[places[0]]:
                return _without_trailing_text(table)
            texts[places[0]] = " ".join(cell.text.split()).replace("|", "\\|")
            if row[1:]:
                columns[places[0]].extend(replace(cell, text=""))
        table.append(texts)
    return _without_trailing_text(table)


def _without_trailing_text(table: list[list[str]]) -> list[list[str]]:
    while table and sum(map(bool, table[-1])) < 2:
        table.pop()
    return table
