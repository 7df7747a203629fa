"""Extracting a PDF's title, chapters, and the text and tables of each page.

A PDF has no tables, only positioned words. These come in writing order, cell by cell, so they are
grouped into rows, and each row's cells are matched to columns by position.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pypdfium2 as pdfium

_MAX_CHARACTERS = 20_000_000
_CELL_GAP = 0.7  # The least gap between cells, in line heights. A space is narrower.
_MAX_OVERLAP = 1  # Points by which neighbouring cells may overlap.
_NUMBER = re.compile(r"\W{0,2}\d[\d., ]*\W?")
_MAX_CELL_LINES = 5
_MIN_TABLE_SIZE = 3  # Rows, and columns.


@dataclass
class _Cell:
    text: str
    left: float
    bottom: float
    right: float
    top: float

    def overlaps(self, other: "_Cell") -> bool:
        return self.left + _MAX_OVERLAP < other.right and other.left + _MAX_OVERLAP < self.right

    def extend(self, other: "_Cell", separator: str = "") -> None:
        self.text += separator + other.text
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)
        self.bottom = other.bottom


def read(data: bytes) -> dict[str, Any]:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as exc:
        if exc.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
            return {"problem": "is encrypted; save a copy without a password"}
        raise
    pages, characters_left = [], _MAX_CHARACTERS
    for page in document:
        pages.append("\n".join(_lines(_rows(_words(page.get_textpage())))))
        page.close()
        if (characters_left := characters_left - len(pages[-1])) < 0:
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
        text = _with_superscript(page, word).replace("\x02", "-").encode("utf-16", "surrogatepass")
        yield _Cell(text.decode("utf-16", "replace"), left, bottom, right, top)


def _with_superscript(page: Any, word: re.Match[str]) -> str:
    """Put ^ before a raised digit, or $70 with footnote 1 would read as $701."""
    for digit in re.finditer(r"(?<=\d)\d(?=\d?\W*$)", word[0]):
        index = word.start() + digit.start()
        _, baseline, _, top = page.get_charbox(index - 1)
        if page.get_charbox(index)[1] > baseline + (top - baseline) / 3:
            return f"{word[0][: digit.start()]}^{word[0][digit.start() :]}"
    return word[0]


def _rows(words: Iterator[_Cell]) -> list[list[_Cell]]:
    """Group the words into cells, and the cells into rows. A line of prose is one cell."""
    rows: list[list[_Cell]] = []
    previous = None
    for word in words:
        if previous is None:
            rows.append([replace(word)])
        else:
            _place_word(rows, word, previous)
        previous = word
    return rows


def _place_word(rows: list[list[_Cell]], word: _Cell, previous: _Cell) -> None:
    """Add a word to the last cell, or start a cell or a row. Distances are in line heights."""
    row, cell, height = rows[-1], rows[-1][-1], word.top - word.bottom
    is_same_line = abs(word.bottom - previous.bottom) < height * 0.6
    is_near = cell.bottom - height < word.top < cell.top + height * _MAX_CELL_LINES
    if is_same_line and word.left - previous.right < height * _CELL_GAP:
        cell.extend(word, " ")
    elif is_near and word.left > cell.right and word.top > cell.bottom + height * 0.3:
        row.append(replace(word))
        # The upper lines of a first cell that wraps were taken for rows. Merge them into it.
        while len(rows) > 1 and len(rows[-2]) == 1 and word.top > rows[-2][0].bottom + height * 0.3:
            rows[-2][0].extend(row[0], "\n")
            row[0] = rows.pop(-2)[0]
    elif is_near and len(row) > 1 and row[-2].right < word.left < cell.right:
        cell.extend(word, "\n")  # The next line of a cell that wraps.
    else:
        rows.append([replace(word)])


def _lines(rows: list[list[_Cell]]) -> Iterator[str]:
    while rows:
        table = _table(rows) if len(rows[0]) >= _MIN_TABLE_SIZE - 1 else []
        if len(table) < _MIN_TABLE_SIZE or len(table[0]) < _MIN_TABLE_SIZE:
            yield " ".join(cell.text for cell in rows.pop(0))
            continue
        del rows[: len(table)]
        # A first row with numbers continues a table from the page before, and is no header.
        if not any(text[:1].isdigit() for text in table[0][1:]):
            table.insert(1, ["---"] * len(table[0]))
        yield from ["", *(f"| {' | '.join(row)} |" for row in table), ""]


def _table(rows: list[list[_Cell]]) -> list[list[str]]:
    """The leading rows that fit the first row's columns, as text."""
    columns = [replace(cell, text="") for cell in rows[0]]
    if rows[1:] and rows[1][0].right < columns[0].left:  # The corner of the header is empty.
        columns.insert(0, replace(rows[1][0], text=""))
    table: list[list[str]] = []
    for row in rows:
        texts = [""] * len(columns)
        for index, cell in enumerate(row):
            matches = [place for place, column in enumerate(columns) if column.overlaps(cell)]
            # A full row's cell that overlaps no column is just aligned unlike its heading.
            if not matches and len(row) == len(columns):
                matches = [index]
            elif not matches and _NUMBER.fullmatch(cell.text):  # Right of a left-aligned heading.
                matches = [n for n, column in enumerate(columns) if column.left < cell.left][-1:]
            if len(matches) != 1 or texts[matches[0]]:
                return _without_trailing_text(table)
            texts[matches[0]] = " ".join(cell.text.split()).replace("|", "\\|")
            if len(row) > 1:  # Widen the column. A lone cell may be prose below the table.
                columns[matches[0]].extend(replace(cell, text=""))
        table.append(texts)
    return _without_trailing_text(table)


def _without_trailing_text(table: list[list[str]]) -> list[list[str]]:
    while table and sum(map(bool, table[-1])) < 2:
        table.pop()
    return table
