"""The Corrections page, where the owner says which section answers a question."""

import asyncio
from dataclasses import asdict

from starlette.responses import Response

from toolrouter.admin.console.request import ConsoleRequest
from toolrouter.admin.records import gaps, opened_sections
from toolrouter.errors import Refusal
from toolrouter.search import Asker, Search, corrections
from toolrouter.search.corrections import Correction, Place

_PAGE_SIZE = 50
_SECTIONS_OFFERED = 10


async def show(request: ConsoleRequest) -> Response:
    parts = request.parts
    parts.require_indexer()
    await parts.store.flush()
    all_corrections = await asyncio.to_thread(list_corrections, parts.search)
    shown, next_start = request.paginate(all_corrections, _PAGE_SIZE)
    opened = await parts.store.run(opened_sections.most_opened)
    return await request.render(
        "corrections", corrections=shown, next_start=next_start, opened=opened
    )


def list_corrections(search: Search) -> list[Correction]:
    with search.view(signed_in=True) as view:
        return corrections.listed(view)


async def choose_section(request: ConsoleRequest) -> Response:
    """List the sections that match the question, or the other words that the owner typed."""
    parts = request.parts
    parts.require_indexer()
    query, asker = request.text("find") or request.text("question"), Asker(signed_in=True)
    hits = await asyncio.to_thread(parts.search.search, query, asker, _SECTIONS_OFFERED)
    sections = [asdict(hit.ref) | {"text": hit.text} for hit in hits]
    return await request.render("section", hits=parts.records.redact(sections))


async def use_section(request: ConsoleRequest) -> Response:
    parts, question = request.parts, request.text("question")
    parts.require_indexer()
    if parts.search.pins.exact(question):
        raise Refusal(409, "conflict", "A pin answers this question. Edit or delete it first.")
    place = Place(*(request.params.get(name, "") for name in Place._fields))
    await asyncio.to_thread(corrections.add, parts.search.store, question, place)
    await asyncio.to_thread(parts.search.embed_latest)
    await parts.store.run(gaps.resolve, [question, *await _corrected_wordings(request, place)])
    await parts.store.run(opened_sections.dismiss, question)
    return request.redirect("gaps" if request.text("gap") else "corrections", notice="corrected")


async def _corrected_wordings(request: ConsoleRequest, place: Place) -> list[str]:
    """The gap's other wordings for which search now confidently returns the chosen section."""
    parts, corrected = request.parts, []
    for wording in await parts.store.run(gaps.other_wordings, request.text("question")):
        found = await parts.search.find(wording, Asker(signed_in=True))
        sections = [(ref.url, ref.heading) for ref in found.refs]
        if found.sure and (place.url, place.heading) in sections:
            corrected.append(wording)
    return corrected


async def dismiss_opened(request: ConsoleRequest) -> Response:
    question, url = request.text("question"), request.text("url")
    await request.parts.store.run(opened_sections.dismiss, question, url)
    return request.redirect("corrections")


async def delete(request: ConsoleRequest) -> Response:
    index_store = request.parts.search.store
    await asyncio.to_thread(corrections.delete, index_store, request.number("id") or 0)
    return request.redirect("corrections", notice="uncorrected")
