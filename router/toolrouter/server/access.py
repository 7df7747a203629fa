"""Authentication, quotas and the check of a browser's origin."""

import hmac
import logging
import math
import time
from collections import deque
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from toolrouter.config import Settings
from toolrouter.conversation import OWNER
from toolrouter.errors import Refusal
from toolrouter.events import Visitor
from toolrouter.question import Question
from toolrouter.quota import Quota, party

VISITOR_KEY = "toolrouter.visitor"  # In the ASGI scope: the visitor that `identify` returned.
_AUDIENCE = "toolrouter"
_MAX_TOKEN_SECONDS = 30 * 86_400
_CLOCK_SKEW_SECONDS = 60
_MAX_GUESSES = 15  # Wrong tokens from one address in `_GUESS_SECONDS`.
_GUESS_SECONDS = 60
_MAX_TRACKED_ADDRESSES = 10_000
_INVALID_TOKEN = "The token is not valid. Sign in again."
log = logging.getLogger(__name__)


class Access:
    """Identifies callers, spends their quota, and rate-limits guesses at `admin_token`."""

    def __init__(self, settings: Settings, quota: Quota) -> None:
        self.settings, self._quota = settings, quota
        # The times of each address's wrong tokens, with the least recent address first.
        self._guesses: dict[str, deque[float]] = {}

    def caller(self, connection: HTTPConnection, token: str | None = None) -> Question:
        """Return an empty question that says who is calling. `token` overrides the header's."""
        token = bearer(connection) if token is None else token
        question = Question("", client=client_address(connection))
        if self._is_admin_token(token):
            question.owner, question.client = True, OWNER
        elif visitor := connection.scope.get(VISITOR_KEY):
            question.sign_in(visitor)
        elif token and self.settings.identity_secret:
            question.sign_in(_verify_jwt(token, self.settings.identity_secret))
        elif token and self.settings.admin_token:
            raise Refusal(401, "bad_token", _INVALID_TOKEN)
        return question

    async def spend_quota(
        self, caller: Question, kind: str = "chat", rule: str | None = None
    ) -> None:
        """Count a request against its caller's quota. The owner has none."""
        if not caller.owner:
            await self._quota.spend(caller.client, kind, rule)

    def require_owner(self, connection: HTTPConnection, token: str | None = None) -> None:
        """Refuse any token but `admin_token`: with 401, or with 429 after too many wrong ones."""
        token = bearer(connection) if token is None else token
        if not token:
            raise Refusal(401, "bad_token", "Send `admin_token` as a Bearer token.")
        if not self.try_admin_token(connection, token):
            message = "That is not the `admin_token`. Check it and try again."
            raise Refusal(401, "bad_token", message)

    def limit_guesses(self, connection: HTTPConnection, token: str) -> None:
        """On a visitor's route, treat a token that the site did not sign as an admin token."""
        is_guess = token and self.settings.admin_token and not self.is_signed_by_site(token)
        if is_guess and not self.try_admin_token(connection, token):
            raise Refusal(401, "bad_token", _INVALID_TOKEN)

    def try_admin_token(self, connection: HTTPConnection, token: str) -> bool:
        """Return whether this is `admin_token`, and count it against the address if not.

        After too many wrong ones even the right one gets 429, or a guesser could still tell it.
        """
        address, now = party(client_address(connection)), time.monotonic()
        times = self._guesses.get(address) or deque(maxlen=_MAX_GUESSES)
        if len(times) == _MAX_GUESSES and (wait := math.ceil(times[0] + _GUESS_SECONDS - now)) > 0:
            message = f"Too many wrong tokens. Try again in {wait} seconds."
            raise Refusal(429, "quota", message, wait)
        if self._is_admin_token(token):
            return True
        times.append(now)
        self._guesses.pop(address, None)
        self._guesses[address] = times
        if len(self._guesses) > _MAX_TRACKED_ADDRESSES:
            del self._guesses[next(iter(self._guesses))]
        return False

    def is_signed_by_site(self, token: str) -> bool:
        """Whether the token has a valid `identity_secret` signature, expired or not."""
        if not self.settings.identity_secret:
            return False
        import jwt  # It loads `cryptography`, which a site without sign-in does not need.

        try:
            return bool(jwt.PyJWS().decode(token, self.settings.identity_secret, ["HS256"]))
        except (jwt.PyJWTError, UnicodeError):
            return False

    def _is_admin_token(self, token: str) -> bool:
        secret = self.settings.admin_token or ""
        return bool(secret) and hmac.compare_digest(token.encode(errors="replace"), secret.encode())


def client_address(connection: HTTPConnection) -> str:
    return connection.client.host if connection.client else ""


def bearer(connection: HTTPConnection) -> str:
    """Return the request's Bearer token, or an empty string."""
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _verify_jwt(token: str, secret: str) -> Visitor:
    """Return the token's visitor, or refuse it. A mistake in how the site made it is logged."""
    import jwt

    refusal = Refusal(401, "bad_token", "Your sign-in is not valid any more. Sign in again.")
    try:
        claims = jwt.decode(
            token,
            secret,
            algorithms=["HS256"],
            leeway=_CLOCK_SKEW_SECONDS,
            # PyJWT rejects an integer `sub` or `jti`, which many sites issue.
            options={
                "require": ["sub", "exp"],
                "verify_aud": False,
                "verify_sub": False,
                "verify_jti": False,
                "verify_iat": False,
            },
        )
        seconds_left = float(claims["exp"]) - time.time()
    except (jwt.PyJWTError, UnicodeError, OverflowError, TypeError) as exc:
        raise refusal from exc
    audience = claims.get("aud", _AUDIENCE)
    if _AUDIENCE not in (audience if isinstance(audience, list) else [audience]):
        remedy = f"Leave `aud` out, or set it to `{_AUDIENCE}`"
    elif seconds_left > _MAX_TOKEN_SECONDS + _CLOCK_SKEW_SECONDS:
        remedy = "Give `exp` in seconds, at most 30 days ahead"
    elif type(claims["sub"]) not in (str, int) or claims["sub"] == "":
        remedy = "Give `sub` as a string or an integer"
    elif seconds_left > 0:
        return Visitor(str(claims["sub"]), claims)
    else:
        raise refusal
    log.warning("A token signed with `identity_secret` was refused. %s.", remedy)
    raise refusal


def check_origin(connection: HTTPConnection, origins: list[str]) -> None:
    """Refuse a browser's request unless its page is on this host or on one of the origins."""
    origin = connection.headers.get("origin", "").lower()
    fetch_site = connection.headers.get("sec-fetch-site")
    if fetch_site == "same-origin" or "*" in origins:
        return
    if origin:
        is_this_host = origin.partition("://")[2] == connection.headers.get("host", "").lower()
        is_allowed = is_this_host or origin in map(_normalize_origin, origins)
    else:
        is_allowed = fetch_site != "cross-site"
    if not is_allowed:
        raise Refusal(403, "origin", _report_refused_origin(origin[:200]))


@lru_cache(256)  # So that each origin is logged once.
def _report_refused_origin(origin: str) -> str:
    message = f"A page on {origin!r} is refused. If it is yours, add that to `origins`."
    if origin:
        log.warning(message)
    return message


def _normalize_origin(url: str) -> str:
    """Write a URL as a browser writes its `Origin`: with no path and no default port."""
    parts = urlsplit(url.lower())
    default_port = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc}".removesuffix(default_port)
