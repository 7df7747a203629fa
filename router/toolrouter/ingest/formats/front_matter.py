"""Parsing front matter in YAML, TOML or JSON, and deciding whether it keeps a page private."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from itertools import islice
from typing import Any

import yaml

from toolrouter.ingest.formats.dates import iso_date, past_or_future
from toolrouter.ingest.formats.dom import one_line
from toolrouter.ingest.outcomes import Document

FrontMatter = dict[str, str]  # Flattened, with lower-case keys such as `search.exclude`.

_TOML_FENCE, _JSON_FENCE = re.compile(r"(?m)^\+\+\+[ \t]*$"), re.compile(r"(?m)^[{}]$")
_YAML_FENCE = re.compile(r"(?m)^(?:---(?:yaml|toml|js|json)?|\.\.\.)[ \t]*$")
# A `key: value` or `key = value` line, as any of the formats may write it.
_KEY = re.compile(r"""(?m)^(?:[ \t]*["']|:|\{ *["']?)?([\w.-]+)["']?[ \t]*[:=][ \t]*(.*)$""")
_UNFENCED = re.compile(r"(?:[\w-]+:.*\n(?: {4}.*\n)*)+")  # `Key: value` lines, as in Pelican.
# A reStructuredText field list, after an optional title.
_FIELDS = re.compile(r"(\s*(?:(?:.+\n){2,3}\n*)??)((?::[\w-]+:(?: .*)?\n)+)")
_MAX_LENGTH, _MAX_KEYS = 65_536, 5000
_PUBLISH_DATE_KEY = re.compile(
    r"date(?:\.created)?|published|pub(?:lish|lished)?_?(?:date|datetime|at)"
)
_UNLISTED_STATUSES = ("hidden", "private", "unlisted", "skip")
_NOINDEX = re.compile(r"(?i)\bnoindex\b")
_EXPIRY_DATE_KEY = re.compile(r"(?:expiry|unpublish)_?date")


def split(text: str) -> tuple[FrontMatter, str]:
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
    # Invalid YAML, such as a title with a colon, is read line by line so that `draft` still counts.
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


def split_fields(text: str) -> tuple[FrontMatter, str]:
    """Like `split`, for the field list before or just below a reStructuredText title."""
    found = _FIELDS.match(text)
    return (_parse_lines(found[2]), found[1] + text[found.end() :]) if found else ({}, text)


def _parse_lines(head: str) -> FrontMatter:
    return flatten({key: value.split(" #")[0].strip(" \"',") for key, value in _KEY.findall(head)})


def flatten(values: Any) -> FrontMatter:
    return dict(islice(_leaves(values, ""), _MAX_KEYS))  # YAML aliases can expand without bound.


def _leaves(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if value and isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            # `<<` is YAML's merge key.
            yield from _leaves(inner, key if name == "<<" else f"{key}.{name}")
    else:
        text = "" if isinstance(value, dict | list) else str(value)
        yield key[1:].lower(), one_line(text.encode(errors="replace").decode())


def nested(matter: FrontMatter, key: str) -> FrontMatter:
    """The values nested under one key."""
    start = f"{key}."
    return {name[len(start) :]: value for name, value in matter.items() if name.startswith(start)}


def is_on(matter: FrontMatter, *keys: str) -> bool:
    return any(matter.get(key, "").lower() in ("true", "yes", "on", "1") for key in keys)


def is_off(matter: FrontMatter, *keys: str) -> bool:
    return any(matter.get(key, "").lower() in ("false", "no", "off", "0") for key in keys)


def first_value(matter: FrontMatter, *keys: str) -> str:
    return next(filter(None, map(matter.get, keys)), "")


def stated_date(matter: FrontMatter) -> str:
    return first_value(matter, "date", "date.created", "pubdate", "publishdate")


def hero_markdown(matter: FrontMatter) -> str:
    """The text of a VitePress or Starlight home page, which is written in its front matter."""
    blocks = [f"# {name}"] if (name := first_value(matter, "hero.name", "hero.title")) else []
    blocks += [matter.get(key, "") for key in ("hero.text", "hero.tagline")]
    for key, title in nested(matter, "features").items():
        if key.endswith(".title"):
            details = matter.get(f"features.{key.removesuffix('title')}details", "")
            blocks.append(f'<div data-entry="{escape(title)}">\n\n{details}\n\n</div>')
    return "".join(f"{block}\n\n" for block in blocks if block)


def apply(matter: FrontMatter, document: Document) -> Document:
    """Override the document's title, date, language and description with the front matter's."""
    short_title = first_value(matter, "sidebar_label", "linktitle")
    document.title = matter.get("title") or document.title or short_title
    document.date = iso_date(stated_date(matter)) or document.date
    document.language = first_value(matter, "lang", "language") or document.language
    document.description = matter.get("description") or document.description
    return document


def unpublished_reason(matter: FrontMatter, ignored_rules: frozenset[str] = frozenset()) -> str:
    """Why a page with this front matter is not public, or an empty string if it is."""
    for rule, reason in _matching_rules(matter):
        if rule not in ignored_rules:
            return f"{reason}; its front matter, or what it inherits, says so"
    return ""


def _matching_rules(matter: FrontMatter) -> Iterator[tuple[str, str]]:
    """Yield the name of each rule that keeps the page private, with its reason."""
    status = first_value(matter, "status", "visibility").lower()
    hugo_render = first_value(matter, "build.render", "_build.render").lower()
    is_not_built = is_on(matter, "headless") or hugo_render in ("never", "link", "false")
    is_unsearched = is_on(matter, "search.exclude", "search_exclude", "exclude_search")
    is_unsearched |= is_off(matter, "search", "pagefind", "in_search_index")
    if is_on(matter, "draft") or matter.get("status", "").lower() == "draft":
        yield "draft", "is a draft"
    if False in _past_or_future(matter, _PUBLISH_DATE_KEY):
        yield "future", "is dated in the future, and appears on its day"
    if True in _past_or_future(matter, _EXPIRY_DATE_KEY):
        yield "expired", "has expired"
    if is_not_built or is_off(matter, "published", "publish", "permalink", "render"):
        yield "unpublished", "is not published"
    if matter.get("password") or nested(matter, "password"):
        yield "password", "has a password"
    if is_on(matter, "unlisted", "private", "hidden") or status in _UNLISTED_STATUSES:
        yield "unlisted", "is unlisted"
    if _has_noindex(matter):
        yield "noindex", "is marked noindex"
    if is_unsearched or "nosearch" in matter:
        yield "unsearched", "is kept out of search"


def _past_or_future(matter: FrontMatter, keys: re.Pattern[str]) -> set[bool]:
    """Has True if a date under these keys may be past, and False if one may be in the future."""
    values = [value for key, value in matter.items() if keys.fullmatch(key)]
    return {reading for value in values for reading in past_or_future(value)}


def _has_noindex(matter: FrontMatter) -> bool:
    robots = matter.get("robots", "")
    # VitePress and Starlight list whole tags under `head`.
    text = " ".join([robots, *nested(matter, "robots").values(), *nested(matter, "head").values()])
    return robots.lower() == "none" or is_on(matter, "noindex") or bool(_NOINDEX.search(text))
