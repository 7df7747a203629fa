"""Why a recorded answer failed, and which fix is the likeliest to help."""

from dataclasses import dataclass
from typing import Literal

from toolrouter.admin.records.queries import Record
from toolrouter.events import Json
from toolrouter.search.pins import MAX_QUESTION_CHARS

Fix = Literal["use_section", "choose_section", "write_answer", "edit_pin", "run_tool"]
Cause = Literal[
    "pin",  # The owner's pin was served.
    "tool_failed",
    "tool_result",  # A tool's result or refusal was the answer.
    "opened",  # Visitors opened another section than the one that was quoted.
    "not_searched",
    "no_match",
    "weak_match",  # Some passages matched, and none was close enough to show.
    "unsure",  # The nearest section was shown as one that may help.
    "model_declined",  # The search was sure, and the model found no answer in its sections.
    "model_wording",  # The model wrote the answer from a section, and it was downvoted.
    "wrong_section",  # A section was quoted, and it was downvoted.
]
_FIXES: dict[Cause, Fix] = {
    "pin": "edit_pin",
    "tool_failed": "run_tool",
    "tool_result": "run_tool",
    "opened": "use_section",
    "not_searched": "write_answer",
    "no_match": "write_answer",
    "weak_match": "write_answer",
    "unsure": "use_section",
    "model_declined": "write_answer",
    "model_wording": "write_answer",
    "wrong_section": "choose_section",
}


@dataclass
class Diagnosis:
    cause: Cause
    fix: Fix
    tool: str  # The tool to blame, if there is one.
    sections: list[Json]  # Those that the owner may choose for the question, the best first.
    lacked_model: bool  # There is a model, but it was down or too slow.


def diagnose(record: Record, opened: list[Json], downvoted: bool) -> Diagnosis:
    """Find the cause and the fix. `opened` has the sections that visitors opened after asking."""
    steps = record.details.get("steps", [])
    search = next((step for step in reversed(steps) if "hits" in step), None)
    tool_steps = [step for step in steps if "hits" not in step]
    failed = [step for step in tool_steps if _has_crashed(step)]
    # If a tool failed or found nothing, and the pages were searched too, they gave the answer.
    answered = [step for step in tool_steps if (step["ok"] and step["text"]) or not search]
    sections, tool = search["hits"] if search else [], ""

    cause: Cause
    if record.pin:
        cause = "pin"
    elif failed:
        cause, tool = "tool_failed", failed[-1]["tool"]
    elif opened:
        cause = "opened"
        sections = [_with_text(section, sections) for section in opened]
    elif answered and not (search and search["text"]):
        cause, tool = "tool_result", answered[-1]["tool"]
    else:
        cause = _cause_in_search(record, search, downvoted)
    if cause == "wrong_section":
        sections = sections[1:] + sections[:1]  # The first is the one that was quoted.

    fix = _FIXES[cause]
    if fix in ("use_section", "choose_section") and len(record.question) > MAX_QUESTION_CHARS:
        fix = "write_answer"  # Its form lets the owner shorten the question.
    fallbacks = [note for note in record.details.get("notes", ()) if note["what"] == "fallback"]
    lacked_model = any(note.get("model") != "none" for note in fallbacks)
    return Diagnosis(cause, fix, tool, sections, lacked_model)


def _has_crashed(step: Json) -> bool:
    """Whether the tool crashed. Older records have no `fault`, so any failure in them counts."""
    return not step["ok"] and step.get("fault", "broke") == "broke"


def _with_text(opened: Json, hits: list[Json]) -> Json:
    """Add `text` to an opened section: the matching hit's passage, or else its stored snippet."""
    place = (opened["url"], opened["heading"])
    passages = (hit["text"] for hit in hits if (hit["url"], hit["heading"]) == place)
    return opened | {"text": next(passages, opened["snippet"])}


def _cause_in_search(record: Record, search: Json | None, downvoted: bool) -> Cause:
    if not search:
        return "not_searched"
    if not search["hits"]:
        return "no_match"
    is_sure = search.get("sure", True)  # Records of 0.1.0 do not say.
    if not search["text"] or (record.kind == "declined" and not is_sure):
        return "weak_match"
    if is_sure and record.details.get("gap"):
        return "model_declined"
    if not downvoted:
        return "unsure"
    return "model_wording" if record.kind == "written" else "wrong_section"
