"""Gaps, and the pinned answers that close them."""

import asyncio
import math
from contextlib import suppress
from dataclasses import replace

from starlette.responses import Response

from toolrouter.console import cases
from toolrouter.console.answers import recorded
from toolrouter.console.visit import Visit
from toolrouter.errors import Refusal
from toolrouter.events import Json
from toolrouter.language import language_of
from toolrouter.pins.matching import Pin
from toolrouter.records import gaps as grouped
from toolrouter.records.reading import near_misses, served

_GAPS, _PINS, _MISSES = 20, 50, 10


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
    until = (visit.number("until") or math.inf) / 1000
    await visit.service.store.run(grouped.settle, visit.number("gap") or -1, until)
    return visit.go("gaps", said="settled", start=visit.number("start"))


async def pins(visit: Visit) -> Response:
    every, start, trial = visit.pins.all, visit.number("start") or 0, visit.text("try")
    service, known = visit.service, {pin.id: pin for pin in every}
    await service.store.flush()
    misses = [
        (known[id], question, times)
        for id, question, times in await service.store.run(near_misses)
        if id in known and not visit.pins.sure(question)
    ]
    return await visit.show(
        "pins",
        pins=every[start : start + _PINS],
        following=start + _PINS if start + _PINS < len(every) else None,
        served=await service.store.run(served),
        misses=misses[:_MISSES],
        matches=await visit.pins.matches(trial, language_of(trial)) if trial else [],
        by_meaning=bool(service.search.embedder),
    )


async def edit(visit: Visit) -> Response:
    """The form of a pin: an existing one, one for a recorded question, or a blank one."""
    pin = Pin(0, [], "")
    if id := visit.number("id"):
        pin = visit.pins.get(id)
    elif answer := visit.text("for"):
        pin = _for(visit, [(await recorded(visit, answer)).question])
    return await visit.show("pin", pin=pin)


async def save(visit: Visit) -> Response:
    # A gap's wordings are tick boxes, which hold one each; the form of a pin has one a line.
    pin = Pin(visit.number("id") or 0, visit.lines("questions"), visit.text("answer"))
    if ticked := visit.given.getlist("wording"):
        pin = replace(_for(visit, ticked), answer=pin.answer)
    try:
        await _save(visit, pin)
    except Refusal as refusal:
        pin = replace(pin, id=0) if refusal.status == 404 else pin  # Sent again, it is a new one.
        return await visit.show("pin", refusal.status, pin=pin, problem=str(refusal))
    page = "gaps" if visit.text("gap") else "pins"
    return visit.go(page, said="pinned", start=visit.number("start"))


async def adopt(visit: Visit) -> Response:
    pin = visit.pins.get(visit.number("id") or 0)
    await _save(visit, replace(pin, questions=[*pin.questions, visit.text("wording")]))
    return visit.go("pins", said="pinned")


def _for(visit: Visit, wordings: list[str]) -> Pin:
    """The pin that these questions are served already, or a new one."""
    pin = next((m.pin for m in map(visit.pins.sure, wordings) if m), Pin(0, [], ""))
    return replace(pin, questions=list(dict.fromkeys(pin.questions + wordings)))


async def _save(visit: Visit, pin: Pin) -> None:
    was, pin = await visit.pins.save(pin.questions, pin.answer, pin.id)
    await visit.service.store.run(grouped.answered, pin.questions)
    if was.id:
        await cases.follow(visit, _cases(was), _cases(pin))
    if visit.text("case"):
        await cases.keep(visit, _cases(pin))


def _cases(pin: Pin) -> list[Json]:
    return [{"q": q, "answers": pin.answer.splitlines()[:1]} for q in pin.questions]


async def delete(visit: Visit) -> Response:
    await visit.pins.delete(visit.number("id") or 0)
    return visit.go("pins", said="unpinned")
