"""Recorded answers: listed, traced and exported."""

import csv
import io
import re
from collections.abc import AsyncIterator
from datetime import datetime

from starlette.responses import Response, StreamingResponse

from toolrouter.admin.console.visit import Visit
from toolrouter.admin.records.reading import Record, find
from toolrouter.errors import Refusal
from toolrouter.events import Json
from toolrouter.storage.store import Database

_PAGE = 50
_COLUMNS = "time id conversation visitor question answer kind seconds helpful comment sources"
# A spreadsheet that splits at another separator ignores our quotation marks, so a cell may also
# begin after any such separator or line break within the text.
_FORMULA_START = re.compile(r"""(?:^|(?<=[;|\t\r\n]))(?=(?:[^\S\t\r\n]|")*[=+\-@＝＋－＠])""")


async def questions(visit: Visit) -> Response:
    store, wanted = visit.parts.store, _wanted(visit)
    await store.flush()
    found = await store.run(find, _PAGE + 1, before=visit.number("before"), **wanted)
    older = found[_PAGE - 1].number if len(found) > _PAGE else None
    return await visit.show("questions", records=found[:_PAGE], wanted=wanted, older=older)


def _wanted(visit: Visit) -> Json:
    texts = {
        name: visit.text(name)[:200] or None
        for name in ("text", "kind", "channel", "session", "visitor")
    }
    return texts | {name: visit.number(name) for name in ("helpful", "gap", "outage")}


async def recorded(visit: Visit, id: str) -> Record:
    await visit.parts.store.flush()
    if not (found := await visit.parts.store.run(find, 1, True, id=id)):
        raise Refusal(404, "unknown", "This answer has no record. It has expired or was deleted.")
    return found[0]


async def trace(visit: Visit) -> Response:
    record = await recorded(visit, visit.text("id"))
    return await visit.show("trace", record=record, timeline=_timeline(record.details))


def _timeline(details: Json) -> list[Json]:
    """The notes in order, each tool's with its step. A reused step has no note of its own."""
    steps, timeline = list(details["steps"]), []
    for note in details["notes"]:
        ran = [s for s in steps if note["what"] == "tool" and s["tool"] == note.get("tool")]
        if ran:
            steps.remove(ran[0])
        timeline.append({**note, "step": ran[0] if ran else None})
    at = timeline[-1]["at"] if timeline else 0
    return timeline + [{"what": "tool", "at": at, "step": step} for step in steps]


async def export(visit: Visit) -> Response:
    store, wanted = visit.parts.store, _wanted(visit)

    def batch(db: Database, before: int | None) -> tuple[str, int | None]:
        found = find(db, 500, True, before=before, **wanted)
        return _csv([_row(record) for record in found]), found[-1].number if found else None

    async def pieces() -> AsyncIterator[str]:
        # Without the byte order mark, Excel garbles Chinese.
        text, before = "\ufeff" + _csv([_COLUMNS.split()]), None
        while text:
            yield text
            text, before = await store.run(batch, before)

    await store.flush()
    headers = {"Content-Disposition": 'attachment; filename="questions.csv"'}
    return StreamingResponse(pieces(), headers=headers, media_type="text/csv")


def _row(record: Record) -> list[str]:
    cells = [
        datetime.fromtimestamp(record.at).astimezone().isoformat(timespec="seconds"),
        record.id,
        record.session,
        record.visitor,
        record.question,
        record.details.get("answer", ""),
        record.kind,
        f"{record.seconds:.3f}",
        {1: "yes", 0: "no", None: ""}[record.helpful],
        record.comment,
        " ".join(ref["url"] for ref in record.details.get("refs", ())),
    ]
    return [_FORMULA_START.sub("'", cell) for cell in cells]


def _csv(rows: list[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
