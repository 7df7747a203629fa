"""An answer in the terminal."""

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

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_BOLD = r"(?<![A-Za-z0-9*])\*\*([^*]+)\*\*"
_OPEN, _CLOSE = Token("strong_open", "strong", 1), Token("strong_close", "strong", -1)


def plain(text: str) -> str:
    """Without control characters, by which a page or the model could drive the terminal."""
    return _CONTROL.sub("", text)


async def show(events: AsyncIterator[Event]) -> Done | Error:
    """Print the tools that ran, the answer as it streams, and its sources.

    A terminal gets the quote at once, and Markdown rendered. A pipe gets the text as it is.
    """
    answer, marks = "", []
    with Live(auto_refresh=False) if sys.stdout.isatty() else nullcontext() as live:
        async for event in events:
            match event:
                case Step(tool, args, result, ok):
                    outcome = "" if ok else f" failed: {result.text}"
                    print(plain(f"· {tool} {orjson.dumps(args).decode()}{outcome}"), flush=True)
                    marks += result.shown().get("marks", [])
                    if live and event.quote:
                        live.update(_rendered(event.quote, marks), refresh=True)
                case Delta(text) if live:
                    answer += text
                    live.update(_rendered(answer, marks), refresh=True)
                case Delta(text):
                    print(plain(text), end="", flush=True)
    if isinstance(event, Error):
        print(event.err, file=sys.stderr)
    elif isinstance(event, Done):
        print(plain(_footer(event).removeprefix("\n" if live else "")))
    assert isinstance(event, Done | Error)
    return event


def _rendered(text: str, marks: list[str]) -> Markdown:
    """HTML stays text, and so do the asterisks of 2*3*4, which Markdown takes for emphasis."""
    bold = re.compile("|".join([*(f"({re.escape(mark)})" for mark in marks), _BOLD]))
    rendered = Markdown("", hyperlinks=False)
    rendered.parsed = MarkdownIt("js-default").disable(["emphasis", "image"]).parse(plain(text))
    for block in rendered.parsed:
        block.children = block.children and [t for c in block.children for t in _styled(c, bold)]
    return rendered


def _styled(token: Token, bold: re.Pattern[str]) -> Iterator[Token]:
    if token.type != "text":  # The lines of an address or of opening hours stay apart.
        yield Token("hardbreak", "br", 0) if token.type == "softbreak" else token
        return
    parts = (part for part in bold.split(token.content) if part is not None)
    for number, part in enumerate(parts):
        words = token.copy(content=part)
        yield from (_OPEN, words, _CLOSE) if number % 2 else (words,)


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
