"""Where an article begins and ends, as trafilatura judges it.

Its own output is not used: that has no anchors, and it drops short lines such as prices and
opening hours. So it only decides the two ends, and whatever lies between them stays.
"""

import logging
import re
import warnings

from toolrouter.ingest.formats.outline import ENTRY, Block, Heading, is_title
from toolrouter.language.detection import count_tokens

with warnings.catch_warnings(action="ignore"):  # Its downloader, unused here, looks for SOCKS.
    import trafilatura

logging.getLogger("trafilatura").setLevel(logging.CRITICAL)

_MATCH_LENGTH = 40  # Letters by which a block is recognised.
_SENTENCE_TOKENS, _PARAGRAPH_TOKENS = 10, 35
_MAX_DROPPED_SHARE = 0.4  # Paragraphs, as a share of the article.


def trim(blocks: list[Block], html: str) -> list[Block]:
    """The blocks of `html` without the bylines, teasers and comment forms around its article."""
    page = f"<html><body>{html}</body></html>"
    article = _letters(trafilatura.extract(page, fast=True, include_comments=False) or "")
    texts = [_letters(block if isinstance(block, str) else block.text) for block in blocks]
    sizes = [count_tokens(text) for text in texts]
    found = [text[:_MATCH_LENGTH] in article or text[-_MATCH_LENGTH:] in article for text in texts]
    # A short block may be found by chance, so it marks no end.
    certain = [
        index for index, size in enumerate(sizes) if found[index] and size >= _SENTENCE_TOKENS
    ]
    if not certain:
        return blocks
    certain += [index for index, block in enumerate(blocks) if _is_structure(block)]

    def continues(index: int) -> bool:
        """The library may stop early, so adjoining prose counts too."""
        is_answer = index > 0 and _is_entry(blocks[index - 1])
        is_prose = sizes[index] >= _PARAGRAPH_TOKENS and not str(blocks[index]).startswith("- ")
        return found[index] or is_answer or is_prose or isinstance(blocks[index], Heading)

    first, last = min(certain), max(certain)
    while first > 0 and continues(first - 1):
        first -= 1
    while last + 1 < len(blocks) and continues(last + 1):
        last += 1
    while last > first and isinstance(blocks[last], Heading):
        last -= 1
    # To lose half an article is worse than to keep its comments.
    dropped = [size for size in sizes[:first] + sizes[last + 1 :] if size >= _PARAGRAPH_TOKENS]
    if sum(dropped) > _MAX_DROPPED_SHARE * sum(sizes[first : last + 1]):
        return blocks
    titles = [block for block in blocks[:first] if is_title(block)]
    return [*titles[:1], *blocks[first : last + 1]]


def _letters(text: str) -> str:
    return re.sub(r"[\W\d_]+", "", text)


def _is_entry(block: Block) -> bool:
    return isinstance(block, Heading) and block.level >= ENTRY and bool(block.text)


def _is_structure(block: Block) -> bool:
    """Code, tables and collapsed entries are content wherever they stand."""
    return _is_entry(block) or (isinstance(block, str) and block.startswith(("```", "| ")))
