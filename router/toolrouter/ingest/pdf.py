"""A PDF, with a section for each of its pages."""

import re
import subprocess
import sys
import unicodedata
from pathlib import Path

import orjson

from toolrouter.ingest.outcomes import Document, Unreadable
from toolrouter.ingest.outline import one_line
from toolrouter.ingest.text import paragraphs
from toolrouter.knowledge.pages import Section

_SECONDS = 60  # Of processor time, which a busy machine takes far longer to grant.
_WAIT = _SECONDS if sys.platform == "win32" else _SECONDS * 10  # Windows has no other limit.
# Ligatures, and the radicals that some fonts give for the Chinese characters they look like.
_LOOKALIKES = re.compile("[\ufb00-\ufb06\u2e80-\u2fdf]")
_NO_TITLE = re.compile(r"(?i)untitled|Microsoft Word - .*|.*\.(?:docx?|dvi|indd|pdf)")


def read_pdf(data: bytes) -> Document:
    # Without -P, this package's html.py would hide the standard library's.
    command = [sys.executable, "-P", str(Path(__file__).with_name("pdf_child.py")), str(_SECONDS)]
    try:
        child = subprocess.run(command, input=data, capture_output=True, timeout=_WAIT)
        found = orjson.loads(child.stdout)
    except (subprocess.TimeoutExpired, orjson.JSONDecodeError) as exc:
        raise Unreadable("takes too much time or memory to read; split it") from exc
    if "problem" in found:
        raise Unreadable(found["problem"])

    sections, chapter = [], ""
    for index, raw in enumerate(found["pages"]):
        chapter = one_line(found["chapters"].get(str(index), chapter))[:300]
        raw = _LOOKALIKES.sub(lambda each: unicodedata.normalize("NFKC", each[0]), raw)
        if text := paragraphs(raw.replace("\0", "")):
            sections.append(Section([chapter] if chapter else [], f"page={index + 1}", text))
    if not sections:
        raise Unreadable("is a scan with no text; run OCR on it first")
    title = one_line(found["title"])
    return Document("" if _NO_TITLE.fullmatch(title) else title, sections)
