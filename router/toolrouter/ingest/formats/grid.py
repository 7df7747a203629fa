"""Finding the header rows and section rows of a table, whatever format it came from.

The rows are lists of text, with a merged cell repeated in every position that it covers.
"""

import re
from collections import Counter
from itertools import pairwise

Row = list[str]

NUMERIC_CELL = re.compile(r"\W*\d[\d\W]*")
TOP_ROWS = 40  # How many rows are searched for the header.
_TOTAL = re.compile(r"(?i)(?:grand )?total:?|[合总]计：?")
_SECTION = re.compile(r"(?=.*[^\W\d])[^?？]{1,60}")  # Short, with letters, and no question.
_MAX_UNIT_LENGTH = 6


def non_empty(row: Row) -> Row:
    return list(filter(str.strip, row))


def without_empty_columns(rows: list[Row]) -> list[Row]:
    used = [column for column in zip(*rows, strict=True) if any(column)]
    return [list(row) for row in zip(*used, strict=True)]


def find_header(rows: list[Row]) -> int | None:
    """The index of the first row with the usual number of cells. Title rows above have fewer."""
    counts = [len(non_empty(row)) for row in rows[:TOP_ROWS]]
    common = Counter(count for count in counts if count > 1).most_common(1)
    if not common:
        return None
    usual = common[0][0]
    needed = usual - 1 if usual > 3 else usual  # The corner of a header may be empty.
    top = next(number for number, count in enumerate(counts) if count >= needed)
    # An upper header row, which groups the columns, has gaps and comes before that row.
    return next((n for n in range(top) if _has_two_headers(rows[n : n + 4])), top)


def split_tables(rows: list[Row]) -> list[int]:
    """The index of the first row of each table, where a sheet has several below one another."""
    starts, top = [0], find_header(rows)
    if top is None:
        return starts
    header, gap = rows[top], None
    for number in range(top + 2, len(rows) - 1):
        row = rows[number]
        if not (count := len(non_empty(row))):
            gap = number
        elif count > 1:
            if gap is not None and _is_another_header(row, rows[number + 1], header):
                starts.append(gap)
                header = row
            gap = None
    return starts


def _is_another_header(row: Row, below: Row, header: Row) -> bool:
    """Whether a row after a gap starts a new table, by having words above numbers.

    One such word may be a value, such as "Free", so it counts only if it was a column name before.
    """
    if non_empty(row) == non_empty(header) or any(map(NUMERIC_CELL.fullmatch, row)):
        return False
    names = {
        name
        for name, cell in zip(row, below, strict=False)
        if name and NUMERIC_CELL.fullmatch(cell)
    }
    return len(names) > 1 or not names.isdisjoint(header)


def split_header(rows: list[Row]) -> tuple[Row, list[Row]]:
    """Return the column names and the data rows. Two header rows join as "Summer, Adult"."""
    header, *body = rows
    while _has_two_headers([header, *body[:3]]):
        group, names = "", []
        for upper, lower in zip(header, body.pop(0), strict=True):
            group = "" if lower in ("", upper) else upper or group
            names.append(", ".join(non_empty([group, lower])) or upper)
        header = names
    if body[1:] and _holds_units(body[0]):
        units = zip(header, body.pop(0), strict=True)
        header = [f"{name} ({unit})" if unit.strip("-") else name for name, unit in units]
    return header, body


def _has_two_headers(rows: list[Row]) -> bool:
    """Whether a cell of the first row spans several column names in the second."""
    if len(rows) < 3 or not any(rows[0][1:]):
        return False
    upper, lower, *body = rows
    # A spanning cell shows as a blank or a repeat, above two columns that both have names.
    spanning = [
        name
        for (left, name), below in zip(pairwise(upper), pairwise(lower), strict=False)
        if name in ("", left) and all(below)
    ]
    if spanning and upper[0] and lower[0] in ("", upper[0]):  # The first name covers both rows.
        return True
    if not spanning or _has_digits(lower) or not any(map(_has_digits, body)):
        return False
    # A title row has gaps too, so another sign of grouping is needed.
    return any(spanning) or not upper[0] or len(set(non_empty(lower))) < len(non_empty(lower))


def _has_digits(row: Row) -> bool:
    return bool(re.search(r"\d", "".join(row)))


def _holds_units(row: Row) -> bool:
    """Whether a row below the header has only units, such as "kg" or "$"."""
    if not any(row) or row[0].strip("-"):
        return False
    return all(len(cell) <= _MAX_UNIT_LENGTH and not re.search(r"\d|[✓✗]", cell) for cell in row)


def with_sections(rows: list[Row], key: int = 0) -> list[tuple[str, Row]]:
    """Pair each data row with the section row above it, such as "Children" in a price list.

    A row with one cell may also be a sparse data row. Such rows count as sections only if there are
    several and the table starts with one, or if they tell apart rows with the same value in column
    `key`.
    """
    records, section = [], ""
    for row, following in pairwise([*rows, []]):
        texts = non_empty(row)
        if len(texts) == 1 and _SECTION.fullmatch(texts[0]) and len(non_empty(following)) > 1:
            section = texts[0].rstrip(":：")
        else:
            is_outside_section = len(texts) <= 1 or _TOTAL.fullmatch(texts[0])
            records.append(("" if is_outside_section else section, row))
    starts_with_section = len(records) + 1 < len(rows) and len(non_empty(rows[0])) == 1
    names = {(section, row[key]) for section, row in records}
    if starts_with_section or len(names) > len({name for _, name in names}):
        return records
    return [("", row) for row in rows]
