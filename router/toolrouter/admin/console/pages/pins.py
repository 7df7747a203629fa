"""The page of pinned answers, and the form of one pin."""

import asyncio
from contextlib import aclosing
from dataclasses import replace

from starlette.responses import Response

from toolrouter.admin.console.pages.gaps import has_private_pages
from toolrouter.admin.console.pages.trace import load_record
from toolrouter.admin.console.parts import Parts
from toolrouter.admin.console.request import ConsoleRequest
from toolrouter.admin.records import details, gaps, queries
from toolrouter.errors import Refusal
from toolrouter.events import Json
from toolrouter.question import Question
from toolrouter.search.pins import Pin, PinConflict

_PAGE_SIZE = 50
_NEAR_MISSES_SHOWN = 10


async def show(request: ConsoleRequest) -> Response:
    parts, search = request.parts, request.parts.search
    await parts.store.flush()
    by_id = {pin.id: pin for pin in search.pins.all}
    near_misses = [
        (by_id[pin_id], question, times)
        for pin_id, question, times in await parts.store.run(queries.near_misses)
        if pin_id in by_id and not search.pins.exact(question)
    ]
    trial = None
    if question := request.text("try"):
        trial = await _try_question(parts, question, bool(request.text("signed_in")))
    shown, next_start = request.paginate(search.pins.all, _PAGE_SIZE)
    return await request.render(
        "pins",
        pins=shown,
        next_start=next_start,
        times_served=await parts.store.run(queries.times_served),
        near_misses=near_misses[:_NEAR_MISSES_SHOWN],
        trial=trial,
        guests_get_pins=search.guests_get_pins,
        has_embedder=bool(search.embedder),
    )


async def _try_question(parts: Parts, text: str, signed_in: bool) -> Json:
    """Answer as for a visitor, but without the cache, the records, the metrics or the log."""
    agent = replace(parts.answers.agent, cache=None)
    answers = replace(parts.answers, agent=agent, on_arrival=[], on_end=[])
    question = Question(text[:2000], client="console", reads_private_pages=signed_in)
    try:
        async with aclosing(answers.ask(question)) as events:
            async for _ in events:
                pass
    finally:
        if question.session:
            await parts.records.delete_conversation(question.session)
    trial: Json = parts.records.redact(details.describe(question))
    return trial | {"kind": details.kind_of(question), "pin": details.pin_of(question)}


async def edit(request: ConsoleRequest) -> Response:
    """The form of an existing pin, of a pin for a recorded question, or of a blank one."""
    search, pin = request.parts.search, Pin(0, [], "")
    if pin_id := request.number("id"):
        pin = search.pins.get(pin_id)
    elif answer_id := request.text("for"):
        record = await load_record(request, answer_id)
        has_private = await asyncio.to_thread(has_private_pages, search)
        private = has_private and record.details.get("signed_in", False)
        pin = search.pins.exact(record.question) or Pin(0, [record.question], "", private=private)
    return await request.render("pin", pin=pin, other=None)


async def save(request: ConsoleRequest) -> Response:
    # The Gaps page sends a checkbox for each wording, and the pin's own form a text area.
    questions = request.params.getlist("wording") or request.lines("questions")
    private = bool(request.text("private"))
    pin = Pin(request.number("id") or 0, questions, request.text("answer"), private=private)
    try:
        await _save(request, pin)
    except PinConflict as conflict:
        other = conflict.other
        if not pin.id:  # The form comes back as an edit of the other pin, for the owner to confirm.
            merged = list(dict.fromkeys(other.questions + questions))
            pin = replace(pin, id=other.id, questions=merged, private=private or other.private)
        return await request.render("pin", 409, pin=pin, other=other, problem=str(conflict))
    except Refusal as refusal:
        if refusal.status == 404:  # It was deleted meanwhile, so the form comes back as a new pin.
            pin = replace(pin, id=0)
        problem = str(refusal)
        return await request.render("pin", refusal.status, pin=pin, other=None, problem=problem)
    page = "gaps" if request.text("gap") else "pins"
    return request.redirect(page, notice="pinned", start=request.number("start"))


async def add_wording(request: ConsoleRequest) -> Response:
    pin = request.parts.search.pins.get(request.number("id") or 0)
    await _save(request, replace(pin, questions=[*pin.questions, request.text("wording")]))
    return request.redirect("pins", notice="pinned")


async def delete(request: ConsoleRequest) -> Response:
    pins = request.parts.search.pins
    for pin in pins.all:
        if pin.id == request.number("id"):
            await asyncio.to_thread(pins.delete, pin.id)
            await asyncio.to_thread(request.parts.cases.replace, _cases_of(pin), [])
    return request.redirect("pins", notice="unpinned")


async def _save(request: ConsoleRequest, pin: Pin) -> None:
    """Save the pin, take its questions off the gaps, and keep its saved cases up to date."""
    parts = request.parts
    old = parts.search.pins.get(pin.id) if pin.id else None
    pin = await asyncio.to_thread(parts.search.save_pin, pin)
    await parts.store.run(gaps.resolve, pin.questions)
    if old:
        await asyncio.to_thread(parts.cases.replace, _cases_of(old), _cases_of(pin))
    if request.text("case"):
        await asyncio.to_thread(parts.cases.add, _cases_of(pin))


def _cases_of(pin: Pin) -> list[Json]:
    first_line = pin.answer.splitlines()[:1]
    return [{"q": question, "answers": first_line} for question in pin.questions]
