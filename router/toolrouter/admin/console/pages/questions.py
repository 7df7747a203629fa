"""The Questions page: the records, filtered, and their export as CSV."""

import csv
import io
import re
from collections.abc import AsyncIterator
from datetime import datetime

from starlette.responses import Response, StreamingResponse

from toolrouter.admin.console.request import ConsoleRequest
from toolrouter.admin.records.queries import Record, find
from toolrouter.events import Json
from toolrouter.storage.store import Database

_PAGE_SIZE = 50
_EXPORT_BATCH = 500
_COLUMNS = "time id conversation visitor question answer kind seconds helpful comment sources"
_BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel garbles Chinese.
# A spreadsheet that splits at another separator ignores our quotation marks, so a cell may also
# begin after any such separator or line break within the text.
_FORMULA_START = re.compile(r"""(?:^|(?<=[;|\t\r\n]))(?=(?:[^\S\t\r\n]|")*[=+\-@＝＋－＠])""")


async def show(request: ConsoleRequest) -> Response:
    store, filters = request.parts.store, _filters(request)
    await store.flush()
    records = await store.run(find, _PAGE_SIZE + 1, before=request.number("before"), **filters)
    return await request.render(
        "questions",
        records=records[:_PAGE_SIZE],
        filters=filters,
        next_before=records[_PAGE_SIZE - 1].number if len(records) > _PAGE_SIZE else None,
    )


async def export(request: ConsoleRequest) -> Response:
    store, filters = request.parts.store, _filters(request)

    def read_batch(db: Database, before: int | None) -> tuple[str, int | None]:
        records = find(db, _EXPORT_BATCH, detailed=True, before=before, **filters)
        return _csv([_row(record) for record in records]), records[-1].number if records else None

    async def chunks() -> AsyncIterator[str]:
        text, before = _BYTE_ORDER_MARK + _csv([_COLUMNS.split()]), None
        while text:
            yield text
            text, before = await store.run(read_batch, before)

    await store.flush()
    headers = {"Content-Disposition": 'attachment; filename="questions.csv"'}
    return StreamingResponse(chunks(), headers=headers, media_type="text/csv")


def _filters(request: ConsoleRequest) -> Json:
    texts = {
        name: request.text(name)[:200] or None
        for name in ("text", "kind", "channel", "session", "visitor")
    }
    return texts | {name: request.number(name) for name in ("helpful", "gap", "outage")}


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
