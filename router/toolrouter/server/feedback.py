"""`POST /agent/feedback`: whether an answer helped, and which related section was opened."""

import sqlite3
from typing import Protocol

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.agent.cache import AnswerCache
from toolrouter.errors import Refusal
from toolrouter.server.access import Access
from toolrouter.server.requests import read
from toolrouter.server.responses import json

_MAX_COMMENT = 2000


class FeedbackRequest(BaseModel):
    id: str = Field(min_length=1, max_length=200)
    helpful: bool | None = None
    opened: str | None = Field(None, max_length=4000)  # The `url` of a related section.
    comment: str | None = None


class Recorder(Protocol):
    """Stores feedback. Each method returns whether an answer has that id."""

    async def rate(self, id: str, helpful: bool, comment: str) -> bool: ...
    async def note_opened(self, id: str, url: str) -> bool: ...


def routes(access: Access, records: Recorder | None, cache: AnswerCache | None) -> list[BaseRoute]:
    async def feedback(request: Request) -> Response:
        caller = access.caller(request)
        body = await read(request, FeedbackRequest)
        if body.helpful is None and body.opened is None:
            raise Refusal(400, "malformed", "Send `helpful` as true or false, or `opened`.")
        comment = (body.comment or "").strip()
        if len(comment) > _MAX_COMMENT:
            raise Refusal(413, "too_large", "The comment is over 2,000 characters. Shorten it.")
        await access.spend_quota(caller, "feedback")
        if not records:
            return json({"ok": True, "recorded": False})
        if cache and body.helpful is False:
            cache.forget(body.id)  # So that the next visitor gets a fresh answer.
        try:
            if body.opened is not None:
                known = await records.note_opened(body.id, body.opened)
            if body.helpful is not None:
                known = await records.rate(body.id, body.helpful, comment)
        except sqlite3.Error as exc:
            raise Refusal(503, "unavailable", "Feedback cannot be kept now. Try later.") from exc
        if not known:
            raise Refusal(404, "unknown", "No answer has this `id`. Send the one from `meta`.")
        return json({"ok": True, "recorded": True})

    return [Route("/agent/feedback", feedback, methods=["POST"])]
