"""Who may come in, and which page or form a request is for."""

import hmac
import logging
import sqlite3
from collections.abc import Awaitable, Callable

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from toolrouter.admin.console import (
    answers,
    cases,
    conversations,
    overview,
    pinning,
    sections,
    sessions,
    site,
)
from toolrouter.admin.console.parts import Parts
from toolrouter.admin.console.visit import HEADERS, Visit
from toolrouter.errors import Refusal
from toolrouter.server.access import bearer
from toolrouter.server.requests import body_of

Handler = Callable[[Visit], Awaitable[Response]]
log = logging.getLogger(__name__)


async def respond(request: Request, parts: Parts) -> Response:
    visit = Visit(request, parts, request.query_params)
    try:
        response = await _handle(visit)
    except Refusal as refusal:
        response = await _refuse(visit, refusal)
    except (sqlite3.Error, OSError) as exc:
        log.error("The console could not use %s: %s", parts.settings.data, exc)
        sentence = "The data folder cannot be used. Check the disk's free space, then try again."
        response = await visit.show("problem", 503, problem=sentence)
    response.headers.update(HEADERS)
    return response


async def _handle(visit: Visit) -> Response:
    request, parts = visit.request, visit.parts
    posted = request.method == "POST"
    if posted:
        if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            raise Refusal(403, "origin", "That form came from another site, so nothing was done.")
        form = await body_of(request, "The form is over 256 KiB. Go back and shorten it.")
        visit.given = QueryParams(form.decode(errors="replace"))
        if visit.page == "sign-in":
            return await _sign_in(visit)
    if bearer(request) or not await sessions.signed_in(request, parts):
        parts.access.require_owner(request)
    elif posted and not hmac.compare_digest(
        visit.text("form_token").encode(), sessions.form_token(request, parts).encode()
    ):
        return await _offer_again(visit, visit.page, visit.given, 403)
    if not (handler := (FORMS if posted else PAGES).get(visit.page)):
        raise Refusal(404, "unknown", "There is no such page. Choose one from the menu.")
    return await handler(visit)


async def _sign_in(visit: Visit) -> Response:
    visit.parts.access.require_owner(visit.request, visit.text("token"))
    page, _, query = visit.text("next").partition("?")
    cookie = await sessions.begin(visit.request, visit.parts)
    if visit.text("unsent"):
        response = await _offer_again(visit, page, QueryParams(query), 200)
    else:
        response = visit.go(page, **QueryParams(query)) if page in PAGES else visit.go("")
    sessions.hand_over(cookie, visit.request, response)
    return response


async def _offer_again(visit: Visit, page: str, form: QueryParams, status: int) -> Response:
    """Another site may have made the form, so it is shown and waits for a click."""
    if page not in FORMS:
        return visit.go("")
    fields = [(name, value) for name, value in form.multi_items() if name != "form_token"]
    return await visit.show("unsent", status, action=page, fields=fields)


async def _sign_out(visit: Visit) -> Response:
    response = visit.go("")
    await sessions.end(visit.request, visit.parts, response)
    return response


async def _refuse(visit: Visit, refusal: Refusal) -> Response:
    if refusal.status not in (401, 429):
        return await visit.show("problem", refusal.status, problem=str(refusal))
    tried = visit.text("token") or bearer(visit.request)
    wanted = f"{visit.page}?{visit.given}"
    unsent = visit.request.method == "POST" and visit.page != "sign-out"
    if visit.page == "sign-in":
        wanted, unsent = visit.text("next"), bool(visit.text("unsent"))
    problem = str(refusal) if tried else ""
    values = {"next": wanted, "unsent": unsent, "problem": problem}
    response = await visit.show("sign-in", refusal.status, **values)
    if refusal.retry_after:
        response.headers["Retry-After"] = str(refusal.retry_after)
    else:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


PAGES: dict[str, Handler] = {
    "": overview.overview,
    "sign-in": overview.overview,
    "gaps": pinning.gaps,
    "pins": pinning.pins,
    "pin": pinning.edit,
    "corrections": sections.sections,
    "section": sections.choose,
    "questions": answers.questions,
    "questions.csv": answers.export,
    "trace": answers.trace,
    "conversations": conversations.conversations,
    "cases": cases.cases,
    "cases.jsonl": cases.download,
    "sources": site.sources,
    "page": site.page,
    "tools": site.tools,
}
FORMS: dict[str, Handler] = {
    "sign-out": _sign_out,
    "pin": pinning.save,
    "adopt": pinning.adopt,
    "delete-pin": pinning.delete,
    "use-section": sections.use,
    "dismiss-section": sections.dismiss,
    "delete-correction": sections.delete,
    "settle-gap": pinning.settle,
    "delete-conversation": conversations.delete,
    "visitor": conversations.preview_visitor,
    "delete-visitor": conversations.delete_visitor,
    "cases": cases.save,
    "delete-case": cases.delete,
    "sources": site.refresh,
    "withdraw": site.withdraw,
    "tools": site.run_tool,
}
