"""Taking the visitor from the login of the application that we are mounted in."""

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
from toolrouter.server.access import VISITOR, Access, bearer, check_origin, is_signed

Identify = Callable[[Request], Visitor | Awaitable[Visitor | None] | None]
log = logging.getLogger(__name__)


async def with_login(scope: Scope, access: Access, identify: Identify) -> Scope:
    """The request with its visitor, and without a Bearer token that is the host's own."""
    connection = HTTPConnection(scope)
    visitor = await _visitor(scope, identify) if _is_trusted(connection, access) else None
    if not visitor and _is_ours(connection, access):
        return scope
    headers = [(name, value) for name, value in scope["headers"] if name != b"authorization"]
    return {**scope, "headers": headers, VISITOR: visitor}


def _is_trusted(connection: HTTPConnection, access: Access) -> bool:
    """A browser sends its cookies from any page, so `*` is not enough."""
    named = [origin for origin in access.settings.origins if origin != "*"]
    try:
        check_origin(connection, named)
    except Refusal:
        return False
    return True


def _is_ours(connection: HTTPConnection, access: Access) -> bool:
    token = bearer(connection)
    if is_signed(token, access.settings):
        return True
    try:
        access.require_owner(connection, token)  # It counts as a guess, like any other.
    except Refusal:
        return False
    return True


async def _visitor(scope: Scope, identify: Identify) -> Visitor | None:
    # A WebSocket's handshake is given as the request that it is.
    request = Request({"method": "GET", **scope, "type": "http"})
    try:
        is_async = inspect.iscoroutinefunction(identify)
        found = identify(request) if is_async else await run_in_threadpool(identify, request)
        found = await found if inspect.isawaitable(found) else found
        if found is not None and not (isinstance(found, Visitor) and found.id not in (None, "")):
            raise TypeError("Return a Visitor with an id, or None.")
    except HTTPException:  # As a host's own helpers say that nobody is signed in.
        return None
    except Exception:
        log.exception("`identify` failed, so the request is a guest's.")
        return None
    return found and replace(found, id=str(found.id))
