"""Detecting a reverse proxy that is not trusted, so that all its visitors share one quota."""

import logging
import re
from ipaddress import ip_address

from starlette.requests import HTTPConnection

from toolrouter.config import Settings
from toolrouter.server.access import client_address

_TROUBLE = "trusted_proxies"
_PROXY_HEADERS = {
    "forwarded",
    "x-real-ip",
    "x-forwarded-proto",
    "x-forwarded-host",
    "cf-connecting-ip",
}
# Anyone can send a proxy's headers, so it takes this many requests in a row from public addresses.
_MIN_STREAK = 20
log = logging.getLogger(__name__)


class ProxyWatch:
    """Reports such a proxy in `troubles` while its requests last, and once in the log."""

    def __init__(self, settings: Settings, troubles: set[str]) -> None:
        self._settings, self._troubles = settings, troubles
        self._streak, self._logged = 0, False

    def observe(self, request: HTTPConnection) -> None:
        if not self._settings.trusted_proxies or self._settings.quota.lower() == "none":
            return
        client = client_address(request)
        if _is_untrusted_proxy(request, client):
            self._streak += 1
            if self._streak >= _MIN_STREAK or not _is_public(client):
                self._report(client)
        elif not request.scope["path"].endswith("/health"):  # A monitor may bypass the proxy.
            self._streak = 0
            self._troubles.discard(_TROUBLE)

    def _report(self, proxy: str) -> None:
        self._troubles.add(_TROUBLE)
        if not self._logged:
            self._logged = True
            log.warning(
                "Visitors come through a proxy at %r, and all share its quota. Have it send "
                "X-Forwarded-For, and add its address to `trusted_proxies` (under `create_app`, "
                "to your server's own list).",
                proxy,
            )


def _is_untrusted_proxy(request: HTTPConnection, client: str) -> bool:
    """uvicorn sets `client` to the first forwarded address only if it trusts every hop."""
    if forwarded := request.headers.get("x-forwarded-for"):
        return not re.match(rf"\[?{re.escape(client)}(?![\w.])", forwarded) or not client
    return not _is_public(client) and not _PROXY_HEADERS.isdisjoint(request.headers)


def _is_public(address: str) -> bool:
    try:
        return ip_address(address).is_global
    except ValueError:
        return False
