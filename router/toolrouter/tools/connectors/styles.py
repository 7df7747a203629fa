"""How OpenAPI's `style` and `explode` write a list or an object into an address."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import orjson

_BETWEEN = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}
_BEFORE = {"label": ".", "matrix": ";"}


@dataclass(frozen=True)
class Style:
    name: str = "form"  # Or `json`, for a parameter that has `content` in place of a schema.
    explode: bool = True

    def in_query(self, key: str, value: Any) -> str:
        key = escaped(key)
        if self.name == "deepObject" and isinstance(value, dict):
            return "&".join(f"{key}%5B{escaped(k)}%5D={escaped(v)}" for k, v in value.items())
        if self.name == "json":
            return f"{key}={escaped(orjson.dumps(value).decode())}"
        items = self._items(value, escaped)
        if not self.explode:
            return f"{key}={_BETWEEN.get(self.name, ',').join(items)}"
        return "&".join(items if isinstance(value, dict) else (f"{key}={each}" for each in items))

    def in_path(self, key: str, value: Any, escape: Callable[[str], str]) -> str:
        items = self._items(value, lambda each: escape(as_text(each)))
        before = _BEFORE.get(self.name, "")
        if self.name == "matrix" and not (self.explode and isinstance(value, dict)):
            before += f"{escaped(key)}="
        return before + (before if before and self.explode else ",").join(items)

    def _items(self, value: Any, escape: Callable[[Any], str]) -> list[str]:
        if isinstance(value, dict):
            joint = "=" if self.explode else ","
            return [f"{escape(k)}{joint}{escape(v)}" for k, v in value.items()]
        return [escape(each) for each in (value if isinstance(value, list) else [value])]


SIMPLE = Style("simple", explode=False)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def escaped(value: Any) -> str:
    return quote(as_text(value), "")
