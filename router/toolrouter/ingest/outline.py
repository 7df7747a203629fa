"""From a tree of elements to sections of simple Markdown. Most formats end up here."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple, TypeGuard
from urllib.parse import quote

from selectolax.lexbor import LexborHTMLParser
from selectolax.lexbor import LexborNode as Node

from toolrouter.ingest import clock
from toolrouter.ingest.grid import Row, filled, split_header, with_sections
from toolrouter.ingest.labels import Label, is_prose, with_labels
from toolrouter.ingest.outcomes import Unreadable
from toolrouter.ingest.visual import spell_out
from toolrouter.language import HAN
from toolrouter.search.pages import Section
from toolrouter.text import words

HEADINGS = "h1, h2, h3, h4, h5, h6"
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
_BREAK = "\u2028"
_WRAPPED_HAN = re.compile(f"(?<=[{HAN}，。、；：！？])[ \t]*\n\\s*(?=[{HAN}])")
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*)[\s/>]")
_SCRIPT = re.compile(r"(?is)<script[\s>].*?(?:</script|\Z)")
_NEEDS_NO_END = re.compile(
    "p|li|d[dt]|t[dhr]|[bh]r|img|input|option|wbr|meta|link|source|col|area"
    "|path|circle|rect|line|poly(?:gon|line)|ellipse|use|stop"
)
_MOST_TAGS, _DEEPEST, _MOST_CELLS = 500_000, 5_000, 2_000_000
# Characters of a merged cell that are repeated down its rows, and across its columns.
_LONGEST_COPY, _LONGEST_VALUE = 200, 60


class Heading(NamedTuple):
    level: int
    text: str  # Empty where an entry ends, and the enclosing section resumes.
    anchor: str = ""


class LinkList(str):
    """A list of links to other pages. A section that holds nothing else answers no question."""


Block = str | Heading


def parse_tree(html: str) -> LexborHTMLParser:
    """The parser's memory grows with the number of tags, and its time with their depth squared."""
    if (tags := html.count("<")) > _MOST_TAGS:
        raise Unreadable(f"has more than {_MOST_TAGS:,} tags; split it")
    if tags > _DEEPEST and _is_too_deep(html):
        raise Unreadable("is nested too deeply")
    clock.start()
    return LexborHTMLParser(html, scripting=True)


def _is_too_deep(html: str) -> bool:
    unclosed: Counter[str] = Counter()
    depth = 0
    for tag in _TAG.finditer(_SCRIPT.sub("", html)):
        name = tag[2].lower()
        if not _NEEDS_NO_END.fullmatch(name) and (unclosed[name] or not tag[1]):
            step = -1 if tag[1] else 1
            unclosed[name] += step
            if (depth := depth + step) > _DEEPEST:
                return True
    return False


def outside(selector: str, holders: str) -> str:
    """Spelled out, since before a descendant the library tries `:is()` on the parent alone."""
    return f":is({selector}):not({holders.replace(',', ' *,')} *)"


def remove(nodes: list[Node]) -> None:
    # Innermost first, so that no node is touched after its parent has gone.
    for node in reversed({node.mem_id: node for node in nodes}.values()):
        node.decompose()


def read_blocks(root: Node) -> list[Block]:
    spell_out(root)
    remove(root.css(f"{_NOT_TEXT}, rt, {_PERMALINKS}"))
    for line_break in root.css("br"):
        line_break.replace_with(_BREAK)
    for line in root.css("pre div.ec-line"):  # Starlight's lines have no line breaks.
        line.insert_after("\n")
    for code in root.css(outside("code, span.literal", f"pre, code, dt, summary, {HEADINGS}")):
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
    trail: list[Heading] = []
    texts: list[str] = []
    bare = False  # Whether the last block was a heading.
    for block in [*blocks, Heading(0, "")]:
        if isinstance(block, str):
            texts.append(block)
            bare = False
            continue
        if bare and block.level <= trail[-1].level:
            texts.append(trail[-1].text)  # A heading with nothing below it still says something.
        if not all(isinstance(text, LinkList) for text in texts):
            anchor = next((heading.anchor for heading in reversed(trail) if heading.anchor), "")
            anchor = re.sub(r'[\s"<>`#]', lambda unsafe: quote(unsafe[0]), anchor)
            yield Section([heading.text for heading in trail], anchor, "\n\n".join(texts))
        trail = [heading for heading in trail if heading.level < block.level]
        texts, bare = [], bool(block.text)
        if block.text:
            trail.append(block)


def tidy(text: str) -> str:
    """White space as a browser shows it."""
    if text.isascii():
        return " ".join(text.split())
    lines = _WRAPPED_HAN.sub("", text).replace("\u200b", "").replace("\xad", "").split(_BREAK)
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def one_line(text: str) -> str:
    return tidy(text).replace("\n", " ")


def _blocks(parent: Node) -> list[Block]:
    return with_labels(_children(parent))


def _children(parent: Node) -> Iterator[Block]:
    clock.check()
    run: list[str] = []
    for node in parent.iter(include_text=True):
        tag = node.tag or "-"
        if tag == "-text" or (tag in _INLINE and not _wraps_blocks(node)):
            run.append(node.text())
        elif tag[0] != "-":
            if text := tidy("".join(run)):
                yield text
            run = []
            yield from _element(node, tag)
    if text := tidy("".join(run)):
        yield text


