"""The headers that sign the crawler in to a site, and the links that it must then not follow."""

import os
import re
from string import Template
from urllib.parse import parse_qsl, urlsplit

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.ingest.addresses import resolve, split

SIGNS_OUT = re.compile(r"(?i)(?<![a-z])(?:log|sign)[-_]?(?:out|off)(?![a-z])")
_DESTROYS = "del|delete|remove|destroy|trash|purge|erase|revoke|unsubscribe|deactivate"
_CHANGES = (
    f"{_DESTROYS}|add|cancel|approve|reject|accept|decline|confirm|send|resend|submit|pay|vote|mark"
    "|(?:un)?(?:archive|publish|lock|block|ban|follow|like|star|pin)|subscribe|reset|restore|close"
    "|enable|disable|activate|toggle|duplicate|clone|clear|complete|impersonate"
)
_ID = re.compile(r"\d+|[\da-f-]{16,}")
_ACTING_KEY = re.compile(rf"nonce|csrf|xsrf|token|sesskey|sectok|^_method$|^(?:{_CHANGES})(?:\b|_)")
_ACTION_KEY = re.compile(r"action|act|do|op|cmd|task")
_READING_ACTION = re.compile(r"view|show|read|list|display|index|detail")


class Credentials:
    def __init__(self, settings: Settings) -> None:
        self._templates: dict[str, dict[str, str]] = {}  # By origin, then by the header's name.
        for line in settings.login_headers:
            site, header = line.split(maxsplit=1)
            name, template = header.split(":", 1)
            origin = split(resolve(site, site) or f"{site}/")[0]
            self._templates.setdefault(origin, {})[name] = template

    def cover(self, address: str) -> bool:
        return split(address)[0] in self._templates

    def headers(self, address: str) -> dict[str, str]:
        templates = self._templates.get(split(address)[0], {})
        return {name: _fill(template) for name, template in templates.items()}

    def may_act(self, address: str) -> bool:
        """Whether fetching it while signed in might change something, by the look of it."""
        return self.cover(address) and _looks_like_an_action(address)


def _looks_like_an_action(address: str) -> bool:
    parts = urlsplit(re.sub(r"(?<=[a-z])(?=[A-Z])", "-", address).lower())  # As in deleteNote.
    query = parse_qsl(parts.query, keep_blank_values=True)
    for key, value in query:
        is_command = _ACTION_KEY.fullmatch(key) and not _READING_ACTION.search(value)
        if is_command or _ACTING_KEY.search(key) or re.fullmatch(_DESTROYS, value):
            return True
    segments = [segment.partition(".")[0] for segment in parts.path.split("/") if segment]
    if SIGNS_OUT.search(address) or any(re.fullmatch(_DESTROYS, name) for name in segments):
        return True
    # A milder verb counts beside an identifier: /notes/8/archive acts, and /help/cancel does not.
    names = [segment for segment in segments if not _ID.fullmatch(segment)]
    if not names or (names == segments and not any(key.endswith("id") for key, _ in query)):
        return False
    if names[-1] == "archive" and segments[-1] != "archive":  # As in /archive/2024.
        return False
    return bool(re.search(rf"^(?:{_CHANGES})(?:\b|_)|[-_](?:{_CHANGES})$", names[-1]))


def _fill(template: str) -> str:
    names = Template(template).get_identifiers()
    values = {name: os.environ.get(name, "").strip() for name in names}
    for name, value in values.items():
        # Checked here, since the HTTP client would put the value in its complaint.
        if not (value and value.isascii() and value.isprintable()):
            raise ToolrouterError(f"Set the variable {name} to one line of plain ASCII text.")
    return Template(template).safe_substitute(values).strip()
