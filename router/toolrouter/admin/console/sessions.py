"""The console's sign-in sessions. The cookie is random, and only its digest is stored."""

import hmac
import secrets
import time

from starlette.requests import Request
from starlette.responses import Response

from toolrouter.config import Settings
from toolrouter.storage.store import Database, Store

SCHEMA = "CREATE TABLE IF NOT EXISTS console_sessions (digest TEXT PRIMARY KEY, expires REAL);"
_COOKIE = "toolrouter_console"
_LIFETIME_SECONDS = 12 * 3600


async def is_signed_in(request: Request, settings: Settings, store: Store) -> bool:
    if not (cookie := request.cookies.get(_COOKIE)):
        return False
    sql = "SELECT 1 FROM console_sessions WHERE digest = ? AND expires > ?"
    values = [_digest(cookie, settings), time.time()]
    return bool(await store.run(lambda db: db.execute(sql, values).fetchone()))


async def sign_in(request: Request, settings: Settings, store: Store) -> None:
    """Start a session, and put its cookie on the request, so that forms get the new token."""
    cookie, now = secrets.token_urlsafe(32), time.time()

    def write(db: Database) -> None:
        db.conn.execute("DELETE FROM console_sessions WHERE expires < ?", [now])
        row = [_digest(cookie, settings), now + _LIFETIME_SECONDS]
        db.conn.execute("INSERT INTO console_sessions VALUES (?, ?)", row)

    await store.run(write)
    request.cookies[_COOKIE] = cookie


async def sign_out(request: Request, settings: Settings, store: Store) -> None:
    digest = _digest(request.cookies.get(_COOKIE, ""), settings)
    sql = "DELETE FROM console_sessions WHERE digest = ?"
    await store.run(lambda db: db.conn.execute(sql, [digest]))


def set_cookie(request: Request, response: Response) -> None:
    """Send the cookie that `sign_in` made."""
    origin = request.headers.get("origin", "")
    response.set_cookie(
        _COOKIE,
        request.cookies[_COOKIE],
        _LIFETIME_SECONDS,
        path=None,  # The browser then uses `…/admin`, under whatever prefix a proxy adds.
        secure=request.url.scheme == "https" or origin.startswith("https:"),
        httponly=True,
        samesite="strict",
    )


def clear_cookie(response: Response) -> None:
    response.set_cookie(_COOKIE, "", 0, path=None, httponly=True, samesite="strict")


def form_token(request: Request, settings: Settings) -> str:
    """The CSRF token, which each form must send back."""
    return _digest("form " + request.cookies.get(_COOKIE, ""), settings)


def _digest(text: str, settings: Settings) -> str:
    # Keyed with `admin_token`, so that changing it signs every browser out.
    key = (settings.admin_token or "").encode()
    return hmac.new(key, text.encode(errors="replace"), "sha256").hexdigest()
