"""Authenticates each request to the console, and passes it to its page or form."""

import hmac
import logging
import sqlite3
from collections.abc import Awaitable, Callable

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from toolrouter.admin.console import sessions
from toolrouter.admin.console.pages import (
    cases,
    conversations,
    corrections,
    gaps,
    overview,
    pins,
    questions,
    sources,
    tools,
    trace,
)
from toolrouter.admin.console.parts import Parts
from toolrouter.admin.console.request import ConsoleRequest
from toolrouter.admin.console.templates import SECURITY_HEADERS
from toolrouter.errors import Refusal
from toolrouter.server.access import bearer
from toolrouter.server.requests import body_of

Handler = Callable[[ConsoleRequest], Awaitable[Response]]
log = logging.getLogger(__name__)


async def respond(http: Request, parts: Parts) -> Response:
    request = ConsoleRequest(http, parts, http.query_params)
    try:
        response = await (_post(request) if http.method == "POST" else _get(request))
    except Refusal as refusal:
        if refusal.status in (401, 429):
            response = await _ask_to_sign_in(request, refusal)
        else:
            response = await request.render("problem", refusal.status, problem=str(refusal))
    except (sqlite3.Error, OSError) as exc:
        log.error("The console could not use %s: %s", parts.settings.data, exc)
        problem = "The data folder cannot be used. Check the disk's free space, then try again."
        response = await request.render("problem", 503, problem=problem)
    response.headers.update(SECURITY_HEADERS)
    return response


async def _get(request: ConsoleRequest) -> Response:
    if not await _uses_session(request):
        request.parts.access.require_owner(request.http)
    return await _call_handler(PAGES, request)


async def _post(request: ConsoleRequest) -> Response:
    if request.http.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise Refusal(403, "origin", "That form came from another site, so nothing was done.")
    body = await body_of(request.http, "The form is over 256 KiB. Go back and shorten it.")
    request.params = QueryParams(body.decode(errors="replace"))
    if request.page == "sign-in":
        return await _sign_in(request)
    if not await _uses_session(request):
        request.parts.access.require_owner(request.http)
    elif not _has_form_token(request):
        return await _offer_to_resend(request, request.page, request.params, 403)
    return await _call_handler(FORMS, request)


async def _call_handler(handlers: dict[str, Handler], request: ConsoleRequest) -> Response:
    if request.page not in handlers:
        raise Refusal(404, "unknown", "There is no such page. Choose one from the menu.")
    return await handlers[request.page](request)


async def _uses_session(request: ConsoleRequest) -> bool:
    """Whether a signed-in browser sent it. Any other request needs the Bearer token."""
    if bearer(request.http):
        return False
    return await sessions.is_signed_in(request.http, request.parts.settings, request.parts.store)


def _has_form_token(request: ConsoleRequest) -> bool:
    expected = sessions.form_token(request.http, request.parts.settings)
    return hmac.compare_digest(request.text("form_token").encode(), expected.encode())


async def _ask_to_sign_in(request: ConsoleRequest, refusal: Refusal) -> Response:
    """The sign-in page, which carries along the page that was wanted or the unsent form."""
    if request.page == "sign-in":
        next_page, unsent = request.text("next"), bool(request.text("unsent"))
    else:
        next_page = f"{request.page}?{request.params}"
        unsent = request.http.method == "POST" and request.page != "sign-out"
    gave_token = request.text("token") or bearer(request.http)
    problem = str(refusal) if gave_token else ""
    response = await request.render(
        "sign-in", refusal.status, next=next_page, unsent=unsent, problem=problem
    )
    if refusal.retry_after:
        response.headers["Retry-After"] = str(refusal.retry_after)
    else:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


async def _sign_in(request: ConsoleRequest) -> Response:
    parts = request.parts
    parts.access.require_owner(request.http, request.text("token"))
    await sessions.sign_in(request.http, parts.settings, parts.store)
    page, _, query = request.text("next").partition("?")
    if request.text("unsent"):
        response = await _offer_to_resend(request, page, QueryParams(query), 200)
    elif page in PAGES:
        response = request.redirect(page, **QueryParams(query))
    else:
        response = request.redirect("")
    sessions.set_cookie(request.http, response)
    return response


async def _sign_out(request: ConsoleRequest) -> Response:
    await sessions.sign_out(request.http, request.parts.settings, request.parts.store)
    response = request.redirect("")
    sessions.clear_cookie(response)
    return response


async def _offer_to_resend(
    request: ConsoleRequest, action: str, form: QueryParams, status: int
) -> Response:
    """Show a form's fields and wait for a click, since another site may have forged it."""
    if action not in FORMS:
        return request.redirect("")
    fields = [(name, value) for name, value in form.multi_items() if name != "form_token"]
    return await request.render("unsent", status, action=action, fields=fields)


PAGES: dict[str, Handler] = {
    "": overview.show,
    "sign-in": overview.show,
    "gaps": gaps.show,
    "corrections": corrections.show,
    "section": corrections.choose_section,
    "pins": pins.show,
    "pin": pins.edit,
    "sources": sources.show,
    "page": sources.show_page,
    "cases": cases.show,
    "cases.jsonl": cases.download,
    "questions": questions.show,
    "questions.csv": questions.export,
    "trace": trace.show,
    "conversations": conversations.show,
    "tools": tools.show,
}
FORMS: dict[str, Handler] = {
    "sign-out": _sign_out,
    "settle-gap": gaps.dismiss,
    "use-section": corrections.use_section,
    "dismiss-section": corrections.dismiss_opened,
    "delete-correction": corrections.delete,
    "pin": pins.save,
    "adopt": pins.add_wording,
    "delete-pin": pins.delete,
    "sources": sources.refresh,
    "withdraw": sources.withdraw,
    "restore": sources.restore,
    "cases": cases.save,
    "delete-case": cases.delete,
    "delete-conversation": conversations.delete,
    "visitor": conversations.preview_visitor,
    "delete-visitor": conversations.delete_visitor,
    "tools": tools.run,
}
