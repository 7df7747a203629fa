"""Run as a script: a PDF on standard input becomes JSON on standard output.

A small PDF can demand any amount of time and memory, so it is opened in a process of its own.
"""

import io
import json
import logging
import os
import sys
from contextlib import suppress
from typing import Any

MEMORY = 768 * 2**20
CHARACTERS = 20_000_000


def limit(seconds: int) -> None:
    if sys.platform != "win32":
        import resource

        os.nice(10)
        with suppress(ValueError, OSError):  # macOS has no limit on address space.
            resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))


def read(data: bytes) -> dict[str, Any]:
    from pypdf import PdfReader

    reader = PdfReader(io.BytesIO(data))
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


def main() -> None:
    from pypdf.errors import LimitReachedError

    logging.disable()
    limit(int(sys.argv[1]))
    try:
        found = read(sys.stdin.buffer.read())
    except (MemoryError, LimitReachedError):
        found = {"problem": "unpacks to more than can be read; split it"}
    except Exception:
        found = {"problem": "is corrupt, or not a PDF"}
    sys.stdout.buffer.write(json.dumps(found, ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    main()
