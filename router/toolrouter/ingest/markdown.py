"""Markdown and MDX."""

import re
from collections import Counter
from collections.abc import Iterator
from unicodedata import normalize

import pyromark
from pyromark import Options

from toolrouter.ingest.dialects import plain_markdown
from toolrouter.ingest.hidden import remove_hidden
from toolrouter.ingest.labels import mark_labels
from toolrouter.ingest.outcomes import Document
from toolrouter.ingest.outline import ENTRY, Block, Heading, outline, parse_tree, read_blocks

_RENDERER = pyromark.Markdown(
    options=Options.ENABLE_TABLES | Options.ENABLE_FOOTNOTES | Options.ENABLE_DEFINITION_LIST
)
_COMPONENT = re.compile(r"<[A-Z][a-z][^<>]*/>")  # HTML would leave it open, around what follows.
_FOOTNOTE = re.compile(r'<sup class="footnote-[\w-]+">(?:<a [^<>]*>)?(\d+)(?:</a>)?</sup>')
_CUSTOM_ID = re.compile(r"\s*\{(?::? ?|/\* ?)#([^\s{}*]+)[^{}]*\}\s*$")


def read_markdown(body: str, title: str, mdx: bool, generator: str = "") -> Document:
    html = _COMPONENT.sub("", _RENDERER.html(plain_markdown(body, mdx)))
    return read_fragment(
        _FOOTNOTE.sub(r"[\1]", html.replace("</sup>\n<p>", "</sup> ")), title, generator
    )


def read_fragment(html: str, title: str, generator: str = "") -> Document:
    """HTML that is all content."""
    tree = parse_tree(f"<body>{html}")
    for heading in tree.css("h1, h2, h3, h4, h5, h6") if "{" in html else ():
        last = heading.last_child
        if last and last.is_text_node and (custom := _CUSTOM_ID.search(last.text()[-300:])):
            heading.attrs["id"] = custom[1]
            last.replace_with(last.text().removesuffix(custom[0]))
    assert tree.body is not None
    mark_labels(tree.body)
    if re.search("hid|none", html, re.I):
        remove_hidden(tree)
    links = [link.attributes["href"] or "" for link in tree.css("a[href]")]
    blocks = list(_with_slugs(read_blocks(tree.body), generator))
    return Document(*outline(blocks, title), links=links)


def _github(text: str) -> str:
    return re.sub(r"[^\w\- ]", "", text).replace(" ", "-")


def _ascii(text: str) -> str:
    return normalize("NFKD", text).encode("ascii", "ignore").decode()


def _python_markdown(text: str) -> str:
    return re.sub("-+", "-", _github(_ascii(text).strip()))


def _vitepress(text: str) -> str:
    bare = re.sub("[\u0300-\u036f]", "", normalize("NFKD", text))
    return re.sub(r"^(?=\d)", "_", re.sub(r"[ -/:-@\[-`{-~“”‘’]+", "-", bare).strip("-"))


def _docutils(text: str) -> str:
    return re.sub(r"^[-\d]+|-$", "", re.sub("[^a-z0-9]+", "-", _ascii(text)))


# How a heading's text becomes its anchor, and what comes before the number of a repeated one.
_SLUGS = {
    "MkDocs": (_python_markdown, "_"),
    "VitePress": (_vitepress, "-"),
    "Sphinx": (_docutils, ""),
}


def _with_slugs(blocks: list[Block], generator: str) -> Iterator[Block]:
    """A heading that names no anchor gets the one that its generator, or GitHub, would give it."""
    slug_of, joint = _SLUGS.get(generator, (_github, "-"))
    taken: Counter[str] = Counter({"": 1})
    for block in blocks:
        if isinstance(block, Heading) and block.level < ENTRY and not block.anchor:
            slug = slug_of(block.text.lower())
            repeated = f"{slug}{joint}{taken[slug]}" if joint else ""
            block = block._replace(anchor=repeated if taken[slug] else slug)
            taken[slug] += 1
        yield block
