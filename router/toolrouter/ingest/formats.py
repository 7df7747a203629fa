"""From the bytes of any supported file to a document."""

import re
from pathlib import PurePosixPath

from toolrouter.decoding import decode
from toolrouter.ingest import front_matter
from toolrouter.ingest.front_matter import Matter
from toolrouter.ingest.html import read_html
from toolrouter.ingest.markdown import read_markdown
from toolrouter.ingest.outcomes import Document, Unreadable
from toolrouter.ingest.published import withheld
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
}
MARKUP = ("markdown", "mdx", "html")  # Kinds that may have front matter.
_GARBLED = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f]")


def kind_of(name: str) -> str | None:
    return KINDS.get(PurePosixPath(name).suffix.lower())


def name_of(path: str) -> str:
    """The title of last resort."""
    stem = PurePosixPath(path).stem if kind_of(path) else PurePosixPath(path).name
    return re.sub(r"[-_\s]+", " ", stem).strip() or path


def to_text(data: bytes, content_type: str = "") -> str:
    text = decode(data, content_type)
    if len(_GARBLED.findall(start := text[:4000])) * 10 > len(start):
        raise Unreadable("is binary, or in an encoding that it does not name; save it as UTF-8")
    return _CONTROL.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def read_document(data: bytes, kind: str, name: str, content_type: str = "") -> Document:
    """Raises `Unreadable`."""
    document = _parse(data, kind, content_type)
    document.name = name_of(name)
    return document


def _parse(data: bytes, kind: str, content_type: str) -> Document:
    if kind == "pdf":
        from toolrouter.ingest.pdf import read_pdf

        return read_pdf(data)
    text = to_text(data, content_type)
    if kind == "table":
        from toolrouter.ingest.tables import read_table

        return read_table(text)
    if kind == "text":
        return read_text(text)
    matter, body = front_matter.split(text)
    document = read_markup(matter, body if kind == "html" else shown_text(body, {}), kind)
    document.unlisted = withheld(matter) or document.unlisted
    return document


def read_markup(matter: Matter, body: str, kind: str, generator: str = "") -> Document:
    try:
        if kind == "html":
            return front_matter.apply(matter, read_html(body))
        title, is_mdx = matter.get("title", ""), kind == "mdx" or generator == "Docusaurus"
        return front_matter.apply(matter, read_markdown(body, title, is_mdx, generator))
    except RecursionError as exc:
        raise Unreadable("is nested too deeply") from exc
