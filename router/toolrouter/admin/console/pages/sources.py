"""The Sources page: the last refresh, the indexed pages, and those that the owner withdrew."""

import asyncio
from dataclasses import asdict

from starlette.responses import Response

from toolrouter.admin.console.request import ConsoleRequest
from toolrouter.errors import Refusal
from toolrouter.events import Json
from toolrouter.ingest.review import warnings_about
from toolrouter.search import writer
from toolrouter.search.visibility import PUT

_PAGE_SIZE = 100


async def show(request: ConsoleRequest) -> Response:
    parts, indexer = request.parts, request.parts.require_indexer()
    search, question_writer = parts.search, parts.question_writer

    def read() -> Json:
        pages = search.pages(_PAGE_SIZE, request.start)
        texts = {
            "pages": [vars(page) | {"id": page.id, "is_put": page.source == PUT} for page in pages],
            "withdrawn": indexer.withdrawn(),
            "reports": [vars(report) for report in indexer.reports()],
            "writer_problem": question_writer.problem if question_writer else "",
        }
        values: Json = parts.records.redact(texts)
        return values | {"total": search.count(), "written": writer.progress(search)}

    # Read first, so that a refresh that ends meanwhile is not shown as done with its old report.
    running = indexer.running
    values = await asyncio.to_thread(read)
    response = await request.render(
        "sources",
        **values,
        running=running,
        has_writer=bool(question_writer),
        next_start=request.next_start(_PAGE_SIZE, values["total"]),
    )
    if running and request.text("watch"):  # Only on request, as a reload closes opened lists.
        response.headers["Refresh"] = "2"
    return response


async def show_page(request: ConsoleRequest) -> Response:
    """Show the text that was extracted from one page."""
    parts = request.parts

    def read() -> Json:
        if not (page := parts.search.page(request.params.get("name", ""))):
            raise Refusal(404, "not_found", "That page is not in the index. Look under Sources.")
        values = {"indexed": asdict(page) | {"stamp": None}, "warnings": warnings_about(page)}
        redacted: Json = parts.records.redact(values)
        return redacted

    return await request.render("page", **await asyncio.to_thread(read))


async def refresh(request: ConsoleRequest) -> Response:
    request.parts.require_indexer().refresh_now()
    return request.redirect("sources", watch="on")


async def withdraw(request: ConsoleRequest) -> Response:
    await request.parts.require_indexer().remove(request.text("url"))
    return request.redirect("sources", notice="withdrawn")


async def restore(request: ConsoleRequest) -> Response:
    await request.parts.require_indexer().restore(request.text("id"))
    return request.redirect("sources", notice="restored", watch="on")
