"""From a tree of elements to sections of simple Markdown. Most formats end up here."""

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
from toolrouter.ingest.formats.grid import Row, filled, split_header, with_sections
from toolrouter.ingest.formats.visual import MONEY, spell_out
from toolrouter.ingest.outcomes import Unreadable
from toolrouter.language.text import words
from toolrouter.search.pages import Section

_LEVELS = {f"h{n}": n for n in range(1, 7)}
ENTRY = 7  # The level of a collapsed entry or a defined term: below every heading.
_INLINE = frozenset(
    "a abbr b bdi bdo big cite code data del dfn em font i img ins kbd label mark nobr q ruby s "  # noqa: SIM905
    "samp small span strong sub sup time tt u var wbr".split()
)
_BLOCKS = {*_LEVELS, "p", "div", "ul", "ol", "dl", "table", "pre", "details"}
_NOT_TEXT = (
    "script, noscript, style, template, svg, iframe, object, canvas, video, audio, select, textarea"
)
_PERMALINKS = ".headerlink, .hash-link, .header-anchor, .viewcode-link, .mw-editsection"
_QUESTION_NAME = re.compile(r"(?i)question|faq|accordion|toggle")
_LANGUAGE = re.compile(r"(?:^| )(?:language-|lang-|highlight-(?:source-)?)([\w+#-]+)")
_NO_LANGUAGE = {"default", "none", "text", "txt", "plaintext", "fallback", "rouge"}
_LINK_START = re.compile(r"(?:\w+:)?//[^/?#]*|\w+:")  # Its host, or a scheme such as `tel:`.
_MAX_CELLS = 2_000_000
# Characters of a merged cell that are repeated down its rows, and across its columns.
_MAX_ROWSPAN_COPY, _MAX_COLSPAN_COPY = 200, 60


OtherBlock = TypeVar("OtherBlock")
_PRICE = re.compile(rf"(?:~~.*~~ )?(?:\w+ )?(?:{MONEY.pattern})(?: ?/ ?\w+| \w+ \w+| \w+)?")
_MAX_LABEL_LENGTH = 60


class Heading(NamedTuple):
    level: int
    text: str  # Empty where an entry ends, and the enclosing section resumes.
    anchor: str = ""


class LinkList(str):
    """A list of links to other pages. A section that holds nothing else answers no question."""


Block = str | Heading


def read_blocks(root: Node) -> list[Block]:
    spell_out(root)
    remove(root.css(f"{_NOT_TEXT}, rt, {_PERMALINKS}"))
    for line_break in root.css("br"):
        line_break.replace_with(LINE_BREAK)
    for line in root.css("pre div.ec-line"):  # Starlight's lines have no line breaks.
        line.insert_after("\n")
    for code in root.css(
        selector_outside("code, span.literal", f"pre, code, dt, summary, {HEADINGS}")
    ):
        if (text := code.text(strip=True)) and "`" not in text and not _wraps_blocks(code):
            code.insert_before("`")
            code.insert_after("`")
    return _blocks(root)


def is_title(block: Block) -> TypeGuard[Heading]:
    return isinstance(block, Heading) and block.level == 1


def outline(blocks: list[Block], title: str = "") -> tuple[str, list[Section]]:
    """The title, which is the first h1 unless given, and the sections."""
    first = next(filter(is_title, blocks), None)
    if first and title in ("", first.text):
        title, blocks[blocks.index(first)] = first.text, Heading(1, "")
    return title, list(_sections(blocks))


def _sections(blocks: list[Block]) -> Iterator[Section]:
    open_headings: list[Heading] = []
    texts: list[str] = []
    follows_heading = False
    for block in [*blocks, Heading(0, "")]:
        if isinstance(block, str):
            texts.append(block)
            follows_heading = False
            continue
        if follows_heading and block.level <= open_headings[-1].level:
            # A heading with nothing below it still says something.
            texts.append(open_headings[-1].text)
        if not all(isinstance(text, LinkList) for text in texts):
            anchor = next(
                (heading.anchor for heading in reversed(open_headings) if heading.anchor), ""
            )
            anchor = re.sub(r'[\s"<>`#]', lambda unsafe: quote(unsafe[0]), anchor)
            yield Section([heading.text for heading in open_headings], anchor, "\n\n".join(texts))
        open_headings = [heading for heading in open_headings if heading.level < block.level]
        texts, follows_heading = [], bool(block.text)
        if block.text:
            open_headings.append(block)


