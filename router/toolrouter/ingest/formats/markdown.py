"""Reading Markdown and MDX, with each heading's anchor as its site generator makes it."""

import re
from collections import Counter
from collections.abc import Iterator
from unicodedata import normalize

import pyromark
from pyromark import Options
from selectolax.lexbor import LexborNode as Node

from toolrouter.ingest.formats.dialects import to_commonmark
from toolrouter.ingest.formats.dom import HEADINGS, parse_tree
from toolrouter.ingest.formats.hidden import remove_hidden
from toolrouter.ingest.formats.outline import (
    ENTRY_LEVEL,
    Block,
    Heading,
    read_blocks,
    split_sections,
)
from toolrouter.ingest.formats.visual import mark_labels
from toolrouter.ingest.outcomes import Document

_RENDERER = pyromark.Markdown(
    options=Options.ENABLE_TABLES | Options.ENABLE_FOOTNOTES | Options.ENABLE_DEFINITION_LIST
)
# An HTML parser would leave a self-closing component open, around all that follows.
_COMPONENT = re.compile(r"<[A-Z][a-z][^<>]*/>")
_FOOTNOTE = re.compile(r'<sup class="footnote-[\w-]+">(?:<a [^<>]*>)?(\d+)(?:</a>)?</sup>')
_CUSTOM_ID = re.compile(r"\s*\{(?::? ?|/\* ?)#([^\s{}*]+)[^{}]*\}\s*$")


def read_markdown(body: str, title: str, mdx: bool, generator: str = "") -> Document:
    html = _COMPONENT.sub("", _RENDERER.html(to_commonmark(body, mdx)))
    html = _FOOTNOTE.sub(r"[\1]", html.replace("</sup>\n<p>", "</sup> "))
    return read_fragment(html, title, generator)


def read_fragment(html: str, title: str, generator: str = "") -> Document:
    """Read HTML that is all content, with no menus or footer around it."""
    tree = parse_tree(f"<body>{html}")
    assert tree.body is not None
    if "{" in html:
        _apply_custom_ids(tree.body)
    mark_labels(tree.body)
    if re.search("hid|none", html, re.I):  # Most fragments hide nothing, which saves the pass.
        remove_hidden(tree)
    links = [link.attributes["href"] or "" for link in tree.css("a[href]")]
    blocks = list(_with_slugs(read_blocks(tree.body), generator))
    return Document(*split_sections(blocks, title), links=links)


def _apply_custom_ids(body: Node) -> None:
    """Turn a `{#id}` at the end of a heading's text into its id."""
    for heading in body.css(HEADINGS):
        last = heading.last_child
        if last and last.is_text_node and (custom := _CUSTOM_ID.search(last.text()[-300:])):
            heading.attrs["id"] = custom[1]
            last.replace_with(last.text().removesuffix(custom[0]))


def _github_slug(text: str) -> str:
    return re.sub(r"[^\w\- ]", "", text).replace(" ", "-")


def _ascii(text: str) -> str:
    return normalize("NFKD", text).encode("ascii", "ignore").decode()


def _mkdocs_slug(text: str) -> str:
    return re.sub("-+", "-", _github_slug(_ascii(text).strip()))


def _vitepress_slug(text: str) -> str:
    bare = re.sub("[\u0300-\u036f]", "", normalize("NFKD", text))
    return re.sub(r"^(?=\d)", "_", re.sub(r"[ -/:-@\[-`{-~“”‘’]+", "-", bare).strip("-"))


def _docutils_slug(text: str) -> str:
    return re.sub(r"^[-\d]+|-$", "", re.sub("[^a-z0-9]+", "-", _ascii(text)))


# Each generator's slug function, and the separator before a repeated slug's number.
_SLUGS = {
    "MkDocs": (_mkdocs_slug, "_"),
    "VitePress": (_vitepress_slug, "-"),
    "Sphinx": (_docutils_slug, ""),
}


def _with_slugs(blocks: list[Block], generator: str) -> Iterator[Block]:
    """Give each heading without an anchor the one that its generator, or GitHub, would."""
    slug_of, separator = _SLUGS.get(generator, (_github_slug, "-"))
    taken: Counter[str] = Counter({"": 1})
    for block in blocks:
        if isinstance(block, Heading) and block.level < ENTRY_LEVEL and not block.anchor:
            slug = slug_of(block.text.lower())
            repeated = f"{slug}{separator}{taken[slug]}" if separator else ""
            block = block._replace(anchor=repeated if taken[slug] else slug)
            taken[slug] += 1
        yield block
