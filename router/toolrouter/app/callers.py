"""Who is calling: the owner, a signed-in visitor or anyone, and from which page."""

import hmac
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from toolrouter.config import Settings
from toolrouter.errors import Refusal
from toolrouter.events import Visitor
from toolrouter.question import Question


def caller(connection: HTTPConnection, settings: Settings, token: str | None = None) -> Question:
    """A blank question from whoever is calling. The token defaults to the Bearer header's."""
    token = bearer(connection) if token is None else token
    question = Question("", client=connection.client.host if connection.client else "")
    if is_admin(token, settings):
        question.owner, question.client = True, "owner"
    elif token and settings.identity_secret:
        question.visitor = _verify(token, settings.identity_secret)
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


def _verify(token: str, secret: str) -> Visitor:
    import jwt

    try:
        claims = jwt.decode(
            token,
            secret,
            algorithms=["HS256"],
            # A site's own tokens may name an audience, number their users, or run a little ahead.
            options={
                "require": ["sub", "exp"],
                "verify_aud": False,
                "verify_sub": False,
                "verify_iat": False,
            },
        )
        if type(claims["sub"]) not in (str, int) or claims["sub"] == "":
            raise jwt.InvalidTokenError
    except jwt.PyJWTError as exc:
        raise Refusal(
            401, "bad_token", "Your sign-in is not valid any more. Sign in again."
        ) from exc
    return Visitor(str(claims["sub"]), claims)


def check_origin(connection: HTTPConnection, settings: Settings) -> None:
    """Refuse a browser that calls on behalf of a page we do not serve."""
    origin = connection.headers.get("origin", "").lower()
    site = connection.headers.get("sec-fetch-site")
    if site == "same-origin" or "*" in settings.origins or (not origin and site != "cross-site"):
        return
    own = origin.partition("://")[2] == connection.headers.get("host", "").lower()
    if not origin or not (own or origin in map(_origin, settings.origins)):
        raise Refusal(403, "origin", "This page may not use the assistant. Add it to `origins`.")


def _origin(address: str) -> str:
    parts = urlsplit(address.lower())
    return f"{parts.scheme}://{parts.netloc}".removesuffix(
        ":443" if parts.scheme == "https" else ":80"
    )
