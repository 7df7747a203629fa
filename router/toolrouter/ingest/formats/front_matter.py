"""The YAML, TOML or JSON at the top of a source file, and whether it keeps the page private."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from itertools import islice
from typing import Any

import yaml

from toolrouter.ingest.formats.dates import has_come, iso_date
from toolrouter.ingest.formats.dom import one_line
from toolrouter.ingest.outcomes import Document

Matter = dict[str, str]  # Keys are in lower case, and nested ones are joined: `search.exclude`.

_TOML_FENCE, _JSON_FENCE = re.compile(r"(?m)^\+\+\+[ \t]*$"), re.compile(r"(?m)^[{}]$")
_YAML_FENCE = re.compile(r"(?m)^(?:---(?:yaml|toml|js|json)?|\.\.\.)[ \t]*$")
_KEY = re.compile(r"""(?m)^(?:[ \t]*["']|:|\{ *["']?)?([\w.-]+)["']?[ \t]*[:=][ \t]*(.*)$""")
_UNFENCED = re.compile(r"(?:[\w-]+:.*\n(?: {4}.*\n)*)+")  # As Pelican and MkDocs allow.
_FIELDS = re.compile(r"(\s*(?:(?:.+\n){2,3}\n*)??)((?::[\w-]+:(?: .*)?\n)+)")
_MAX_LENGTH, _MAX_KEYS = 65_536, 5000
_PUBLISH_DATE_KEY = re.compile(
    r"date(?:\.created)?|published|pub(?:lish|lished)?_?(?:date|datetime|at)"
)
_NOINDEX = re.compile(r"(?i)\bnoindex\b")
_REASONS = {
    "draft": "is a draft",
    "future": "is dated in the future, and appears on its day",
    "expired": "has expired",
    "unpublished": "is not published",
    "password": "has a password",
    "unlisted": "is unlisted",
    "noindex": "is marked noindex",
    "unsearched": "is kept out of search",
}
_EXPIRY_DATE_KEY = re.compile(r"(?:expiry|unpublish)_?date")


def split(text: str) -> tuple[Matter, str]:
    """Return a file's front matter, and the text below it."""
    head, body = _split_text(text.lstrip())
    unindented = re.sub(r"(?m)^[ \t]+", "", head)
    is_horizontal_rule = head.strip() and not _KEY.search(unindented)
    if is_horizontal_rule or len(head) > _MAX_LENGTH or not (head or body):
        return {}, text
    with suppress(ValueError, yaml.YAMLError, RecursionError):
        is_toml = _TOML_FENCE.match(text.lstrip())
        values = tomllib.loads(head) if is_toml else yaml.load(head, yaml.BaseLoader)
        if isinstance(values, dict):
            return flatten(values), body
    # A colon in an unquoted title is common, and must not publish a draft.
    return _parse_lines(unindented) | _parse_lines(head), body


def _split_text(text: str) -> tuple[str, str]:
    for fence in (_YAML_FENCE, _TOML_FENCE, _JSON_FENCE):
        if fence.match(text) and len(parts := fence.split(text, 2)) == 3:
            _, head, body = parts
            return (f"{{{head}}}" if fence is _JSON_FENCE else head), body
    found = _UNFENCED.match(text)
    if found and _parse_lines(found[0]).keys() & {"title", "status"}:
        return found[0], text[found.end() :]
    return "", ""


def split_fields(text: str) -> tuple[Matter, str]:
    """Like `split`, for the field list before or just below a reStructuredText title."""
    found = _FIELDS.match(text)
    return (_parse_lines(found[2]), found[1] + text[found.end() :]) if found else ({}, text)


def _parse_lines(head: str) -> Matter:
    return flatten({key: value.split(" #")[0].strip(" \"',") for key, value in _KEY.findall(head)})


def flatten(values: Any) -> Matter:
    return dict(islice(_leaves(values, ""), _MAX_KEYS))  # YAML's aliases can multiply endlessly.


def _leaves(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if value and isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, key if name == "<<" else f"{key}.{name}")  # YAML's merge.
    else:
        text = "" if isinstance(value, dict | list) else str(value)
        yield key[1:].lower(), one_line(text.encode(errors="replace").decode())


def nested(matter: Matter, key: str) -> Matter:
    """The values nested under one key."""
    start = f"{key}."
    return {name[len(start) :]: value for name, value in matter.items() if name.startswith(start)}


def is_on(matter: Matter, *keys: str) -> bool:
    return any(matter.get(key, "").lower() in ("true", "yes", "on", "1") for key in keys)


def is_off(matter: Matter, *keys: str) -> bool:
    return any(matter.get(key, "").lower() in ("false", "no", "off", "0") for key in keys)


def first(matter: Matter, *keys: str) -> str:
    return next(filter(None, map(matter.get, keys)), "")


def stated_date(matter: Matter) -> str:
    return first(matter, "date", "date.created", "pubdate", "publishdate")


def hero(matter: Matter) -> str:
    """A home page that is all front matter, as VitePress and Starlight have it, in Markdown."""
    blocks = [f"# {name}"] if (name := first(matter, "hero.name", "hero.title")) else []
    blocks += [matter.get(key, "") for key in ("hero.text", "hero.tagline")]
    for key, title in nested(matter, "features").items():
        if key.endswith(".title"):
            details = matter.get(f"features.{key.removesuffix('title')}details", "")
            blocks.append(f'<div data-entry="{escape(title)}">\n\n{details}\n\n</div>')
    return "".join(f"{block}\n\n" for block in blocks if block)


def apply(matter: Matter, document: Document) -> Document:
    short_title = first(matter, "sidebar_label", "linktitle")
    document.title = matter.get("title") or document.title or short_title
    document.date = iso_date(stated_date(matter)) or document.date
    document.language = first(matter, "lang", "language") or document.language
    document.description = matter.get("description") or document.description
    return document


def why_withheld(matter: Matter, waived: frozenset[str] = frozenset()) -> str:
    """Why a page with this front matter is not public, or nothing. `waived` rules do not apply."""
    if not matter:
        return ""
    applies = {
        "draft": is_on(matter, "draft") or matter.get("status", "").lower() == "draft",
        "future": False in _dates_have_come(matter, _PUBLISH_DATE_KEY),
        "expired": True in _dates_have_come(matter, _EXPIRY_DATE_KEY),
        "unpublished": is_off(matter, "published", "publish", "permalink", "render")
        or is_on(matter, "headless")
        or first(matter, "build.render", "_build.render").lower() in ("never", "link", "false"),
        "password": matter.get("password") or nested(matter, "password"),
        "unlisted": is_on(matter, "unlisted", "private", "hidden")
        or first(matter, "status", "visibility").lower()
        in ("hidden", "private", "unlisted", "skip"),
        "noindex": _has_noindex(matter),
        "unsearched": is_on(matter, "search.exclude", "search_exclude", "exclude_search")
        or is_off(matter, "search", "pagefind", "in_search_index")
        or "nosearch" in matter,
    }
    for rule, reason in _REASONS.items():
        if applies[rule] and rule not in waived:
            return f"{reason}; its front matter, or what it inherits, says so"
    return ""


def _dates_have_come(matter: Matter, keys: re.Pattern[str]) -> set[bool]:
    values = [value for key, value in matter.items() if keys.fullmatch(key)]
    return {reading for value in values for reading in has_come(value)}


def _has_noindex(matter: Matter) -> bool:
    robots = matter.get("robots", "")
    # VitePress and Starlight list whole tags under `head`.
    text = " ".join([robots, *nested(matter, "robots").values(), *nested(matter, "head").values()])
    return robots.lower() == "none" or is_on(matter, "noindex") or bool(_NOINDEX.search(text))
