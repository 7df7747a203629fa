"""A PDF, with a section for each of its pages."""

import re
import unicodedata
from collections import Counter

from toolrouter.ingest.conversion import convert
from toolrouter.ingest.outcomes import Document, Unreadable
from toolrouter.ingest.outline import one_line
from toolrouter.ingest.text import paragraphs
from toolrouter.search.pages import Section

# Ligatures, and the radicals that some fonts give for the Chinese characters they look like.
_LOOKALIKES = re.compile("[\ufb00-\ufb06\u2e80-\u2fdf]")
_NO_TITLE = re.compile(r"(?i)untitled|about:blank|Microsoft Word - .*|.*\.(?:docx?|dvi|indd|pdf)")
_BROKEN = re.compile(r"(?<!\w)(\w+)[-\xad‐] *\n *(\w+)")
_EDGE = 2  # Lines at the top and at the foot of a page that may be a running head.


def read_pdf(data: bytes) -> Document:
    found = convert(data, "pdf")
    pages = _without_running_heads([page.replace("\0", "") for page in found["pages"]])
    words = set(re.findall(r"\w+(?:-\w+)?", " ".join(_BROKEN.sub("", p) for p in pages).lower()))
    sections, chapter = [], ""
    for index, raw in enumerate(pages):
        chapter = one_line(found["chapters"].get(str(index), chapter))[:300]
        raw = _LOOKALIKES.sub(lambda match: unicodedata.normalize("NFKC", match[0]), raw)
        if text := paragraphs(_BROKEN.sub(lambda match: _mended(match[1], match[2], words), raw)):
            sections.append(Section([chapter] if chapter else [], f"page={index + 1}", text))
    if not sections:
        raise Unreadable("is a scan with no text; run OCR on it first")
    title = one_line(found["title"])
    return Document("" if _NO_TITLE.fullmatch(title) else title, sections)


def _mended(start: str, end: str, words: set[str]) -> str:
    """A hyphen at a line's end stays in a code or a range, and in a known compound."""
    is_compound = f"{start}-{end}".lower() in words or (
        {start.lower(), end} <= words and f"{start}{end}".lower() not in words
    )
    is_one_word = start.isalpha() and start[-1].islower() and end.isalpha() and end.islower()
    return start + end if is_one_word and not is_compound else f"{start}-{end}"


def _without_running_heads(pages: list[str]) -> list[str]:
    """The first of each stays, since it may hold the maker's name or number."""
    lines = [page.strip().split("\n") for page in pages]
    edges = [
        {n: _forms(page[n], index) for n in range(len(page)) if min(n, len(page) - 1 - n) < _EDGE}
        for index, page in enumerate(lines)
    ]
    counts = Counter(form for edge in edges for form in set().union(*edge.values()))
    running = {form for form, count in counts.items() if count >= max(3, len(pages) * 0.4)}
    seen: set[str] = set()
    for page, edge in zip(lines, edges, strict=True):
        for number, forms in edge.items():
            if page[number].startswith("| "):  # A long table repeats its header.
                continue
            if forms & seen or (forms & running and not any(map(str.isalpha, page[number]))):
                page[number] = ""
            seen |= forms & running
    return ["\n".join(page) for page in lines]


def _forms(line: str, index: int) -> set[str]:
    """The line, and the line with each number read as that of its page."""
    line = line.strip()[:200]
    numbers = re.finditer(r"(?<![\d$€£¥.,])\d{1,4}(?![\d.,])", line)
    return {
        line,
        *(f"{line[: n.start()]}\0{int(n[0]) - index}\0{line[n.end() :]}" for n in numbers),
    }
