"""A table as a spreadsheet saves it: questions and answers, or else a catalogue."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from toolrouter.ingest.grid import (
    TOP_ROWS,
    Row,
    filled,
    find_header,
    with_sections,
    without_empty_columns,
)
from toolrouter.ingest.markdown import read_fragment
from toolrouter.ingest.outcomes import Document, Unreadable
from toolrouter.ingest.outline import one_line
from toolrouter.ingest.people import rows_list_people
from toolrouter.ingest.rows import read_catalogue
from toolrouter.search.pages import Section

_SEPARATORS = ",;\t|"
_QUESTION = re.compile(r"(?<![a-z])(?:questions?|q|faqs?|query)(?![a-z])|问题|問題|提问|^问$")
_ANSWER = re.compile(
    r"(?<![a-z])(?:answers?|a|reply|response)(?![a-z])|答案|回答|回复|解答|答复|^答$"
)
_TOPIC = re.compile(r"category|topic|section|分类|类别|主题")
_PADDING = re.compile(r'"[ \u00a0]+(?=[,;\t|\n])')
_HTML = re.compile(
    r"(?i)</(?:p|div|span|li|a|b|i|strong|em|h\d|td)>|<br ?/?>|^<p>|&(?:nbsp|amp|#\d+);"
)

csv.field_size_limit(2**31 - 1)  # A file's own limit is the only one.


class _Faq(NamedTuple):
    """Where an FAQ has its header row, which is -1 if it has none, and its columns."""

    header: int
    question: int
    answer: int
    topic: int | None = None


def read_table(text: str) -> Document:
    text = re.sub(r"(?i)\A\"?sep=.\"?\n", "\n", text)  # Excel's hint, which is no row.
    if not text.strip():
        return Document("", [])
    separator = max(_SEPARATORS, key=lambda separator: _fit(text, separator))
    try:
        # Read strictly, or one unclosed quotation mark would swallow the rows below it.
        rows = list(_rows(_PADDING.sub('"', text), separator, strict=True))
    except csv.Error as exc:
        raise Unreadable(f"is not a valid table ({exc}); check its quotation marks") from exc
    return _read_rows(rows)


def _rows(text: str, separator: str, strict: bool = False) -> Iterator[Row]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _fit(text: str, separator: str) -> tuple[int, ...]:
    """The best separator shows an FAQ, or else the most rows that are as wide as their header."""
    rows: list[Row] = []
    with suppress(csv.Error):
        rows.extend(islice(_rows(text, separator), TOP_ROWS))
    top = find_header(rows)
    even = [] if top is None else [row for row in rows[top:] if len(row) == len(rows[top])]
    is_faq = (bool(_by_header(rows)), bool(_by_question_marks(rows)))
    return is_faq[0], any(is_faq), len(even), sum(map(len, even))


def read_sheets(sheets: dict[str, list[Row]]) -> Document:
    """A workbook may have a cover or a sheet of notes beside its tables."""
    whole = Document("", [])
    for name, rows in sheets.items():
        rows = without_empty_columns(rows)
        if find_header(rows) is None:
            text = "\n\n".join(one_line(cell) for row in rows for cell in filled(row))
            sheet = Document("", [Section([], "", text)] if text else [])
        else:
            sheet = _read_rows(rows)
        if len(sheets) > 1:
            for section in sheet.sections:
                section.headings.insert(0, name)
        whole.sections += sheet.sections
        whole.lists_people |= sheet.lists_people
    return whole


def _read_rows(rows: list[Row]) -> Document:
    if faq := _by_header(rows[:TOP_ROWS]) or _by_question_marks(rows[:TOP_ROWS]):
        table = _from_header(rows, max(faq.header, 0))
        return replace(_read_faq(table, faq), lists_people=rows_list_people(table))
    if (top := find_header(rows)) is None:
        raise Unreadable("has only one column; part the cells by commas")
    names = [cell.strip().lower() for cell in rows[top]]
    if any(map(_QUESTION.search, names)) and any(map(_ANSWER.search, names)):
        columns = ", ".join(f'"{one_line(name)[:40]}"' for name in names[:20])
        raise Unreadable(
            f"has the columns {columns}, and it is unclear which holds the questions and "
            'which the answers; name one "question" and one "answer"'
        )
    table = _from_header(rows, top)
    return replace(read_catalogue(table), lists_people=rows_list_people(table))


def _from_header(rows: list[Row], top: int) -> list[Row]:
    """The header and the rows below it, as plain text and equally wide."""
    width = max(len(rows[top]), 2)
    table = []
    for number, row in enumerate(rows[top:], top + 1):
        if filled(row[width:]):
            raise Unreadable(
                f"has more cells in row {number} than in its header; "
                "put quotation marks around text that holds the separator"
            )
        table.append([_plain(cell) for cell in row[:width]] + [""] * (width - len(row)))
    return table


def _plain(cell: str) -> str:
    """Shops and help desks export their descriptions as HTML."""
    if ("<" not in cell and "&" not in cell) or not _HTML.search(cell):
        return cell.strip()
    # WooCommerce writes its line breaks as a backslash and an n.
    document = read_fragment(cell.replace("\\n", "\n"), "-")
    texts = [text for section in document.sections for text in (*section.headings, section.text)]
    return "\n\n".join(dict.fromkeys(texts))


def _read_faq(rows: list[Row], faq: _Faq) -> Document:
    body = [row for row in rows if any(row) and (faq.header < 0 or row != rows[0])]
    sections = []
    for group, row in with_sections(body, faq.question):
        question = one_line(row[faq.question])
        answer = "\n".join(one_line(line) for line in row[faq.answer].splitlines())
        topic = group if faq.topic is None else one_line(row[faq.topic])
        if question and answer:
            sections.append(Section(filled([topic, question]), "", answer))
    if body and not sections:
        lacking = "answer" if any(row[faq.question] for row in body) else "question"
        raise Unreadable(f"has nothing in its {lacking} column; fill it in")
    return Document("", sections)


def _by_header(rows: list[Row]) -> _Faq | None:
    for number, row in enumerate(rows):
        names = [cell.strip(" *:：\u00a0").lower() for cell in row]
        question, answer = _column(names, _QUESTION), _column(names, _ANSWER)
        if question is not None and answer is not None and question != answer:
            topic = _column(names, _TOPIC)
            return _Faq(number, question, answer, None if topic in (question, answer) else topic)
    return None


def _column(names: Row, word: re.Pattern[str]) -> int | None:
    """The one column of that name, or else the one whose short name holds the word."""
    exact = [index for index, name in enumerate(names) if word.fullmatch(name)]
    near = [
        index
        for index, name in enumerate(names)
        if len(name) < 30 and not re.search(r"[?？.。]$|\b[aq] ", name) and word.search(name)
    ]
    found = exact or near
    return found[0] if len(found) == 1 else None


def _by_question_marks(rows: list[Row]) -> _Faq | None:
    """Two columns need no names when just one of them is full of questions."""
    pairs = [row for row in rows if filled(row)]
    if not pairs or any(len(row) != 2 for row in pairs):
        return None
    asks = [[cell.rstrip().endswith(("?", "？")) for cell in row] for row in pairs]
    mostly = [sum(column) * 2 >= len(pairs) for column in zip(*asks, strict=True)]
    if sum(mostly) != 1:
        return None
    question = mostly.index(True)
    is_header = not asks[0][question] and all(len(cell) < 20 for cell in pairs[0])
    return _Faq(rows.index(pairs[0]) if is_header else -1, question, 1 - question)
