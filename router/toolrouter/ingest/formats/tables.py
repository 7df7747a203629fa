"""Reading CSV files and spreadsheets as an FAQ or a catalogue, with a section for each row."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple

from toolrouter.ingest.formats.dom import one_line
from toolrouter.ingest.formats.grid import (
    NUMERIC_CELL,
    TOP_ROWS,
    Row,
    find_header,
    non_empty,
    split_header,
    split_tables,
    with_sections,
    without_empty_columns,
)
from toolrouter.ingest.formats.markdown import read_fragment
from toolrouter.ingest.formats.privacy import rows_list_people, without_unpublished
from toolrouter.ingest.outcomes import Document, Unreadable
from toolrouter.search.pages import Section

_SEPARATORS = ",;\t|"
_QUESTION = re.compile(r"(?<![a-z])(?:questions?|q|faqs?|query)(?![a-z])|问题|問題|提问|^问$")
_ANSWER = re.compile(
    r"(?<![a-z])(?:answers?|a|reply|response)(?![a-z])|答案|回答|回复|解答|答复|^答$"
)
_TOPIC = re.compile(r"category|topic|section|分类|类别|主题")
_SPACE_AFTER_QUOTE = re.compile(r'"[ \u00a0]+(?=[,;\t|\n])')
_HTML = re.compile(
    r"(?i)</(?:p|div|span|li|a|b|i|strong|em|h\d|td)>|<br ?/?>|^<p>|&(?:nbsp|amp|#\d+);"
)

csv.field_size_limit(2**31 - 1)  # `max_page_mb` already limits the size.

_NAME_HEADER = re.compile(
    r"(?i)(?:\w+[ _])?(?:name|title)|product|item|model|\w*(?:名称|品名|标题|商品)"
)
_YEAR = re.compile(r"20[0-4]\d(?:[-/–]\d\d(?:\d\d)?)?")  # As a column's name, such as 2025/26.
_LINK = re.compile(r"(?:https?://|/(?!/))[^\s<>]+")
# How `converters.excel` writes a cell with a link.
_HYPERLINK = re.compile(r"(?s)\[(.*)\]\((\S+)\)")
_PICTURE = re.compile(r"(?i)\.(?:png|jpe?g|gif|webp|avif|svg)\b")


class _FaqLayout(NamedTuple):
    """The index of an FAQ's header row (-1 if it has none), and of each of its columns."""

    header: int
    question: int
    answer: int
    topic: int | None = None


def read_csv(text: str) -> Document:
    text = re.sub(r"(?i)\A\"?sep=.\"?\n", "\n", text)  # Excel's `sep=;` line is not a row.
    if not text.strip():
        return Document("", [])
    separator = max(_SEPARATORS, key=lambda separator: _score_separator(text, separator))
    try:
        # Read strictly, or one unclosed quotation mark would swallow the rows below it.
        rows = list(_parse_csv(_SPACE_AFTER_QUOTE.sub('"', text), separator, strict=True))
    except csv.Error as exc:
        raise Unreadable(f"is not a valid table ({exc}); check its quotation marks") from exc
    return _read_tables(rows)


def _parse_csv(text: str, separator: str, strict: bool = False) -> Iterator[Row]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _score_separator(text: str, separator: str) -> tuple[int, ...]:
    """Prefer a separator that reveals an FAQ, then one that gives the most rows of equal width."""
    rows: list[Row] = []
    with suppress(csv.Error):
        rows.extend(islice(_parse_csv(text, separator), TOP_ROWS))
    top = find_header(rows)
    even = [] if top is None else [row for row in rows[top:] if len(row) == len(rows[top])]
    has_faq_header = bool(_faq_by_header(rows))
    is_faq = has_faq_header or bool(_faq_by_question_marks(rows))
    return has_faq_header, is_faq, len(even), sum(map(len, even))


def read_sheets(sheets: dict[str, list[Row]]) -> Document:
    """Read each sheet as tables, or as notes if it has no header, like a cover sheet."""
    document = Document("", [])
    for name, rows in sheets.items():
        rows = without_empty_columns(rows)
        try:
            sheet = _read_notes(rows) if find_header(rows) is None else _read_tables(rows)
        except _NoHeader:
            if len(sheets) == 1:
                raise
            sheet = _read_notes(rows)
        _append(document, sheet, name if len(sheets) > 1 else "")
    return document