def _wraps_blocks(node: Node) -> bool:
    # A walk, since a selector would be compiled again for each of a page's thousands of spans.
    clock.check()
    return "data-label" in node.attrs or any(inner.tag in _BLOCKS for inner in node.traverse())


def _element(node: Node, tag: str) -> Iterator[Block]:
    attributes = node.attributes
    if "data-entry" in attributes and (label := one_line(attributes["data-entry"] or "")):
        level = ENTRY + _depth(node) + 1
        yield from [Heading(level, label[:300]), *_blocks(node), Heading(level, "")]
    elif "data-label" in attributes or (tag == "dt" and not node.id and not asks(node)):
        yield from filter(None, [Label(one_line(node.text()))])
    elif _opens_an_entry(node, tag):
        yield from _heading(node, ENTRY + _depth(node))
    elif tag == "p":
        text = tidy(node.text())
        if _is_a_bold_question(node, text):
            yield from _heading(node, ENTRY + _depth(node))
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
        yield from _terms(node)
    else:
        blocks = _blocks(node)
        yield from blocks
        if tag == "details" and any(isinstance(block, Heading) for block in blocks):
            yield Heading(ENTRY + _depth(node) + 1, "")


def _opens_an_entry(node: Node, tag: str) -> bool:
    if tag in ("summary", "dt"):
        return True
    if tag == "button":
        return asks(node) or "aria-expanded" in node.attrs
    is_named = tag in ("div", "p") and _QUESTION_NAME.search(node.attrs.get("class") or "")
    if not is_named or any(child.tag not in _INLINE for child in node.iter()):
        return False
    return len(node.text(strip=True)) < 200 and asks(node)


def _terms(node: Node) -> Iterator[Block]:
    """Short terms and values, such as opening hours, make one list."""
    blocks = _blocks(node)
    lines = [block for block in blocks if isinstance(block, str) and "\n" not in block]
    if len(lines) == len(blocks) > 1 and all(map(is_prose, lines)):
        yield "\n".join(f"- {line}" for line in lines)
        return
    yield from blocks
    if any(isinstance(block, Heading) for block in blocks):
        yield Heading(ENTRY + _depth(node) + 1, "")


def asks(node: Node) -> bool:
    return node.text().rstrip().rstrip("+ ").endswith(("?", "？"))


def _is_a_bold_question(node: Node, text: str) -> bool:
    bold = node.css_first("b, strong") if text.endswith(("?", "？")) else None
    return bold is not None and len(text) < 200 and tidy(bold.text()) == text


def _depth(node: Node) -> int:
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
    """Its own id, one inside it, an empty one just before it, or that of the element it opens."""
    if inner := heading.css("[id], a[name]"):
        # The last, since XHTML's `<a id="x"/>` stays open and is copied into the next heading.
        return heading.id or _name(inner[-1])
    node = heading
    for _ in range(2):
        before = node.prev
        while before and not before.is_element_node and not before.text(strip=True):
            before = before.prev
        if before and before.text(strip=True):
            return ""
        if node.parent is None or node.parent.tag in ("body", "main"):
            return _marker(before)
        node = node.parent
        if anchor := node.id or _marker(before):
            return anchor
    return ""


def _marker(node: Node | None) -> str:
    marker = node.css_first("a[id], a[name], span[id]") if node else None
    return _name(marker) if marker else ""


def _name(node: Node) -> str:
    return node.id or node.attributes.get("name") or ""


def _code(node: Node) -> Iterator[str]:
    if code := node.text().replace(_BREAK, "\n").strip("\n").rstrip():
        fence = max(["``", *re.findall("`{3,}", code)], key=len) + "`"
        yield f"{fence}{_language(node)}\n{code}\n{fence}"


def _language(pre: Node) -> str:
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
    start = node.attributes.get("start") or ""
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
        yield "\n".join(f"- {': '.join(filled(row))}" for row in _in_sections(rows))
        return
    while rows[1:] and len(filled(rows[0])) == 1 < len(rows[0]) and rows[0][0]:
        yield rows.pop(0)[0]  # A title.
    if rows:
        header, body = split_header(rows)
        lines = [header, ["---"] * len(header), *_in_sections(body)] if body else [header]
        yield "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _in_sections(rows: list[Row]) -> Iterator[Row]:
    """A row is often quoted alone, so it names its section."""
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
            if (column + width) * len(elements) > _MOST_CELLS:
                raise Unreadable("has a table with too many cells; split it")
            copy = text[:_LONGEST_COPY] if width == 1 or len(text) <= _LONGEST_VALUE else ""
            for below in range(number, min(number + _span(cell, "rowspan"), len(elements))):
                rows[below] |= dict.fromkeys(range(column, column + width), copy)
            rows[number][column] = text
    columns = sorted({column for row in rows.values() for column, text in row.items() if text})
    grid = ([rows[number].get(column, "") for column in columns] for number in range(len(elements)))
    return [row for row in grid if any(row)]


def _span(cell: Node, name: str) -> int:
    value = cell.attributes.get(name) or ""
    return int(value) if re.fullmatch("[1-9][0-9]?", value) else 1
