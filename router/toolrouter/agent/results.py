"""A tool's result as lines that a visitor can read."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson


def lines_of(text: str) -> list[str]:
    """The lines of a result. JSON gives one line for each record."""
    lines = _json_lines(text) or text.splitlines()
    return [line.strip() for line in lines if line.strip()]


def readable(text: str) -> str:
    """A tool may hand the model JSON, but a visitor gets its values as lines."""
    return "\n".join(_json_lines(text)) or text


def _json_lines(text: str) -> list[str]:
    with suppress(orjson.JSONDecodeError, RecursionError):
        if text.lstrip().startswith(("{", "[")):
            return list(_records(orjson.loads(text), ""))
    return []


def _records(value: Any, label: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _records(item, label)
    elif isinstance(value, dict):
        nested = {key: item for key, item in value.items() if isinstance(item, dict | list)}
        if fields := [f"{key}: {item}" for key, item in value.items() if key not in nested]:
            yield ", ".join(fields)
        for key, item in nested.items():
            lines = _records(item, key)
            yield from (f"{key} {line}" if isinstance(item, dict) else line for line in lines)
    else:
        yield f"{label}: {value}" if label else str(value)
