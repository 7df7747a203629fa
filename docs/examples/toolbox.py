"""Five tools that take pasted text. docs/tools.md explains `Verbatim`."""

import base64
import json
import re
from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from toolrouter import ToolError, Verbatim, tool


@tool(
    examples=[
        "Format this JSON",
        "Pretty-print this",
        "Indent this so that it is readable",
        "Beautify my JSON",
        "Tidy up this response",
        "Is this valid JSON?",
        "格式化这段 JSON",
        "美化一下",
        "把它排版缩进整理好",
    ]
)
def format_json(text: Verbatim) -> str:
    """Indent JSON."""
    try:
        return json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    except ValueError as exc:
        raise ToolError(f"Invalid JSON: {exc}.") from exc


@tool(
    examples=[
        "Base64 encode this",
        "Convert this to base64",
        "b64",
        "Encode this string",
        "转成 base64",
        "Base64 编码",
        "把这段编码一下",
    ]
)
def base64_encode(text: Verbatim) -> str:
    """Encode text as Base64."""
    return base64.b64encode(text.encode()).decode()


@tool(
    examples=[
        "Count the words in this",
        "How many words is this?",
        "Word count",
        "How long is this text?",
        "统计字数",
        "这段有多少个词？",
        "一共多少字",
        "数一下有几个单词",
        "算算词数",
    ]
)
def count_words(text: Verbatim) -> str:
    """Count the words of a text."""
    return str(len(text.split()))


@tool(
    examples=[
        "Convert timestamp 1700000000",
        "What date is 1700000000?",
        "Unix epoch to a readable time",
        "转换时间戳 1700000000",
        "1700000000 是什么时候？",
        "转成日期时间",
        "这是几月几号几点",
    ]
)
def convert_timestamp(timestamp: Verbatim) -> str:
    """Turn a Unix timestamp into a date."""
    try:
        return datetime.fromtimestamp(float(timestamp), UTC).isoformat()
    except (ValueError, OverflowError, OSError) as exc:
        raise ToolError("That is no timestamp in seconds, such as 1700000000.") from exc


@tool(
    examples=[
        r'Test the regex `\d+` against "room 12"',
        'Does the pattern `^a.*z$` match "abcz"?',
        'Run `[a-z]+` on "one 2"',
        r"用正则 `\d+` 匹配“房间 12”",
        "测试正则表达式",
        "Find all matches",
    ]
)
def test_regex(
    pattern: Annotated[Verbatim, Field(description="regex / 正则表达式")],
    text: Annotated[Verbatim, Field(description="text or string / 文本或字符串")],
) -> str:
    """List the matches of a regular expression."""
    # A stranger's pattern can keep `re` busy for hours. On a public site, use the `regex` package
    # and its `timeout`.
    try:
        return "\n".join(match[0] for match in re.finditer(pattern, text)) or "No match."
    except re.error as exc:
        raise ToolError(f"Invalid pattern: {exc}.") from exc
