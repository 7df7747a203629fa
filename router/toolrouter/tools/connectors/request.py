"""Building an HTTP request from a call's arguments, each escaped for where it goes."""

import os
import re
import string
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx
import orjson

from toolrouter.errors import ToolError
from toolrouter.events import Json, Visitor
from toolrouter.tools.connectors.declaration import PLACEHOLDER, map_strings, placeholders

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
_HEADER_SAFE = string.punctuation.replace("%", "")
_QUERY_DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}
_PATH_PREFIXES = {"label": ".", "matrix": ";"}

Escape = Callable[[Any], str]


@dataclass(frozen=True)
class Style:
    """OpenAPI's `style` and `explode`, which say how a list or an object is serialized."""

    name: str = "form"  # Also `json`, for a parameter that has `content` in place of a schema.
    explode: bool = True

    def in_query(self, key: str, value: Any) -> str:
        key = _escape_query(key)
        if self.name == "deepObject" and isinstance(value, dict):
            return "&".join(
                f"{key}%5B{_escape_query(name)}%5D={_escape_query(member)}"
                for name, member in value.items()
            )
        if self.name == "json":
            return f"{key}={_escape_query(orjson.dumps(value).decode())}"
        items = self._items(value, _escape_query)
        if not self.explode:
            return f"{key}={_QUERY_DELIMITERS.get(self.name, ',').join(items)}"
        return "&".join(items if isinstance(value, dict) else (f"{key}={item}" for item in items))

    def in_path(self, key: str, value: Any, escape: Escape) -> str:
        prefix = _PATH_PREFIXES.get(self.name, "")
        if self.name == "matrix" and not (self.explode and isinstance(value, dict)):
            prefix += f"{_escape_query(key)}="
        separator = prefix if prefix and self.explode else ","
        return prefix + separator.join(self._items(value, escape))

    def _items(self, value: Any, escape: Escape) -> list[str]:
        if isinstance(value, dict):
            separator = "=" if self.explode else ","
            return [escape(name) + separator + escape(member) for name, member in value.items()]
        return [escape(item) for item in (value if isinstance(value, list) else [value])]


_SIMPLE = Style("simple", explode=False)


@dataclass
class Endpoint:
    """A request template. Environment variables are already expanded in `url` and `headers`."""

    method: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    # Where each argument goes that fills no placeholder: "query", "header" or "body".
    locations: dict[str, str] = field(default_factory=dict)
    fixed: Json = field(default_factory=dict, repr=False)  # Set by the owner, hidden from models.
    defaults: Json = field(default_factory=dict)
    styles: dict[str, Style] = field(default_factory=dict)
    content_type: str = JSON
    requires_body: bool = False

    @property
    def placeholders(self) -> list[str]:
        return placeholders([self.url, self.headers, self.fixed])

    def request(self, args: Json, visitor: Visitor | None) -> httpx.Request:
        values = self.defaults | args
        if visitor:
            values |= {f"visitor.{name}": claim for name, claim in visitor.claims.items()}
            values["visitor.id"] = visitor.id
        values |= map_strings(self.fixed, lambda template: _fill_fixed(template, values))

        url = self._url(values)
        headers = httpx.Headers({"Accept": JSON})
        for name, value in self._located_in("header", values).items():
            headers[name] = _SIMPLE.in_path(name, value, _escape_header)
        body, content = self._located_in("body", values), None
        if body or self.requires_body:
            is_form = self.content_type == FORM
            content = self._urlencode(body).encode() if is_form else orjson.dumps(body)
            headers["Content-Type"] = self.content_type
        for name, template in self.headers.items():
            headers[name] = _fill(template, values, _escape_header)
        return httpx.Request(self.method, url, headers=headers, content=content)

    def _url(self, values: Json) -> str:
        path, _, query = self.url.partition("#")[0].partition("?")
        from_template = _fill(query, values, _escape_query)
        from_arguments = self._urlencode(self._located_in("query", values))
        query = "&".join(filter(None, [from_template, from_arguments]))
        path = _fill(path, values, _escape_path, self.styles)
        return f"{path}?{query}" if query else path

    def _located_in(self, location: str, values: Json) -> Json:
        return {
            name: values[name]
            for name in self.locations
            if self.locations[name] == location and values.get(name) is not None
        }

    def _urlencode(self, values: Json) -> str:
        pairs = []
        for name, value in values.items():
            default_style = Style("json" if isinstance(value, dict) else "form")
            pairs.append(self.styles.get(name, default_style).in_query(name, value))
        return "&".join(filter(None, pairs))


def as_text(value: Any) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _required(name: str, values: Json) -> Any:
    if values.get(name) in (None, "", [], {}):
        raise ToolError(f"This needs `{name}`, which is missing.")
    return values[name]


def _fill(
    template: str, values: Json, escape: Escape, styles: dict[str, Style] | None = None
) -> str:
    def fill(match: re.Match[str]) -> str:
        name = match["name"]
        if not name:
            return match[0]
        style = (styles or {}).get(name, _SIMPLE)
        return style.in_path(name, _required(name, values), escape)

    return PLACEHOLDER.sub(fill, template)


def _fill_fixed(template: str, values: Json) -> Any:
    """Fill in a `fixed` argument. One that is a single placeholder keeps its value's type."""

    def value_of(match: re.Match[str]) -> Any:
        if match["variable"]:
            return os.environ[match["variable"]].strip()
        return _required(match["name"], values)

    if whole := PLACEHOLDER.fullmatch(template):
        return value_of(whole)
    return PLACEHOLDER.sub(lambda match: as_text(value_of(match)), template)


def _escape_query(value: Any) -> str:
    return quote(as_text(value), "")


def _escape_path(value: Any) -> str:
    # Escaping alone would allow path traversal: many servers decode %2F and %2E before routing.
    if re.search(r"[/\\\x00-\x1f]|^[.\s]*(;|$)", as_text(value)):
        raise ToolError("Bad arguments. A value in the address cannot hold a slash or only dots.")
    return _escape_query(value)


def _escape_header(value: Any) -> str:
    return quote(as_text(value), _HEADER_SAFE)
