"""The Trace page: one recorded answer, and each step and model call that led to it."""

from itertools import takewhile

from starlette.responses import Response

from toolrouter.admin.console.diagnosis import diagnose
from toolrouter.admin.console.request import ConsoleRequest
from toolrouter.admin.records import opened_sections
from toolrouter.admin.records.queries import Record, find
from toolrouter.errors import Refusal
from toolrouter.events import Json


async def show(request: ConsoleRequest) -> Response:
    record = await load_record(request, request.text("id"))
    diagnosis = None
    if record.details.get("gap") or record.helpful == 0:
        opened = await request.parts.store.run(opened_sections.most_opened, record.question)
        diagnosis = diagnose(record, opened, downvoted=record.helpful == 0)
    notes = [note for note in record.details["notes"] if _is_shown(note, record)]
    timeline = _with_steps(notes, record.details["steps"])
    _number_rounds([note for note in timeline if note["what"] == "model"])
    return await request.render("trace", record=record, diagnosis=diagnosis, timeline=timeline)


async def load_record(request: ConsoleRequest, answer_id: str) -> Record:
    store = request.parts.store
    await store.flush()
    if not (records := await store.run(find, 1, detailed=True, id=answer_id)):
        raise Refusal(404, "unknown", "This answer has no record. It has expired or was deleted.")
    return records[0]


def _is_shown(note: Json, record: Record) -> bool:
    if note["what"] == "pin":  # Records of 0.2.0 also note a pin that lost to a page.
        return record.kind == "pinned" or bool(record.pin)
    # With no model configured, every answer is a fallback, so that note is not worth showing.
    return note["what"] != "fallback" or note.get("model") != "none"


def _with_steps(notes: list[Json], steps: list[Json]) -> list[Json]:
    """The notes in order, each tool's note with its step."""
    unmatched, timeline = list(steps), []
    for note in notes:
        step = None
        if note["what"] == "tool":
            step = next((step for step in unmatched if step["tool"] == note.get("tool")), None)
        if step:
            unmatched.remove(step)
        timeline.append(note | {"step": step})
    # The steps of a cached answer have no notes.
    end = timeline[-1]["at"] if timeline else 0
    return timeline + [{"what": "tool", "at": end, "step": step} for step in unmatched]


def _number_rounds(calls: list[Json]) -> None:
    """Give each model call its `round`, and `first_new`: the first message that is new to it."""
    previous: list[Json] = []
    for number, call in enumerate(calls, 1):
        messages = call["messages"]
        pairs = zip(previous, messages[:-1], strict=False)
        repeated = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        # A prompt that extends no earlier one is mostly instructions. Its last message is new.
        call |= {"round": number, "first_new": repeated or len(messages) - 1}
        previous = messages
