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
LINE_BREAK = "\u2028"  # Stands for `<br>`, to survive the collapsing of white space.
_WRAPPED_HAN = re.compile(f"(?<=[{HAN}，。、；：！？])[ \t]*\n\\s*(?=[{HAN}])")
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*)[\s/>]")
_SCRIPT = re.compile(r"(?is)<script[\s>].*?(?:</script|\Z)")
_OPTIONAL_END_TAG = re.compile(
    "p|li|d[dt]|t[dhr]|[bh]r|img|input|option|wbr|meta|link|source|col|area"
    "|path|circle|rect|line|poly(?:gon|line)|ellipse|use|stop"
)
_MAX_TAGS, _MAX_DEPTH = 500_000, 5_000


def check_deadline() -> None:
    """Raise if the page has used up its time. Call it in every loop over nodes.

    Such loops cost the tree's size times its depth, so a limit on size alone does not bound them.
    """
    if time.thread_time() > _deadline.get():
        raise Unreadable("takes too long to read; split it")


def parse_tree(html: str) -> LexborHTMLParser:
    """Parse a page and start its deadline. Deep nesting is refused, since it parses slowly."""
    if (tags := html.count("<")) > _MAX_TAGS:
        raise Unreadable(f"has more than {_MAX_TAGS:,} tags; split it")
    if tags > _MAX_DEPTH and _is_too_deep(html):
        raise Unreadable("is nested too deeply")
    _deadline.set(time.thread_time() + MAX_CPU_SECONDS)
    return LexborHTMLParser(html, scripting=True)


def _is_too_deep(html: str) -> bool:
    """Estimate the nesting by counting unclosed tags, without parsing."""
    unclosed: Counter[str] = Counter()
    depth = 0
    for tag in _TAG.finditer(_SCRIPT.sub("", html)):
        is_end, name = bool(tag[1]), tag[2].lower()
        if _OPTIONAL_END_TAG.fullmatch(name) or (is_end and not unclosed[name]):
            continue
        step = -1 if is_end else 1
        unclosed[name] += step
        depth += step
        if depth > _MAX_DEPTH:
            return True
    return False


def selector_outside(selector: str, ancestors: str) -> str:
    """A selector for matches that lie within none of the `ancestors`.

    Each ancestor is listed on its own, since Lexbor checks `:is(a, b) *` against the parent only.
    """
    return f":is({selector}):not({ancestors.replace(',', ' *,')} *)"


def attribute(node: Node, name: str) -> str:
    return node.attributes.get(name) or ""


def remove(nodes: list[Node]) -> None:
    # Children go first, since touching a node whose parent was freed is unsafe.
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
