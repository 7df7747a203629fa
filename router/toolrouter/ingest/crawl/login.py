"""Crawling behind a login: the headers that sign in, and the links that must not be followed."""

import os
import re
from string import Template
from urllib.parse import parse_qsl, urlsplit

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.ingest.crawl.urls import resolve, split_origin

LOGIN_EXPIRED = "refuses the login in `login_headers`; renew it"
_LOGIN_URL = re.compile(
    r"(?i)//(?:login|signin|sso|auth|accounts|passport)\."
    r"|[/_-](?:log-?[io]n|sign[-_]?in|authorize|saml2?)(?:\.\w+|/)?$"
)
LOGOUT_URL = re.compile(r"(?i)(?<![a-z])(?:log|sign)[-_]?(?:out|off)(?![a-z])")
_DESTRUCTIVE_VERBS = "del|delete|remove|destroy|trash|purge|erase|revoke|unsubscribe|deactivate"
_VERBS = (
    f"{_DESTRUCTIVE_VERBS}|add|cancel|approve|reject|accept|decline|confirm|send|resend|submit|pay|vote|mark"
    "|(?:un)?(?:archive|publish|lock|block|ban|follow|like|star|pin)|subscribe|reset|restore|close"
    "|enable|disable|activate|toggle|duplicate|clone|clear|complete|impersonate"
)
_ID = re.compile(r"\d+|[\da-f-]{16,}")
_UNSAFE_PARAMETER = re.compile(
    rf"nonce|csrf|xsrf|token|sesskey|sectok|^_method$|^(?:{_VERBS})(?:\b|_)"
)
_COMMAND_PARAMETER = re.compile(r"action|act|do|op|cmd|task")
_READ_COMMAND = re.compile(r"view|show|read|list|display|index|detail")


class Credentials:
    """The `login_headers` setting. Secrets are read from the environment for each request."""

    def __init__(self, settings: Settings) -> None:
        self._templates: dict[str, dict[str, str]] = {}  # By origin, then by the header's name.
        for line in settings.login_headers:
            site, header = line.split(maxsplit=1)
            name, template = header.split(":", 1)
            origin = split_origin(resolve(site, site) or f"{site}/")[0]
            self._templates.setdefault(origin, {})[name] = template

    def applies_to(self, url: str) -> bool:
        return split_origin(url)[0] in self._templates

    def headers(self, url: str) -> dict[str, str]:
        templates = self._templates.get(split_origin(url)[0], {})
        return {name: _expand_variables(template) for name, template in templates.items()}

    def may_change_data(self, url: str) -> bool:
        """Whether the URL looks like an action, such as a deletion, and would be sent the login."""
        return self.applies_to(url) and _looks_like_action(url)


def is_login_url(url: str) -> bool:
    return bool(_LOGIN_URL.search(url.partition("?")[0]))


def _looks_like_action(url: str) -> bool:
    parts = urlsplit(re.sub(r"(?<=[a-z])(?=[A-Z])", "-", url).lower())  # Splits deleteNote in two.
    query = parse_qsl(parts.query, keep_blank_values=True)
    for key, value in query:
        is_command = _COMMAND_PARAMETER.fullmatch(key) and not _READ_COMMAND.search(value)
        if is_command or _UNSAFE_PARAMETER.search(key) or re.fullmatch(_DESTRUCTIVE_VERBS, value):
            return True
    segments = [segment.partition(".")[0] for segment in parts.path.split("/") if segment]
    if LOGOUT_URL.search(url) or any(re.fullmatch(_DESTRUCTIVE_VERBS, name) for name in segments):
        return True
    # Other verbs count only beside an id: /notes/8/archive is an action, unlike /help/cancel.
    names = [segment for segment in segments if not _ID.fullmatch(segment)]
    has_id = names != segments or any(key.endswith("id") for key, _ in query)
    if not names or not has_id:
        return False
    if names[-1] == "archive" and segments[-1] != "archive":  # As in /archive/2024.
        return False
    return bool(re.search(rf"^(?:{_VERBS})(?:\b|_)|[-_](?:{_VERBS})$", names[-1]))


def _expand_variables(template: str) -> str:
    names = Template(template).get_identifiers()
    values = {name: os.environ.get(name, "").strip() for name in names}
    for name, value in values.items():
        # httpx would reject such a value with an error that shows the secret.
        if not (value and value.isascii() and value.isprintable()):
            raise ToolrouterError(f"Set the variable {name} to one line of plain ASCII text.")
    return Template(template).safe_substitute(values).strip()
