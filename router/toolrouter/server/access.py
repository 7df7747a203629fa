"""Who is calling: the owner, a signed-in visitor or anyone, and from which page."""

import hmac
import logging
import math
import time
from collections import deque
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from toolrouter.config import Settings
from toolrouter.errors import Refusal
from toolrouter.events import Visitor
from toolrouter.question import Question
from toolrouter.quota import Quota, party

AUDIENCE = "toolrouter"
VISITOR = "toolrouter.visitor"  # In the scope of a request that the host application signed in.
_LONGEST = 30 * 86_400
_MAX_GUESSES, _GUESS_SECONDS = 15, 60
_MAX_ADDRESSES = 10_000
_SKEW = 60  # Seconds by which the site's clock may run ahead.
log = logging.getLogger(__name__)


class Access:
    """Tells who is calling, spends their quota, and limits guesses at the owner's token."""

    def __init__(self, settings: Settings, quota: Quota) -> None:
        self.settings, self._quota = settings, quota
        # When each address last sent wrong tokens. The address that did so last comes last.
        self._wrong_tokens: dict[str, deque[float]] = {}

    def caller(self, connection: HTTPConnection, token: str | None = None) -> Question:
        """A blank question from whoever is calling. The token defaults to the Bearer header's."""
        token = bearer(connection) if token is None else token
        question = Question("", client=_address(connection))
        if _is_admin(token, self.settings):
            question.owner, question.client = True, "owner"
        elif visitor := connection.scope.get(VISITOR):
            question.visitor, question.client = visitor, f"visitor:{visitor.id}"
        elif token and self.settings.identity_secret:
            question.visitor = _verify(token, self.settings)
            question.client = f"visitor:{question.visitor.id}"
        elif token and self.settings.admin_token:
            raise Refusal(401, "bad_token", "The token is not valid. Sign in again.")
        return question

    async def spend_quota(
        self, caller: Question, kind: str = "chat", rule: str | None = None
    ) -> None:
        """Count a request against its caller's quota. The owner has none."""
        if not caller.owner:
            await self._quota.spend(caller.client, kind, rule)

    def require_owner(self, connection: HTTPConnection, token: str | None = None) -> None:
        """Refuse any token but the owner's: 401, or 429 after too many wrong ones.

        The right token is refused then too, since otherwise a guess would still get its answer.
        """
        token = bearer(connection) if token is None else token
        if not token:
            raise Refusal(401, "bad_token", "Send `admin_token` as a Bearer token.")
        address, now = party(_address(connection)), time.monotonic()
        times = self._wrong_tokens.get(address) or deque(maxlen=_MAX_GUESSES)
        if len(times) == _MAX_GUESSES and (wait := math.ceil(times[0] + _GUESS_SECONDS - now)) > 0:
            message = f"Too many wrong tokens. Try again in {wait} seconds."
            raise Refusal(429, "quota", message, wait)
        if _is_admin(token, self.settings):
            return
        times.append(now)
        self._wrong_tokens.pop(address, None)
        self._wrong_tokens[address] = times
        if len(self._wrong_tokens) > _MAX_ADDRESSES:
            del self._wrong_tokens[next(iter(self._wrong_tokens))]
        raise Refusal(401, "bad_token", "That is not the `admin_token`. Check it and try again.")

    def limit_guesses(self, connection: HTTPConnection, token: str) -> None:
        """On a visitor's route, any token that the site did not sign is a guess at the owner's."""
        if not token or not self.settings.admin_token or is_signed(token, self.settings):
            return
        try:
            self.require_owner(connection, token)
        except Refusal as refusal:
            if refusal.status == 401:
                raise Refusal(401, "bad_token", "The token is not valid. Sign in again.") from None
            raise


def _address(connection: HTTPConnection) -> str:
    return connection.client.host if connection.client else ""


def bearer(connection: HTTPConnection) -> str:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _is_admin(token: str, settings: Settings) -> bool:
    secret = settings.admin_token or ""
    return bool(secret) and hmac.compare_digest(token.encode(errors="replace"), secret.encode())


def is_signed(token: str, settings: Settings) -> bool:
    """Whether the site made it. Expired or not, it is then no guess at the owner's token."""
    if not settings.identity_secret:
        return False
    import jwt

    try:
        return bool(jwt.PyJWS().decode(token, settings.identity_secret, ["HS256"]))
    except (jwt.PyJWTError, UnicodeError):
        return False


def _verify(token: str, settings: Settings) -> Visitor:
    import jwt

    refusal = Refusal(401, "bad_token", "Your sign-in is not valid any more. Sign in again.")
    try:
        claims = jwt.decode(
            token,
            settings.identity_secret or "",
            algorithms=["HS256"],
            leeway=_SKEW,
            # A site's own tokens may number their users or themselves.
            options={
                "require": ["sub", "exp"],
                "verify_aud": False,
                "verify_sub": False,
                "verify_jti": False,
                "verify_iat": False,
            },
        )
        left = float(claims["exp"]) - time.time()
    except (jwt.PyJWTError, UnicodeError, OverflowError, TypeError) as exc:
        raise refusal from exc
    audience = claims.get("aud", AUDIENCE)
    if AUDIENCE not in (audience if isinstance(audience, list) else [audience]):
        _tell_owner(f"Leave `aud` out, or set it to `{AUDIENCE}`")
    elif left > _LONGEST + _SKEW:
        _tell_owner("Give `exp` in seconds, at most 30 days ahead")
    elif type(claims["sub"]) not in (str, int) or claims["sub"] == "":
        _tell_owner("Give `sub` as a string or an integer")
    elif left > 0:
        return Visitor(str(claims["sub"]), claims)
    raise refusal


def _tell_owner(remedy: str) -> None:
    log.warning("A token signed with `identity_secret` was refused. %s.", remedy)


def check_origin(connection: HTTPConnection, origins: list[str]) -> None:
    """Refuse a browser that calls on behalf of a page we do not serve."""
    origin = connection.headers.get("origin", "").lower()
    site = connection.headers.get("sec-fetch-site")
    if site == "same-origin" or "*" in origins or (not origin and site != "cross-site"):
        return
    own = origin.partition("://")[2] == connection.headers.get("host", "").lower()
    if not origin or not (own or origin in map(_origin, origins)):
        raise Refusal(403, "origin", _explain_refusal(origin[:200]))


@lru_cache(256)  # So that the log tells of each origin once.
def _explain_refusal(origin: str) -> str:
    sentence = f"A page on {origin!r} is refused. If it is yours, add that to `origins`."
    if origin:
        log.warning(sentence)
    return sentence


def _origin(address: str) -> str:
    parts = urlsplit(address.lower())
    return f"{parts.scheme}://{parts.netloc}".removesuffix(
        ":443" if parts.scheme == "https" else ":80"
    )
