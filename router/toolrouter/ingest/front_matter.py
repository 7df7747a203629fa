"""The YAML, TOML or JSON at the top of a site generator's source file."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from itertools import islice
from typing import Any

import yaml
from frontmatter.default_handlers import JSONHandler, YAMLHandler

from toolrouter.ingest.dates import iso_date
from toolrouter.ingest.outcomes import Document
from toolrouter.ingest.outline import one_line

Matter = dict[str, str]  # Keys are in lower case, and nested ones are joined: `search.exclude`.

_TOML = YAMLHandler(re.compile(r"(?m)^\+\+\+[ \t]*$"))  # Only its splitting is used.
_HANDLERS = (
    YAMLHandler(re.compile(r"(?m)^(?:---(?:yaml|toml|js|json)?|\.\.\.)[ \t]*$")),
    _TOML,
    JSONHandler(),
)
_KEY = re.compile(r"""(?m)^(?:[ \t]*["']|:|\{ *["']?)?([\w.-]+)["']?[ \t]*[:=][ \t]*(.*)$""")
_UNFENCED = re.compile(r"(?:[\w-]+:.*\n(?: {4}.*\n)*)+")  # As Pelican and MkDocs allow.
_FIELDS = re.compile(r"(\s*(?:(?:.+\n){2,3}\n*)??)((?::[\w-]+:(?: .*)?\n)+)")
_LONGEST, _MOST_KEYS = 65_536, 5000


def split(text: str) -> tuple[Matter, str]:
    """The values, and the text below them."""
    head, body, is_toml = _parts(text.lstrip())
    flush = re.sub(r"(?m)^[ \t]+", "", head)
    if len(head) > _LONGEST or (head.strip() and not _KEY.search(flush)) or not (head or body):
        return {}, text  # At most a rule across the page.
    with suppress(ValueError, yaml.YAMLError, RecursionError):
        values = tomllib.loads(head) if is_toml else yaml.load(head, yaml.BaseLoader)
        if isinstance(values, dict):
            return flatten(values), body
    # A colon in an unquoted title is common, and must not publish a draft.
    return by_line(flush) | by_line(head), body


def _parts(text: str) -> tuple[str, str, bool]:
    for handler in _HANDLERS:
        if handler.detect(text):
            try:
                return *handler.split(text), handler is _TOML
            except ValueError:  # It never closes.
                break
    found = _UNFENCED.match(text)
    if found and by_line(found[0]).keys() & {"title", "status"}:
        return found[0], text[found.end() :], False
    return "", "", False


def split_fields(text: str) -> tuple[Matter, str]:
    """reStructuredText has them as a field list, before or just below its title."""
    found = _FIELDS.match(text)
    return (by_line(found[2]), found[1] + text[found.end() :]) if found else ({}, text)


def by_line(head: str) -> Matter:
    return flatten({key: value.split(" #")[0].strip(" \"',") for key, value in _KEY.findall(head)})


def flatten(values: Any) -> Matter:
    return dict(islice(_leaves(values, ""), _MOST_KEYS))  # YAML's aliases can multiply endlessly.


def _leaves(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if value and isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, key if name == "<<" else f"{key}.{name}")  # YAML's merge.
    else:
        text = "" if isinstance(value, dict | list) else str(value)
        yield key[1:].lower(), one_line(text.encode(errors="replace").decode())


def below(matter: Matter, key: str) -> Matter:
    """The values nested under one key."""
    start = f"{key}."
    return {name[len(start) :]: value for name, value in matter.items() if name.startswith(start)}


def is_on(matter: Matter, key: str) -> bool:
    return matter.get(key, "").lower() in ("true", "yes", "on", "1")


def is_off(matter: Matter, key: str) -> bool:
    return matter.get(key, "").lower() in ("false", "no", "off", "0")


def first(matter: Matter, *keys: str) -> str:
    return next(filter(None, map(matter.get, keys)), "")


def stated_date(matter: Matter) -> str:
    return first(matter, "date", "date.created", "pubdate", "publishdate")


def hero(matter: Matter) -> str:
    """A home page that is all front matter, as VitePress and Starlight have it, in Markdown."""
    blocks = [f"# {name}"] if (name := first(matter, "hero.name", "hero.title")) else []
    blocks += [matter.get(key, "") for key in ("hero.text", "hero.tagline")]
    for key, title in below(matter, "features").items():
        if key.endswith(".title"):
            details = matter.get(f"features.{key.removesuffix('title')}details", "")
            blocks.append(f'<div data-entry="{escape(title)}">\n\n{details}\n\n</div>')
    return "".join(f"{block}\n\n" for block in blocks if block)


def apply(matter: Matter, document: Document) -> Document:
    document.title = (
        matter.get("title") or document.title or first(matter, "sidebar_label", "linktitle")
    )
    document.date = iso_date(stated_date(matter)) or document.date
    document.language = first(matter, "lang", "language") or document.language
    document.description = matter.get("description") or document.description
    return document
