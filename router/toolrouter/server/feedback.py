"""`POST /agent/feedback`: whether an answer helped, and which related section was opened."""

import sqlite3

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.errors import Refusal
from toolrouter.server.access import caller
from toolrouter.server.requests import read
from toolrouter.server.responses import json
from toolrouter.service import Service

MAX_COMMENT = 2000


class Feedback(BaseModel):
    id: str = Field(min_length=1, max_length=200)
    helpful: bool | None = None
    opened: str | None = Field(None, max_length=4000)  # The `url` of a related section.
    comment: str | None = None


def routes(service: Service) -> list[BaseRoute]:
    async def feedback(request: Request) -> Response:
        sender = caller(request, service.settings)
        given = await read(request, Feedback)
        if given.helpful is None and given.opened is None:
            raise Refusal(400, "malformed", "Send `helpful` as true or false, or `opened`.")
        comment = (given.comment or "").strip()
        if len(comment) > MAX_COMMENT:
            raise Refusal(413, "too_large", "The comment is over 2,000 characters. Shorten it.")
        if not sender.owner:
            await service.quota.spend(sender.client, "feedback")
        if "feedback" not in service.abilities or not service.records:
            return json({"ok": True, "recorded": False})
        if service.agent.cache and given.helpful is False:
            service.agent.cache.forget(given.id)
        try:
            if given.opened is not None:
                known = await service.records.note_opened(given.id, given.opened)
            if given.helpful is not None:
                known = await service.records.rate(given.id, given.helpful, comment)
        except sqlite3.Error as exc:
            raise Refusal(503, "unavailable", "Feedback cannot be kept now. Try later.") from exc
        if not known:
            raise Refusal(404, "unknown", "No answer has this `id`. Send the one from `meta`.")
        return json({"ok": True, "recorded": True})

    return [Route("/agent/feedback", feedback, methods=["POST"])]
