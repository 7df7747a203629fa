"""Markdown and MDX, with front matter."""

import re
import textwrap
import tomllib
from html import escape
from typing import Any

import pyromark
import yaml
from pyromark import Options

from toolrouter.ingest.dates import iso_date
from toolrouter.ingest.outcomes import Document, Unreadable
from toolrouter.ingest.outline import one_line, outline, parse_tree

_RENDERER = pyromark.Markdown(
    options=Options.ENABLE_TABLES | Options.ENABLE_FOOTNOTES | Options.ENABLE_GFM
)
_FRONT_MATTER = re.compile(r"(?s)\s*(---|\+\+\+)[ \t]*\n(.{0,65536}?)^(?:\1|\.\.\.)[ \t]*$", re.M)
_KEY = re.compile(r"(?m)^([\w-]+)[ \t]*[:=][ \t]*(.*)$")
_CODE = re.compile(r"(?ms)(^[ \t>]*(`{3,}|~{3,}).*?(?:^[ \t>]*\2|\Z)|`[^`\n]+`)")
_CUSTOM_ID = re.compile(r"\s*\{(?::? ?|/\* ?)#([^\s{}*]+)[^{}]*\}\s*$")
# Generators' own markup, which no visitor sees: shortcodes, Liquid tags, fences of notes.
_DIRECTIVES = re.compile(r"(?m)\{\{[<%][^\n{}]*\}\}|\{%[^\n{}]*%\}|^[ \t]*:{3,}[ \t]*\w*|^\[TOC\]$")
_NOTE = re.compile(r'(?m)^(?:!!!|\?\?\?\+?|===) ([\w -]*)(?:"(.*)")?[ \t]*\n((?:(?: {4}.*)?\n)+)')
_MDX = re.compile(
    r"(?m)^(?:import\s.*['\"{].*|export\s+(?:const|default|function)\b.*)(?:\n.+)*"
    r"|\{/\*(?! ?#)[^*]*\*/\}|</?[A-Z][\w.]*(?:\s(?:=>|[^<>])*)?/?>"
)
_LABEL = re.compile(r'\b(?:title|label|question)="([^"]*)"')


def read_markdown(text: str, mdx: bool = False) -> Document:
    facts, body = _front_matter(text)
    tree = parse_tree(_RENDERER.html(_without_directives(body + "\n", mdx)))
    for heading in tree.css("h1, h2, h3, h4, h5, h6") if "{" in body else ():
        last = heading.last_child
        if last and last.is_text_node and (custom := _CUSTOM_ID.search(last.text()[-300:])):
            heading.attrs["id"] = custom[1]
            last.replace_with(last.text().removesuffix(custom[0]))
    assert tree.body is not None
    title, sections = outline(tree.body, one_line(facts.get("title", "")), slugs=True)
    is_draft = facts.get("draft", "").lower() in ("true", "yes")
    is_draft |= facts.get("published", "").lower() in ("false", "no")
    return Document(
        title,
        sections,
        date=iso_date(facts.get("date") or facts.get("pubdate") or facts.get("publishdate")),
        language=facts.get("lang") or facts.get("language", ""),
        unlisted="is not published" if is_draft else "",
        slug=facts.get("slug", ""),
        permalink=facts.get("permalink") or facts.get("url", ""),
    )


def _front_matter(text: str) -> tuple[dict[str, str], str]:
    """The plain values by lower-case key, and the text below them."""
    found = _FRONT_MATTER.match(text)
    if not found or (found[2].strip() and not _KEY.search(found[2])):
        return {}, text  # Just a rule across the page.
    values: Any
    try:
        is_toml = found[1] == "+++"
        values = tomllib.loads(found[2]) if is_toml else yaml.load(found[2], yaml.BaseLoader)
    except (ValueError, yaml.YAMLError):
        # A colon in an unquoted title is common, and must not publish a draft.
        values = {key: v.split(" #")[0].strip(" \"'") for key, v in _KEY.findall(found[2])}
    if values and not isinstance(values, dict):
        raise Unreadable("has front matter that is not a list of `key: value` lines")
    plain = {k: v for k, v in (values or {}).items() if not isinstance(v, dict | list)}
    return {key.lower(): str(value) for key, value in plain.items()}, text[found.end() :]


def _without_directives(text: str, mdx: bool) -> str:
    if any(f"\n{mark}" in f"\n{text}" for mark in ("!!! ", "???", '=== "')):
        text = _NOTE.sub(lambda note: f"{note[2] or note[1]}\n\n{textwrap.dedent(note[3])}\n", text)
    if not mdx and not any(mark in text for mark in ("{{", "{%", ":::", "[TOC]")):
        return text
    parts = _CODE.split(text)
    del parts[2::3]  # The fences, which the code beside them holds already.
    for index in range(0, len(parts), 2):
        parts[index] = _DIRECTIVES.sub("", parts[index])
        if mdx:
            parts[index] = _MDX.sub(_label, parts[index])
    # In MDX, indentation only shows nesting in components, and never makes code.
    return "".join(parts)


def _label(component: re.Match[str]) -> str:
    label = _LABEL.search(component[0]) if component[0].startswith("<") else None
    return f"\n\n{escape(label[1])}\n\n" if label else ""