def _blocks(parent: Node) -> list[Block]:
    return with_labels(_children(parent))


def _children(parent: Node) -> Iterator[Block]:
    check_deadline()
    run: list[str] = []
    for node in parent.iter(include_text=True):
        tag = node.tag or "-"
        if tag == "-text" or (tag in _INLINE and not _wraps_blocks(node)):
            run.append(node.text())
        elif tag[0] != "-":
            if text := collapse_whitespace("".join(run)):
                yield text
            run = []
            yield from _element(node, tag)
    if text := collapse_whitespace("".join(run)):
        yield text


def _wraps_blocks(node: Node) -> bool:
    # A walk, since a selector would be compiled again for each of a page's thousands of spans.
    check_deadline()
    return "data-label" in node.attrs or any(inner.tag in _BLOCKS for inner in node.traverse())


def _element(node: Node, tag: str) -> Iterator[Block]:
    attributes = node.attributes
    if "data-entry" in attributes and (label := one_line(attributes["data-entry"] or "")):
        level = ENTRY + _entry_depth(node) + 1
        yield from [Heading(level, label[:300]), *_blocks(node), Heading(level, "")]
    elif "data-label" in attributes or (tag == "dt" and not node.id and not is_question(node)):
        yield from filter(None, [Label(one_line(node.text()))])
    elif _opens_an_entry(node, tag):
        yield from _heading(node, ENTRY + _entry_depth(node))
    elif tag == "p":
        text = collapse_whitespace(node.text())
        if _is_a_bold_question(node, text):
            yield from _heading(node, ENTRY + _entry_depth(node))
        elif text:
            yield text
    elif tag in _LEVELS:
        yield from _heading(node, _LEVELS[tag])
    elif tag == "pre":
        yield from _code(node)
    elif tag in ("ul", "ol") and not node.css_first(f"{HEADINGS}, summary, button"):
        yield from _list(node)
    elif tag == "table" and not node.css_first(f"{HEADINGS}, td table"):  # Else it is for layout.
        yield from _table(node)
    elif tag == "dl":
        yield from _definition_list(node)
    else:
        blocks = _blocks(node)
        yield from blocks
        if tag == "details" and any(isinstance(block, Heading) for block in blocks):
            yield Heading(ENTRY + _entry_depth(node) + 1, "")


def _opens_an_entry(node: Node, tag: str) -> bool:
    if tag in ("summary", "dt"):
        return True
    if tag == "button":
        return is_question(node) or "aria-expanded" in node.attrs
    is_named = tag in ("div", "p") and _QUESTION_NAME.search(attribute(node, "class"))
    if not is_named or any(child.tag not in _INLINE for child in node.iter()):
        return False
    return len(node.text(strip=True)) < 200 and is_question(node)


def _definition_list(node: Node) -> Iterator[Block]:
    """Short terms and values, such as opening hours, make one list."""
    blocks = _blocks(node)
    lines = [block for block in blocks if isinstance(block, str) and "\n" not in block]
    if len(lines) == len(blocks) > 1 and all(map(is_prose, lines)):
        yield "\n".join(f"- {line}" for line in lines)
        return
    yield from blocks
    if any(isinstance(block, Heading) for block in blocks):
        yield Heading(ENTRY + _entry_depth(node) + 1, "")


def _is_a_bold_question(node: Node, text: str) -> bool:
    bold = node.css_first("b, strong") if text.endswith(("?", "？")) else None
    return bold is not None and len(text) < 200 and collapse_whitespace(bold.text()) == text


def _entry_depth(node: Node) -> int:
    depth, parent = 0, node.parent
    while parent and parent.is_element_node:
        depth += parent.tag in ("details", "dl") or "data-entry" in parent.attrs
        parent = parent.parent
    return depth


def _heading(node: Node, level: int) -> Iterator[Heading]:
    anchor = _anchor(node)
    remove([link for link in node.css("a") if link.text(strip=True) in ("#", "¶", "§", "🔗")])
    if text := one_line(node.text()):
        yield Heading(level, text[:300], anchor)


