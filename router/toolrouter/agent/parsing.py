"""Reading a decision out of whatever a model replied."""

import re
from contextlib import suppress
from itertools import islice
from typing import Any

import json_repair
import orjson

from toolrouter.events import Call

Reply = list[Call] | str | None  # Calls to run, a `final`, or nothing readable.

_LONGEST = 32_000
_THOUGHT = re.compile(r"(?<!\w )<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.S | re.I)
_OPENING = re.compile(r"""\{\s*["'“”‘]?\w+["'“”’]?\s*[:：]""")
_AFTER_STRING = re.compile(r"\s*(?:[,:，：}\]]|```|</|\Z)")
_CLOSING_QUOTE = {'"': '"', "'": "'", "“": "”", "”": "”", "‘": "’"}
_NARROW = str.maketrans("＂＇｛｝", "\"'{}")
_NAME_KEYS = ("tool", "name", "tool_name", "function", "action")
_ARGS_KEYS = ("args", "arguments", "parameters", "params", "input", "action_input")


def parse_decision(reply: str) -> Reply:
    """The first decision in a reply. It never raises."""
    with suppress(orjson.JSONDecodeError, RecursionError):
        return _read(orjson.loads(reply), cut=False)
    # Thoughts hold drafts. Some templates open the block themselves, so only its end shows.
    text = _THOUGHT.sub("", reply[:_LONGEST]).rpartition("</think>")[2].translate(_NARROW)
    end = 0
    for opening in islice(_OPENING.finditer(text), 32):
        if opening.start() < end:
            continue
        source, end, cut = _object_at(text, opening.start())
        # The repair library asserts and recurses on odd input; all of that means "unreadable".
        with suppress(Exception):
            if source and (decision := _read(json_repair.loads(source), cut)):
                return decision
    return None


def is_json(text: str) -> bool:
    """Whether the text is a structure, whole or broken, and not a sentence with a brace in it."""
    text = text.strip().removeprefix("```json").removeprefix("```").strip("`\n\r ")
    with suppress(orjson.JSONDecodeError):
        return isinstance(orjson.loads(text), dict | list)
    return bool(_OPENING.match(text.removeprefix("<tool_call>").lstrip("[ \r\n")))


def _object_at(text: str, start: int) -> tuple[str, int, bool]:
    """The object that opens at `start`, where it ends, and whether it had to be closed."""
    pieces: list[str] = []
    closers: list[str] = []
    at = start
    while at < len(text) and not text.startswith(("```", "</"), at):
        piece = text[at]
        at += 1
        if piece in _CLOSING_QUOTE:
            piece, at = _string_at(text, at, _CLOSING_QUOTE[piece])
            if not piece:
                return "", at, True
        elif piece in "{[":
            closers.append("}" if piece == "{" else "]")
        elif piece in "}]":
            piece = closers.pop()
        pieces.append({"，": ",", "：": ":"}.get(piece, piece))
        if not closers:
            return "".join(pieces), at, False
    # Half a value is a different value ("1250 * 1" for "1250 * 12"), so only braces are added.
    source = "".join(pieces).rstrip()
    whole = source.endswith(('"', "}", "]")) and "]" not in closers
    return source + "".join(closers) if whole else "", at, True


def _string_at(text: str, start: int, quote: str) -> tuple[str, int]:
    """The string in JSON's own quotes, and where it ends. Empty if it never closes."""
    pieces: list[str] = []
    at = start
    while at < len(text):
        piece = text[at : at + 2] if text[at] == "\\" else text[at]
        at += len(piece)
        # A quote that no punctuation follows is one the model forgot to escape.
        if piece == quote and _AFTER_STRING.match(text, at):
            return '"' + "".join(pieces) + '"', at
        pieces.append(
            {'"': '\\"', "\\'": "'", "\n": "\\n", "\r": "", "\t": "\\t"}.get(piece, piece)
        )
    return "", at


def _read(value: Any, cut: bool) -> Reply:
    if isinstance(value, list):
        decisions = [decision for item in value if (decision := _read(item, cut))]
        calls = [call for found in decisions if isinstance(found, list) for call in found]
        return calls or next(iter(decisions), None)
    if not isinstance(value, dict):
        return None
    fields = {key.lower(): item for key, item in value.items()}
    for wrapper in ("calls", "tool_calls", "tool_call", "function_call", "function", "tool"):
        if fields.get(wrapper) and isinstance(fields[wrapper], dict | list):
            return _read(fields[wrapper], cut)
    name = next((fields[key] for key in _NAME_KEYS if fields.get(key)), None)
    if isinstance(name, str) and name.strip().lower() not in ("", "none", "null", "final"):
        args = next((fields[key] for key in _ARGS_KEYS if key in fields), None)
        if args is None:  # The arguments may sit beside the name.
            reserved = (*_NAME_KEYS, *_ARGS_KEYS, "final", "type", "id")
            args = {key: item for key, item in value.items() if key.lower() not in reserved}
        return _call(name.strip(), args, cut)
    final = fields.get("final")
    if isinstance(final, str) and final.strip() and not is_json(final):
        return final.strip().encode(errors="replace").decode()
    return None


def _call(name: str, args: Any, cut: bool) -> Reply:
    try:
        if isinstance(args, str):
            args = orjson.loads(args.strip() or "{}")
        orjson.dumps([name, args])  # Half a character or a vast integer cannot go into an event.
    except orjson.JSONDecodeError:
        return _call(name, {}, cut=True)  # The guard sends it back to the model.
    except orjson.JSONEncodeError:
        return None
    return [Call(name, args or {}, cut=cut)] if isinstance(args or {}, dict) else None
