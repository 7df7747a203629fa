"""A call's arguments as an HTTP request, each escaped for where it goes."""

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
from toolrouter.tools.connectors.declared import PLACEHOLDER, map_strings, placeholders
from toolrouter.tools.connectors.styles import SIMPLE, Style, as_text, escaped

JSON, FORM = "application/json", "application/x-www-form-urlencoded"
_HEADER_SAFE = string.punctuation.replace("%", "")


@dataclass
class Endpoint:
    """A request with gaps in it. Variables are already filled in `url` and `headers`."""

    method: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    places: dict[str, str]  # For each argument outside the templates: query, header or body.
    fixed: Json = field(repr=False)  # Arguments that the owner gives, and the model never sees.
    defaults: Json = field(default_factory=dict)
    styles: dict[str, Style] = field(default_factory=dict)
    media: str = JSON  # Of the body.
    has_body: bool = False

    @property
    def gaps(self) -> list[str]:
        return placeholders([self.url, self.headers, self.fixed])

    def request(self, args: Json, visitor: Visitor | None) -> httpx.Request:
        values = self.defaults | args
        if visitor:
            values |= {f"visitor.{name}": claim for name, claim in visitor.claims.items()}
            values["visitor.id"] = visitor.id
        values |= map_strings(self.fixed, lambda template: _fixed(template, values))

        def at(place: str) -> Json:
            names = (name for name, where in self.places.items() if where == place)
            return {name: values[name] for name in names if values.get(name) is not None}

        path, _, query = self.url.partition("#")[0].partition("?")
        query = "&".join(filter(None, (_fill(query, values, escaped), self._encoded(at("query")))))
        url = _fill(path, values, _segment, self.styles) + (f"?{query}" if query else "")
        headers = httpx.Headers({"Accept": "application/json"})
        headers.update({k: SIMPLE.in_path(k, v, _header) for k, v in at("header").items()})
        content = None
        if (body := at("body")) or self.has_body:
            content = self._encoded(body).encode() if self.media == FORM else orjson.dumps(body)
            headers["Content-Type"] = self.media
        headers.update({name: _fill(text, values, _header) for name, text in self.headers.items()})
        return httpx.Request(self.method, url, headers=headers, content=content)

    def _encoded(self, values: Json) -> str:
        def style(name: str) -> Style:
            return self.styles.get(name) or Style("json" if type(values[name]) is dict else "form")

        return "&".join(filter(None, (style(k).in_query(k, v) for k, v in values.items())))


def _value(name: str, values: Json) -> Any:
    if values.get(name) in (None, "", [], {}):
        raise ToolError(f"This needs `{name}`, which is missing.")
    return values[name]


def _fill(
    template: str, values: Json, escape: Callable[[str], str], styles: Json | None = None
) -> str:
    def filled(match: re.Match[str]) -> str:
        if not (name := match["name"]):
            return match[0]
        style: Style = (styles or {}).get(name, SIMPLE)
        return style.in_path(name, _value(name, values), escape)

    return PLACEHOLDER.sub(filled, template)


def _fixed(template: str, values: Json) -> Any:
    def value(match: re.Match[str]) -> Any:
        return os.environ[match[1]].strip() if match[1] else _value(match[2], values)

    if whole := PLACEHOLDER.fullmatch(template):  # It keeps its type.
        return value(whole)
    return PLACEHOLDER.sub(lambda match: as_text(value(match)), template)


def _segment(text: str) -> str:
    # Escaping is not enough: many servers decode %2F and %2E before they route.
    if re.search(r"[/\\\x00-\x1f]|^[.\s]*(;|$)", text):
        raise ToolError("Bad arguments. A value in the address cannot hold a slash or only dots.")
    return quote(text, "")


def _header(text: str) -> str:
    return quote(text, _HEADER_SAFE)
