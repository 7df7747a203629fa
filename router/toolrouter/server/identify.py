"""Signing a visitor in through the `identify` callback of the application that mounts this one."""

import inspect
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.types import Scope

from toolrouter.errors import Refusal
from toolrouter.events import Visitor
from toolrouter.server.access import VISITOR_KEY, Access, bearer, check_origin

Identify = Callable[[Request], Visitor | Awaitable[Visitor | None] | None]
log = logging.getLogger(__name__)


async def identify_visitor(scope: Scope, access: Access, identify: Identify) -> Scope:
    """Return the scope with its visitor, and without the host application's own Bearer token."""
    connection = HTTPConnection(scope)
    visitor = None
    if _is_from_trusted_origin(connection, access):
        visitor = await _call_identify(scope, identify)
    if not visitor and _has_toolrouter_token(connection, access):
        return scope
    headers = [(name, value) for name, value in scope["headers"] if name != b"authorization"]
    return {**scope, "headers": headers, VISITOR_KEY: visitor}


def _is_from_trusted_origin(connection: HTTPConnection, access: Access) -> bool:
    """A browser sends the host's cookies from any page, so `*` in `origins` does not count."""
    try:
        check_origin(connection, [origin for origin in access.settings.origins if origin != "*"])
    except Refusal:
        return False
    return True


def _has_toolrouter_token(connection: HTTPConnection, access: Access) -> bool:
    token = bearer(connection)
    if not token:
        return False
    try:
        return access.is_signed_by_site(token) or access.try_admin_token(connection, token)
    except Refusal:  # Too many guesses.
        return False


async def _call_identify(scope: Scope, identify: Identify) -> Visitor | None:
    # The callback expects an HTTP request, so a WebSocket's handshake is presented as one.
    request = Request({"method": "GET", **scope, "type": "http"})
    try:
        is_async = inspect.iscoroutinefunction(identify)
        visitor = identify(request) if is_async else await run_in_threadpool(identify, request)
        visitor = await visitor if inspect.isawaitable(visitor) else visitor
        if visitor is not None and not (
            isinstance(visitor, Visitor) and visitor.id not in (None, "")
        ):
            raise TypeError("Return a Visitor with an id, or None.")
    except HTTPException:  # How a FastAPI login helper says that nobody is signed in.
        return None
    except Exception:
        log.exception("`identify` failed, so the request is a guest's.")
        return None
    return visitor and replace(visitor, id=str(visitor.id))
