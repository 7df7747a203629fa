"""Conversations: listed, and deleted one by one or by visitor."""

from starlette.responses import Response

from toolrouter.admin.console.visit import Visit
from toolrouter.admin.records.keeping import Footprint
from toolrouter.admin.records.reading import threads, unrecorded
from toolrouter.errors import Refusal

_PAGE = 50


async def conversations(visit: Visit) -> Response:
    parts, before = visit.parts, visit.number("before")
    await parts.store.flush()
    found = await parts.store.run(threads, _PAGE + 1, before)
    # With records off or expired, the assistant still recalls a conversation, for its follow-ups.
    latest = [each.id for each in await parts.answers.conversations.recent()]
    sessions = [] if before else await parts.store.run(unrecorded, latest)
    recalled = [await parts.answers.conversations.load(session) for session in sessions]
    return await visit.show(
        "conversations",
        threads=found[:_PAGE],
        recalled=[each for each in recalled if each and each.turns],
        conceal=visit.records.conceal,
        older=found[_PAGE - 1].last if len(found) > _PAGE else None,
    )


async def delete(visit: Visit) -> Response:
    count = await visit.records.delete_conversation(visit.text("session"))
    return visit.go("conversations", deleted=count)


async def preview_visitor(visit: Visit) -> Response:
    """It is a form, so that an address or an id stays out of the server's log."""
    return await visit.show("visitor", who=visit.text("who"), footprint=await _footprint(visit))


async def delete_visitor(visit: Visit) -> Response:
    await _footprint(visit)
    return visit.go("conversations", deleted=await visit.records.delete_visitor(visit.text("who")))


async def _footprint(visit: Visit) -> Footprint:
    if not (who := visit.text("who")):
        raise Refusal(400, "malformed", "Name the visitor, by id, address or pseudonym.")
    footprint = await visit.records.footprint(who)
    if not (footprint.sessions or footprint.has_belongings):
        sentence = "There is no such visitor, so nothing was deleted. Check the id or address."
        raise Refusal(404, "unknown", sentence)
    return footprint
