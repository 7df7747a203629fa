"""Markdown and MDX."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from html import escape

import pyromark
from pyromark import Options

from toolrouter.ingest.outcomes import Document
from toolrouter.ingest.outline import ENTRY, Block, Heading, outline, parse_tree, read_blocks

_RENDERER = pyromark.Markdown(
    options=Options.ENABLE_TABLES | Options.ENABLE_FOOTNOTES | Options.ENABLE_GFM
)
_CODE = re.compile(r"(?ms)(^[ \t>]*(`{3,}|~{3,}).*?(?:^[ \t>]*\2|\Z)|`[^`\n]+`)")
_CUSTOM_ID = re.compile(r"\s*\{(?::? ?|/\* ?)#([^\s{}*]+)[^{}]*\}\s*$")
# Generators' own markup, which no visitor sees: shortcodes, Liquid tags, fences of notes.
_DIRECTIVES = re.compile(
    r"(?m)\{\{[<%][^\n{}]*\}\}|\{%[^\n{}]*%\}|^[ \t]*:{3,}[ \t]*\w*(?:\[([^\n]*)\])?|^\[TOC\]$"
)
_LISTING = re.compile(r"(?m)^\{(?:%-?|\{<) *(?:end|/ ?)?(?:highlight|codeblock)\b[^\n{}]*\}\}? *$")
_COMMENT = r"\{%-? *comment *-?%\}.*?(?:\{%-? *endcomment *-?%\}|\Z)"
_NOTE = re.compile(
    r'(?m)^(?:!!!|\?\?\?\+?|===) ([\w -]{0,60})(?:"(.*)")?[ \t]*\n((?:(?: {4}.*)?\n)+)'
)
_MDX = re.compile(
    r"(?m)^(?:import\s.*['\"{].*|export\s+(?:const|default|function)\b.*)(?:\n.+)*"
    r"|\{/\*(?! ?#)[^*]*\*/\}|</?[A-Z][\w.]*(?:\s(?:=>|[^<>])*)?/?>"
)
_COMPONENT = re.compile(r"(?m)^(<[A-Z].*>\n)((?:(?: .*)?\n)+)")
_LABEL = re.compile(r'\b(?:title|label|question)="([^"]*)"')


def read_markdown(body: str, title: str, mdx: bool) -> Document:
    tree = parse_tree("<body>" + _RENDERER.html(_without_directives(body + "\n", mdx)))
    for heading in tree.css("h1, h2, h3, h4, h5, h6") if "{" in body else ():
        last = heading.last_child
        if last and last.is_text_node and (custom := _CUSTOM_ID.search(last.text()[-300:])):
            heading.attrs["id"] = custom[1]
            last.replace_with(last.text().removesuffix(custom[0]))
    assert tree.body is not None
    return Document(*outline(list(_with_slugs(read_blocks(tree.body))), title))


def _with_slugs(blocks: list[Block]) -> Iterator[Block]:
    """A heading that names no anchor gets the one a site generator would give it."""
    taken: Counter[str] = Counter()
    for block in blocks:
        if isinstance(block, Heading) and block.level < ENTRY and not block.anchor:
            slug = re.sub(r"[^\w\- ]", "", block.text.lower()).replace(" ", "-")
            block = block._replace(anchor=f"{slug}-{taken[slug]}" if taken[slug] else slug)
            taken[slug] += 1
        yield block


def _without_directives(text: str, mdx: bool) -> str:
    if any(f"\n{mark}" in f"\n{text}" for mark in ("!!! ", "???", '=== "')):
        text = _NOTE.sub(lambda note: f"{note[2] or note[1]}\n\n{textwrap.dedent(note[3])}\n", text)
    if not mdx and not any(mark in text for mark in ("{{", "{%", ":::", "[TOC]")):
        return text
    for _ in range(4 if mdx else 0):  # Indentation within components shows nesting, not code.
        text = _COMPONENT.sub(lambda each: each[1] + textwrap.dedent(each[2]), text)
    # A comment may hold code, and code may show a comment. Whichever opens first counts.
    text = re.sub(f"{_CODE.pattern}|{_COMMENT}", _unless_comment, text)
    fences = len(_LISTING.findall(text))
    if fences and fences % 2 == 0:  # An unclosed fence would take the rest of the page.
        text = _in_prose(text, lambda prose: _LISTING.sub("```", prose))
    text = _in_prose(text, lambda prose: _DIRECTIVES.sub(r"\1", prose))
    return _in_prose(text, lambda prose: _MDX.sub(_label, prose)) if mdx else text


def _unless_comment(found: re.Match[str]) -> str:
    """A tag that never closes is being written about, since Liquid would refuse the page."""
    return found[1] or ("" if "endcomment" in found[0] else found[0])


def _in_prose(text: str, change: Callable[[str], str]) -> str:
    parts = _CODE.split(text)
    del parts[2::3]  # The fences, which the code beside them holds already.
    parts[::2] = map(change, parts[::2])
    return "".join(parts)


def _label(component: re.Match[str]) -> str:
    label = _LABEL.search(component[0]) if component[0].startswith("<") else None
    return f"\n\n{escape(label[1])}\n\n" if label else ""
