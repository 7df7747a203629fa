"""Corrections: the owner says which section answers a question."""

import asyncio
from dataclasses import asdict

from starlette.responses import Response

from toolrouter.admin.console.visit import Visit
from toolrouter.admin.records import gaps, opened
from toolrouter.errors import Refusal
from toolrouter.search import Asker, corrections
from toolrouter.search.corrections import Correction, Place

_OFFERED, _PAGE = 10, 50


async def sections(visit: Visit) -> Response:
    visit.parts.require_indexer()
    await visit.parts.store.flush()
    made, start = await listed(visit), visit.number("start") or 0
    return await visit.show(
        "corrections",
        corrections=made[start : start + _PAGE],
        following=start + _PAGE if start + _PAGE < len(made) else None,
        opened=await visit.parts.store.run(opened.listed),
    )


async def listed(visit: Visit) -> list[Correction]:
    def read() -> list[Correction]:
        with visit.parts.search.view(signed_in=True) as view:
            return corrections.listed(view)

    return await asyncio.to_thread(read)


async def choose(visit: Visit) -> Response:
    """The sections that fit the question, or the other words that the owner has typed."""
    visit.parts.require_indexer()
    query, search = visit.text("find") or visit.text("question"), visit.parts.search
    hits = await asyncio.to_thread(search.search, query, Asker(signed_in=True), _OFFERED)
    found = [asdict(hit.ref) | {"text": hit.text} for hit in hits]
    return await visit.show("section", hits=visit.records.conceal(found))


async def use(visit: Visit) -> Response:
    visit.parts.require_indexer()
    question, search = visit.text("question"), visit.parts.search
    if search.pins.exact(question):
        raise Refusal(409, "conflict", "A pin answers this question. Edit or delete it first.")
    place = Place(*(visit.given.get(name, "") for name in Place._fields))
    await asyncio.to_thread(corrections.add, search.store, question, place)
    await asyncio.to_thread(search.embed_latest)
    await visit.parts.store.run(gaps.answered, [question])
    await visit.parts.store.run(opened.dismiss, question)
    return visit.go("gaps" if visit.text("gap") else "corrections", said="corrected")


async def dismiss(visit: Visit) -> Response:
    await visit.parts.store.run(opened.dismiss, visit.text("question"), visit.text("url"))
    return visit.go("corrections")


async def delete(visit: Visit) -> Response:
    await asyncio.to_thread(corrections.delete, visit.parts.search.store, visit.number("id") or 0)
    return visit.go("corrections", said="uncorrected")
