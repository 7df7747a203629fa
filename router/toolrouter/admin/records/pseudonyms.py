"""Pseudonyms, which tell visitors apart without storing an address or an id."""

import hmac
import ipaddress
import logging
import os
import secrets
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from toolrouter.conversation import OWNER

log = logging.getLogger(__name__)


class Pseudonyms:
    """An HMAC. Its key stays out of the database, or IP addresses could be brute-forced from it."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "records.key"

    def of(self, client: str) -> str:
        """The pseudonym of an address, or of `visitor:ID`. It may read the key's file."""
        if client in ("", OWNER):
            return client
        with suppress(ValueError):
            address = ipaddress.ip_address(client)
            client = str(getattr(address, "ipv4_mapped", None) or address)
        return hmac.new(self._key, client.encode(errors="replace"), "sha256").hexdigest()[:16]

    @cached_property
    def _key(self) -> bytes:
        key = secrets.token_hex(32).encode()
        try:
            if not self._file.exists():
                # A hard link is atomic, so two processes that start together get the same key.
                with tempfile.NamedTemporaryFile(dir=self._file.parent, buffering=0) as draft:
                    draft.write(key)
                    with suppress(FileExistsError):
                        os.link(draft.name, self._file)
            return self._file.read_bytes() or key
        except OSError as exc:
            log.warning("Cannot keep %s: %s. Visitors get new pseudonyms.", self._file, exc)
            return key
