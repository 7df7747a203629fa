"""The Conversations page, with deletion by conversation or by visitor."""

from starlette.responses import Response

from toolrouter.admin.console.request import ConsoleRequest
from toolrouter.admin.records import queries
from toolrouter.admin.records.recorder import VisitorData
from toolrouter.conversation import Conversation
from toolrouter.errors import Refusal

_PAGE_SIZE = 50


async def show(request: ConsoleRequest) -> Response:
    store, before = request.parts.store, request.number("before")
    await store.flush()
    recorded = await store.run(queries.conversations, _PAGE_SIZE + 1, before)
    return await request.render(
        "conversations",
        recorded=recorded[:_PAGE_SIZE],
        unrecorded=[] if before else await _unrecorded(request),
        redact=request.parts.records.redact,
        next_before=recorded[_PAGE_SIZE - 1].last_number if len(recorded) > _PAGE_SIZE else None,
    )


async def _unrecorded(request: ConsoleRequest) -> list[Conversation]:
    """The conversations that are kept for follow-ups, though their records are off or expired."""
    conversations = request.parts.answers.conversations
    latest = [conversation.id for conversation in await conversations.recent()]
    sessions = await request.parts.store.run(queries.sessions_without_records, latest)
    loaded = [await conversations.load(session) for session in sessions]
    return [conversation for conversation in loaded if conversation and conversation.turns]


async def delete(request: ConsoleRequest) -> Response:
    count = await request.parts.records.delete_conversation(request.text("session"))
    return request.redirect("conversations", deleted=count)


async def preview_visitor(request: ConsoleRequest) -> Response:
    """Show what would be deleted. It is a POST, to keep an address or id out of access logs."""
    data = await _require_visitor_data(request)
    return await request.render("visitor", who=request.text("who"), data=data)


async def delete_visitor(request: ConsoleRequest) -> Response:
    await _require_visitor_data(request)
    count = await request.parts.records.delete_visitor(request.text("who"))
    return request.redirect("conversations", deleted=count)


async def _require_visitor_data(request: ConsoleRequest) -> VisitorData:
    if not (who := request.text("who")):
        raise Refusal(400, "malformed", "Name the visitor, by id, address or pseudonym.")
    data = await request.parts.records.visitor_data(who)
    if not (data.sessions or data.has_related_rows):
        problem = "There is no such visitor, so nothing was deleted. Check the id or address."
        raise Refusal(404, "unknown", problem)
    return data
