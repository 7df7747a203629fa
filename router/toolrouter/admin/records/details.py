"""What is recorded of an answer, and how its details are compressed."""

import zlib
from dataclasses import asdict

import orjson

from toolrouter.agent.small_prompts import openings
from toolrouter.events import Delta, Done, Error, Json, Step
from toolrouter.question import Question
from toolrouter.search import Findings
from toolrouter.search.pages import Hit
from toolrouter.storage.store import Database

_MAX_HITS, _MAX_HIT_CHARS = 5, 500
_MAX_TURNS, _MAX_TURN_CHARS = 6, 1000


def ending_of(question: Question) -> Done | Error | None:
    """The last event, or None if the visitor left before it."""
    return next((event for event in question.events[::-1] if isinstance(event, Done | Error)), None)


def kind_of(question: Question) -> str:
    """The answer's kind, or `error`, or `left` if the visitor did not wait for it."""
    ending = ending_of(question)
    if isinstance(ending, Done):
        return ending.kind
    return "error" if ending else "left"


def is_gap(question: Question) -> bool:
    """Whether it was declined or answered unsurely. An answer from a pin is never a gap."""
    ending = ending_of(question)
    is_unsure = isinstance(ending, Done) and (ending.kind == "declined" or not ending.sure)
    return is_unsure and pin_of(question) is None


def pin_of(question: Question) -> int | None:
    """The id of the pin that was served, for its exact question or for a rewording."""
    pins = [note["pin"] for note in question.trace if note["what"] == "pin"]
    pins += [step.result.pin for step in question.steps if isinstance(step.result, Findings)]
    return next(filter(None, pins), None)


def describe(question: Question) -> Json:
    """The details: everything that a trace shows beyond the record's own columns."""
    details: Json = {
        "answer": "".join(event.text for event in question.events if isinstance(event, Delta)),
        "history": [
            {"role": turn["role"], "content": turn["content"][:_MAX_TURN_CHARS]}
            for turn in question.history[-_MAX_TURNS:]
        ],
        "steps": [_describe_step(step) for step in question.steps],
        "notes": question.trace,
        "signed_in": bool(question.visitor),
    }
    if ending := ending_of(question):
        details["answer"] = ending.text if isinstance(ending, Done) else ending.err
    if isinstance(ending, Done):
        details |= {
            "refs": [{"title": ref.title, "url": ref.url, "page": ref.page} for ref in ending.refs],
            "related": [asdict(ref) | {"quote": ""} for ref in ending.related],
            "incomplete": ending.incomplete,
            "grounded": ending.grounded,
            "gap": is_gap(question),
        }
    return details


def _describe_step(step: Step) -> Json:
    result = step.result
    common = {"tool": step.tool, "args": step.args, "ok": step.ok, "text": result.text}
    if not isinstance(result, Findings):
        return common | {"refs": [asdict(ref) for ref in result.refs], "fault": step.fault}
    return common | {
        "pin": result.pin,
        "strength": round(float(result.strength), 3),
        "sure": result.sure,
        "hits": [_describe_hit(hit) for hit in result.hits[:_MAX_HITS]],
    }


def _describe_hit(hit: Hit) -> Json:
    return {
        "title": hit.ref.title,
        "url": hit.ref.url,
        "page": hit.ref.page,
        "heading": hit.ref.heading,
        "text": hit.text[:_MAX_HIT_CHARS],
        "score": round(float(hit.score), 3),
    }


class DetailsWriter:
    """Compresses with the prompts' fixed start as a dictionary, so that no record repeats it."""

    def __init__(self) -> None:
        self._dictionary = orjson.dumps([prompt.messages for prompt in openings()])

    def write(self, db: Database, record_number: int, details: Json) -> None:
        # The prompts change between versions, so each record names the dictionary that it needs.
        sql = "INSERT OR IGNORE INTO record_dictionaries (body) VALUES (?)"
        db.conn.execute(sql, [self._dictionary])
        compressor = zlib.compressobj(zdict=self._dictionary)
        body = compressor.compress(orjson.dumps(details)) + compressor.flush()
        db.conn.execute(
            "INSERT INTO record_details SELECT ?, id, ? FROM record_dictionaries WHERE body = ?",
            [record_number, body, self._dictionary],
        )


def unpack(dictionary: bytes, body: bytes) -> Json:
    details: Json = orjson.loads(zlib.decompressobj(zdict=dictionary).decompress(body))
    return details
