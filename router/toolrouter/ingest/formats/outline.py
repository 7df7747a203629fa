"""Converting an HTML tree to blocks of plain Markdown, and grouping those into sections.

An *entry* is a tab, a collapsible answer or a defined term. Its label becomes a heading of level
`ENTRY_LEVEL` or more, which is deeper than h6, and an empty heading marks its end.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeGuard, TypeVar
from urllib.parse import quote

from selectolax.lexbor import LexborNode as Node

from toolrouter.ingest.formats.dom import (
    HEADINGS,
    LINE_BREAK,
    attribute,
    check_deadline,
    collapse_whitespace,
    is_question,
    one_line,
    remove,
    selector_outside,
)
from toolrouter.ingest.formats.grid import Row, non_empty, split_header, with_sections
from toolrouter.ingest.formats.visual import MONEY, rewrite_visual_cues
from toolrouter.ingest.outcomes import Unreadable
from toolrouter.language.text import words
from toolrouter.search.pages import Section

_LEVELS = {f"h{n}": n for n in range(1, 7)}
ENTRY_LEVEL = 7
_INLINE = frozenset(
    "a abbr b bdi bdo big cite code data del dfn em font i img ins kbd label mark nobr q ruby s "  # noqa: SIM905
    "samp small span strong sub sup time tt u var wbr".split()
)
_BLOCKS = {*_LEVELS, "p", "div", "ul", "ol", "dl", "table", "pre", "details"}
_NOT_TEXT = (
    "script, noscript, style, template, svg, iframe, object, canvas, video, audio, select, textarea"
)
_PERMALINKS = ".headerlink, .hash-link, .header-anchor, .viewcode-link, .mw-editsection"
_INLINE_CODE = selector_outside("code, span.literal", f"pre, code, dt, summary, {HEADINGS}")
_QUESTION_NAME = re.compile(r"(?i)question|faq|accordion|toggle")
_LANGUAGE = re.compile(r"(?:^| )(?:language-|lang-|highlight-(?:source-)?)([\w+#-]+)")
_NO_LANGUAGE = {"default", "none", "text", "txt", "plaintext", "fallback", "rouge"}
_LINK_START = re.compile(r"(?:\w+:)?//[^/?#]*|\w+:")  # Its host, or a scheme such as `tel:`.
_MAX_CELLS = 2_000_000
# The most characters of a merged cell that are copied into its other rows, and other columns.
_MAX_ROWSPAN_COPY, _MAX_COLSPAN_COPY = 200, 60


T = TypeVar("T")
_PRICE = re.compile(rf"(?:~~.*~~ )?(?:\w+ )?(?:{MONEY.pattern})(?: ?/ ?\w+| \w+ \w+| \w+)?")
_CURRENCY_OR_FULL_STOP = re.compile(r"[$€£¥￥₹元円.。]")
_MAX_LABEL_LENGTH = 60


class Heading(NamedTuple):
    level: int
    text: str  # Empty at the end of an entry, where the enclosing section resumes.
    anchor: str = ""


class LinkList(str):
    """A list of links to other pages. A section with nothing else is not indexed."""


class Label(str):
    """Text that introduces the block after it, such as a note's title or a term."""


Block = str | Heading


def read_blocks(root: Node) -> list[Block]:
    """Convert an element's content to headings and Markdown blocks. This modifies the tree."""
    rewrite_visual_cues(root)
    remove(root.css(f"{_NOT_TEXT}, rt, {_PERMALINKS}"))
    for line_break in root.css("br"):
        line_break.replace_with(LINE_BREAK)
    for line in root.css("pre div.ec-line"):  # Starlight's lines have no line breaks.
        line.insert_after("\n")
    for code in root.css(_INLINE_CODE):
        if (text := code.text(strip=True)) and "`" not in text and not _wraps_blocks(code):
            code.insert_before("`")
            code.insert_after("`")
    return _blocks(root)


def is_title(block: Block) -> TypeGuard[Heading]:
    return isinstance(block, Heading) and block.level == 1


