"""Finding where an article begins and ends, with trafilatura.

trafilatura's own output has no anchors, and drops short lines such as prices and opening hours. So
it only marks the two ends, and every block between them is kept.
"""

import logging
import re
import warnings

from toolrouter.ingest.formats.outline import ENTRY_LEVEL, Block, Heading, is_title
from toolrouter.language.detection import count_tokens

# Its downloader, unused here, warns if SOCKS support is missing.
with warnings.catch_warnings(action="ignore"):
    import trafilatura

logging.getLogger("trafilatura").setLevel(logging.CRITICAL)

_MATCH_LENGTH = 40  # How many letters of a block are looked up in the article.
_SENTENCE_TOKENS, _PARAGRAPH_TOKENS = 10, 35  # The least for a block to count as each.
_MAX_DROPPED_SHARE = 0.4  # The most prose to cut, as a share of the article's length.


def trim(blocks: list[Block], html: str) -> list[Block]:
    """Drop the bylines, teasers and comment forms around the article. `blocks` come from `html`."""
    page = f"<html><body>{html}</body></html>"
    article = _letters(trafilatura.extract(page, fast=True, include_comments=False) or "")
    texts = [_letters(block if isinstance(block, str) else block.text) for block in blocks]
    sizes = [count_tokens(text) for text in texts]
    found = [text[:_MATCH_LENGTH] in article or text[-_MATCH_LENGTH:] in article for text in texts]
    # A short block may match by chance, so only long ones mark the ends.
    certain = [n for n, size in enumerate(sizes) if found[n] and size >= _SENTENCE_TOKENS]
    if not certain:
        return blocks
    certain += [index for index, block in enumerate(blocks) if _is_structure(block)]

    def extends_article(index: int) -> bool:
        """trafilatura may stop early, so adjoining prose also belongs to the article."""
        is_answer = index > 0 and _is_entry(blocks[index - 1])
        is_prose = sizes[index] >= _PARAGRAPH_TOKENS and not str(blocks[index]).startswith("- ")
        return found[index] or is_answer or is_prose or isinstance(blocks[index], Heading)

    first, last = min(certain), max(certain)
    while first > 0 and extends_article(first - 1):
        first -= 1
    while last + 1 < len(blocks) and extends_article(last + 1):
        last += 1
    while last > first and isinstance(blocks[last], Heading):
        last -= 1
    # Losing much of an article is worse than keeping its comments.
    dropped = [size for size in sizes[:first] + sizes[last + 1 :] if size >= _PARAGRAPH_TOKENS]
    if sum(dropped) > _MAX_DROPPED_SHARE * sum(sizes[first : last + 1]):
        return blocks
    titles = [block for block in blocks[:first] if is_title(block)]
    return [*titles[:1], *blocks[first : last + 1]]


def _letters(text: str) -> str:
    return re.sub(r"[\W\d_]+", "", text)


def _is_entry(block: Block) -> bool:
    return isinstance(block, Heading) and block.level >= ENTRY_LEVEL and bool(block.text)


def _is_structure(block: Block) -> bool:
    """Whether it is code, a table or a collapsible entry, which are content anywhere."""
    return _is_entry(block) or (isinstance(block, str) and block.startswith(("```", "| ")))
