"""Recognising a list of people, which is more likely an export than meant for visitors."""

import re
from collections.abc import Sequence

_EMAIL = r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"
_EMAIL_CELL = re.compile(rf"(?:[^<]*<|\[)?{_EMAIL}(?:[>\];,].*)?")
# International, national with a leading 0, and Chinese mobile numbers.
_PHONE_CELL = re.compile(r"\+\d{8,15}|0\d{9,10}|1[3-9]\d{9}")
_ANY_NUMBER = re.compile(r"\+?[\d/]{7,15}")
_PHONE_COLUMN = re.compile(r"(?i)\b(?:tel|phone|mobile|cell|handy)\b|tele[fp]h?on|电话|電話|手机")
_PERSONAL_COLUMN = re.compile(
    r"(?i)birth(?!day \w)|\bdob\b|(?:first|last|sur|given|family|full).?name|salary|passport"
    r"|\b(?:iban|ssn)\b|geburts|nachname|naissance|nacimiento|姓名|出生|生日|身份证|工资|氏名|生年月日"
)
_PLACE_COLUMN = re.compile(r"(?i)branch|store|shop|office|department|hours|门店|网点|部门|营业")
_LONGEST_HEADER_CELL = 25
_WORDS_PER_ADDRESS = 12  # Prose that gives an address has more.


def rows_list_people(rows: Sequence[Sequence[str]]) -> bool:
    """Whether a table has personal columns, or a different person's contact on most rows."""
    rows = [row for row in rows[:500] if sum(bool(cell.strip()) for cell in row) > 1]
    if len(rows) < 2:
        return False
    header = [cell for cell in rows[0] if len(cell) <= _LONGEST_HEADER_CELL]
    if any(map(_PERSONAL_COLUMN.search, header)):
        return True
    cells = {cell.strip() for row in rows for cell in row if len(cell) < 200}
    if 2 * sum(bool(_EMAIL_CELL.fullmatch(cell)) for cell in cells) >= len(rows):
        return True
    numbers = [re.sub(r"[ ().-]", "", cell) for cell in cells]
    phone = _ANY_NUMBER if any(map(_PHONE_COLUMN.search, header)) else _PHONE_CELL
    has_phones = 2 * sum(bool(phone.fullmatch(number)) for number in numbers) >= len(rows)
    return has_phones and not any(map(_PLACE_COLUMN.search, header))


def text_lists_people(text: str) -> bool:
    """Whether a document is mostly e-mail addresses, or mostly such a table."""
    addresses = set(re.findall(_EMAIL, text)) if "@" in text else set()
    if len(addresses) > 2 and len(text.split()) < _WORDS_PER_ADDRESS * len(addresses):
        return True
    table = [line for line in text.splitlines() if line.startswith("|") and "---" not in line]
    rows = [line.strip("|").split("|") for line in table]
    return 2 * sum(map(len, table)) > len(text) and rows_list_people(rows)