def split_sections(blocks: list[Block], title: str = "") -> tuple[str, list[Section]]:
    """Return the title and the sections. With no title given, the first h1 is used."""
    first = next(filter(is_title, blocks), None)
    if first and title in ("", first.text):
        title, blocks[blocks.index(first)] = first.text, Heading(1, "")
    return title, list(_sections(blocks))


def _sections(blocks: list[Block]) -> Iterator[Section]:
    """Group the blocks under their headings, each section with its innermost anchor."""
    open_headings: list[Heading] = []
    texts: list[str] = []
    follows_heading = False
    for block in [*blocks, Heading(0, "")]:
        if isinstance(block, str):
            texts.append(block)
            follows_heading = False
            continue
        if follows_heading and block.level <= open_headings[-1].level:
            # A heading with no text below it, such as "Open daily", is kept as text.
            texts.append(open_headings[-1].text)
        if not all(isinstance(text, LinkList) for text in texts):
            anchors = [heading.anchor for heading in open_headings if heading.anchor] or [""]
            anchor = re.sub(r'[\s"<>`#]', lambda unsafe: quote(unsafe[0]), anchors[-1])
            yield Section([heading.text for heading in open_headings], anchor, "\n\n".join(texts))
        open_headings = [heading for heading in open_headings if heading.level < block.level]
        texts, follows_heading = [], bool(block.text)
        if block.text:
            open_headings.append(block)


def _blocks(parent: Node) -> list[Block]:
    return join_labels(_child_blocks(parent))


def _child_blocks(parent: Node) -> Iterator[Block]:
    check_deadline()
    inline_texts: list[str] = []
    for node in parent.iter(include_text=True):
        tag = node.tag or "-"
        if tag == "-text" or (tag in _INLINE and not _wraps_blocks(node)):
            inline_texts.append(node.text())
        elif tag[0] != "-":  # selectolax starts the tags of text and comments with a dash.
            if text := collapse_whitespace("".join(inline_texts)):
                yield text
            inline_texts = []
            yield from _element_blocks(node, tag)
    if text := collapse_whitespace("".join(inline_texts)):
        yield text


def _wraps_blocks(node: Node) -> bool:
    # A selector would be compiled again for each of a page's thousands of spans.
    check_deadline()
    return "data-label" in node.attrs or any(inner.tag in _BLOCKS for inner in node.traverse())


def _element_blocks(node: Node, tag: str) -> Iterable[Block]:
    """The blocks of one element: by its role if it has one, or else by its tag."""
    attributes = node.attributes
    if "data-entry" in attributes and (label := one_line(attributes["data-entry"] or "")):
        level = _entry_level(node) + 1
        return [Heading(level, label[:300]), *_blocks(node), Heading(level, "")]
    if "data-label" in attributes or (tag == "dt" and not node.id and not is_question(node)):
        text = one_line(node.text())
        return [Label(text)] if text else []
    if _is_entry_label(node, tag):
        return _heading(node, _entry_level(node))
    if tag in _LEVELS:
        return _heading(node, _LEVELS[tag])
    match tag:
        case "p":
            return _paragraph(node)
        case "pre":
            return _code_block(node)
        case "ul" | "ol" if not node.css_first(f"{HEADINGS}, summary, button"):
            return _list_block(node)
        case "table" if not node.css_first(f"{HEADINGS}, td table"):  # Not a layout table.
            return _table_blocks(node)
        case "dl" | "details":
            return _entry_group(node)
    return _blocks(node)


def _is_entry_label(node: Node, tag: str) -> bool:
    if tag in ("summary", "dt"):
        return True
    if tag == "button":
        return is_question(node) or "aria-expanded" in node.attrs
    is_named = tag in ("div", "p") and _QUESTION_NAME.search(attribute(node, "class"))
    if not is_named or any(child.tag not in _INLINE for child in node.iter()):
        return False
    return len(node.text(strip=True)) < 200 and is_question(node)


