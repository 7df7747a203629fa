"""Everything about one answer that only its own page shows, as it is packed into a row."""

import re
import zlib
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import orjson

from toolrouter.agent.small_prompts import openings
from toolrouter.config import Settings
from toolrouter.events import Delta, Done, Error, Json, Step
from toolrouter.question import Question
from toolrouter.search import Findings
from toolrouter.storage.store import Database

_HITS, _HIT_CHARS, _TURNS, _TURN_CHARS = 5, 500, 6, 1000
_CREDENTIALS = re.compile(r"://[^\s/@]{1,200}@")
_SHORTEST_SECRET = 6  # Hiding a shorter one would blot out ordinary words.


def kind_of(question: Question) -> str:
    """The answer's kind, or `error`, or `left` if the visitor did not wait for it."""
    last = question.events[-1] if question.events else None
    return last.kind if isinstance(last, Done) else "error" if isinstance(last, Error) else "left"


def is_gap(question: Question) -> bool:
    """Whether the answer was a decline, or only the nearest that the site has."""
    last = question.events[-1] if question.events else None
    is_unsure = isinstance(last, Done) and (last.kind == "declined" or not last.sure)
    return is_unsure and pin_of(question) is None  # The pins' page lists those, as near misses.


def pin_of(question: Question) -> int | None:
    """The pin that the visitor was given, for its very question or for a rewording."""
    pins = [note["pin"] for note in question.trace if note["what"] == "pin"]
    pins += [step.result.pin for step in question.steps if isinstance(step.result, Findings)]
    return next(filter(None, pins), None)


def describe(question: Question) -> Json:
    details: Json = {
        "answer": "".join(event.text for event in question.events if isinstance(event, Delta)),
        "history": [
            {"role": turn["role"], "content": turn["content"][:_TURN_CHARS]}
            for turn in question.history[-_TURNS:]
        ],
        "steps": [_step(step) for step in question.steps],
        "notes": question.trace,
        "signed_in": bool(question.visitor),
    }
    match question.events[-1:]:
        case [Done(text, _, refs, incomplete, grounded, related=related)]:
            sources = [{"title": ref.title, "url": ref.url, "page": ref.page} for ref in refs]
            details |= {"answer": text, "refs": sources}
            details["related"] = [asdict(ref) | {"quote": ""} for ref in related]
            details |= {"incomplete": incomplete, "grounded": grounded, "gap": is_gap(question)}
        case [Error(sentence)]:
            details["answer"] = sentence
    return details


def _step(step: Step) -> Json:
    result = step.result
    facts: Json = {"tool": step.tool, "args": step.args, "ok": step.ok, "text": result.text}
    if not isinstance(result, Findings):
        return facts | {"refs": [asdict(ref) for ref in result.refs]}
    hits = [
        {
            "title": hit.ref.title,
            "url": hit.ref.url,
            "page": hit.ref.page,
            "heading": hit.ref.heading,
        }
        | {"text": hit.text[:_HIT_CHARS], "score": round(float(hit.score), 3)}
        for hit in result.hits[:_HITS]
    ]
    facts["pin"] = result.pin
    return facts | {"strength": round(float(result.strength), 3), "sure": result.sure, "hits": hits}


def concealer(settings: Settings) -> Callable[[Any], Any]:
    """A function that gives any value as plain JSON, without the settings' secrets."""
    hidden = [name for name, field in Settings.model_fields.items() if not field.repr]
    values = [str(getattr(settings, name) or "") for name in hidden]
    secrets = sorted((v for v in values if len(v) >= _SHORTEST_SECRET), key=len, reverse=True)

    def conceal(value: Any) -> Any:
        if isinstance(value, str):
            for secret in secrets:
                value = value.replace(secret, "[hidden]")
            value = _CREDENTIALS.sub("://[hidden]@", value) if "@" in value else value
            return value if value.isascii() else value.encode(errors="replace").decode()
        if isinstance(value, dict):
            return {str(key): conceal(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [conceal(item) for item in value]
        if value is None or (isinstance(value, int) and value.bit_length() < 64):
            return value
        return float(value) if isinstance(value, float) else conceal(str(value))

    return conceal


class Packer:
    """Compresses against the prompts' fixed start, so that no record stores it again."""

    def __init__(self) -> None:
        self._dictionary = orjson.dumps([prompt.messages for prompt in openings()])

    def put(self, db: Database, number: int, details: Json) -> None:
        # The prompts change between versions, so the dictionary is stored with what it packed.
        words = [self._dictionary]
        db.conn.execute("INSERT OR IGNORE INTO record_dictionaries (body) VALUES (?)", words)
        packing = zlib.compressobj(zdict=self._dictionary)
        body = packing.compress(orjson.dumps(details)) + packing.flush()
        db.conn.execute(
            "INSERT INTO record_details SELECT ?, id, ? FROM record_dictionaries WHERE body = ?",
            [number, body, *words],
        )


def unpack(dictionary: bytes, body: bytes) -> Json:
    details: Json = orjson.loads(zlib.decompressobj(zdict=dictionary).decompress(body))
    return details
