"""Reading plain text files, and PDFs with a section for each page."""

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
_FULL_LINE_TOKENS = 12  # A shorter line was ended on purpose, not wrapped.

# Ligatures, and the radicals that some fonts give for the Chinese characters they look like.
_LOOKALIKES = re.compile("[\ufb00-\ufb06\u2e80-\u2fdf]")
_NO_TITLE = re.compile(r"(?i)untitled|about:blank|Microsoft Word - .*|.*\.(?:docx?|dvi|indd|pdf)")
_LINE_END_HYPHEN = re.compile(r"(?<!\w)(\w+)[-\xad‐] *\n *(\w+)")
_MARGIN_LINES = 2  # Lines at the top and at the foot of a page that may be a header or footer.


def read_text(text: str) -> Document:
    """Read plain text. Its first line is the title if it is short and not part of a sentence."""
    first, _, rest = text.strip().partition("\n")
    is_sentence = first.rstrip().endswith(tuple(".,;:。，；：")) or rest[:1].islower()
    is_title = rest and len(first) <= 100 and not is_sentence
    body = _unwrap(f"{first}\n\n{rest}" if is_title else text)
    title = one_line(first).strip("#= ") if is_title else ""
    return Document(title, [Section([], "", body)] if body else [])


def _unwrap(text: str) -> str:
    """Rejoin the lines that were wrapped at the margin, keeping paragraphs and list items."""
    blocks: list[list[list[str]]] = [[]]  # Paragraphs, of logical lines, of wrapped lines.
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
    unbroken = " ".join(_LINE_END_HYPHEN.sub("", page) for page in pages)
    words = set(re.findall(r"\w+(?:-\w+)?", unbroken.lower()))
    sections, chapter = [], ""
    for index, raw in enumerate(pages):
        chapter = one_line(converted["chapters"].get(str(index), chapter))[:300]
        raw = _LOOKALIKES.sub(lambda match: unicodedata.normalize("NFKC", match[0]), raw)
        raw = _LINE_END_HYPHEN.sub(lambda match: _rejoin(match[1], match[2], words), raw)
        if text := _unwrap(raw):
            sections.append(Section([chapter] if chapter else [], f"page={index + 1}", text))
    if not sections:
        raise Unreadable("is a scan with no text; run OCR on it first")
    title = one_line(converted["title"])
    return Document("" if _NO_TITLE.fullmatch(title) else title, sections)


def _rejoin(start: str, end: str, words: set[str]) -> str:
    """Join a word that is broken over two lines. `words` are the document's unbroken words."""
    hyphenated, joined = f"{start}-{end}", start + end
    is_one_word = joined.isalpha() and start[-1].islower() and end.islower()  # Unlike AB-12.
    is_two_words = {start.lower(), end} <= words and joined.lower() not in words
    is_compound = is_two_words or hyphenated.lower() in words
    return joined if is_one_word and not is_compound else hyphenated


def _without_page_headers(pages: list[str]) -> list[str]:
    """Drop running headers and footers, except the first, which may name the publisher."""
    lines = [page.strip().split("\n") for page in pages]
    edges = [_margin_lines(page, index) for index, page in enumerate(lines)]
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


def _margin_lines(page: list[str], index: int) -> dict[int, set[str]]:
    """The variants of a page's first and last lines, by line number."""
    numbers = [n for n in range(len(page)) if min(n, len(page) - 1 - n) < _MARGIN_LINES]
    return {number: _header_variants(page[number], index) for number in numbers}


def _header_variants(line: str, index: int) -> set[str]:
    """Forms of a line that compare equal across pages, even if it holds the page number."""
    line = line.strip()[:200]
    variants = {line}
    for number in re.finditer(r"(?<![\d$€£¥.,])\d{1,4}(?![\d.,])", line):
        offset = int(number[0]) - index  # The same on every page, if it is the page number.
        variants.add(f"{line[: number.start()]}\0{offset}\0{line[number.end() :]}")
    return variants
