"""Plain text, as typed or as a PDF gives it up."""

import re

from toolrouter.ingest.outcomes import Document
from toolrouter.ingest.outline import one_line
from toolrouter.language import count_tokens
from toolrouter.search.pages import Section

_BULLET = re.compile(r"^[*•·▪●+-]\s+")
_ITEM = re.compile(r"- |\d+[.)、]|\|")
_FULL_LINE = 12  # Tokens. A shorter line was ended by its writer, not by the margin.


def read_text(text: str) -> Document:
    first, _, rest = text.strip().partition("\n")
    is_title = rest and len(first) <= 100 and not first.rstrip().endswith((*".,;:。，；：",))
    is_title = is_title and not rest[0].islower()
    body = paragraphs(f"{first}\n\n{rest}" if is_title else text)
    title = one_line(first).strip("#= ") if is_title else ""
    return Document(title, [Section([], "", body)] if body else [])


def paragraphs(text: str) -> str:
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
        wraps = count_tokens(line) >= _FULL_LINE and not line.endswith((*".!?:。！？：",))
    joined = ("\n".join(one_line("\n".join(line)) for line in block) for block in blocks)
    return "\n\n".join(filter(None, joined))