def _read_notes(rows: list[Row]) -> Document:
    """A sheet with no column names, as a paragraph for each row."""
    table, warnings = without_unpublished(rows) if rows else ([], [])
    text = "\n\n".join(filter(None, (one_line(": ".join(non_empty(row))) for row in table)))
    sections = [Section([], "", text)] if text else []
    return Document("", sections, warnings=warnings, lists_people=rows_list_people(table))


def _read_tables(rows: list[Row]) -> Document:
    """Read the tables of one sheet. If there are several, each one's title becomes a heading."""
    starts, document = split_tables(rows), Document("", [])
    for start, end in pairwise([*starts, len(rows)]):
        table = rows[start:end]
        titles = [cell for row in table[: find_header(table) or 0] for cell in non_empty(row)]
        heading = titles[-1] if titles and len(starts) > 1 else ""
        _append(document, _read_one_table(table, start), heading)
    return document


def _append(document: Document, part: Document, heading: str) -> None:
    if heading:
        for section in part.sections:
            section.headings.insert(0, one_line(heading))
    document.sections += part.sections
    document.warnings += part.warnings
    document.lists_people |= part.lists_people


def _read_one_table(rows: list[Row], offset: int) -> Document:
    """Read an FAQ or a catalogue. `offset` is the number of rows above it, for error messages."""
    faq = _faq_by_header(rows[:TOP_ROWS]) or _faq_by_question_marks(rows[:TOP_ROWS])
    top = max(faq.header, 0) if faq else _find_catalogue_header(rows)
    table, warnings = without_unpublished(_from_header(rows, top, offset))
    if faq and faq.header >= 0:  # Dropping internal columns may have moved the others.
        faq = _faq_by_header(table[:1]) or faq
    sections = _faq_sections(table, faq) if faq else _catalogue_sections(table)
    return Document("", sections, warnings=warnings, lists_people=rows_list_people(table))


def _find_catalogue_header(rows: list[Row]) -> int:
    if (top := find_header(rows)) is None:
        raise Unreadable("has only one column; part the cells by commas")
    names = [cell.strip().lower() for cell in rows[top]]
    if any(map(_QUESTION.search, names)) and any(map(_ANSWER.search, names)):
        columns = ", ".join(f'"{one_line(name)[:40]}"' for name in names[:20])
        raise Unreadable(
            f"has the columns {columns}, and it is unclear which holds the questions and "
            'which the answers; name one "question" and one "answer"'
        )
    return top


def _from_header(rows: list[Row], top: int, offset: int) -> list[Row]:
    """The header and the rows below it, as plain text and equally wide."""
    width = max(len(rows[top]), 2)
    table = []
    for number, row in enumerate(rows[top:], offset + top + 1):
        if non_empty(row[width:]):
            raise Unreadable(
                f"has more cells in row {number} than in its header; "
                "put quotation marks around text that holds the separator"
            )
        table.append([_cell_text(cell) for cell in row[:width]] + [""] * (width - len(row)))
    return table


def _cell_text(cell: str) -> str:
    """A cell as plain text. Shops and help desks export their descriptions as HTML."""
    if ("<" not in cell and "&" not in cell) or not _HTML.search(cell):
        return cell.strip()
    # WooCommerce writes its line breaks as a backslash and an n.
    document = read_fragment(cell.replace("\\n", "\n"), "-")
    texts = [text for section in document.sections for text in (*section.headings, section.text)]
    return "\n\n".join(dict.fromkeys(texts))


def _faq_sections(rows: list[Row], faq: _FaqLayout) -> list[Section]:
    body = [row for row in rows if any(row) and (faq.header < 0 or row != rows[0])]
    sections = []
    for group, row in with_sections(body, faq.question):
        question = one_line(row[faq.question])
        answer = "\n".join(one_line(line) for line in row[faq.answer].splitlines())
        topic = group if faq.topic is None else one_line(row[faq.topic])
        if question and answer:
            sections.append(Section(non_empty([topic, question]), "", answer))
    if body and not sections:
        lacking = "answer" if any(row[faq.question] for row in body) else "question"
        raise Unreadable(f"has nothing in its {lacking} column; fill it in")
    return sections


