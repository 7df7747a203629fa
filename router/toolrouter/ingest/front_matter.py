"""The YAML, TOML or JSON at the top of a site generator's source file."""

import re
import tomllib
from typing import Any

import yaml

from toolrouter.ingest.dates import iso_date
from toolrouter.ingest.outcomes import Document
from toolrouter.ingest.outline import one_line

_BLOCK = re.compile(r"(?ms)\s*(---|\+\+\+)[ \t]*\n(.{0,65536}?)^(?:\1|\.\.\.)[ \t]*$")
_JSON = re.compile(r'(?ms)\s*()(\{[ \t]*\n\s*".{0,65536}?^\})[ \t]*$')  # Which is also YAML.
_KEY = re.compile(r"""(?m)^(?:[ \t]*["'])?([\w-]+)["']?[ \t]*[:=][ \t]*(.*)$""")


def split(text: str) -> tuple[dict[str, str], str]:
    """The plain values by lower-case key, and the text below them."""
    found = _BLOCK.match(text) or _JSON.match(text)
    if not found or (found[2].strip() and not _KEY.search(found[2])):
        return {}, text  # Just a rule across the page.
    values: Any
    try:
        is_toml = found[1] == "+++"
        values = tomllib.loads(found[2]) if is_toml else yaml.load(found[2], yaml.BaseLoader)
    except (ValueError, yaml.YAMLError):
        values = None
    if not isinstance(values, dict):
        # A colon in an unquoted title is common, and must not publish a draft.
        values = {key: v.split(" #")[0].strip(" \"',") for key, v in _KEY.findall(found[2])}
    facts = {
        key.lower(): one_line(str(value).encode(errors="replace").decode())
        for key, value in values.items()
        if not isinstance(value, dict | list)
    }
    return facts, text[found.end() :]


def apply(facts: dict[str, str], document: Document) -> Document:
    stated = facts.get("date") or facts.get("pubdate") or facts.get("publishdate")
    document.title = facts.get("title") or document.title
    document.date = iso_date(stated) or document.date
    document.language = facts.get("lang") or facts.get("language") or document.language
    document.description = facts.get("description") or document.description
    document.slug = facts.get("slug", "")
    document.permalink = facts.get("permalink") or facts.get("url", "")
    is_draft = facts.get("draft", "").lower() in ("true", "yes")
    if is_draft or facts.get("published", "").lower() in ("false", "no"):
        document.unlisted = "is not published"
    return document
