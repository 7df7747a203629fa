"""A table of things, such as products or branches, with a section for each row."""

import re

from toolrouter.ingest.grid import (
    VALUE,
    Row,
    filled,
    split_header,
    with_sections,
    without_empty_columns,
)
from toolrouter.ingest.outcomes import Document, Unreadable
from toolrouter.ingest.outline import one_line
from toolrouter.search.pages import Section

_NAME = re.compile(r"(?i)(?:\w+[ _])?(?:name|title)|product|item|model|\w*(?:名称|品名|标题|商品)")
_LINK = re.compile(r"(?:https?://|/(?!/))[^\s<>]+")
_HYPERLINK = re.compile(r"(?s)\[(.*)\]\((\S+)\)")  # How a spreadsheet's linked cell arrives.
_PICTURE = re.compile(r"(?i)\.(?:png|jpe?g|gif|webp|avif|svg)\b")


def read_catalogue(rows: list[Row]) -> Document:
    """The rows begin with the header, and are equally wide."""
    rows = [[one_line(cell) for cell in row] for row in rows if "".join(row).strip("` ")]
    if not (rows := without_empty_columns(rows)):
        return Document("", [])
    header, body = split_header(rows)
    if body and header == rows[0] and _names_items(body[0]) and not _names_items(header):
        header, body = split_header(body)  # The first row was a title.
    if sum(bool(VALUE.fullmatch(name)) for name in header) * 2 >= len(filled(header)):
        raise Unreadable("has no row of column names; add one")
    header_rows = rows[: len(rows) - len(body)]
    body = [row for row in body if row not in header_rows]  # Printed lists repeat them.
    key = _name_column(header, body)
    if body and not body[-1][0] and all(map(VALUE.fullmatch, filled(body[-1]))):
        body.pop()  # Sums with no label.
    sections = [_section(header, row, key, group) for group, row in with_sections(body, key)]
    return Document("", [section for section in sections if section.text])


def _names_items(row: Row) -> bool:
    return any(map(_NAME.fullmatch, row))


def _name_column(header: Row, body: list[Row]) -> int:
    """The column that is called a name, or else the first that holds words."""
    first = next((row for row in body if len(filled(row)) > 1), [])
    named = [column for column, name in enumerate(header) if _NAME.fullmatch(name)]
    worded = [column for column, cell in enumerate(first) if cell and not VALUE.fullmatch(cell)]
    return [*named, *worded, 0][0]


def _section(header: Row, row: Row, key: int, group: str) -> Section:
    texts, links = [], []
    for cell in row:
        hyperlink = _HYPERLINK.fullmatch(cell)
        text, target = hyperlink.groups() if hyperlink else ("", cell)
        is_link = _LINK.fullmatch(target)
        texts.append(text or ("" if is_link else cell))
        if is_link and not _PICTURE.search(target):
            links.append(target)
    lines = [
        f"- {name}: {text}" if name else f"- {text}"
        for name, text in zip(header, texts, strict=True)
        if text
    ]
    # A row with no name, such as a total or a variant, goes by its first cell.
    name = texts[key] or "".join(filled(texts)[:1])
    anchor = f"<{links[0]}>" if links else ""  # In brackets, it takes the place of the file's link.
    return Section(filled([group, name[:300]]), anchor, "\n".join(lines))
