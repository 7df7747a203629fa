"""The structure of a table from any format: its header rows and its section rows.

A merged cell arrives repeated in every place that it covers.
"""

import re
from collections import Counter
from itertools import pairwise

Row = list[str]

VALUE = re.compile(r"\W*\d[\d\W]*")
TOP_ROWS = 40  # Among which the header is sought.
_TOTAL = re.compile(r"(?i)(?:grand )?total:?|[合总]计：?")
_SECTION = re.compile(r"(?=.*[^\W\d])[^?？]{1,60}")  # Short, with letters, and no question.
_LONGEST_UNIT = 6


def filled(row: Row) -> Row:
    return list(filter(str.strip, row))


def without_empty_columns(rows: list[Row]) -> list[Row]:
    used = [column for column in zip(*rows, strict=True) if any(column)]
    return [list(row) for row in zip(*used, strict=True)]


def find_header(rows: list[Row]) -> int | None:
    """The first row that is as full as most. Titles above it are narrower."""
    counts = [len(filled(row)) for row in rows[:TOP_ROWS]]
    common = Counter(count for count in counts if count > 1).most_common(1)
    if not common:
        return None
    usual = common[0][0]
    needed = usual - 1 if usual > 3 else usual  # The corner of a header may be empty.
    top = next(number for number, count in enumerate(counts) if count >= needed)
    # A row that groups the columns has gaps, and a section may begin before the first full row.
    return next((n for n in range(top) if _has_two_headers(rows[n : n + 4])), top)


def split_header(rows: list[Row]) -> tuple[Row, list[Row]]:
    """The columns' names, such as "High season, Weekend", and the rows below them."""
    header, *body = rows
    while _has_two_headers([header, *body[:3]]):
        group, names = "", []
        for upper, lower in zip(header, body.pop(0), strict=True):
            group = "" if lower in ("", upper) else upper or group
            names.append(", ".join(filled([group, lower])) or upper)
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
    spanning = [
        name
        for (left, name), below in zip(pairwise(upper), pairwise(lower), strict=False)
        if name in ("", left) and all(below)
    ]
    if spanning and upper[0] and lower[0] in ("", upper[0]):  # The first name covers both rows.
        return True
    if not spanning or _has_digits(lower) or not any(map(_has_digits, body)):
        return False
    # Gaps alone may be those of a title.
    return any(spanning) or not upper[0] or len(set(filled(lower))) < len(filled(lower))


def _has_digits(row: Row) -> bool:
    return bool(re.search(r"\d", "".join(row)))


def _holds_units(row: Row) -> bool:
    are_units = all(len(cell) <= _LONGEST_UNIT and not re.search(r"\d|[✓✗]", cell) for cell in row)
    return are_units and any(row) and not row[0].strip("-")


def with_sections(rows: list[Row], key: int = 0) -> list[tuple[str, Row]]:
    """Each record with the section row above it, such as "Children" in a price list.

    A row with one cell may also be a record with little data. Such rows count as sections where
    the table opens with one of several, or where they part records of one name in column `key`.
    """
    records, section = [], ""
    for row, following in pairwise([*rows, []]):
        texts = filled(row)
        if len(texts) == 1 and _SECTION.fullmatch(texts[0]) and len(filled(following)) > 1:
            section = texts[0].rstrip(":：")
        else:
            stands_apart = len(texts) <= 1 or _TOTAL.fullmatch(texts[0])
            records.append(("" if stands_apart else section, row))
    opens_with_one = len(records) + 1 < len(rows) and len(filled(rows[0])) == 1
    names = {(section, row[key]) for section, row in records}
    if opens_with_one or len(names) > len({name for _, name in names}):
        return records
    return [("", row) for row in rows]