def _entry_group(node: Node) -> list[Block]:
    """The blocks of a `dl` or `details`. Short terms and values, such as hours, become a list."""
    blocks = _blocks(node)
    if any(isinstance(block, Heading) for block in blocks):
        return [*blocks, Heading(_entry_level(node) + 1, "")]
    lines = [block for block in blocks if isinstance(block, str) and "\n" not in block]
    if node.tag == "dl" and len(lines) == len(blocks) > 1 and all(map(_is_prose, lines)):
        return ["\n".join(f"- {line}" for line in lines)]
    return blocks


def _paragraph(node: Node) -> Iterable[Block]:
    """A paragraph's text. One that is just a question in bold starts an entry, as in an FAQ."""
    text = collapse_whitespace(node.text())
    bold = node.css_first("b, strong") if text.endswith(("?", "？")) else None
    if bold and len(text) < 200 and collapse_whitespace(bold.text()) == text:
        return _heading(node, _entry_level(node))
    return [text] if text else []


def _entry_level(node: Node) -> int:
    """The heading level for an entry, which is deeper for each entry around it."""
    level, parent = ENTRY_LEVEL, node.parent
    while parent and parent.is_element_node:
        level += parent.tag in ("details", "dl") or "data-entry" in parent.attrs
        parent = parent.parent
    return level


def _heading(node: Node, level: int) -> Iterator[Heading]:
    anchor = _find_anchor(node)
    remove([link for link in node.css("a") if link.text(strip=True) in ("#", "¶", "§", "🔗")])
    if text := one_line(node.text()):
        yield Heading(level, text[:300], anchor)


def _find_anchor(heading: Node) -> str:
    """A heading's anchor: its own id, one inside it, an empty one before it, or its parent's."""
    if inner := heading.css("[id], a[name]"):
        # The last, since XHTML's `<a id="x"/>` stays open and is copied into the next heading.
        return heading.id or _anchor_name(inner[-1])
    node = heading
    for _ in range(2):  # A heading is often wrapped in one or two elements.
        before = node.prev
        while before and not before.is_element_node and not before.text(strip=True):
            before = before.prev
        if before and before.text(strip=True):
            return ""
        if node.parent is None or node.parent.tag in ("body", "main"):
            return _anchor_within(before)
        node = node.parent
        if anchor := node.id or _anchor_within(before):
            return anchor
    return ""


def _anchor_within(node: Node | None) -> str:
    marker = node.css_first("a[id], a[name], span[id]") if node else None
    return _anchor_name(marker) if marker else ""


def _anchor_name(node: Node) -> str:
    return node.id or node.attributes.get("name") or ""


def _code_block(node: Node) -> Iterator[str]:
    if code := node.text().replace(LINE_BREAK, "\n").strip("\n").rstrip():
        fence = max(["``", *re.findall("`{3,}", code)], key=len) + "`"
        yield f"{fence}{_code_language(node)}\n{code}\n{fence}"


def _code_language(pre: Node) -> str:
    for node in (pre.css_first("code"), pre, pre.parent, pre.parent and pre.parent.parent):
        attributes = node.attributes if node else {}
        stated = attributes.get("data-lang") or attributes.get("data-language")
        if found := _LANGUAGE.search(f"lang-{stated}" if stated else attributes.get("class") or ""):
            return "" if found[1] in _NO_LANGUAGE else found[1].lower()
    return ""


def _flat_texts(node: Node) -> list[str]:
    """The blocks of a list item or a cell, with any heading turned into a label."""
    texts = (block if isinstance(block, str) else Label(block.text) for block in _blocks(node))
    return join_labels(filter(None, texts))


def _list_block(node: Node) -> Iterator[str]:
    start = attribute(node, "start")
    first = int(start) if re.fullmatch("[0-9]{1,9}", start) else 1
    items = []
    for number, item in enumerate(node.iter(), first):
        marker = f"{number}. " if node.tag == "ol" else "- "
        if text := "\n".join(_flat_texts(item)):
            items.append(marker + text.replace("\n", "\n" + " " * len(marker)))
    if items:
        yield LinkList("\n".join(items)) if _is_navigation(node) else "\n".join(items)


