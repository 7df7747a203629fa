"""A table as a spreadsheet saves it: questions and answers, or else a catalogue."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from toolrouter.ingest.outcomes import Document, Unreadable
from toolrouter.ingest.outline import one_line
from toolrouter.ingest.rows import Rows, header_of, read_catalogue
from toolrouter.search.pages import Section

_SEPARATORS = ",;\t|"
_TOP = 40  # Rows among which the header is sought.
_QUESTION = re.compile(r"(?<![a-z])(?:questions?|q|faqs?|query)(?![a-z])|问题|問題|提问|^问$")
_ANSWER = re.compile(
    r"(?<![a-z])(?:answers?|a|reply|response)(?![a-z])|答案|回答|回复|解答|答复|^答$"
)
_PADDING = re.compile(r'"[ \u00a0]+(?=[,;\t|\n])')
_TOPIC = re.compile(r"category|topic|section|分类|类别|主题")

csv.field_size_limit(2**31 - 1)  # A file's own limit is the only one.


class _Layout(NamedTuple):
    header: int  # -1 where there is none.
    width: int
    question: int
    answer: int
    topic: int | None = None


def read_table(text: str) -> Document:
    text = re.sub(r"(?i)\A\"?sep=.\"?\n", "\n", text)  # Excel's hint, which is no row.
    if not text.strip():
        return Document("", [])
    separator = _separator(text)
    try:
        # Read strictly, or one unclosed quotation mark would swallow the rows below it.
        rows = list(_rows(_PADDING.sub('"', text), separator, strict=True))
    except csv.Error as exc:
        raise Unreadable(f"is not a valid table ({exc}); check its quotation marks") from exc
    return _read_rows(rows)


def read_sheets(sheets: dict[str, Rows]) -> Document:
    """A workbook may have a cover or a sheet of notes beside its tables."""
    whole = Document("", [])
    for name, rows in sheets.items():
        if header_of(rows) is None:
            text = "\n\n".join(one_line(cell) for row in rows for cell in _filled(row))
            sheet = Document("", [Section([], "", text)] if text else [])
        else:
            sheet = _read_rows(rows)
        for section in sheet.sections if len(sheets) > 1 else ():
            section.headings.insert(0, name)
        whole.sections += sheet.sections
        whole.lists_people |= sheet.lists_people
    return whole


def _read_rows(rows: Rows) -> Document:
    if (layout := _layout(rows[:_TOP])) is None:
        names = [cell.strip().lower() for cell in rows[header_of(rows) or 0]]
        if all(any(map(word.search, names)) for word in (_QUESTION, _ANSWER)):
            columns = ", ".join(f'"{one_line(name)[:40]}"' for name in names[:20])
            raise Unreadable(
                f"has the columns {columns}, and it is unclear which holds the questions and "
                'which the answers; name one "question" and one "answer"'
            )
        return read_catalogue(rows)
    header = rows[layout.header] if layout.header >= 0 else None
    numbered = enumerate(rows[layout.header + 1 :], layout.header + 2)
    entries = (_entry(row, number, layout) for number, row in numbered if row != header)
    return Document("", list(filter(None, entries)))


def _entry(row: list[str], number: int, layout: _Layout) -> Section | None:
    if any(cell.strip() for cell in row[layout.width :]):
        raise Unreadable(
            f"has more cells in row {number} than in its header; "
            "put quotation marks around text that holds the separator"
        )
    row = row + [""] * layout.width
    question = one_line(row[layout.question])
    answer = "\n".join(one_line(line) for line in row[layout.answer].strip().splitlines())
    topic = "" if layout.topic is None else one_line(row[layout.topic])
    if not question or not answer:
        return None
    return Section([topic, question] if topic else [question], "", answer)


def _rows(text: str, separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(text: str) -> str:
    """The one that shows questions and answers, or else the most rows as wide as their header."""
    scores = {}
    for separator in _SEPARATORS:
        rows: Rows = []
        with suppress(csv.Error):
            rows.extend(islice(_rows(text, separator), _TOP))
        top = header_of(rows)
        even = (
            [len(row) for row in rows[top:] if len(row) == len(rows[top])]
            if top is not None
            else []
        )
        scores[separator] = (bool(_by_header(rows)), bool(_layout(rows)), len(even), sum(even))
    return max(scores, key=scores.__getitem__)


def _layout(rows: Rows) -> _Layout | None:
    return _by_header(rows) or _by_question_marks(rows)


def _filled(row: list[str]) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def _by_header(rows: Rows) -> _Layout | None:
    for number, row in enumerate(rows):
        names = [cell.strip(" *:：\u00a0").lower() for cell in row]
        question, answer = _column(names, _QUESTION), _column(names, _ANSWER)
        if question is not None and answer is not None and question != answer:
            topic = _column(names, _TOPIC)
            topic = None if topic in (question, answer) else topic
            return _Layout(number, len(row), question, answer, topic)
    return None


def _column(names: list[str], word: re.Pattern[str]) -> int | None:
    """The one column of that name, or else the one whose short name holds the word."""
    exact = [index for index, name in enumerate(names) if word.fullmatch(name)]
    near = [
        index
        for index, name in enumerate(names)
        if len(name) < 30 and not re.search(r"[?？.。]$|\b[aq] ", name) and word.search(name)
    ]
    found = exact or near
    return found[0] if len(found) == 1 else None


def _by_question_marks(rows: Rows) -> _Layout | None:
    """Two columns need no names when just one of them is full of questions."""
    pairs = [row for row in rows if _filled(row)]
    if not pairs or any(len(row) != 2 for row in pairs):
        return None
    asks = [[cell.rstrip().endswith(("?", "？")) for cell in row] for row in pairs]
    mostly = [sum(column) * 2 >= len(pairs) for column in zip(*asks, strict=True)]
    if sum(mostly) != 1:
        return None
    question = mostly.index(True)
    is_header = not asks[0][question] and all(len(cell) < 20 for cell in pairs[0])
    return _Layout(rows.index(pairs[0]) if is_header else -1, 2, question, 1 - question)
