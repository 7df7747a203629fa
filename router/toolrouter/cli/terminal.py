"""An answer in the terminal."""

import re
import sys
from collections.abc import AsyncIterator
from contextlib import nullcontext

import orjson
from markdown_it import MarkdownIt
from rich.live import Live
from rich.markdown import Markdown

from toolrouter.events import Delta, Done, Error, Event, Step

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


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
    for mark in (each for each in marks if not {*each} & {*"|`*"} and "```" not in text):
        text = text.replace(mark, f"**{mark}**")
    rendered = Markdown("", hyperlinks=False)
    rendered.parsed = MarkdownIt("js-default").parse(plain(text))  # This one leaves HTML as text.
    return rendered


def _footer(done: Done) -> str:
    caveats = {
        "quoted word for word": done.kind == "quoted" and done.refs,
        "incomplete": done.incomplete,
        "holds a number or link that the sources do not": not done.grounded,
    }
    lines = [f"({caveat})" for caveat, applies in caveats.items() if applies]
    lines += [f"[{n}] {ref.title}  {ref.url}" for n, ref in enumerate(done.refs, 1)]
    lines += [f"→ {ref.title}  {ref.url}" for ref in done.related]
    return "\n\n" + "\n".join(lines) if lines else ""
