"""Parsing HTML within limits, and small helpers for its nodes and text."""

import math
import re
import time
from collections import Counter
from contextvars import ContextVar

from selectolax.lexbor import LexborHTMLParser
from selectolax.lexbor import LexborNode as Node

from toolrouter.ingest.outcomes import Unreadable
from toolrouter.language.detection import HAN

MAX_CPU_SECONDS = 15  # For one page.
_deadline = ContextVar("deadline", default=math.inf)

HEADINGS = "h1, h2, h3, h4, h5, h6"
LINE_BREAK = "\u2028"
_WRAPPED_HAN = re.compile(f"(?<=[{HAN}，。、；：！？])[ \t]*\n\\s*(?=[{HAN}])")
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*)[\s/>]")
_SCRIPT = re.compile(r"(?is)<script[\s>].*?(?:</script|\Z)")
_OPTIONAL_END_TAG = re.compile(
    "p|li|d[dt]|t[dhr]|[bh]r|img|input|option|wbr|meta|link|source|col|area"
    "|path|circle|rect|line|poly(?:gon|line)|ellipse|use|stop"
)
_MAX_TAGS, _MAX_DEPTH = 500_000, 5_000


def check_deadline() -> None:
    """Call it in loops over nodes: they cost a tree's size times its depth, so size is no bound."""
    if time.thread_time() > _deadline.get():
        raise Unreadable("takes too long to read; split it")


def parse_tree(html: str) -> LexborHTMLParser:
    """Parse a page and start its deadline. The parser's time grows with the depth squared."""
    if (tags := html.count("<")) > _MAX_TAGS:
        raise Unreadable(f"has more than {_MAX_TAGS:,} tags; split it")
    if tags > _MAX_DEPTH and _is_too_deep(html):
        raise Unreadable("is nested too deeply")
    _deadline.set(time.thread_time() + MAX_CPU_SECONDS)
    return LexborHTMLParser(html, scripting=True)


def _is_too_deep(html: str) -> bool:
    unclosed: Counter[str] = Counter()
    depth = 0
    for tag in _TAG.finditer(_SCRIPT.sub("", html)):
        name = tag[2].lower()
        if not _OPTIONAL_END_TAG.fullmatch(name) and (unclosed[name] or not tag[1]):
            step = -1 if tag[1] else 1
            unclosed[name] += step
            if (depth := depth + step) > _MAX_DEPTH:
                return True
    return False


def selector_outside(selector: str, ancestors: str) -> str:
    """Match outside these ancestors. Lexbor tries `:is(a, b) *` on the parent alone."""
    return f":is({selector}):not({ancestors.replace(',', ' *,')} *)"


def attribute(node: Node, name: str) -> str:
    return node.attributes.get(name) or ""


def remove(nodes: list[Node]) -> None:
    # Innermost first, so that no node is touched after its parent has gone.
    for node in reversed({node.mem_id: node for node in nodes}.values()):
        node.decompose()


def collapse_whitespace(text: str) -> str:
    """Collapse white space as a browser does. Only `LINE_BREAK` starts a new line."""
    if text.isascii():
        return " ".join(text.split())
    lines = _WRAPPED_HAN.sub("", text).replace("\u200b", "").replace("\xad", "").split(LINE_BREAK)
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def one_line(text: str) -> str:
    return collapse_whitespace(text).replace("\n", " ")


def is_question(node: Node) -> bool:
    return node.text().rstrip().rstrip("+ ").endswith(("?", "？"))
