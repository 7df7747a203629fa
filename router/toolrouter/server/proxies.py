"""Noticing a proxy whose visitors are all counted as one."""

import logging
import re
from ipaddress import ip_address

from starlette.requests import HTTPConnection

from toolrouter.config import Settings

TROUBLE = "trusted_proxies"
_SIGNS = ("forwarded", "x-real-ip", "x-forwarded-proto", "x-forwarded-host", "cf-connecting-ip")
_IN_A_ROW = 20  # Anyone on the internet can send these headers, so a few of theirs prove nothing.
log = logging.getLogger(__name__)


class ProxyWatch:
    def __init__(self, settings: Settings, troubles: set[str]) -> None:
        self._settings, self._troubles = settings, troubles
        self._in_a_row, self._logged = 0, False

    def see(self, request: HTTPConnection) -> None:
        settings, client = self._settings, request.client.host if request.client else ""
        if not settings.trusted_proxies or settings.quota.lower() == "none":
            return
        if _speaks_for_another(request, client):
            self._in_a_row += 1
            if self._in_a_row >= _IN_A_ROW or not _is_public(client):
                self._report(client)
        elif not request.scope["path"].endswith("/health"):  # A monitor may pass the proxy by.
            self._in_a_row = 0
            self._troubles.discard(TROUBLE)

    def _report(self, proxy: str) -> None:
        self._troubles.add(TROUBLE)
        if not self._logged:
            self._logged = True
            log.warning(
                "Visitors come through a proxy at %r, and all share its quota. Have it send "
                "X-Forwarded-For, and add its address to `trusted_proxies` (under `create_app`, "
                "to your server's own list).",
                proxy,
            )


def _speaks_for_another(request: HTTPConnection, client: str) -> bool:
    """The server puts the first forwarded address in `client` only if it trusts every hop."""
    if forwarded := request.headers.get("x-forwarded-for"):
        return not re.match(rf"\[?{re.escape(client)}(?![\w.])", forwarded) or not client
    return not _is_public(client) and any(sign in request.headers for sign in _SIGNS)


def _is_public(address: str) -> bool:
    try:
        return ip_address(address).is_global
    except ValueError:
        return False
