"""Word, Excel and PowerPoint files, without what their readers would not see."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from datetime import datetime, time
from functools import wraps
from html import escape
from typing import Any

Found = dict[str, Any]

_MOST_UNPACKED = 200_000_000


def _checked(read: Callable[[io.BytesIO], Found]) -> Callable[[bytes], Found]:
    @wraps(read)
    def checked(data: bytes) -> Found:
        if data.startswith(b"\xd0\xcf\x11\xe0"):  # Office wraps what it encrypts in its old format.
            return {"problem": "is encrypted or in an old format; save a copy without a password"}
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts) > _MOST_UNPACKED:
            raise MemoryError
        return read(io.BytesIO(data))

    return checked


@_checked
def read_docx(file: io.BytesIO) -> Found:
    from toolrouter.ingest.converters.word import word_html

    return {"html": word_html(file)}


@_checked
def read_xlsx(file: io.BytesIO) -> Found:
    import openpyxl

    sheets = openpyxl.load_workbook(file, data_only=True).worksheets
    return {"sheets": {s.title: list(_rows(s)) for s in sheets if s.sheet_state == "visible"}}


def _rows(sheet: Any) -> Iterator[list[str]]:
    spans = [each for each in sheet.column_dimensions.values() if each.hidden]
    hidden = {column for each in spans for column in range(each.min, each.max + 1)}
    for number, row in enumerate(sheet.iter_rows(), 1):
        if not sheet.row_dimensions[number].hidden:
            yield [_shown(cell) for cell in row if cell.column not in hidden]


def _shown(cell: Any) -> str:
    """As its format shows it, since a price of 4.5 says less than $4.50."""
    value, style = cell.value, cell.number_format.partition(";")[0]
    if isinstance(value, datetime):
        return value.isoformat(" ", "minutes").removesuffix(" 00:00")
    if isinstance(value, time):
        return value.isoformat("minutes")
    if isinstance(value, str) and cell.hyperlink and cell.hyperlink.target not in (None, value):
        return f"[{value}]({cell.hyperlink.target})"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    style = re.sub(r"\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|[\\\"]", r"\1", style)
    if not (parts := re.fullmatch(r"([^#0]*)([#,0]+)(?:\.([0#]+))?([^#0]*)", style)):
        return f"{value:.15g}"
    before, whole, decimals, after = parts.groups("")
    digits = "," if "," in whole else f"0{whole.count('0')}"
    return f"{before}{value * (100 if '%' in after else 1):{digits}.{len(decimals)}f}{after}"


@_checked
def read_pptx(file: io.BytesIO) -> Found:
    try:
        from pptx import Presentation
    except ImportError:
        return {"problem": "needs an extra: pip install 'toolrouter[slides]'"}

    parts = []
    for slide in Presentation(file).slides:
        if slide.element.get("show") not in ("0", "false"):
            title = slide.shapes.title
            parts.append(f"<h2>{escape(title.text) if title else '…'}</h2>")
            parts += _shapes(shape for shape in slide.shapes if shape != title)
    return {"html": "".join(parts).replace("\v", "<br>")}


def _shapes(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if shape.element.xpath("./*/p:cNvPr[@hidden='1' or @hidden='true']"):
            continue
        yield from _shapes(getattr(shape, "shapes", ()))
        if shape.has_text_frame:
            lines = [escape(each.text) for each in shape.text_frame.paragraphs]
            yield f"<ul><li>{'<li>'.join(lines)}</ul>" if lines[1:] else f"<p>{lines[0]}</p>"
        elif getattr(shape, "has_table", False):
            rows = ["<td>".join(escape(c.text) for c in row.cells) for row in shape.table.rows]
            yield f"<table><tr><td>{'<tr><td>'.join(rows)}</table>"
