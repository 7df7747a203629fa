"""Gaps, and the pinned answers that close them."""

import asyncio
from contextlib import suppress

from starlette.responses import Response

from toolrouter.console import cases
from toolrouter.console.answers import recorded
from toolrouter.console.visit import Visit
from toolrouter.errors import Refusal
from toolrouter.pins.matching import Pin
from toolrouter.records import gaps as grouped
from toolrouter.records.reading import served

_GAPS, _PINS = 20, 50


async def gaps(visit: Visit) -> Response:
    service, start = visit.service, visit.number("start") or 0
    await service.store.flush()
    # Grouping runs in the background. This only catches the last few seconds' questions.
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.shield(service.spawn(visit.records.group(0.05))), 0.1)
    found, total, waiting = await service.store.run(grouped.listed, _GAPS, start)
    following = start + _GAPS if start + _GAPS < total else None
    return await visit.show("gaps", gaps=found, waiting=waiting, following=following)


async def settle(visit: Visit) -> Response:
    await visit.service.store.run(grouped.settle, visit.number("gap") or -1, [])
    return visit.go("gaps", said="settled")


async def pins(visit: Visit) -> Response:
    every, start, trial = visit.pins.all, visit.number("start") or 0, visit.text("try")
    return await visit.show(
        "pins",
        pins=every[start : start + _PINS],
        following=start + _PINS if start + _PINS < len(every) else None,
        served=await visit.service.store.run(served),
        match=await visit.pins.match(trial) if trial else None,
        by_meaning=bool(visit.service.knowledge.embedder),
    )


async def edit(visit: Visit) -> Response:
    """The form of a pin: an existing one, one for a recorded question, or a blank one."""
    pin = Pin(0, [], "")
    if id := visit.number("id"):
        pin = next((each for each in visit.pins.all if each.id == id), pin)
        if not pin.id:
            raise Refusal(404, "unknown", "This pin is gone. Write a new one.")
    elif answer := visit.text("for"):
        pin = Pin(0, [(await recorded(visit, answer)).question], "")
    return await visit.show("pin", pin=pin)


async def save(visit: Visit) -> Response:
    # A gap's wordings are tick boxes, which hold one each; the form of a pin has one a line.
    wordings = visit.given.getlist("wording") + visit.lines("questions")
    pin = Pin(visit.number("id") or 0, wordings, visit.text("answer"))
    try:
        await visit.pins.save(pin.questions, pin.answer, pin.id or None)
    except Refusal as refusal:
        return await visit.show("pin", refusal.status, pin=pin, problem=str(refusal))
    if visit.text("case"):
        opening = pin.answer.splitlines()[0]
        await cases.keep(visit, [{"q": q, "answers": [opening]} for q in pin.questions])
    if gap := visit.number("gap"):
        unticked = set(visit.given.getlist("offered")) - set(wordings)
        await visit.service.store.run(grouped.settle, gap, list(unticked))
    return visit.go("gaps" if gap else "pins", said="pinned")


async def delete(visit: Visit) -> Response:
    await visit.pins.delete(visit.number("id") or 0)
    return visit.go("pins", said="unpinned")
