"""The check in front of the owner's routes, and the limit on guessing its token."""

import math
import time
from collections import deque
from weakref import WeakKeyDictionary

from starlette.requests import HTTPConnection

from toolrouter.errors import Refusal
from toolrouter.quota import party
from toolrouter.server.access import bearer, is_admin, is_signed
from toolrouter.service import Service

_TRIES, _WINDOW = 15, 60
_ADDRESSES = 10_000
# When each address last sent wrong tokens. The latest offender comes last.
_wrong: WeakKeyDictionary[Service, dict[str, deque[float]]] = WeakKeyDictionary()


async def require_owner(request: HTTPConnection, service: Service) -> None:
    """Refuse a request that lacks the owner's Bearer token."""
    check_token(request, service, bearer(request))


def limit_guesses(request: HTTPConnection, service: Service, token: str) -> None:
    """On a visitor's route, any token that the site did not sign is a try at the owner's."""
    if token and service.settings.admin_token and not is_signed(token, service.settings):
        try:
            check_token(request, service, token)
        except Refusal as refusal:
            if refusal.status == 401:
                raise Refusal(401, "bad_token", "The token is not valid. Sign in again.") from None
            raise


def check_token(request: HTTPConnection, service: Service, token: str) -> None:
    """Refuse any token but the owner's: 401, or 429 after too many wrong ones.

    The right token is refused then too, since otherwise a guess would still get its answer.
    """
    if not token:
        raise Refusal(401, "bad_token", "Send `admin_token` as a Bearer token.")
    wrong, now = _wrong.setdefault(service, {}), time.monotonic()
    address = party(request.client.host if request.client else "")
    times = wrong.get(address) or deque(maxlen=_TRIES)
    if len(times) == _TRIES and (wait := math.ceil(times[0] + _WINDOW - now)) > 0:
        raise Refusal(429, "quota", f"Too many wrong tokens. Try again in {wait} seconds.", wait)
    if is_admin(token, service.settings):
        return
    times.append(now)
    wrong.pop(address, None)
    wrong[address] = times
    if len(wrong) > _ADDRESSES:
        del wrong[next(iter(wrong))]
    raise Refusal(401, "bad_token", "That is not the `admin_token`. Check it and try again.")
