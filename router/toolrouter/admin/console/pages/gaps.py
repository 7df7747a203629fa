"""The Gaps page, which is the weekly review: what failed, why, and the fix."""

import asyncio
import math
from contextlib import suppress
from dataclasses import dataclass

from starlette.responses import Response

from toolrouter.admin.console.diagnosis import Diagnosis, diagnose
from toolrouter.admin.console.parts import Parts
from toolrouter.admin.console.request import ConsoleRequest
from toolrouter.admin.records import gaps, opened_sections
from toolrouter.admin.records.queries import Record, find
from toolrouter.search import Search
from toolrouter.storage.store import Database

_PAGE_SIZE = 20


@dataclass
class ReviewItem:
    gap: gaps.Gap
    record: Record  # The latest answer to the gap's most frequent wording.
    diagnosis: Diagnosis


async def show(request: ConsoleRequest) -> Response:
    parts = request.parts
    await group_latest(parts)
    total, ungrouped = await parts.store.run(gaps.count)
    return await request.render(
        "gaps",
        items=await parts.store.run(_review_items, request.start),
        ungrouped=ungrouped,
        next_start=request.next_start(_PAGE_SIZE, total),
        has_private=await asyncio.to_thread(has_private_pages, parts.search),
    )


async def group_latest(parts: Parts) -> None:
    """Group the newest questions into gaps before the background job does, waiting only briefly."""
    await parts.store.flush()
    grouping = parts.lifecycle.spawn(parts.records.group(0.05))
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.shield(grouping), 0.1)


def _review_items(db: Database, offset: int) -> list[ReviewItem]:
    items = []
    for gap in gaps.most_frequent(db, _PAGE_SIZE, offset):
        # Its records may have been deleted since it was listed.
        for wording in gap.wordings[:1]:
            for record in find(db, 1, detailed=True, id=wording.answer_id):
                opened = opened_sections.most_opened(db, record.question)
                items.append(ReviewItem(gap, record, diagnose(record, opened, gap.downvoted > 0)))
    return items


def has_private_pages(search: Search) -> bool:
    with search.view(signed_in=False) as view:
        return len(view) < search.count()


async def dismiss(request: ConsoleRequest) -> Response:
    until_ms = request.number("until") or math.inf
    await request.parts.store.run(gaps.dismiss, request.number("gap") or -1, until_ms / 1000)
    return request.redirect("gaps", notice="dismissed", start=request.number("start"))
