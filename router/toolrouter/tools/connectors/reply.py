"""An API's JSON as a tool's result: only the fields that the owner chose."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import httpx

from toolrouter.config.actions import Operation
from toolrouter.events import Json, Ref, Result
from toolrouter.question import Question
from toolrouter.tools.connectors.declared import PLACEHOLDER, placeholders
from toolrouter.tools.connectors.paging import beyond
from toolrouter.tools.connectors.styles import as_text
from toolrouter.tools.truncation import fit

ALL = "*"
_MOST_ROWS = 1000  # More than can ever be shown.


def result_of(
    data: Any, response: httpx.Response, args: Json, shape: Operation, question: Question
) -> Result:
    """A line and the refs for each row. A reply that is no list is one row."""
    own = shape.text.get(question.language) or shape.text.get(question.language.partition("-")[0])
    wording = own or next(iter(shape.text.values()), "")
    found = _rows(data, shape)
    more = _more(found, data, response, shape)
    if found in (None, []) and more == 0 and not (shape.writes and found is None):
        return Result("" if shape.writes else question.say("api.empty"), final=True)
    rows = found if isinstance(found, list) else [found]
    worded = [_fill(wording, row, args) for row in rows]
    # A reply that lacks what the sentence needs is not the reply that it was written for.
    names = shape.fields or placeholders(wording)
    lines = [text or line_of(row, names) for text, row in zip(worded, rows, strict=True)]
    result = fit([line for line in lines if line], question.result_chars, question, beyond=more)
    refs = (
        Ref(title, url)
        for row, line in zip(rows[:_MOST_ROWS], lines, strict=False)
        if row is rows[0] or line in result.text
        for link in shape.refs
        if (title := _fill(link.title, row, args))
        and (url := _fill(link.url, row, args, address=True))
        and url.lower().startswith(("http://", "https://", "/"))
    )
    result.refs = list(dict.fromkeys(refs))
    result.final = bool(own) and all(worded)
    return result


def holds(data: Any, path: str) -> bool:
    """Whether the reply has this path. A null there is an empty list, as Go writes one."""
    parent, _, last = path.rpartition(".")
    holder = pick(data, parent)
    return not path or data is None or isinstance(holder, list) or last in _keys(holder)


def _keys(value: Any) -> list[str]:
    return list(value) if isinstance(value, dict) else []


def _more(found: Any, data: Any, response: httpx.Response, shape: Operation) -> int | None:
    """What further pages hold. The list may be the reply, or a part of it that is shown."""
    names = [*shape.fields, *placeholders(shape.text)]
    shown = [
        key for key in _keys(found) if ALL in names or any(n.split(".")[0] == key for n in names)
    ]
    lists = [each for each in (found, *(found[key] for key in shown)) if isinstance(each, list)]
    if shape.writes or not lists:
        return 0
    return beyond(max(map(len, lists)), data, response)


def _rows(data: Any, shape: Operation) -> Any:
    rows = pick(data, shape.each)
    as_it_comes = shape.fields == [ALL] and not (shape.each or shape.text or shape.refs)
    if as_it_comes and isinstance(rows, dict) and len(rows) == 1:
        (only,) = rows.values()  # {"orders": [...]} is a list in a wrapper.
        if only is None or (isinstance(only, list) and all(isinstance(r, dict) for r in only)):
            return only
    return rows


def pick(data: Any, path: str) -> Any:
    """The value at a dotted path. A number indexes a list, and a name maps over it."""
    for part in filter(None, path.split(".")):
        if isinstance(data, list) and part.isdecimal():
            data = data[int(part)] if int(part) < len(data) else None
        elif isinstance(data, list):
            data = [found for item in data if (found := pick(item, part)) is not None]
        else:
            data = data.get(part) if isinstance(data, dict) else None
    return data


def line_of(row: Any, fields: list[str]) -> str:
    chosen = row if ALL in fields else {name: pick(row, name) for name in fields}
    return "; ".join(_facts(chosen, ""))


def _facts(value: Any, label: str) -> Iterator[str]:
    """`label: value` pairs, which cost a model fewer tokens than JSON, and read well quoted."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _facts(each, f"{label} {key.replace('.', ' ')}".strip())
    elif isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
        for each in value:
            yield from _facts(each, label)
    elif value not in (None, "", []):
        yield f"{label}: {_plain(value)}" if label else _plain(value)


def _plain(value: Any) -> str:
    return ", ".join(map(_plain, value)) if isinstance(value, list) else as_text(value)


def _fill(template: str, row: Any, args: Json, address: bool = False) -> str:
    """The template filled from the row, or else the arguments. Empty if a value is missing."""
    values = {
        name: args.get(name) if (found := pick(row, name)) is None else found
        for name in placeholders(template)
    }
    if None in values.values():
        return ""
    texts = {name: _plain(value) for name, value in values.items()}
    if address and not PLACEHOLDER.fullmatch(template):
        texts = {name: quote(text, "") for name, text in texts.items()}
    return PLACEHOLDER.sub(lambda match: texts.get(match["name"], match[0]), template)
