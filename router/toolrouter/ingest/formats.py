"""From the bytes of any supported file to a document."""

import re
from pathlib import PurePosixPath

import chardet
from w3lib.encoding import html_body_declared_encoding, html_to_unicode

from toolrouter.ingest import front_matter
from toolrouter.ingest.html import read_html
from toolrouter.ingest.markdown import read_markdown
from toolrouter.ingest.outcomes import Document, Unreadable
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
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252"]
_GARBLED = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f]")


def kind_of(name: str) -> str | None:
    return KINDS.get(PurePosixPath(name).suffix.lower())


def read_document(data: bytes, kind: str, name: str, content_type: str = "") -> Document:
    """Raises `Unreadable`. `name` is the title of last resort."""
    try:
        document = _parse(data, kind, content_type)
    except RecursionError as exc:
        raise Unreadable("is nested too deeply") from exc
    stem = PurePosixPath(name).stem if kind_of(name) else PurePosixPath(name).name
    document.name = re.sub(r"[-_\s]+", " ", stem).strip() or name
    return document


def decode(data: bytes) -> str:
    guess = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    return data.decode(guess["encoding"] or "utf-8", "replace")


def _parse(data: bytes, kind: str, content_type: str) -> Document:
    if kind == "pdf":
        from toolrouter.ingest.pdf import read_pdf

        return read_pdf(data)
    if "charset" in content_type or (kind == "html" and html_body_declared_encoding(data)):
        text = html_to_unicode(content_type, data)[1]
    else:
        text = decode(data)
    if len(_GARBLED.findall(start := text[:4000])) * 10 > len(start):
        raise Unreadable("is binary, or in an encoding that it does not name; save it as UTF-8")
    text = _CONTROL.sub("", text).replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")
    if kind == "table":
        from toolrouter.ingest.tables import read_table

        return read_table(text)
    if kind == "text":
        return read_text(text)
    facts, body = front_matter.split(text)
    if kind == "html":
        return front_matter.apply(facts, read_html(body))
    return front_matter.apply(facts, read_markdown(body, facts.get("title", ""), kind == "mdx"))