def _faq_by_header(rows: list[Row]) -> _FaqLayout | None:
    for number, row in enumerate(rows):
        names = [cell.strip(" *:：\u00a0").lower() for cell in row]
        question, answer = _find_column(names, _QUESTION), _find_column(names, _ANSWER)
        if question is not None and answer is not None and question != answer:
            topic = _find_column(names, _TOPIC)
            topic = None if topic in (question, answer) else topic
            return _FaqLayout(number, question, answer, topic)
    return None


def _find_column(names: Row, word: re.Pattern[str]) -> int | None:
    """The only column named `word`, or else the only one whose short name contains it."""
    exact = [index for index, name in enumerate(names) if word.fullmatch(name)]
    near = [
        index
        for index, name in enumerate(names)
        if len(name) < 30 and not re.search(r"[?？.。]$|\b[aq] ", name) and word.search(name)
    ]
    found = exact or near
    return found[0] if len(found) == 1 else None


def _faq_by_question_marks(rows: list[Row]) -> _FaqLayout | None:
    """Recognise a two-column FAQ without known names, by one column being mostly questions."""
    pairs = [row for row in rows if non_empty(row)]
    if not pairs or any(len(row) != 2 for row in pairs):
        return None
    has_mark = [[cell.rstrip().endswith(("?", "？")) for cell in row] for row in pairs]
    mostly = [sum(column) * 2 >= len(pairs) for column in zip(*has_mark, strict=True)]
    if sum(mostly) != 1:
        return None
    question = mostly.index(True)
    is_header = not has_mark[0][question] and all(len(cell) < 20 for cell in pairs[0])
    return _FaqLayout(rows.index(pairs[0]) if is_header else -1, question, 1 - question)


class _NoHeader(Unreadable):
    """The first row of a table has numbers, not column names."""


def _catalogue_sections(rows: list[Row]) -> list[Section]:
    """Read a table of products, branches or the like. The rows begin with the header."""
    rows = [[one_line(cell) for cell in row] for row in rows if "".join(row).strip("` ")]
    if not (rows := without_empty_columns(rows)):
        return []
    header, body = split_header(rows)
    if body and header == rows[0] and _has_name_column(body[0]) and not _has_name_column(header):
        header, body = split_header(body)  # The first row was a title.
    values = [name for name in header if NUMERIC_CELL.fullmatch(name) and not _YEAR.fullmatch(name)]
    if len(values) * 2 >= len(non_empty(header)):
        raise _NoHeader("has no row of column names; add one")
    header_rows = rows[: len(rows) - len(body)]
    body = [row for row in body if row not in header_rows]  # Printed lists repeat their header.
    key = _name_column(header, body)
    if body and not body[-1][0] and all(map(NUMERIC_CELL.fullmatch, non_empty(body[-1]))):
        body.pop()  # A row of totals with no label.
    for above, row in pairwise(body):  # A row with a blank name is a variant of the one above.
        if not row[key] and row[0] in ("", above[0]) and len(non_empty(row)) > 1:
            row[key] = above[key] if len(non_empty(above)) > 1 else ""
    sections = [_record_section(header, row, key, group) for group, row in with_sections(body, key)]
    return [section for section in sections if section.text]


def _has_name_column(row: Row) -> bool:
    return any(map(_NAME_HEADER.fullmatch, row))


def _name_column(header: Row, body: list[Row]) -> int:
    """The column that names each row: one called "name" or the like, or the first with text."""
    first = next((row for row in body if len(non_empty(row)) > 1), [])
    named = [column for column, name in enumerate(header) if _NAME_HEADER.fullmatch(name)]
    with_text = [
        column for column, cell in enumerate(first) if cell and not NUMERIC_CELL.fullmatch(cell)
    ]
    return [*named, *with_text, 0][0]


def _record_section(header: Row, row: Row, key: int, group: str) -> Section:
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
    # A row with no name, such as a total, is named by its first cell.
    name = texts[key] or "".join(non_empty(texts)[:1])
    anchor = f"<{links[0]}>" if links else ""  # `link_to` takes an anchor in <> as a whole link.
    return Section(non_empty([group, name[:300]]), anchor, "\n".join(lines))
