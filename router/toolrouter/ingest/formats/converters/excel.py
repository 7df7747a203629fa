"""The visible cells of an Excel workbook, as Excel shows them."""

import gc
import io
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

import openpyxl
from xlfmt import format_value


def read(data: bytes) -> dict[str, Any]:
    gc.disable()  # Nothing becomes garbage here, so collecting only costs time.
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
            # A title merged across the row is kept only once.
            if len({cell for cell in cells if cell.value is not None}) == 1:
                texts = [text if text not in texts[:n] else "" for n, text in enumerate(texts)]
            yield texts


def _display(cell: Any) -> str:
    text = "" if cell.value is None else _formatted(cell.value, cell.number_format)
    target = cell.hyperlink and cell.hyperlink.target
    return f"[{text}]({target})" if text and target and target != text else text


@lru_cache(maxsize=10_000, typed=True)
def _formatted(value: Any, code: str) -> str:
    """The value as its number format displays it, such as $4.50 for 4.5."""
    is_huge = isinstance(value, float) and abs(value) >= 1e15
    if code.lower() in ("general", "@") or is_huge:  # Excel would show a bar code as 4.00638E+12.
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    # Excel shows nothing for a locale tag such as [$-804], but xlfmt prints its dollar sign.
    code = re.sub(r"\[\$-[^\]]*\]", "", code)
    if isinstance(value, datetime) and re.search(r"(?i)d.*y|y.*d", code):
        # The order of day and month depends on the reader's system, so ISO's is used.
        return value.isoformat(" ", "minutes").removesuffix(" 00:00")
    if isinstance(value, timedelta):
        value /= timedelta(days=1)
    return str(format_value(value, code)).strip()
