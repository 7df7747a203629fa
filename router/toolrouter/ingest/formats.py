"""From the bytes of any supported file to a document."""

import re
from pathlib import PurePosixPath

from w3lib.encoding import html_body_declared_encoding

from toolrouter.decoding import decode, decode_with_name
from toolrouter.ingest import front_matter
from toolrouter.ingest.conversion import convert
from toolrouter.ingest.front_matter import Matter
from toolrouter.ingest.html import read_html
from toolrouter.ingest.markdown import read_fragment, read_markdown
from toolrouter.ingest.outcomes import Document, Unreadable
from toolrouter.ingest.pdf import read_pdf
from toolrouter.ingest.published import withheld
from toolrouter.ingest.styles import StyleLoader
from toolrouter.ingest.tables import read_sheets, read_table
from toolrouter.ingest.templates import shown_text
from toolrouter.ingest.text import read_text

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
MARKUP = ("markdown", "mdx", "html", "rst", "notebook")  # Kinds that may have front matter.
UTF8 = "text/plain; charset=utf-8"
_BINARY = ("pdf", "docx", "xlsx", "pptx")
_OPENAPI = re.compile(r"""(?m)(?:^|[{,]\s*)["']?(?:openapi|swagger)["']? *: *["']?\d""")
# Docusaurus reads its .md files as MDX too.
_THEME_IMPORT = re.compile(r"""\bfrom ["']@(?:theme|site|docusaurus)/""")
_GARBLED = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f](?:(?<=\x1b)\[[\d;]*m)?")
_CONTROL_BYTES = bytes([*range(0x09), *range(0x0E, 0x20)])


def kind_of(name: str) -> str | None:
    return KINDS.get(PurePosixPath(name).suffix.lower())


def name_of(path: str) -> str:
    """The title of last resort."""
    stem = PurePosixPath(path).stem if kind_of(path) else PurePosixPath(path).name
    return re.sub(r"[-_\s]+", " ", stem).strip() or path


def to_text(data: bytes, content_type: str = "", kind: str = "") -> str:
    text = decode(data, _content_type(kind, content_type))
    if len(_GARBLED.findall(start := text[:4000])) * 10 > len(start):
        raise Unreadable("is binary, or not in the encoding that it should have; save it as UTF-8")
    if len(data.translate(None, _CONTROL_BYTES)) < len(data):  # Far quicker than the pattern.
        text = _CONTROL.sub("", text)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _content_type(kind: str, stated: str) -> str:
    """The stated type if it names an encoding, or else what the format implies."""
    if "charset=" in stated.lower():
        return stated
    return {"html": "text/html", "notebook": UTF8, "openapi": UTF8}.get(kind, "")


def encoding_warnings(data: bytes, kind: str, content_type: str = "") -> list[str]:
    """Tell the owner of a file that is not Unicode and declares no encoding: it was guessed."""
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
    """Raises `Unreadable`."""
    document = _parse(data, kind, content_type, load_style)
    document.name = name_of(name)
    return document


def _parse(data: bytes, kind: str, content_type: str, load_style: StyleLoader | None) -> Document:
    match kind:
        case "pdf":
            return read_pdf(data)
        case "docx" | "pptx":
            return _unanchored(read_fragment(_CONTROL.sub("", convert(data, kind)["html"]), ""))
        case "xlsx":
            return read_sheets(convert(data, kind)["sheets"])
    text = to_text(data, content_type, kind)
    match kind:
        case "table":
            return read_table(text)
        case "text":
            return read_text(text)
        case "openapi" if _OPENAPI.search(text):
            markdown = _CONTROL.sub("", convert(text.encode(), kind)["markdown"])
            return _unanchored(read_markup({}, markdown, "markdown"))
        case "openapi":
            return Document(
                "", [], unlisted="is data, and no OpenAPI document; save a table as CSV"
            )
    matter, body = split_markup(text, kind)
    body = body if kind == "html" else shown_text(body, {})
    document = read_markup(matter, body, kind, load_style=load_style)
    document.unlisted = withheld(matter) or document.unlisted
    return document


def _unanchored(document: Document) -> Document:
    """A link to such a file cannot open it at a heading."""
    for section in document.sections:
        section.anchor = ""
    return document


def split_markup(text: str, kind: str) -> tuple[Matter, str]:
    if kind == "notebook":
        from toolrouter.ingest.notebooks import notebook_markdown

        text = notebook_markdown(text)
    return front_matter.split_fields(text) if kind == "rst" else front_matter.split(text)


def read_markup(
    matter: Matter, body: str, kind: str, generator: str = "", load_style: StyleLoader | None = None
) -> Document:
    title = matter.get("title", "")
    try:
        if kind == "html":
            document = read_html(body, load_style)
        elif kind == "rst":
            from toolrouter.ingest.rst import rst_html

            document = read_fragment(rst_html(body), title, "Sphinx")
        else:
            is_mdx = kind == "mdx" or (not generator and bool(_THEME_IMPORT.search(body)))
            document = read_markdown(front_matter.hero(matter) + body, title, is_mdx, generator)
    except RecursionError as exc:
        raise Unreadable("is nested too deeply") from exc
    return front_matter.apply(matter, document)
