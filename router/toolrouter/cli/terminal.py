"""An answer in the terminal."""

import re
import sys
from collections.abc import AsyncIterator

import orjson

from toolrouter.events import Delta, Done, Error, Event, Step

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """Without control characters, by which a page or the model could drive the terminal."""
    return _CONTROL.sub("", text)


async def show(events: AsyncIterator[Event]) -> Done | Error:
    """Print the tools that ran, the answer as it streams, and its sources."""
    async for event in events:
        match event:
            case Step(tool, args, result, ok):
                outcome = "" if ok else f" failed: {result.text}"
                print(plain(f"· {tool} {orjson.dumps(args).decode()}{outcome}"), flush=True)
            case Delta(text):
                print(plain(text), end="", flush=True)
            case Error(err):
                print(err, file=sys.stderr)
            case Done():
                print(plain(_footer(event)))
    assert isinstance(event, Done | Error)
    return event


def _footer(done: Done) -> str:
    caveats = {
        "quoted word for word": done.kind == "quoted" and done.refs,
        "incomplete": done.incomplete,
        "holds a number or link that the sources do not": not done.grounded,
    }
    lines = [f"({caveat})" for caveat, applies in caveats.items() if applies]
    lines += [f"[{n}] {ref.title}  {ref.url}" for n, ref in enumerate(done.refs, 1)]
    return "\n\n" + "\n".join(lines) if lines else ""
