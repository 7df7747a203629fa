"""Warnings about a page's extracted text, shown by `extract` and the console."""

import re

from toolrouter.ingest.formats.dialects import CODE
from toolrouter.language.detection import count_tokens
from toolrouter.search.pages import Page

_FEW_TOKENS, _MANY_TOKENS = 15, 3000
_MARKUP = re.compile(r"\{\{|\{%|^:::|</\w+>", re.M)


def warnings_about(page: Page) -> list[str]:
    text = "\n\n".join(section.text for section in page.sections)
    size = count_tokens(text)
    lacks_headings = size > _MANY_TOKENS and len(page.sections) == 1
    prose = re.sub(f"(?m){CODE}", "", text)
    checks = {
        "It has almost no text.": size < _FEW_TOKENS,
        "It is long and has no headings, so answers cannot link to their place.": lacks_headings,
        "It shows markup that was not understood.": _MARKUP.search(prose),
        "Some characters could not be read. Save it as UTF-8.": "\ufffd" in text,
        "A table has icons whose meaning is unknown. Give each an `aria-label`.": "[icon]" in text,
        "Only visitors who are signed in get it.": page.private,
    }
    found = [warning for warning, applies in checks.items() if applies]
    return [*page.stamp.get("warnings", ()), *found]
