"""Gaps, and the pinned answers that close them."""

import asyncio
import math
from contextlib import suppress
from dataclasses import replace

from starlette.responses import Response

from toolrouter.admin.console import cases
from toolrouter.admin.console.answers import recorded
from toolrouter.admin.console.visit import Visit
from toolrouter.admin.records import gaps as grouped
from toolrouter.admin.records.reading import find, near_misses, served
from toolrouter.errors import Refusal
from toolrouter.events import Json
from toolrouter.search import Asker, Findings
from toolrouter.search.pins import Pin, PinConflict
from toolrouter.storage.store import Database

_GAPS, _PINS, _MISSES = 20, 50, 10


async def gaps(visit: Visit) -> Response:
    parts, start = visit.parts, visit.number("start") or 0
    await parts.store.flush()
    # Grouping runs in the background. This only catches the last few seconds' questions.
    with suppress(TimeoutError):
        await asyncio.wait_for(
            asyncio.shield(parts.lifecycle.spawn(visit.records.group(0.05))), 0.1
        )
    found, total, waiting = await parts.store.run(grouped.listed, _GAPS, start)
    following = start + _GAPS if start + _GAPS < total else None
    return await visit.show(
        "gaps",
        gaps=found,
        waiting=waiting,
        following=following,
        details=await parts.store.run(_latest_details, found),
        has_private=await asyncio.to_thread(_has_private_pages, visit),
    )


def _latest_details(db: Database, gaps: list[grouped.Gap]) -> dict[int, Json]:
    """Of the latest answer to each gap's commonest wording."""
    details = {}
    for gap in gaps:
        for _, _, answer_id in gap.wordings[:1]:
            details[gap.number] = find(db, 1, detailed=True, id=answer_id)[0].details
    return details


def _has_private_pages(visit: Visit) -> bool:
    search = visit.parts.search
    with search.view(signed_in=False) as view:
        return len(view) < search.count()


async def settle(visit: Visit) -> Response:
    until = (visit.number("until") or math.inf) / 1000
    await visit.parts.store.run(grouped.settle, visit.number("gap") or -1, until)
    return visit.go("gaps", said="settled", start=visit.number("start"))


async def pins(visit: Visit) -> Response:
    every, start, trial = visit.pins.all, visit.number("start") or 0, visit.text("try")
    parts, known = visit.parts, {pin.id: pin for pin in every}
    await parts.store.flush()
    misses = [
        (known[id], question, times)
        for id, question, times in await parts.store.run(near_misses)
        if id in known and not visit.pins.exact(question)
    ]
    return await visit.show(
        "pins",
        pins=every[start : start + _PINS],
        following=start + _PINS if start + _PINS < len(every) else None,
        served=await parts.store.run(served),
        misses=misses[:_MISSES],
        trial=await _try(visit, trial) if trial else None,
        guests_get_pins=parts.search.guests_get_pins,
        by_meaning=bool(parts.search.embedder),
    )


async def _try(visit: Visit, question: str) -> Json:
    """What the pins and the pages give a signed-in visitor, before any tool or model has a say."""
    search, asker = visit.parts.search, Asker(signed_in=True)
    if pin := search.pin_for(question, asker):
        return {"pin": pin, "exact": True, "text": pin.answer, "sure": True, "refs": []}
    if visit.parts.registry.own_search:
        found = await search.find_pin(question, asker) or Findings("")
    else:
        found = await search.find(question, asker)
    pin = next((pin for pin in visit.pins.all if pin.id == found.pin), None)
    return {"pin": pin, "exact": False, "text": found.text, "sure": found.sure, "refs": found.refs}


async def edit(visit: Visit) -> Response:
    """The form of a pin: an existing one, one for a recorded question, or a blank one."""
    pin = Pin(0, [], "")
    if id := visit.number("id"):
        pin = visit.pins.get(id)
    elif answer_id := visit.text("for"):
        record = await recorded(visit, answer_id)
        has_private = await asyncio.to_thread(_has_private_pages, visit)
        private = has_private and record.details.get("signed_in", False)
        pin = visit.pins.exact(record.question) or Pin(0, [record.question], "", private=private)
    return await visit.show("pin", pin=pin, other=None)


async def save(visit: Visit) -> Response:
    # A gap's wordings are tick boxes, which hold one each; the form of a pin has one a line.
    questions = visit.given.getlist("wording") or visit.lines("questions")
    private = bool(visit.text("private"))
    pin = Pin(visit.number("id") or 0, questions, visit.text("answer"), private=private)
    try:
        await _save(visit, pin)
    except PinConflict as conflict:
        other = conflict.other
        if not pin.id:  # Sent again, the form replaces the other's answer, which it now shows.
            merged = list(dict.fromkeys(other.questions + questions))
            pin = replace(pin, id=other.id, questions=merged, private=private or other.private)
        return await visit.show("pin", 409, pin=pin, other=other, problem=str(conflict))
    except Refusal as refusal:
        pin = replace(pin, id=0) if refusal.status == 404 else pin  # Sent again, it is a new one.
        return await visit.show("pin", refusal.status, pin=pin, other=None, problem=str(refusal))
    page = "gaps" if visit.text("gap") else "pins"
    return visit.go(page, said="pinned", start=visit.number("start"))


async def adopt(visit: Visit) -> Response:
    pin = visit.pins.get(visit.number("id") or 0)
    await _save(visit, replace(pin, questions=[*pin.questions, visit.text("wording")]))
    return visit.go("pins", said="pinned")


async def _save(visit: Visit, pin: Pin) -> None:
    search = visit.parts.search
    was = visit.pins.get(pin.id) if pin.id else None
    pin = await asyncio.to_thread(search.save_pin, pin)
    await visit.parts.store.run(grouped.answered, pin.questions)
    if was:
        await cases.follow(visit, _cases(was), _cases(pin))
    if visit.text("case"):
        await cases.keep(visit, _cases(pin))


def _cases(pin: Pin) -> list[Json]:
    return [{"q": q, "answers": pin.answer.splitlines()[:1]} for q in pin.questions]


async def delete(visit: Visit) -> Response:
    for pin in visit.pins.all:
        if pin.id == visit.number("id"):
            await asyncio.to_thread(visit.pins.delete, pin.id)
            await cases.follow(visit, _cases(pin), [])
    return visit.go("pins", said="unpinned")