def _is_navigation(node: Node) -> bool:
    """Whether a list has only links into one site, unlike a list of sponsors or contacts."""
    links = node.css("a[href]")
    link_text = " ".join(link.text(separator=" ") for link in links)
    if words(link_text) != words(node.text(separator=" ")):
        return False
    starts = {_LINK_START.match(link.attributes["href"] or "") for link in links}
    hosts = {start[0] for start in starts if start}
    return bool(links) and len(hosts) <= 1 and all("//" in host for host in hosts)


def _table_blocks(node: Node) -> Iterator[str]:
    if caption := node.css_first("caption"):
        yield from _flat_texts(caption)
    rows = _table_rows(node)
    has_header = node.css_first("thead tr > * + *, tr:nth-child(-n+2) > * + th")
    if rows and len(rows[0]) == 2 and not has_header:
        yield "\n".join(f"- {': '.join(non_empty(row))}" for row in _with_section_names(rows))
        return
    while len(rows) > 1 and len(rows[0]) > 1 and not non_empty(rows[0][1:]):
        yield rows.pop(0)[0]  # A row with only its first cell is a title.
    if rows:
        header, body = split_header(rows)
        lines = [header, ["---"] * len(header), *_with_section_names(body)] if body else [header]
        yield "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _with_section_names(rows: list[Row]) -> Iterator[Row]:
    """Put its section's name at the start of each row, since a row is often quoted alone."""
    for section, (first, *rest) in with_sections(rows):
        yield [" > ".join(dict.fromkeys(non_empty([section, first.rstrip(":：")]))), *rest]


def _table_rows(table: Node) -> list[Row]:
    """Rows of equal width, with a merged cell repeated in every place that it covers."""
    rows: defaultdict[int, dict[int, str]] = defaultdict(dict)
    elements = table.css("tr")
    for number, row in enumerate(elements):
        column, cells = 0, [cell for cell in row.iter() if cell.is_element_node]
        for cell in cells:
            while column in rows[number]:
                column += 1
            text = " ".join(" ".join(_flat_texts(cell)).replace("```", "").split()).replace(
                "|", "\\|"
            )
            # A row of one cell is a title or a note, and is not repeated.
            width = _span(cell, "colspan") if len(cells) > 1 else 1
            if (column + width) * len(elements) > _MAX_CELLS:
                raise Unreadable("has a table with too many cells; split it")
            copy = text[:_MAX_ROWSPAN_COPY] if width == 1 or len(text) <= _MAX_COLSPAN_COPY else ""
            for below in range(number, min(number + _span(cell, "rowspan"), len(elements))):
                rows[below] |= dict.fromkeys(range(column, column + width), copy)
            rows[number][column] = text
    columns = sorted({column for row in rows.values() for column, text in row.items() if text})
    grid = ([rows[number].get(column, "") for column in columns] for number in range(len(elements)))
    return [row for row in grid if any(row)]


def _span(cell: Node, name: str) -> int:
    value = attribute(cell, name)
    return int(value) if re.fullmatch("[1-9][0-9]?", value) else 1


def join_labels(blocks: Iterable[str | T]) -> list[str | T]:
    """Join each label to the block after it, and each bare price to the name beside it."""
    joined: list[str | T] = []
    for block in blocks:
        last = joined[-1] if joined else None
        if not isinstance(block, str) or not isinstance(last, str) or not _is_prose(last):
            joined.append(block)
        elif isinstance(last, Label):
            label = last if last.endswith(tuple(":：.!?。！？")) else f"{last}:"
            joined[-1:] = [f"{label} {block}"] if _is_prose(block) else [label, block]
        elif max(len(last), len(block)) > _MAX_LABEL_LENGTH or not _is_prose(block):
            joined.append(block)
        elif _PRICE.fullmatch(last):  # "$22", then "Day pass".
            joined[-1] = f"{last} {block}"
        elif _PRICE.fullmatch(block) and not _CURRENCY_OR_FULL_STOP.search(last):
            joined[-1] = f"{last.rstrip(':：')}: {block}"
        else:
            joined.append(block)
    return joined


def _is_prose(block: str) -> bool:
    return not re.match(r"```|\| |- |\d+\. ", block)
