"""Plain text files, and the text of a PDF, with a section for each page."""

import re
import unicodedata
from collections import Counter

from toolrouter.ingest.formats.converters import convert
from toolrouter.ingest.formats.dom import one_line
from toolrouter.ingest.outcomes import Document, Unreadable
from toolrouter.language.detection import count_tokens
from toolrouter.search.pages import Section

_BULLET = re.compile(r"^[*•·▪●+-]\s+")
_ITEM = re.compile(r"- |\d+[.)、]|\|")
_FULL_LINE_TOKENS = 12  # A shorter line was ended by its writer, not by the margin.

# Ligatures, and the radicals that some fonts give for the Chinese characters they look like.
_LOOKALIKES = re.compile("[\ufb00-\ufb06\u2e80-\u2fdf]")
_NO_TITLE = re.compile(r"(?i)untitled|about:blank|Microsoft Word - .*|.*\.(?:docx?|dvi|indd|pdf)")
_LINE_END_HYPHEN = re.compile(r"(?<!\w)(\w+)[-\xad‐] *\n *(\w+)")
_MARGIN_LINES = 2  # Lines at the top and at the foot of a page that may be a header or footer.


def read_text(text: str) -> Document:
    first, _, rest = text.strip().partition("\n")
    is_title = rest and len(first) <= 100 and not first.rstrip().endswith(tuple(".,;:。，；："))
    is_title = is_title and not rest[0].islower()
    body = _unwrap(f"{first}\n\n{rest}" if is_title else text)
    title = one_line(first).strip("#= ") if is_title else ""
    return Document(title, [Section([], "", body)] if body else [])


def _unwrap(text: str) -> str:
    """The text with lines rejoined that only the margin broke."""
    blocks: list[list[list[str]]] = [[]]
    wraps = False
    for raw in text.splitlines():
        line = _BULLET.sub("- ", " ".join(raw.split()))
        if not line.strip("=-_*~ "):
            blocks.append([])
        elif wraps and blocks[-1] and not _ITEM.match(line):
            blocks[-1][-1].append(line)
        else:
            blocks[-1].append([line])
        wraps = count_tokens(line) >= _FULL_LINE_TOKENS and not line.endswith(tuple(".!?:。！？："))
    joined = ("\n".join(one_line("\n".join(line)) for line in block) for block in blocks)
    return "\n\n".join(filter(None, joined))


def read_pdf(data: bytes) -> Document:
    converted = convert(data, "pdf")
    pages = _without_page_headers([page.replace("\0", "") for page in converted["pages"]])
    words = set(
        re.findall(
            r"\w+(?:-\w+)?", " ".join(_LINE_END_HYPHEN.sub("", page) for page in pages).lower()
        )
    )
    sections, chapter = [], ""
    for index, raw in enumerate(pages):
        chapter = one_line(converted["chapters"].get(str(index), chapter))[:300]
        raw = _LOOKALIKES.sub(lambda match: unicodedata.normalize("NFKC", match[0]), raw)
        if text := _unwrap(
            _LINE_END_HYPHEN.sub(lambda match: _rejoin(match[1], match[2], words), raw)
        ):
            sections.append(Section([chapter] if chapter else [], f"page={index + 1}", text))
    if not sections:
        raise Unreadable("is a scan with no text; run OCR on it first")
    title = one_line(converted["title"])
    return Document("" if _NO_TITLE.fullmatch(title) else title, sections)


def _rejoin(start: str, end: str, words: set[str]) -> str:
    """Join a hyphenated word. The hyphen stays in a code, a range or a known compound."""
    is_compound = f"{start}-{end}".lower() in words or (
        {start.lower(), end} <= words and f"{start}{end}".lower() not in words
    )
    is_one_word = start.isalpha() and start[-1].islower() and end.isalpha() and end.islower()
    return start + end if is_one_word and not is_compound else f"{start}-{end}"


def _without_page_headers(pages: list[str]) -> list[str]:
    """Drop repeated headers and footers but the first, since it may name the maker."""
    lines = [page.strip().split("\n") for page in pages]
    edges = [
        {
            n: _header_variants(page[n], index)
            for n in range(len(page))
            if min(n, len(page) - 1 - n) < _MARGIN_LINES
        }
        for index, page in enumerate(lines)
    ]
    counts = Counter(variant for edge in edges for variant in set().union(*edge.values()))
    repeated = {variant for variant, count in counts.items() if count >= max(3, len(pages) * 0.4)}
    seen: set[str] = set()
    for page, edge in zip(lines, edges, strict=True):
        for number, variants in edge.items():
            if page[number].startswith("| "):  # A long table repeats its header.
                continue
            if variants & seen or (variants & repeated and not any(map(str.isalpha, page[number]))):
                page[number] = ""
            seen |= variants & repeated
    return ["\n".join(page) for page in lines]


def _header_variants(line: str, index: int) -> set[str]:
    """The line, and the line with each of its numbers taken for the page number."""
    line = line.strip()[:200]
    numbers = re.finditer(r"(?<![\d$€£¥.,])\d{1,4}(?![\d.,])", line)
    return {
        line,
        *(f"{line[: n.start()]}\0{int(n[0]) - index}\0{line[n.end() :]}" for n in numbers),
    }
