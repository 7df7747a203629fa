"""Turning a request into regular expressions for its keywords."""

import os.path
import re

import Stemmer

from toolrouter.language.text import content_terms

_WORD = re.compile(r"([\u3400-\u9fff]+)|([^\W_\u3400-\u9fff]+)")
# Without a model, the query is the whole request, with words such as "search my notes".
_LEAD_IN = re.compile(
    r"['’]\w+|\b(?:find|search|look|list|show|says?|mention\w*|write|wrote|all|still|notes?|files?"
    r"|folders?)\b"
    r"|搜索|查找|列出|打开|显示|总结|提到|关于|内容|写了|记了|帮我|所有|笔记|文件夹?"
    r"|[里在有找搜查请还读]",
    re.ASCII,
)
_MAX_KEYWORDS = 24


def keywords(request: str) -> list[re.Pattern[str]]:
    """A pattern for each word, in any of its forms, and for each pair of Chinese characters."""
    stemmer = Stemmer.Stemmer("english")
    patterns = []
    for chinese, word in _WORD.findall(_LEAD_IN.sub(" ", request.lower())):
        if chinese:
            patterns += content_terms(chinese)
        elif content_terms(word):
            stem = os.path.commonprefix([word, stemmer.stemWord(word)])  # noqa: RUF071
            # A short word matches only whole, so that "car" does not find "carpet".
            ending = "s?(?![a-z0-9])" if len(stem) < 4 and stem == word else ""
            # The word boundary comes after the stem, since `re` is faster with a literal prefix.
            patterns.append(f"{stem}(?<![a-z0-9]{stem}){ending}")
    return [re.compile(pattern, re.I) for pattern in list(dict.fromkeys(patterns))[:_MAX_KEYWORDS]]
