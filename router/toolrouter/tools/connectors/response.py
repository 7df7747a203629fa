"""Turning an API's JSON response into a tool's result, with only the fields the owner chose."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import httpx

from toolrouter.config.actions import Operation
from toolrouter.events import Json, Ref, Result
from toolrouter.question import Question
from toolrouter.tools.connectors.declaration import PLACEHOLDER, placeholders
from toolrouter.tools.connectors.request import as_text
from toolrouter.tools.truncation import truncate

_ALL_FIELDS = "*"
_MAX_ROWS_WITH_REFS = 1000  # More than fit in any result.

# The usual names of pagination fields, in lower case and without separators.
_PAGINATION_OBJECT = re.compile(r"meta|links|page|paging|pagination|pageinfo|responsemetadata")
_HAS_MORE = re.compile(r"has(more|next(page)?)|more")
_NEXT_PAGE = re.compile(r"(odata)?next(page|cursor|link|offset|token)(url|token)?")
_TOTAL_COUNT = re.compile(r"(odata|total)(count|elements|items|results|records)")
_PAGE_POSITION = {"page", "perpage", "pagesize", "limit", "offset", "previous", "currentpage"}
_TOTAL_HEADERS = ("x-total-count", "x-total", "x-wp-total")


def to_result(
    data: Any, response: httpx.Response, args: Json, options: Operation, question: Question
) -> Result:
    """One line, and its refs, for each row. A response that is not a list is one row."""
    selected = _select_rows(data, options)
    unfetched = _count_unfetched(selected, data, response, options)
    # A write with an empty response still has one row, so that its `text` is shown.
    is_empty = selected == [] or (selected is None and not options.writes)
    if is_empty and unfetched == 0:
        return Result("" if options.writes else question.say("api.empty"), final=True)
    rows = selected if isinstance(selected, list) else [selected]

    language = question.language
    localized = options.text.get(language) or options.text.get(language.partition("-")[0])
    template = localized or next(iter(options.text.values()), "")
    sentences = [_fill(template, row, args) for row in rows]
    # A row that lacks one of the template's values is shown as its fields instead.
    fields = options.fields or placeholders(template)
    lines = [text or _format_row(row, fields) for text, row in zip(sentences, rows, strict=True)]

    limit = question.result_chars
    result = truncate([line for line in lines if line], limit, question, unfetched=unfetched)
    shown_rows = [
        row
        for row, line in zip(rows[:_MAX_ROWS_WITH_REFS], lines, strict=False)
        if row is rows[0] or line in result.text
    ]
    result.refs = list(dict.fromkeys(_refs(shown_rows, args, options)))
    result.final = bool(localized) and all(sentences)
    return result


def get_path(data: Any, path: str) -> Any:
    """The value at a dotted path. In a list, a number is an index and a name maps over it."""
    for part in filter(None, path.split(".")):
        if isinstance(data, list) and part.isdecimal():
            data = data[int(part)] if int(part) < len(data) else None
        elif isinstance(data, list):
            data = [value for item in data if (value := get_path(item, part)) is not None]
        else:
            data = data.get(part) if isinstance(data, dict) else None
    return data


def has_path(data: Any, path: str) -> bool:
    """Whether the path exists. A null there counts, because Go writes an empty list as null."""
    if not path or data is None:
        return True
    parent_path, _, name = path.rpartition(".")
    parent = get_path(data, parent_path)
    return isinstance(parent, list) or (isinstance(parent, dict) and name in parent)


def format_json(value: Any) -> str:
    """JSON as `label: value` pairs, which cost a model fewer tokens and read well when quoted."""
    return "; ".join(_labelled_values(value, ""))


def _format_row(row: Any, fields: list[str]) -> str:
    if _ALL_FIELDS in fields:
        return format_json(row)
    return format_json({path: get_path(row, path) for path in fields})


def _labelled_values(value: Any, label: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _labelled_values(member, f"{label} {key.replace('.', ' ')}".strip())
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for item in value:
            yield from _labelled_values(item, label)
    elif value not in (None, "", []):
        yield f"{label}: {_format_value(value)}" if label else _format_value(value)


def _format_value(value: Any) -> str:
    return ", ".join(map(_format_value, value)) if isinstance(value, list) else as_text(value)


def _select_rows(data: Any, options: Operation) -> Any:
    """The part that `each` names. When all is shown, `{"orders": [...]}` gives the inner list."""
    shows_all = options.fields == [_ALL_FIELDS]
    is_unformatted = shows_all and not (options.each or options.text or options.refs)
    if is_unformatted and isinstance(data, dict) and len(data) == 1:
        (inner,) = data.values()
        is_rows = isinstance(inner, list) and all(isinstance(row, dict) for row in inner)
        if is_rows or inner is None:
            return inner
    return get_path(data, options.each)


def _refs(rows: list[Any], args: Json, options: Operation) -> Iterator[Ref]:
    for row in rows:
        for template in options.refs:
            title = _fill(template.title, row, args)
            url = _fill(template.url, row, args, is_url=True)
            if title and url.lower().startswith(("http://", "https://", "/")):
                yield Ref(title, url)


def _fill(template: str, row: Any, args: Json, is_url: bool = False) -> str:
    """Fill a template from the row, or else from the arguments. Empty if a value is missing."""
    # A URL that is a single placeholder is the API's own link, and is already escaped.
    needs_escaping = is_url and not PLACEHOLDER.fullmatch(template)
    texts = {}
    for name in placeholders(template):
        value = get_path(row, name)
        if value is None:
            value = args.get(name)
        if value is None:
            return ""
        texts[name] = quote(_format_value(value), "") if needs_escaping else _format_value(value)
    return PLACEHOLDER.sub(lambda match: texts.get(match["name"], match[0]), template)


def _count_unfetched(
    selected: Any, data: Any, response: httpx.Response, options: Operation
) -> int | None:
    """How many items further pages hold: 0 for none, and None for an unknown number."""
    count = _shown_list_length(selected, options)
    if options.writes or count is None:
        return 0
    fields = _pagination_fields(data)
    total = _total_count(fields, response)
    if total > count:
        return total - count
    return None if _has_next_page(fields, response) else 0


def _shown_list_length(selected: Any, options: Operation) -> int | None:
    """The length of the rows, or of the longest list that is shown of a single row."""
    if not isinstance(selected, dict):
        return len(selected) if isinstance(selected, list) else None
    paths = [*options.fields, *placeholders(options.text)]
    keys = selected if _ALL_FIELDS in paths else [path.split(".")[0] for path in paths]
    lengths = [len(selected[key]) for key in keys if isinstance(selected.get(key), list)]
    return max(lengths, default=None)


def _pagination_fields(data: Any) -> Json:
    """The top-level fields and those in objects such as `meta`, under normalized names."""
    fields: Json = {}
    for key, value in data.items() if isinstance(data, dict) else ():
        name = re.sub("[^a-z]", "", key.lower())
        fields[name] = value
        if _PAGINATION_OBJECT.fullmatch(name):
            fields |= _pagination_fields(value)
    return fields


def _total_count(fields: Json, response: httpx.Response) -> int:
    totals = [value for name, value in fields.items() if _TOTAL_COUNT.fullmatch(name)]
    if fields.keys() & _PAGE_POSITION:  # Without one of these, `total` may be a price.
        totals += [fields.get("total"), fields.get("count")]
    totals += [response.headers.get(name) for name in _TOTAL_HEADERS]
    numbers = [int(text) for text in map(str, totals) if re.fullmatch("[0-9]{1,15}", text)]
    return max(numbers, default=0)


def _has_next_page(fields: Json, response: httpx.Response) -> bool:
    for name, value in fields.items():
        if (_NEXT_PAGE.fullmatch(name) and value) or (_HAS_MORE.fullmatch(name) and value is True):
            return True
    # A bare `next` counts only if it is a link or a page number, and not "Monday".
    return "next" in response.links or bool(re.search(r"[/?]|^\d+$", str(fields.get("next"))))
