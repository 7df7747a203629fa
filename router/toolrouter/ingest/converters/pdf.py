"""The text of each page of a PDF, with its title and chapters."""

import io
from contextlib import suppress
from typing import Any

from pypdf import PdfReader
from pypdf.errors import LimitReachedError

CHARACTERS = 20_000_000


def read_pdf(data: bytes) -> dict[str, Any]:
    try:
        return _read(PdfReader(io.BytesIO(data)))
    except LimitReachedError as exc:
        raise MemoryError from exc


def _read(reader: PdfReader) -> dict[str, Any]:
    # Many manuals are encrypted only against editing, and open with an empty password.
    if reader.is_encrypted and not reader.decrypt(""):
        return {"problem": "is encrypted; save a copy without a password"}
    found: dict[str, Any] = {"pages": [], "title": "", "chapters": {}}
    room = CHARACTERS
    for page in reader.pages:
        found["pages"].append(text := page.extract_text())
        if (room := room - len(text)) < 0:
            raise MemoryError
    with suppress(Exception):  # Broken bookmarks or metadata do not spoil the text.
        for mark in reader.outline:
            if not isinstance(mark, list):
                found["chapters"][reader.get_destination_page_number(mark)] = str(mark.title)
    with suppress(Exception):
        assert reader.metadata
        found["title"] = str(reader.metadata.title or "")
    return found
