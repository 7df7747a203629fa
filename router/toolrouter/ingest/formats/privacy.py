"""Detecting private data in an exported table: people, internal costs and unpublished rows."""

import re
from collections.abc import Sequence

from toolrouter.ingest.formats.grid import Row
from toolrouter.ingest.outcomes import Document

_EMAIL = r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"
_EMAIL_CELL = re.compile(rf"(?:[^<]*<|\[)?{_EMAIL}(?:[>\];,].*)?")
# International, national with a leading 0, and Chinese mobile numbers.
_PHONE_CELL = re.compile(r"\+\d{8,15}|0\d{9,10}|1[3-9]\d{9}")
_POSSIBLE_PHONE = re.compile(r"\+?[\d/]{7,15}")
_PHONE_COLUMN = re.compile(r"(?i)\b(?:tel|phone|mobile|cell|handy)\b|tele[fp]h?on|电话|電話|手机")
_PERSONAL_COLUMN = re.compile(
    r"(?i)birth(?!day \w)|\bdob\b|(?:first|last|sur|given|family|full).?name|salary|passport"
    r"|\b(?:iban|ssn)\b|geburts|nachname|naissance|nacimiento|姓名|出生|生日|身份证|工资|氏名|生年月日"
)
_PLACE_COLUMN = re.compile(r"(?i)branch|store|shop|office|department|hours|门店|网点|部门|营业")
_MAX_HEADER_LENGTH = 25
# Text with fewer words than this for each e-mail address is a contact list.
_WORDS_PER_ADDRESS = 12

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


def rows_list_people(rows: Sequence[Sequence[str]]) -> bool:
    """Whether a table has personal columns, or a different e-mail or phone on most rows."""
    rows = [row for row in rows[:500] if sum(bool(cell.strip()) for cell in row) > 1]
    if len(rows) < 2:
        return False
    header = [cell for cell in rows[0] if len(cell) <= _MAX_HEADER_LENGTH]
    if any(map(_PERSONAL_COLUMN.search, header)):
        return True
    cells = {cell.strip() for row in rows for cell in row if len(cell) < 200}
    if 2 * sum(bool(_EMAIL_CELL.fullmatch(cell)) for cell in cells) >= len(rows):
        return True
    numbers = [re.sub(r"[ ().-]", "", cell) for cell in cells]
    phone = _POSSIBLE_PHONE if any(map(_PHONE_COLUMN.search, header)) else _PHONE_CELL
    has_phones = 2 * sum(bool(phone.fullmatch(number)) for number in numbers) >= len(rows)
    return has_phones and not any(map(_PLACE_COLUMN.search, header))


def lists_people(document: Document) -> bool:
    """Whether a document is mostly a table of people, or mostly e-mail addresses."""
    if document.lists_people:
        return True
    text = "\n".join(section.text for section in document.sections)
    addresses = set(re.findall(_EMAIL, text)) if "@" in text else set()
    if len(addresses) > 2 and len(text.split()) < _WORDS_PER_ADDRESS * len(addresses):
        return True
    table = [line for line in text.splitlines() if line.startswith("|") and "---" not in line]
    rows = [line.strip("|").split("|") for line in table]
    return 2 * sum(map(len, table)) > len(text) and rows_list_people(rows)


def without_unpublished(table: list[Row]) -> tuple[list[Row], list[str]]:
    """Drop a table's unpublished rows and internal columns, and return warnings that say so."""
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
    """Drop the rows that are marked as unpublished, and their variants.

    A variant's row has no mark. Its first cell repeats its product's, or is empty.
    """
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
        elif row[0] not in unpublished_keys:
            published.append(row)
    return published
