"""Where an article begins and ends, as trafilatura judges it.

Its own output is not used: that has no anchors, and it drops short lines such as prices and
opening hours. So it only settles the two ends, and whatever lies between them stays.
"""

import logging
import re
import warnings

from toolrouter.ingest.outline import ENTRY, Block, Heading
from toolrouter.language import count_tokens

with warnings.catch_warnings(action="ignore"):  # Its downloader, unused here, looks for SOCKS.
    import trafilatura

logging.getLogger("trafilatura").setLevel(logging.CRITICAL)

_PROBE = 40  # Letters by which a block is recognised.
_SENTENCE, _PARAGRAPH = 10, 35  # Tokens.
_MOST_DROPPED = 0.4  # Paragraphs, as a share of the article.


def trim(blocks: list[Block], html: str) -> list[Block]:
    """The blocks of `html` without the bylines, teasers and comment forms around its article."""
    page = f"<html><body>{html}</body></html>"
    article = _letters(trafilatura.extract(page, fast=True, include_comments=False) or "")
    texts = [_letters(each if isinstance(each, str) else each.text) for each in blocks]
    sizes = [count_tokens(text) for text in texts]
    found = [text[:_PROBE] in article or text[-_PROBE:] in article for text in texts]
    # A short block may be found by chance, so it marks no end.
    sure = [index for index, size in enumerate(sizes) if found[index] and size >= _SENTENCE]
    if not sure:
        return blocks
    sure += [index for index, block in enumerate(blocks) if _is_structure(block)]

    def goes_on(index: int) -> bool:
        """The library may stop early, so adjoining prose counts too."""
        is_answer = index > 0 and _is_entry(blocks[index - 1])
        is_prose = sizes[index] >= _PARAGRAPH and not str(blocks[index]).startswith("- ")
        return found[index] or is_answer or is_prose or isinstance(blocks[index], Heading)

    first, last = min(sure), max(sure)
    while first > 0 and goes_on(first - 1):
        first -= 1
    while last + 1 < len(blocks) and goes_on(last + 1):
        last += 1
    while last > first and isinstance(blocks[last], Heading):
        last -= 1
    # To lose half an article is worse than to keep its comments.
    around = [size for size in sizes[:first] + sizes[last + 1 :] if size >= _PARAGRAPH]
    if sum(around) > _MOST_DROPPED * sum(sizes[first : last + 1]):
        return blocks
    titles = [each for each in blocks[:first] if isinstance(each, Heading) and each.level == 1]
    return [*titles[:1], *blocks[first : last + 1]]


def _letters(text: str) -> str:
    return re.sub(r"[\W\d_]+", "", text)


def _is_entry(block: Block) -> bool:
    return isinstance(block, Heading) and block.level >= ENTRY and bool(block.text)


def _is_structure(block: Block) -> bool:
    """Code, tables and collapsed entries are content wherever they stand."""
    return _is_entry(block) or (isinstance(block, str) and block.startswith(("```", "| ")))
