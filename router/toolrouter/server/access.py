"""Who is calling: the owner, a signed-in visitor or anyone, and from which page."""

import hmac
import logging
import time
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from toolrouter.config import Settings
from toolrouter.errors import Refusal
from toolrouter.events import Visitor
from toolrouter.question import Question

AUDIENCE = "toolrouter"
VISITOR = "toolrouter.visitor"  # In the scope of a request that the host application signed in.
_LONGEST = 30 * 86_400
_SKEW = 60  # Seconds by which the site's clock may run ahead.
log = logging.getLogger(__name__)


def caller(connection: HTTPConnection, settings: Settings, token: str | None = None) -> Question:
    """A blank question from whoever is calling. The token defaults to the Bearer header's."""
    token = bearer(connection) if token is None else token
    question = Question("", client=connection.client.host if connection.client else "")
    if is_admin(token, settings):
        question.owner, question.client = True, "owner"
    elif visitor := connection.scope.get(VISITOR):
        question.visitor, question.client = visitor, f"visitor:{visitor.id}"
    elif token and settings.identity_secret:
        question.visitor = _verify(token, settings)
        question.client = f"visitor:{question.visitor.id}"
    elif token and settings.admin_token:
        raise Refusal(401, "bad_token", "The token is not valid. Sign in again.")
    return question


def bearer(connection: HTTPConnection) -> str:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def is_admin(token: str, settings: Settings) -> bool:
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


def check_origin(connection: HTTPConnection, settings: Settings) -> None:
    """Refuse a browser that calls on behalf of a page we do not serve."""
    origin = connection.headers.get("origin", "").lower()
    site = connection.headers.get("sec-fetch-site")
    if site == "same-origin" or "*" in settings.origins or (not origin and site != "cross-site"):
        return
    own = origin.partition("://")[2] == connection.headers.get("host", "").lower()
    if not origin or not (own or origin in map(_origin, settings.origins)):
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
