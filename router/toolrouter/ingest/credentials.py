"""The headers that sign the crawler in to a site."""

import os
import re
from string import Template

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.ingest.addresses import resolve, split

_SIGN_OUT = re.compile(r"(?i)(?<![a-z])(?:log|sign)[-_]?(?:out|off)(?![a-z])")


class Credentials:
    def __init__(self, settings: Settings) -> None:
        self._headers: dict[str, list[list[str]]] = {}
        for line in settings.login_headers:
            site, header = line.split(maxsplit=1)
            origin = split(resolve(site, site) or f"{site}/")[0]
            self._headers.setdefault(origin, []).append(header.split(":", 1))

    def cover(self, address: str) -> bool:
        return bool(self._of(address))

    def would_end(self, address: str) -> bool:
        return self.cover(address) and bool(_SIGN_OUT.search(address))

    def headers(self, address: str) -> dict[str, str]:
        return {name: _filled(template) for name, template in self._of(address)}

    def _of(self, address: str) -> list[list[str]]:
        return self._headers.get("/".join(address.split("/", 3)[:3]), [])


def _filled(template: str) -> str:
    names = Template(template).get_identifiers()
    values = {name: os.environ.get(name, "").strip() for name in names}
    for name, value in values.items():
        # Checked here, since the HTTP client would put the value in its complaint.
        if not (value and value.isascii() and value.isprintable()):
            raise ToolrouterError(f"Set the variable {name} to one line of plain ASCII text.")
    return Template(template).safe_substitute(values).strip()
