"""Telling what a visitor pasted from what they asked, without changing a byte of it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

from toolrouter.glossary import has
from toolrouter.registry.tool import Tool
from toolrouter.text import content_terms

_BARE = r"[!#-&(-_a-~]"  # ASCII, but for spaces and quotation marks.
_MARKS = {
    "fence": r"(?<!`)(?P<ticks>`{3,}+)(?:[\w+#.-]*[ \t]*\r?\n(?P<block>.*?)(?:\r?\n[ ]{0,3})?"
    r"|(?P<line>[^\n]+?))(?<!`)(?P=ticks)(?!`)",
    "quote": r'"(?:\\.|[^"])+"|“[^”]+”|「[^」]+」|『[^』]+』|‘[^‘]+’|`[^`]+`'
    r"|(?<![a-zA-Z])'(?:[^']|(?<=\w)'(?=[a-z]))+'(?![a-zA-Z])",
    "colon": r"(?:(?<!\d):(?!//)|(?<=\d):(?!\d)|：)(?:(?:[ \t]*\r?\n)+| ?)|\r?\n(?:\r?\n)?",
}
_ONE = _MARKS | {"structure": r"\{.*\}|\[.*\]"}
_SEVERAL = _MARKS | {"symbols": rf"(?<!{_BARE}){_BARE}*?[\\^$*+\[|]{_BARE}*?(?=:\s|(?!{_BARE}))"}
_ONE_MARK, _ANY_MARK, _FENCE = (
    re.compile("|".join(f"(?P<{kind}>{mark})" for kind, mark in marks.items()), re.S)
    for marks in (_ONE, _SEVERAL, {"fence": _MARKS["fence"]})
)
_LABELLED = re.compile(r"(?:\n|\s)[^\W\d]{1,12}(?: [a-z]{1,12})?[:：](?:[ \t]*\r?\n| ?)")
_NUMBER = re.compile(r"(?<![\w.-])-?\d+(?:\.\d+)?(?!\w)", re.ASCII)
_GOES_ON = re.compile(r"[a-zA-Z0-9{\[\"]")
_GREETING = re.compile(r"[\w ,.!，！。]{1,30}[:：\n]\s*")
_MOST_SPANS = 8
_OPENING = 400  # Characters within which a paste has to begin.


@dataclass(frozen=True)
class Span:
    text: str
    lead: str  # The words between it and the span before.
    kind: str


def split(text: str, several: bool = False, start: int = 0) -> tuple[str, list[Span]]:
    """The request, and what is set off in it: by a fence, by quotation marks, or by a colon."""
    spans, end, at = list[Span](), 0, start
    while len(spans) < _MOST_SPANS and (mark := _next_mark(text, at, several)):
        kind, lead, at = str(mark.lastgroup), text[end : mark.start()], mark.end()
        if kind == "fence":
            paste = mark["block"] or mark["line"] or ""
        elif kind == "quote":
            if not several and _GOES_ON.match(text, at):  # The marks within it are a part of it.
                at = text.rindex(mark[0][-1]) + 1
            paste = text[mark.start() + 1 : at - 1]
        elif kind != "colon":
            paste = mark[0]
        elif _only_leads_on(text[at:], ":" if has(lead, "below") else mark[0], spans, several):
            continue
        else:
            label = _LABELLED.search(text, at) if several and not spans else None
            paste, at = (
                (text[at : label.start()], label.start() + 1) if label else (text[at:], len(text))
            )
        spans.append(Span(paste, lead, kind))
        end = at
    return " ".join([*(span.lead for span in spans), text[end:]]).strip(), spans


def _only_leads_on(rest: str, colon: str, spans: list[Span], several: bool) -> bool:
    """Whether what follows a colon or a line break has marks of its own, or is no paste."""
    if not rest.strip() or (colon.isspace() and (spans or "```" in rest)):
        return True
    if several and colon.isspace() and _LABELLED.match(f"\n{rest}"):
        return True
    is_listing = several and all(
        span.lead.rstrip().endswith((":", "：")) and span.kind != "colon" for span in spans
    )
    mark = (_ANY_MARK if is_listing else _FENCE).match(rest.lstrip())
    return bool(mark and mark.lastgroup in ("fence", "quote"))


def _next_mark(text: str, start: int, several: bool) -> re.Match[str] | None:
    """Only so far ahead, since each mark that never closes costs a scan of the whole text."""
    marks, ahead = (
        _ANY_MARK if several else _ONE_MARK,
        range(start, min(len(text), start + _OPENING)),
    )
    return next(filter(None, (marks.match(text, at) for at in ahead)), None)


def readings(text: str) -> Iterator[tuple[str, int]]:
    """What the request may be, and where to look for its paste. A greeting may have a colon too."""
    yield split(text)[0], 0
    if greeting := _GREETING.match(text):
        request = split(text, start=greeting.end())[0]
        if "\n" not in request[greeting.end() :]:
            yield request, greeting.end()


def pastes_for(tool: Tool, text: str, start: int = 0) -> tuple[str, ...]:
    """A paste for each `Verbatim` parameter, in their order. None at all if there is any doubt."""
    count = len(tool.pasted)
    request, spans = split(text, count > 1, start)
    if count == 1:
        return _the_one(spans) if spans else _lone_number(tool, request)
    if len(spans) == count - 1 and (tail := _after_joint(tool, text, spans[-1])):
        spans.append(tail)
    if len(spans) != count:
        return ()
    shown = [each for example in tool.examples if len(each := split(example, True)[1]) == count]
    best = max(permutations(spans), key=lambda order: _fit(tool, order, shown))
    return tuple(span.text for span in best)


def _the_one(spans: list[Span]) -> tuple[str, ...]:
    blocks = [span for span in spans if span.kind in ("fence", "colon")] or spans
    return (blocks[0].text,) if len(blocks) == 1 else ()


def _lone_number(tool: Tool, request: str) -> tuple[str, ...]:
    """A number needs no marks around it, if the tool's examples show that it takes one."""
    takes_one = any(_NUMBER.search(each) and not split(each)[1] for each in tool.examples)
    found = _NUMBER.findall(request) if takes_one else []
    longest = [each for each in found if len(each) > 3] or found
    return (longest[0],) if len(longest) == 1 else ()


