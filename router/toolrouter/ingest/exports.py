"""The rows and columns of a shop's or a help desk's export that its site does not show."""

import re

from toolrouter.ingest.grid import Row

_FLAG_COLUMN = re.compile(r"(?i)(?:is[ _])?(?:published|visible)|是否(?:上架|发布)")
_FLAG_OFF = {"false", "no", "0", "-1", "否"}
_STATUS_COLUMN = re.compile(r"(?i)(?:post[ _])?status|visibility(?: in catalog)?|(?:商品)?状态")
_STATUS_OFF = {"draft", "archived", "private", "hidden", "unlisted", "unpublished", "trash"}
_STATUS_OFF |= {"草稿", "下架", "已下架"}
_PRICE_COLUMN = re.compile(r"(?i)price|价")
_INTERNAL_COLUMN = re.compile(
    r"(?i)(?:(?:unit|item|our|variant)[ _])?cost(?:[ _](?:per[ _]item|price|of[ _]goods))?"
    r"|(?:purchase|buying|supplier)[ _](?:price|cost|note)|(?:gross )?(?:margin|profit|markup) ?%?"
    r"|internal[ _].*|download \d+ url|进货?价|采购价|成本价?|毛利率?"
)


def without_unpublished(table: list[Row]) -> tuple[list[Row], list[str]]:
    """Return the table, header first, less what is not for visitors, and warnings that say so."""
    header, *body = table
    rows, warnings = [header, *_published_rows(header, body)], []
    if count := len(table) - len(rows):
        warnings.append(
            f"Rows that are marked as not published were left out: {count}. "
            "To include them, delete the column that marks them."
        )
    internal = [name for name in header if _INTERNAL_COLUMN.fullmatch(name)]
    # In a table with no other price, "Cost" is what the visitor pays.
    if internal and any(_PRICE_COLUMN.search(name) for name in header if name not in internal):
        kept = [column for column, name in enumerate(header) if name not in internal]
        rows = [[row[column] for column in kept] for row in rows]
        warnings.append(
            f"Columns that seem internal were left out: {', '.join(internal)}. "
            "To include one, rename it."
        )
    return rows, warnings


def _published_rows(header: Row, body: list[Row]) -> list[Row]:
    off_values = {}
    for column, name in enumerate(header):
        if _FLAG_COLUMN.fullmatch(name):
            off_values[column] = _FLAG_OFF
        elif _STATUS_COLUMN.fullmatch(name):
            off_values[column] = _STATUS_OFF
    published, unpublished_keys = [], set()
    for row in body:
        if any(row[column].lower() in values for column, values in off_values.items()):
            unpublished_keys |= {row[0], ""}
        elif any(row[column] for column in off_values):
            published.append(row)
            unpublished_keys.discard("")
        elif row[0] not in unpublished_keys:  # A variant repeats its product's key, or has none.
            published.append(row)
    return published
