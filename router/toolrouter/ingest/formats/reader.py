"""Choosing the parser for a file by its kind, and decoding its text."""

import json
import re
from pathlib import PurePosixPath

from w3lib.encoding import html_body_declared_encoding

from toolrouter.decoding import UTF8, decode, decode_with_name
from toolrouter.ingest.formats import front_matter
from toolrouter.ingest.formats.converters import convert
from toolrouter.ingest.formats.front_matter import FrontMatter, unpublished_reason
from toolrouter.ingest.formats.hidden import StyleLoader
from toolrouter.ingest.formats.html import read_html
from toolrouter.ingest.formats.markdown import read_fragment, read_markdown
from toolrouter.ingest.formats.tables import read_csv, read_sheets
from toolrouter.ingest.formats.templates import render_template
from toolrouter.ingest.formats.text import read_pdf, read_text
from toolrouter.ingest.outcomes import Document, Unreadable

KINDS = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".mdx": "mdx",
    ".html": "html",
    ".htm": "html",
    ".xhtml": "html",
    ".txt": "text",
    ".pdf": "pdf",
    ".csv": "table",
    ".tsv": "table",
    ".rst": "rst",
    ".ipynb": "notebook",
    ".docx": "docx",
    ".xlsx": "xlsx",
    ".pptx": "pptx",
    ".json": "openapi",
    ".yaml": "openapi",
    ".yml": "openapi",
}
_OFFICE = "application/vnd.openxmlformats-officedocument"
_MEDIA_TYPES = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "application/pdf": "pdf",
    "text/markdown": "markdown",
    "application/json": "openapi",
    "application/yaml": "openapi",
    "application/x-ipynb+json": "notebook",
    f"{_OFFICE}.wordprocessingml.document": "docx",
    f"{_OFFICE}.spreadsheetml.sheet": "xlsx",
    f"{_OFFICE}.presentationml.presentation": "pptx",
    "text/csv": "table",
    "text/tab-separated-values": "table",
    "text/plain": "text",
    "": "html",
}
MARKUP = ("markdown", "mdx", "html", "rst", "notebook")  # Kinds that may have front matter.
_BINARY = ("pdf", "docx", "xlsx", "pptx")
_OPENAPI = re.compile(r"""(?m)(?:^|[{,]\s*)["']?(?:openapi|swagger)["']? *: *["']?\d""")
# Docusaurus reads its .md files as MDX too.
_THEME_IMPORT = re.compile(r"""\bfrom ["']@(?:theme|site|docusaurus)/""")
_GARBLED = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f](?:(?<=\x1b)\[[\d;]*m)?")
_CONTROL_BYTES = bytes([*range(0x09), *range(0x0E, 0x20)])

_HIDDEN_CELL = re.compile(r"(?i)(?:remove|hide)[-_](?:cell|input)|#\| *(?:include|echo): *false")


def kind_of(name: str) -> str | None:
    return KINDS.get(PurePosixPath(name).suffix.lower())


def kind_of_response(name: str, content_type: str) -> str:
    """The kind by the media type, or by the name if the type is generic. Raises `Unreadable`."""
    media_type = content_type.partition(";")[0].strip()
    kind = _MEDIA_TYPES.get(media_type)
    if not kind or media_type in ("", "text/plain", "application/json"):
        kind = kind_of(name) or kind
    if not kind:
        raise Unreadable(f"is not a page but {media_type[:60]}")
    return kind


def title_from_name(path: str) -> str:
    stem = PurePosixPath(path).stem if kind_of(path) else PurePosixPath(path).name
    return re.sub(r"[-_\s]+", " ", stem).strip() or path


def to_text(data: bytes, content_type: str = "", kind: str = "") -> str:
    """Decode a text file, without control characters. Raises `Unreadable` if it is binary."""
    text = decode(data, _content_type(kind, content_type))
    start = text[:4000]
    if len(_GARBLED.findall(start)) * 10 > len(start):
        raise Unreadable("is binary, or not in the encoding that it should have; save it as UTF-8")
    # This check is much quicker than the regex.
    if len(data.translate(None, _CONTROL_BYTES)) < len(data):
        text = _CONTROL.sub("", text)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _content_type(kind: str, stated: str) -> str:
    """The stated type if it names an encoding, or else what the format implies."""
    if "charset=" in stated.lower():
        return stated
    return {"html": "text/html", "notebook": UTF8, "openapi": UTF8}.get(kind, "")


def encoding_warnings(data: bytes, kind: str, content_type: str = "") -> list[str]:
    """A warning if the encoding had to be guessed, since it is neither declared nor Unicode."""
    content_type = _content_type(kind, content_type)
    if kind in _BINARY or data.isascii() or "charset=" in content_type.lower():
        return []
    encoding = decode_with_name(data, content_type)[0]
    if encoding.lower().startswith("utf") or (kind == "html" and html_body_declared_encoding(data)):
        return []
    return [
        f"It names no encoding and is not UTF-8, so it was read as {encoding}. Save it as UTF-8."
    ]


def read_document(
    data: bytes, kind: str, name: str, content_type: str = "", load_style: StyleLoader | None = None
) -> Document:
    """Read a file of one of the `KINDS`. Raises `Unreadable`."""
    document = _parse(data, kind, content_type, load_style)
    document.name = title_from_name(name)
    document.warnings[:0] = encoding_warnings(data, kind, content_type)
    return document


def _parse(data: bytes, kind: str, content_type: str, load_style: StyleLoader | None) -> Document:
    # A link cannot open an Office file or an OpenAPI document at a heading, so they get no anchors.
    match kind:
        case "pdf":
            return read_pdf(data)
        case "docx" | "pptx":
            html = _CONTROL.sub("", convert(data, kind)["html"])
            return read_fragment(html, "").without_anchors()
        case "xlsx":
            return read_sheets(convert(data, kind)["sheets"])
    text = to_text(data, content_type, kind)
    match kind:
        case "table":
            return read_csv(text)
        case "text":
            return read_text(text)
        case "openapi" if _OPENAPI.search(text):
            markdown = _CONTROL.sub("", convert(text.encode(), kind)["markdown"])
            return read_markup({}, markdown, "markdown").without_anchors()
        case "openapi":
            reason = "is data, not an OpenAPI document; save a table as CSV"
            return Document("", [], unlisted=reason)
    matter, body = split_markup(text, kind)
    if kind != "html":
        body = render_template(body, {})
    document = read_markup(matter, body, kind, load_style=load_style)
    document.unlisted = unpublished_reason(matter) or document.unlisted
    return document


def split_markup(text: str, kind: str) -> tuple[FrontMatter, str]:
    """Return a file's front matter and its body. A notebook's body is Markdown."""
    if kind == "rst":
        return front_matter.split_fields(text)
    return front_matter.split(_notebook_markdown(text) if kind == "notebook" else text)


def read_markup(
    matter: FrontMatter,
    body: str,
    kind: str,
    generator: str = "",
    load_style: StyleLoader | None = None,
) -> Document:
    """Parse the body of a file of one of the `MARKUP` kinds, and apply its front matter."""
    title = matter.get("title", "")
    try:
        if kind == "html":
            document = read_html(body, load_style)
        elif kind == "rst":
            from toolrouter.ingest.formats.rst import rst_html  # docutils is slow to load.

            document = read_fragment(rst_html(body), title, "Sphinx")
        else:
            is_mdx = kind == "mdx" or (not generator and bool(_THEME_IMPORT.search(body)))
            document = read_markdown(
                front_matter.hero_markdown(matter) + body, title, is_mdx, generator
            )
    except RecursionError as exc:
        raise Unreadable("is nested too deeply") from exc
    return front_matter.apply(matter, document)


def _notebook_markdown(text: str) -> str:
    """A Jupyter notebook as Markdown. Outputs are left out, since they may hold private data."""
    try:
        notebook = json.loads(text)
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        sheets = notebook.get("worksheets", [notebook])  # Version 3 has cells within worksheets.
        parts = []
        for number, cell in enumerate(cell for sheet in sheets for cell in sheet["cells"]):
            kind, source = cell["cell_type"], "".join(cell.get("source") or cell.get("input", ""))
            if _HIDDEN_CELL.search(f"{cell.get('metadata', {}).get('tags')} {source[:200]}"):
                continue
            if kind == "code":
                parts.append(f"`````{language}\n{source}\n`````")
            elif kind == "heading":
                parts.append(f"{'#' * min(cell['level'], 6)} {source}")
            elif kind == "markdown" or (number == 0 and source.startswith("---")):
                parts.append(source)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as exc:
        raise Unreadable("is corrupt, or not a notebook") from exc
    return "\n\n".join(parts).replace("\0", "").encode(errors="replace").decode()
