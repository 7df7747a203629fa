"""Staying signed in. A cookie is random, and the store holds only a digest of it."""

import hmac
import secrets
import time

from starlette.requests import Request
from starlette.responses import Response

from toolrouter.admin.console.parts import Parts
from toolrouter.storage.store import Database

TABLE = "CREATE TABLE IF NOT EXISTS console_sessions (digest TEXT PRIMARY KEY, expires REAL);"
_COOKIE, _LIFETIME = "toolrouter_console", 12 * 3600


async def signed_in(request: Request, parts: Parts) -> bool:
    if not (cookie := request.cookies.get(_COOKIE)):
        return False
    sql = "SELECT 1 FROM console_sessions WHERE digest = ? AND expires > ?"
    values = [_digest(cookie, parts), time.time()]
    return bool(await parts.store.run(lambda db: db.execute(sql, values).fetchone()))


async def begin(request: Request, parts: Parts) -> str:
    """Give a new cookie. The rest of this request, its forms too, counts as sent with it."""
    cookie, now = secrets.token_urlsafe(32), time.time()

    def write(db: Database) -> None:
        db.conn.execute("DELETE FROM console_sessions WHERE expires < ?", [now])
        row = [_digest(cookie, parts), now + _LIFETIME]
        db.conn.execute("INSERT INTO console_sessions VALUES (?, ?)", row)

    await parts.store.run(write)
    request.cookies[_COOKIE] = cookie
    return cookie


def hand_over(cookie: str, request: Request, response: Response) -> None:
    https = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    # With no path, the browser keeps it for `…/admin`, under whatever prefix a proxy adds.
    response.set_cookie(
        _COOKIE, cookie, _LIFETIME, path=None, secure=https, httponly=True, samesite="strict"
    )


async def end(request: Request, parts: Parts, response: Response) -> None:
    digest = _digest(request.cookies.get(_COOKIE, ""), parts)
    sql = "DELETE FROM console_sessions WHERE digest = ?"
    await parts.store.run(lambda db: db.conn.execute(sql, [digest]))
    response.set_cookie(_COOKIE, "", 0, path=None, httponly=True, samesite="strict")


def form_token(request: Request, parts: Parts) -> str:
    """What each form must send back, and no other site can know."""
    return _digest("form " + request.cookies.get(_COOKIE, ""), parts)


def _digest(text: str, parts: Parts) -> str:
    # Keyed with the token, so that changing it signs every browser out.
    key = (parts.settings.admin_token or "").encode()
    return hmac.new(key, text.encode(errors="replace"), "sha256").hexdigest()
