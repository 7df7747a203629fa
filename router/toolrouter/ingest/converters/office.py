"""Word, Excel and PowerPoint files, without what their readers would not see."""

import gc
import io
import re
import zipfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from xlfmt import format_value

_MOST_UNPACKED = 200_000_000


def read(data: bytes, kind: str) -> dict[str, Any]:
    if data.startswith(b"\xd0\xcf\x11\xe0"):  # Office wraps what it encrypts in its old format.
        return {"problem": "is encrypted or in an old format; save a copy without a password"}
    package = zipfile.ZipFile(io.BytesIO(data))
    if sum(part.file_size for part in package.infolist()) > _MOST_UNPACKED:
        raise MemoryError
    if kind != "xlsx":
        from toolrouter.ingest.converters.word import to_html

        return {"html": to_html(package)}
    import openpyxl

    gc.disable()  # Every cell stays in use, so collecting would only take time.
    sheets = openpyxl.load_workbook(io.BytesIO(data), data_only=True).worksheets
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    return {"sheets": {sheet.title: list(_rows(sheet)) for sheet in visible}}


def _rows(sheet: Any) -> Iterator[list[str]]:
    """The visible rows. A merged cell is repeated in every place that it covers."""
    groups = [group for group in sheet.column_dimensions.values() if group.hidden]
    hidden = {column for group in groups for column in range(group.min, group.max + 1)}
    merged = {place: area.start_cell for area in sheet.merged_cells for place in area.cells}
    for number, row in enumerate(sheet.iter_rows(), 1):
        if not sheet.row_dimensions[number].hidden:
            cells = [cell for cell in row if cell.column not in hidden]
            cells = [merged.get((number, cell.column), cell) for cell in cells]
            texts = [_display(cell) for cell in cells]
            if len({cell for cell in cells if cell.value is not None}) == 1:  # A title or a note.
                texts = [text if text not in texts[:n] else "" for n, text in enumerate(texts)]
            yield texts


def _display(cell: Any) -> str:
    text = "" if cell.value is None else _formatted(cell.value, cell.number_format)
    target = cell.hyperlink and cell.hyperlink.target
    return f"[{text}]({target})" if text and target and target != text else text


@lru_cache(maxsize=10_000, typed=True)
def _formatted(value: Any, code: str) -> str:
    """The value as its number format shows it, since a price of 4.5 says less than $4.50."""
    is_huge = isinstance(value, float) and abs(value) >= 1e15
    if code.lower() in ("general", "@") or is_huge:  # Excel shortens a bar code to 4.00638E+12.
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    # A bare locale tag shows nothing, but the library would print its dollar sign.
    code = re.sub(r"\[\$-[^\]]*\]", "", code)
    if isinstance(value, datetime) and re.search(r"(?i)d.*y|y.*d", code):
        # The order of day and month depends on the reader's system, so ISO's is used.
        return value.isoformat(" ", "minutes").removesuffix(" 00:00")
    if isinstance(value, timedelta):
        value /= timedelta(days=1)
    return str(format_value(value, code)).strip()