def _anchor(heading: Node) -> str:
    """A heading's anchor: its own id, one inside it, an empty one before it, or its parent's."""
    if inner := heading.css("[id], a[name]"):
        # The last, since XHTML's `<a id="x"/>` stays open and is copied into the next heading.
        return heading.id or _anchor_name(inner[-1])
    node = heading
    for _ in range(2):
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


def _code(node: Node) -> Iterator[str]:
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


def _texts(node: Node) -> list[str]:
    """Within a list or a table, a heading can only be a label."""
    texts = (block if isinstance(block, str) else Label(block.text) for block in _blocks(node))
    return with_labels(filter(None, texts))


def _list(node: Node) -> Iterator[str]:
    start = attribute(node, "start")
    first = int(start) if re.fullmatch("[0-9]{1,9}", start) else 1
    items = []
    for number, item in enumerate(node.iter(), first):
        marker = f"{number}. " if node.tag == "ol" else "- "
        if text := "\n".join(_texts(item)):
            items.append(marker + text.replace("\n", "\n" + " " * len(marker)))
    if items:
        yield LinkList("\n".join(items)) if _is_navigation(node) else "\n".join(items)


def _is_navigation(node: Node) -> bool:
    """Whether a list holds nothing but links into one site, unlike one of sponsors or contacts."""
    links = node.css("a[href]")
    if words(" ".join(link.text(separator=" ") for link in links)) != words(
        node.text(separator=" ")
    ):
        return False
    starts = {_LINK_START.match(link.attributes["href"] or "") for link in links}
    hosts = {start[0] for start in starts if start}
    return bool(links) and len(hosts) <= 1 and all("//" in host for host in hosts)


def _table(node: Node) -> Iterator[str]:
    if caption := node.css_first("caption"):
        yield from _texts(caption)
    rows = _grid(node)
    has_header = node.css_first("thead tr > * + *, tr:nth-child(-n+2) > * + th")
    if rows and len(rows[0]) == 2 and not has_header:
        yield "\n".join(f"- {': '.join(filled(row))}" for row in _with_section_names(rows))
        return
    while rows[1:] and len(filled(rows[0])) == 1 < len(rows[0]) and rows[0][0]:
        yield rows.pop(0)[0]  # A title.
    if rows:
        header, body = split_header(rows)
        lines = [header, ["---"] * len(header), *_with_section_names(body)] if body else [header]
        yield "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _with_section_names(rows: list[Row]) -> Iterator[Row]:
    """Put its section's name before each row, since a row is often quoted alone."""
    for section, (first, *rest) in with_sections(rows):
        yield [" > ".join(dict.fromkeys(filled([section, first.rstrip(":：")]))), *rest]


def _grid(table: Node) -> list[Row]:
    """Rows of equal width, with a merged cell repeated in every place that it covers."""
    rows: defaultdict[int, dict[int, str]] = defaultdict(dict)
    elements = table.css("tr")
    for number, row in enumerate(elements):
        column, cells = 0, [cell for cell in row.iter() if cell.is_element_node]
        for cell in cells:
            while column in rows[number]:
                column += 1
            text = " ".join(" ".join(_texts(cell)).replace("```", "").split()).replace("|", "\\|")
            width = _span(cell, "colspan") if len(cells) > 1 else 1  # Else a title or a note.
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


class Label(str):
    """Text that belongs with the block after it."""


def with_labels(blocks: Iterable[str | OtherBlock]) -> list[str | OtherBlock]:
    """The blocks of one element, with each label and each bare price joined to its neighbour."""
    joined: list[str | OtherBlock] = []
    for block in blocks:
        last = joined[-1] if joined else None
        if not isinstance(block, str) or not isinstance(last, str) or not is_prose(last):
            joined.append(block)
        elif isinstance(last, Label):
            label = last if last.endswith(tuple(":：.!?。！？")) else f"{last}:"
            joined[-1:] = [f"{label} {block}"] if is_prose(block) else [label, block]
        elif max(len(last), len(block)) > _MAX_LABEL_LENGTH or not is_prose(block):
            joined.append(block)
        elif _PRICE.fullmatch(last):
            joined[-1] = f"{last} {block}"
        elif _PRICE.fullmatch(block) and not re.search(r"[$€£¥￥₹元円.。]", last):
            joined[-1] = f"{last.rstrip(':：')}: {block}"
        else:
            joined.append(block)
    return joined


def is_prose(block: str) -> bool:
    return not re.match(r"```|\| |- |\d+\. ", block)
