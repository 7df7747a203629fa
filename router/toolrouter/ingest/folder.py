"""The pages of a folder, or of one file."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urljoin

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.dates import iso_date
from toolrouter.ingest.formats import kind_of, read_document
from toolrouter.ingest.outcomes import (
    EDITION,
    Document,
    Failed,
    Outcome,
    Skipped,
    Unchanged,
    Unreadable,
    fingerprint,
)
from toolrouter.ingest.patterns import is_excluded, is_included

_NEVER_PUBLISHED = {
    *("_drafts", "_layouts", "_includes", "_sources"),
    *("node_modules", "__pycache__", "__MACOSX"),
}
_NOT_PAGES = {"robots.txt", "404.html", "404.md"}
# Documents that an owner may well expect to find in the index.
_NOT_READ = {".doc", ".docx", ".odt", ".rtf", ".xls", ".xlsx", ".ods", ".pptx", ".rst", ".adoc"}
_INDEXES = {"index", "_index", "readme"}
_POST = re.compile(r"(.*?)_posts/(?:.*/)?(\d{4})-(\d\d)-(\d\d)-")


def read_folder(source: Path, settings: Settings, known: Mapping[str, Json]) -> Iterator[Outcome]:
    if source.is_file():
        yield read_file(source, source.name, settings, known)
        return
    closed: list[OSError] = []
    for folder, folders, files in os.walk(source, onerror=closed.append):
        folders[:] = sorted(n for n in folders if n[0] != "." and n not in _NEVER_PUBLISHED)
        for name in sorted(files):
            file = Path(folder, name)
            is_a_document = kind_of(name) or file.suffix.lower() in _NOT_READ
            if name.startswith((".", "~$")) or name in _NOT_PAGES or not is_a_document:
                continue
            page = _printable(file.relative_to(source))
            if is_excluded(settings, f"/{page}") or not is_included(settings, f"/{page}"):
                yield Skipped(page, "is excluded")
            elif not kind_of(name):
                yield Skipped(page, "is not read; save it as Markdown, HTML, PDF or CSV")
            elif file.is_symlink() and not Path(os.path.realpath(file)).is_relative_to(source):
                yield Failed(page, "is a link that leads out of the folder", temporary=False)
            else:
                yield read_file(file, page, settings, known)
    for error in closed:
        if Path(error.filename) == source:
            raise ToolrouterError(f"Cannot open the folder: {error.strerror}.")
        below = _printable(Path(error.filename).relative_to(source)) + "/"
        for page in [page for page in known if page.startswith(below)] or [below]:
            yield Failed(page, f"cannot be opened: {error.strerror}")


def _printable(path: Path) -> str:
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def read_file(file: Path, page: str, settings: Settings, known: Mapping[str, Json]) -> Outcome:
    try:
        if not file.is_file():  # Opening a pipe would wait forever.
            return Failed(page, "is not a regular file", temporary=False)
        if file.stat().st_size > settings.max_page_mb * 1e6:
            reason = f"is larger than {settings.max_page_mb:g} MB; raise `max_page_mb`"
            return Failed(page, reason, temporary=False)
        data = file.read_bytes()
        digest = fingerprint(data, EDITION, settings.public_url, settings.url_style)
        if known.get(page, {}).get("hash") == digest:
            return Unchanged(page, known[page])
        document = read_document(data, kind_of(page) or "text", page)
    except OSError as exc:
        return Failed(page, f"cannot be opened: {exc.strerror}")
    except Unreadable as exc:
        return Failed(page, str(exc))
    if document.unlisted or document.redirect:
        return Skipped(page, document.unlisted or "is a redirect")
    if not document.sections:
        return Failed(page, document.why_empty, temporary=False)
    document.date = document.date or iso_date(file.name)
    return document.page(page, address(page, document, settings), {"hash": digest})


def address(page: str, document: Document, settings: Settings) -> str:
    """Where a static site generator would publish the file."""
    root = settings.public_url.rstrip("/") + "/"
    path = _published_path(page, document, settings.url_style).lstrip("/")
    return urljoin(root, "./" + quote(path, safe="/~@!$&'*+,;="))


def _published_path(page: str, document: Document, style: str) -> str:
    kind, file = kind_of(page), PurePosixPath(page)
    if style == "file" or kind not in ("markdown", "mdx", "html"):
        return page
    if document.permalink and ":" not in document.permalink:
        return document.permalink
    folder, name = page.removesuffix(file.name), file.stem
    if post := _POST.match(page):
        folder, name = "{}{}/{}/{}/".format(*post.groups()), name[11:]
    if name.lower() in (("index",) if kind == "html" else _INDEXES):
        if not document.slug or not folder:
            return folder
        folder = folder.removesuffix(f"{file.parent.name}/")  # The slug renames the folder.
    if document.slug:
        folder, name = "" if document.slug[0] == "/" else folder, document.slug.strip("/")
    if style == "auto":
        return folder + name + (file.suffix if kind == "html" else "")
    return folder + name + {"bare": "", "slash": "/", "html": ".html"}[style] if name else folder