def _after_joint(tool: Tool, text: str, before: Span) -> Span | None:
    """The rest of the message, after the very words that join two pastes in an example."""
    tail = text[text.rindex(before.text) + len(before.text) + (before.kind == "quote") :]
    for example in tool.examples:
        for span in split(example, True)[1][1:]:
            if span.lead.endswith(" ") and tail.startswith(span.lead) and tail != span.lead:
                return Span(tail.removeprefix(span.lead), span.lead, "colon")
    return None


def _fit(tool: Tool, order: tuple[Span, ...], shown: list[list[Span]]) -> float:
    """How well the spans suit the parameters: by the words before them, and by their looks."""
    fit = 0.0
    for place, (name, span) in enumerate(zip(tool.pasted, order, strict=True)):
        about = f"{name} {tool.spec(name).get('description', '')}"
        fit += bool(set(content_terms(about)) & set(content_terms(span.lead)[-2:]))
        unlike = [abs(_symbols(span.text) - _symbols(each[place].text)) for each in shown]
        fit -= sum(unlike) / max(len(unlike), 1)
    return fit


def _symbols(text: str) -> float:
    """How much it looks like code, from 0 to 1."""
    marks = [not (each.isalnum() or each in " .,-@:/'\n") for each in text[:200]]
    return math.sqrt(sum(marks) / max(len(marks), 1))


def without_blocks(text: str) -> str:
    """The text without what is surely pasted: a fence, a structure, or lines after a colon."""
    request, spans = split(text)
    blocks = [
        s.text.strip()
        for s in spans
        if s.kind != "quote" and not text.startswith("\n", len(s.lead))
    ]
    pasted = any("\n" in block or block.startswith(("{", "[")) for block in blocks)
    return request if pasted and request else _FENCE.sub(" ", text)


def fenced(text: str) -> str | None:
    """What is inside, if the whole text is one fenced block."""
    block = _FENCE.fullmatch(text.strip())
    return (block["block"] or block["line"]) if block else None
