"""A table of questions and answers, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from toolrouter.ingest.outcomes import Document, Unreadable
from toolrouter.ingest.outline import one_line
from toolrouter.knowledge.pages import Section

_SEPARATORS = ",;\t|"
_TOP = 40  # Rows among which the header is sought.
_QUESTION = re.compile(r"(?<![a-z])(?:questions?|q|faqs?|query)(?![a-z])|问题|問題|提问|^问$")
_ANSWER = re.compile(
    r"(?<![a-z])(?:answers?|a|reply|response)(?![a-z])|答案|回答|回复|解答|答复|^答$"
)
_PADDING = re.compile(r'"[ \u00a0]+(?=[,;\t|\n])')
_TOPIC = re.compile(r"category|topic|section|分类|类别|主题")

Rows = list[list[str]]


class _Layout(NamedTuple):
    separator: str
    header: int  # -1 where there is none.
    width: int
    question: int
    answer: int
    topic: int | None = None


def read_table(text: str) -> Document:
    text = re.sub(r"(?i)\A\"?sep=.\"?\n", "\n", text)  # Excel's hint, which is no row.
    if not text.strip():
        return Document("", [])
    layout = _layout(text)
    sections: list[Section] = []
    try:
        # Read strictly, or one unclosed quotation mark would swallow the rows below it.
        rows = list(_rows(_PADDING.sub('"', text), layout.separator, strict=True))
    except csv.Error as exc:
        raise Unreadable(f"is not a valid table ({exc}); check its quotation marks") from exc
    header = rows[layout.header] if layout.header >= 0 else None
    for number, row in enumerate(rows[layout.header + 1 :], layout.header + 2):
        if row != header and (section := _entry(row, number, layout)):
            sections.append(section)
    return Document("", sections)


def _entry(row: list[str], number: int, layout: _Layout) -> Section | None:
    if any(cell.strip() for cell in row[layout.width :]):
        raise Unreadable(
            f"has more cells in row {number} than in its header; "
            f"put quotation marks around text that holds {layout.separator!r}"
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


def _layout(text: str) -> _Layout:
    tops: dict[str, Rows] = {separator: [] for separator in _SEPARATORS}
    for separator, rows in tops.items():
        with suppress(csv.Error):
            rows.extend(islice(_rows(text, separator), _TOP))
    for find in (_by_header, _by_question_marks):
        for separator, rows in tops.items():
            if layout := find(separator, rows):
                return layout
    filled = [_filled(row) for rows in tops.values() for row in rows[:5]]
    columns = ", ".join(
        f'"{one_line(name)[:40]}"' for name in max(filled, key=len, default=[])[:20]
    )
    raise Unreadable(
        f"has the columns {columns}, and it is unclear which holds the questions and which the "
        'answers; name one "question" and one "answer"'
    )


def _filled(row: list[str]) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def _by_header(separator: str, rows: Rows) -> _Layout | None:
    for number, row in enumerate(rows):
        names = [cell.strip(" *:：\u00a0").lower() for cell in row]
        question, answer = _column(names, _QUESTION), _column(names, _ANSWER)
        if question is not None and answer is not None and question != answer:
            topic = _column(names, _TOPIC)
            topic = None if topic in (question, answer) else topic
            return _Layout(separator, number, len(row), question, answer, topic)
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


def _by_question_marks(separator: str, rows: Rows) -> _Layout | None:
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
    return _Layout(separator, rows.index(pairs[0]) if is_header else -1, 2, question, 1 - question)
