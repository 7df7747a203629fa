"""Converting a Word or PowerPoint file to HTML with anydoc, after removing its hidden content."""

import io
import re
import zipfile
from html import escape
from typing import Any

import anydoc
from lxml import etree

_NAMESPACES = {
    "w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "p": "http://schemas.openxmlformats.org/presentationml/2006/main",
}
_W = f"{{{_NAMESPACES['w']}}}"
_ENABLED = "[not(@w:val='0' or @w:val='false')]"
_HIDDEN = (
    f"//w:r[w:rPr/w:vanish{_ENABLED}] | //w:moveFrom | //w:tr[w:trPr/w:del] | /p:notes//p:spTree/*"
    " | /p:sld[@show='0' or @show='false']//p:spTree/*"
    " | //p:spTree//*[*/p:cNvPr[@hidden='1' or @hidden='true']]"
)
_HIDDEN_STYLE = f"w:rPr/w:vanish{_ENABLED} or starts-with(w:name/@w:val, 'toc ')"
_UNTITLED_SLIDE = (
    "/p:sld//p:spTree[*][not(p:sp[.//p:ph[@type='title' or @type='ctrTitle']][normalize-space()])]"
)
_SLIDE_TITLE = (
    f'<sp xmlns="{_NAMESPACES["p"]}"><nvSpPr><nvPr><ph type="title"/></nvPr></nvSpPr><txBody>'
    '<p xmlns="http://schemas.openxmlformats.org/drawingml/2006/main"><r><t>…</t></r></p>'
    "</txBody></sp>"
)
_EXPONENTS = "//w:r[w:rPr/w:vertAlign/@w:val='superscript']/w:t[number(.) = number(.)]"
_ROMAN_DIGITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_MAX_HEADING_LENGTH = 80


def read(data: bytes) -> dict[str, str]:
    package = zipfile.ZipFile(io.BytesIO(data))
    parts = {name: package.read(name) for name in package.namelist() if "/media/" not in name}
    styles = _parse(parts.get("word/styles.xml", b"<none/>"))
    with zipfile.ZipFile(cleaned := io.BytesIO(), "w") as copy:
        for name, part in parts.items():
            is_content = re.fullmatch(r"(?:word|ppt/(?:notesS|s)lides)/\w+\.xml", name)
            copy.writestr(name, _prepare(part, styles) if is_content else part)
    kind: anydoc.Format = "pptx" if "ppt/presentation.xml" in parts else "docx"
    document = anydoc.to_document(cleaned.getvalue(), kind)
    # In a document with no heading styles, bold lines are its headings.
    has_headings = any(block.kind == "heading" for block in document.blocks[1:])
    markup = ""
    for block in document.blocks:
        is_heading = not has_headings and not block.level and _is_bold_line(block)
        markup += f"<h2>{_inline(block.content)}</h2>" if is_heading else _html([block])
    for number, note in enumerate(document.notes, 1):
        markup = markup.replace(f"<!--{note.id}-->", f"[{number}]")
        markup += _html(note.blocks).replace(">", f">[{number}] ", 1)
    return {"html": markup}


def _prepare(part: bytes, styles: Any) -> bytes:
    """Remove hidden content, and mark the titles and exponents that anydoc would miss."""
    root = _parse(part)
    for element in {*_find(root, _HIDDEN), *_styled(root, styles, _HIDDEN_STYLE)}:
        element.getparent().remove(element)
    for title in _styled(root, styles, "w:name/@w:val='Title'", "Title", "Heading1"):
        for properties in _find(title, "w:pPr"):
            etree.SubElement(properties, f"{_W}outlineLvl", {f"{_W}val": "0"})
    # Without a title, a slide would join the one before.
    for shapes in _find(root, _UNTITLED_SLIDE):
        shapes.insert(0, _parse(_SLIDE_TITLE.encode()))
    for exponent in _find(root, _EXPONENTS):  # 10³ is not 103.
        exponent.text = f"^{exponent.text}"
    return bytes(etree.tostring(root))


def _parse(data: bytes) -> Any:
    return etree.fromstring(data, etree.XMLParser(resolve_entities=False))


def _find(node: Any, path: str) -> Any:
    return node.xpath(path, namespaces=_NAMESPACES)


def _styled(root: Any, styles: Any, condition: str, *ids: str) -> list[Any]:
    """The paragraphs and runs whose style, or a base of it, meets an XPath condition."""
    found = set(_find(styles, f"w:style[{condition}]/@w:styleId"))
    links = _find(styles, "w:style/w:basedOn")
    bases = {link.getparent().get(f"{_W}styleId"): link.get(f"{_W}val") for link in links}
    while derived := {style for style, base in bases.items() if base in found} - found:
        found |= derived
    uses = _find(root, "//w:p/w:pPr/w:pStyle | //w:r/w:rPr/w:rStyle")
    return [use.getparent().getparent() for use in uses if use.get(f"{_W}val") in {*found, *ids}]


def _is_bold_line(block: anydoc.Block) -> bool:
    runs = [run for run in block.content or () if (run.text or "").strip()]
    text = "".join(run.text or "" for run in runs).rstrip()
    is_bold = all(run.style and run.style.bold for run in runs)
    return is_bold and 0 < len(text) < _MAX_HEADING_LENGTH and text[-1] not in ".!,。！，"


def _html(blocks: list[anydoc.Block]) -> str:
    parts = []
    for block in blocks:
        if block.list:
            parts.append(_list(block.list))
        elif block.table:
            parts.append(_table(block.table))
        elif block.blocks:
            parts.append(_html(block.blocks))
        elif block.text:
            parts.append(f"<pre>{escape(block.text)}</pre>")
        else:
            tag = f"h{min(block.level, 6)}" if block.level else "p"
            parts.append(f"<{tag}>{_inline(block.content)}</{tag}>")
    return "".join(parts)


def _inline(runs: list[anydoc.Inline] | None) -> str:
    parts = []
    for run in runs or ():
        text = "<br>" if run.kind == "line_break" else escape(run.text or "") + _inline(run.content)
        if run.note_id:  # Replaced by the note's number.
            text = f"<!--{escape(run.note_id)}-->"
        if run.style and run.style.bold:
            text = f"<b>{text}</b>"
        parts.append(f"<s>{text}</s>" if run.style and run.style.strike else text)
    return "".join(parts).replace("</b><b>", "").replace("</s><s>", "")


def _list(listing: anydoc.List) -> str:
    """A list with the labels that Word shows, since the text may refer to an item by its label."""
    markup = ""
    for number, item in enumerate(listing.items, listing.start):
        label = item.marker_label or _item_label(number, listing.marker)
        markup += f"<li>{_html(item.blocks).replace('>', f'>{escape(label)} ', 1)}</li>"
    if listing.marker == "decimal" and not any(item.marker_label for item in listing.items):
        return f"<ol start={listing.start}>{markup}</ol>"
    return f"<ul>{markup}</ul>"


def _item_label(number: int, style: str) -> str:
    if style.endswith("alpha"):
        label = chr(ord("a") + (number - 1) % 26)
    elif style.endswith("roman"):
        label = "x" * (number // 10) + _ROMAN_DIGITS[number % 10]
    else:
        return ""
    return f"{label.upper() if style.startswith('upper') else label}."


def _table(table: anydoc.Table) -> str:
    markup = ""
    for row in table.grid:
        markup += "<tr>"
        for cell in filter(None, (slot.cell for slot in row)):
            markup += f"<td colspan={cell.col_span} rowspan={cell.row_span}>{_html(cell.blocks)}"
    return f"<table>{'<thead>' if table.header_rows else ''}{markup}</table>"
