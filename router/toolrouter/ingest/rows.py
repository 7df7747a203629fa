"""A table of things, such as products or branches, with a section for each row."""

import re
from collections import Counter

from toolrouter.ingest.outcomes import Document, Unreadable
from toolrouter.ingest.outline import one_line
from toolrouter.search.pages import Section

Rows = list[list[str]]

_NAME = re.compile(r"(?i)(?:\w+[ _])?(?:name|title)|product|item|model|\w*(?:名称|品名|标题|商品)")
_LINK = re.compile(r"(?:https?://|/(?!/))[^\s<>]+")
_LINKED = re.compile(r"(?s)\[(.*)\]\((\S+)\)")  # A spreadsheet's cell with a hyperlink.
_PICTURE = re.compile(r"(?i)\.(?:png|jpe?g|gif|webp|avif|svg)\b")
_VALUE = re.compile(r"\W*\d[\d\W]*")
_EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]+\.\w+")
_TOP = 40


def header_of(rows: Rows) -> int | None:
    """The first row that is as full as most. Titles above it are narrower."""
    counts = [sum(bool(cell.strip()) for cell in row) for row in rows[:_TOP]]
    usual = Counter(count for count in counts if count > 1).most_common(1)
    return (
        next(n for n, count in enumerate(counts) if count >= usual[0][0] - (usual[0][0] > 3))
        if usual
        else None
    )


def read_catalogue(rows: Rows) -> Document:
    if (top := header_of(rows)) is None:
        raise Unreadable("has only one column; part the cells by commas")
    header = [one_line(cell) for cell in rows[top]]
    if sum(bool(_VALUE.fullmatch(name)) for name in header) * 2 >= sum(map(bool, header)) > 0:
        raise Unreadable("has no row of column names; add one")
    body = [[one_line(cell) for cell in row] for row in rows[top + 1 :] if row != rows[top]]
    for number, row in enumerate(body, top + 2):
        if any(row[len(header) :]):
            raise Unreadable(
                f"has more cells in row {number} than in its header; "
                "put quotation marks around text that holds the separator"
            )
    body = [row + [""] * (len(header) - len(row)) for row in body if _says(row)]
    if body and any(map(_NAME.fullmatch, body[0])) > any(map(_NAME.fullmatch, header)):
        header = body.pop(0)  # The row above only grouped the columns.
    elif body and _is_of_units(body[0]):
        units = zip(header, body.pop(0), strict=False)
        header = [f"{name} ({unit})" if unit.strip("-") else name for name, unit in units]
    named = (n for n, name in enumerate(header) if _NAME.fullmatch(name))
    worded = (
        n for n in range(len(header)) if body and body[0][n] and not _VALUE.fullmatch(body[0][n])
    )
    key = next(named, next(worded, 0))
    document = Document("", [each for row in body if (each := _section(header, row, key)).text])
    document.lists_people = len(set(_EMAIL.findall(" ".join(map(" ".join, body))))) * 2 > len(body)
    return document


def _says(row: list[str]) -> bool:
    return bool("".join(row).strip("`"))


def _is_of_units(row: list[str]) -> bool:
    return not row[0].strip("-") and all(
        len(cell) < 7 and not re.search(r"\d", cell) for cell in row
    )


def _section(header: list[str], row: list[str], key: int) -> Section:
    texts, links = [], []
    for cell in row:
        text, target = found.groups() if (found := _LINKED.fullmatch(cell)) else ("", cell)
        is_link = _LINK.fullmatch(target)
        texts.append(text or ("" if is_link else cell))
        links += [target] if is_link and not _PICTURE.search(target) else []
    lines = [
        f"- {name}: {text}" if name else f"- {text}"
        for name, text in zip(header, texts, strict=False)
        if text
    ]
    anchor = f"<{links[0]}>" if links else ""  # In brackets, it takes the place of the file's link.
    return Section(
        [texts[key][:300]] if texts[key] else [],
        anchor,
        "\n".join(lines),
    )
