"""Reading a request: who sent it, from where, and what it asks."""

import hmac
from typing import Literal, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError
from starlette.requests import ClientDisconnect, HTTPConnection, Request

from toolrouter.config import Settings
from toolrouter.errors import Refusal
from toolrouter.events import Visitor
from toolrouter.question import Question

MAX_BODY = 256 * 1024
MAX_QUESTION = 4000
M = TypeVar("M", bound=BaseModel)


class Turn(BaseModel):
    role: Literal["user", "assistant"]
    content: str


class Asking(BaseModel):
    q: str
    session: str | None = None
    history: list[Turn] | None = None
    large: bool = False
    k: int = Field(5, ge=1)


async def read(request: Request, shape: type[M]) -> M:
    """The query of a GET, or else the JSON body, whatever its `Content-Type`."""
    if request.method in ("GET", "HEAD"):
        return parse(dict(request.query_params), shape)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise Refusal(413, "too_large", "The request is over 256 KiB. Send less history.")
    except ClientDisconnect as exc:
        raise Refusal(400, "malformed", "The request broke off. Send it again.") from exc
    return parse(bytes(body), shape)


def parse(data: bytes | str | dict[str, str], shape: type[M]) -> M:
    try:
        return (
            shape.model_validate(data)
            if isinstance(data, dict)
            else shape.model_validate_json(data)
        )
    except ValidationError as exc:
        problem = exc.errors()[0]
        where = f"`{'.'.join(map(str, problem['loc']))}`" if problem["loc"] else "The body"
        wanted = ", ".join(name for name, each in shape.model_fields.items() if each.is_required())
        sentence = f"{where} is not usable: {problem['msg']}. Send a JSON object with: {wanted}."
        raise Refusal(400, "malformed", sentence) from exc


def question_from(asking: Asking, caller: Question) -> Question:
    """Fill a caller's blank question with what was asked."""
    if len(asking.q) > MAX_QUESTION:
        raise Refusal(413, "too_large", "The question is over 4,000 characters. Please shorten it.")
    if not asking.q.strip():
        raise Refusal(400, "malformed", "The question is blank. Put it in `q`.")
    caller.text, caller.session, caller.large = asking.q.strip(), asking.session or "", asking.large
    caller.history = [turn.model_dump() for turn in (asking.history or [])[-40:]]
    return caller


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
