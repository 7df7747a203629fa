"""Printing answers and other untrusted text in a terminal."""

import re
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import nullcontext

import orjson
from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.live import Live
from rich.markdown import Markdown

from toolrouter.events import Delta, Done, Error, Event, Step

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_BOLD = r"(?<![A-Za-z0-9*])\*\*([^*]+)\*\*"
_BOLD_OPEN, _BOLD_CLOSE = Token("strong_open", "strong", 1), Token("strong_close", "strong", -1)


def strip_controls(text: str) -> str:
    """Remove control characters, with which a page or a model could take over the terminal."""
    return _CONTROL_CHARACTERS.sub("", text)


def print_safe(*lines: str, end: str = "\n") -> None:
    """Print lines at once, without their control characters."""
    print(strip_controls("\n".join(lines)), end=end, flush=True)


async def show_answer(events: AsyncIterator[Event]) -> Done | Error:
    """Print the tools that ran, the answer as it streams, and its sources.

    A terminal gets the quote at once, and Markdown rendered. A pipe gets the text as it is.
    """
    answer, marks = "", []
    with Live(auto_refresh=False) if sys.stdout.isatty() else nullcontext() as live:
        async for event in events:
            match event:
                case Step(tool, args, result, ok):
                    outcome = "" if ok else f" failed: {result.text}"
                    print_safe(f"· {tool} {orjson.dumps(args).decode()}{outcome}")
                    marks += event.marks
                    if live and event.quote:
                        live.update(_render(event.quote, marks), refresh=True)
                case Delta(text) if live:
                    answer += text
                    live.update(_render(answer, marks), refresh=True)
                case Delta(text):
                    print_safe(text, end="")
    assert isinstance(event, Done | Error)
    if isinstance(event, Error):
        print(event.err, file=sys.stderr)
    else:  # The live display has already ended its line.
        print_safe(_footer(event).removeprefix("\n" if live else ""))
    return event


def _render(text: str, marks: list[str]) -> Markdown:
    """Render Markdown, with the `marks` in bold.

    The parser's own emphasis is off, because it would remove the asterisks of 2*3*4.
    """
    bold = re.compile("|".join([*(f"({re.escape(mark)})" for mark in marks), _BOLD]))
    parser = MarkdownIt("js-default").disable(["emphasis", "image"])
    rendered = Markdown("", hyperlinks=False)
    rendered.parsed = parser.parse(strip_controls(text))
    for block in rendered.parsed:
        if block.children:
            block.children = [token for child in block.children for token in _restyle(child, bold)]
    return rendered


def _restyle(token: Token, bold: re.Pattern[str]) -> Iterator[Token]:
    if token.type == "softbreak":  # Keep the line breaks of an address or of opening hours.
        yield Token("hardbreak", "br", 0)
    elif token.type != "text":
        yield token
    else:  # Splitting gives plain and bold parts in turn, and None for each unmatched group.
        parts = [part for part in bold.split(token.content) if part is not None]
        for number, part in enumerate(parts):
            text = token.copy(content=part)
            yield from (_BOLD_OPEN, text, _BOLD_CLOSE) if number % 2 else (text,)


def _footer(done: Done) -> str:
    caveats = {
        "quoted word for word": done.kind == "quoted" and done.refs,
        "incomplete": done.incomplete,
        "nothing was changed": done.unchanged,
        "holds a number or link that the sources do not": not done.grounded,
    }
    lines = [f"({caveat})" for caveat, applies in caveats.items() if applies]
    lines += [f"[{n}] {ref.title}  {ref.url}" for n, ref in enumerate(done.refs, 1)]
    lines += [f"→ {ref.title}  {ref.url}" for ref in done.related]
    return "\n\n" + "\n".join(lines) if lines else ""
