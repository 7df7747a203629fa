"""Markdown and MDX."""

import re
from collections import Counter
from collections.abc import Iterator

import pyromark
from pyromark import Options

from toolrouter.ingest.dialects import plain_markdown
from toolrouter.ingest.hidden import remove_hidden
from toolrouter.ingest.labels import mark_labels
from toolrouter.ingest.outcomes import Document
from toolrouter.ingest.outline import ENTRY, Block, Heading, outline, parse_tree, read_blocks

_RENDERER = pyromark.Markdown(
    options=Options.ENABLE_TABLES | Options.ENABLE_FOOTNOTES | Options.ENABLE_GFM
)
_CUSTOM_ID = re.compile(r"\s*\{(?::? ?|/\* ?)#([^\s{}*]+)[^{}]*\}\s*$")


def read_markdown(body: str, title: str, mdx: bool) -> Document:
    tree = parse_tree("<body>" + _RENDERER.html(plain_markdown(body, mdx)))
    for heading in tree.css("h1, h2, h3, h4, h5, h6") if "{" in body else ():
        last = heading.last_child
        if last and last.is_text_node and (custom := _CUSTOM_ID.search(last.text()[-300:])):
            heading.attrs["id"] = custom[1]
            last.replace_with(last.text().removesuffix(custom[0]))
    assert tree.body is not None
    mark_labels(tree.body)
    if "<" in body:
        remove_hidden(tree)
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
