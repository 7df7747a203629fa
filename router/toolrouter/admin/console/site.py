"""What the assistant answers from: the site's pages, and its tools."""

import asyncio
import time
from dataclasses import asdict

from starlette.responses import Response

from toolrouter.admin.console.visit import Visit
from toolrouter.errors import Refusal
from toolrouter.events import Json
from toolrouter.search import writer
from toolrouter.server.debug import Trial, try_tool

_PAGE = 100


async def sources(visit: Visit) -> Response:
    search, indexer = visit.parts.search, visit.parts.require_indexer()
    start = visit.number("start") or 0

    def gather() -> Json:
        pages = [vars(page) | {"id": page.id} for page in search.pages(_PAGE, start)]
        reports = [vars(report) for report in indexer.reports()]
        facts: Json = visit.records.conceal({"pages": pages, "reports": reports})
        return facts | {"total": search.count(), "written": writer.progress(search)}

    facts = await asyncio.to_thread(gather)
    following = start + _PAGE if start + _PAGE < facts["total"] else None
    running = indexer.running
    writing = visit.parts.question_writer
    facts |= {"is_writing": bool(writing)}
    facts |= {"writing_problem": visit.records.conceal(writing.problem) if writing else ""}
    response = await visit.show("sources", **facts, running=running, following=following)
    if running and visit.text("watch"):  # Unasked, a reload would close what the owner has opened.
        response.headers["Refresh"] = "2"
    return response


async def page(visit: Visit) -> Response:
    from toolrouter.ingest.review import warnings_about

    def gather() -> Json:
        if not (found := visit.parts.search.page(visit.given.get("name", ""))):
            raise Refusal(404, "not_found", "That page is not in the index. Look under Sources.")
        read = asdict(found) | {"stamp": None}
        facts: Json = visit.records.conceal({"read": read, "warnings": warnings_about(found)})
        return facts

    return await visit.show("page", **await asyncio.to_thread(gather))


async def refresh(visit: Visit) -> Response:
    visit.parts.require_indexer().refresh_now()
    return visit.go("sources", watch="on")


async def withdraw(visit: Visit) -> Response:
    await visit.parts.require_indexer().remove(visit.text("url"))
    return visit.go("sources", said="withdrawn")


async def tools(
    visit: Visit, status: int = 200, problem: str = "", ran: Json | None = None
) -> Response:
    every = visit.parts.registry.tools
    chosen = every.get(visit.text("tool")) or next(iter(every.values()))
    return await visit.show("tools", status, tools=every, tool=chosen, ran=ran, problem=problem)


async def run_tool(visit: Visit) -> Response:
    """Fields hold text, which the registry fits to each argument's type as it does a model's."""
    args = {
        name.removeprefix("arg."): value
        for name, value in visit.given.items()
        if name.startswith("arg.") and value.strip()
    }
    write, began = bool(visit.text("write")), time.monotonic()
    trial = Trial(tool=visit.text("tool"), args=args, write=write, visitor=visit.text("visitor"))
    try:
        step = await try_tool(visit.parts.registry, visit.parts.status, trial)
    except Refusal as refusal:
        return await tools(visit, refusal.status, str(refusal))
    ran = {"ok": step.ok, "text": step.result.text, "refs": [*map(asdict, step.result.refs)]}
    return await tools(
        visit, ran=visit.records.conceal(ran) | {"seconds": time.monotonic() - began}
    )
