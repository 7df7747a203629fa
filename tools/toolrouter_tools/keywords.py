"""The words of a request that are worth looking for in a text."""

import os.path
import re

import Stemmer

_FILLER = re.compile(
    r"\b(?:a|about|all|an|and|any|anything|are|at|be|by|can|could|did|do|does|find|for|from|give|"
    r"grep|had|has|have|how|i|in|is|it|its|list|look|many|me|mentions?|mentioned|much|my|of|on|or|"
    r"our|please|says?|search|should|show|summari[sz]e|tell|that|the|there|this|to|up|was|we|were|what|when|"
    r"where|which|who|why|will|with|write|wrote|you|your)\b|['’](?:s|re|ve|ll|d|m|t)\b|"
    "什么时候|为什么|是什么|有没有|有哪些|什么|怎么|如何|多少|哪里|哪些|哪个|哪天|几点|关于|有关|提到|内容|"
    "搜索|查找|列出|总结|[写记]了|看看|一下|帮我|所有|[这那][个些]|[请我你的了吗呢吧是在里找搜查有]",
    re.A,
)
_WORD = re.compile(r"([\u3400-\u9fff]+)|([^\W_\u3400-\u9fff]+)")
_MOST = 24


def keywords(request: str) -> list[re.Pattern[str]]:
    """A pattern for each word, in any of its forms, and for each pair of Chinese characters."""
    stemmer = Stemmer.Stemmer("english")
    patterns = []
    for run, word in _WORD.findall(_FILLER.sub(" ", request.lower())):
        if run:
            patterns += [run[i : i + 2] for i in range(max(len(run) - 1, 1))]
        else:
            stem = os.path.commonprefix([word, stemmer.stemWord(word)])  # noqa: RUF071
            ending = "s?(?![a-z0-9])" if len(stem) < 4 and stem == word else ""
            # With the boundary checked second, the search can skip ahead to the first letter.
            patterns.append(f"{stem}(?<![a-z0-9]{stem}){ending}")
    return [re.compile(pattern, re.I) for pattern in list(dict.fromkeys(patterns))[:_MOST]]
