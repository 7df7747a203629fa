"""What HTTP, OpenAPI and MCP tools share: their settings table, placeholders and secrets."""

import logging
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from toolrouter.config import suggest
from toolrouter.config.actions import ToolOptions
from toolrouter.errors import SettingsError, ToolError
from toolrouter.events import Json, strings
from toolrouter.question import Question
from toolrouter.tools.tool import Tool

log = logging.getLogger(__name__)
# `${VARIABLE}` or `{name}`. One pattern fills both in a single pass, so a value that looks like a
# placeholder is not expanded again.
PLACEHOLDER = re.compile(r"\$\{(?P<variable>\w+)\}|\{(?P<name>[\w.-]+)\}")
_CREDENTIAL_HEADER = re.compile("auth|key|token|secret|pass|cookie", re.IGNORECASE)
_MIN_SECRET_CHARS = 6  # A shorter value would match ordinary text by chance.


class OutcomeUnknown(Exception):
    """A write was sent and may have run. A `ToolError` would tell the visitor that it did not."""


@dataclass
class Declaration:
    """The settings table that declares a tool. It collects the secrets that the table uses."""

    file: Path | None
    key: str
    secrets: set[str] = field(default_factory=set, repr=False)

    @property
    def folder(self) -> Path:
        return self.file.parent if self.file else Path()

    def error(self, key: str, message: str) -> SettingsError:
        where = f"`{self.key}.{key}` in {self.file or 'the settings'}"
        return SettingsError(f"Cannot use {where}: {self.redact(message)}")

    def failure(self, cause: str, writes: bool, question: Question) -> Exception:
        """The error to raise for a call that was sent and got no usable response."""
        if writes:
            return OutcomeUnknown(f"{self.key}: {cause}.")
        log.warning("%s: %s.", self.key, cause)
        return ToolError(question.say("api.no_answer"))

    def expand(self, key: str, template: str, secret: bool = True) -> str:
        """Fill in the `${VARIABLE}`s from the environment, and leave each `{name}`."""

        def fill(match: re.Match[str]) -> str:
            variable = match["variable"]
            if not variable:
                return match[0]
            value = os.environ.get(variable, "").strip()
            if not value:
                raise self.error(key, f"The variable {variable} is not set. Export it first.")
            if secret:
                self.secrets.add(value)
            return value

        return PLACEHOLDER.sub(fill, template)

    def url(self, key: str, template: str) -> str:
        """Expand and validate a URL. A variable at its start is the base URL, and not a secret."""

        def fill_escaped(match: re.Match[str]) -> str:
            return quote(self.expand(key, match[0]), "/:") if match["variable"] else match[0]

        base, rest = re.split(r"(?=[/?])|$", template, maxsplit=1)
        url = self.expand(key, base, secret=False) + PLACEHOLDER.sub(fill_escaped, rest)
        host = _fixed_host(url)
        if not host:
            raise self.error(
                key,
                "Start it with http:// or https:// and a fixed host. "
                "Parameters belong in the path or query, and credentials in `headers`.",
            )
        self.secrets.discard(host)
        return url

    def headers(self, templates: dict[str, str]) -> dict[str, str]:
        """Expand and validate headers."""
        headers = {}
        for name, template in templates.items():
            value = self.expand(f"headers.{name}", template)
            if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and re.fullmatch(r"[ -~]*", value)):
                raise self.error(f"headers.{name}", "A header takes one line of ASCII. Correct it.")
            if _CREDENTIAL_HEADER.search(name) and value.strip() and not PLACEHOLDER.search(value):
                self.secrets.add(value.split()[-1])  # The token of "Bearer TOKEN".
            headers[name] = value.strip()
        return headers

    def redact(self, text: str) -> str:
        """Replace this table's secrets, which an API may echo, with `***`."""
        for secret in sorted(self.secrets, key=len, reverse=True):
            if len(secret) >= _MIN_SECRET_CHARS:
                text = text.replace(secret, "***").replace(quote(secret, ""), "***")
        return text

    def tool(
        self,
        name: str,
        description: str,
        schema: Json,
        run: Callable[..., Any],
        options: ToolOptions,
    ) -> Tool:
        """Build a tool with the owner's options. It is a write unless they say otherwise."""
        name = options.name or re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_")[:64]
        first_paragraph = (options.description or description).strip().split("\n\n")[0]
        parameters = schema.get("properties", {})
        for key, names in (
            ("identifiers", options.identifiers or ()),
            ("summary", placeholders(options.summary)),
            ("lookups", options.lookups),
        ):
            for parameter in names:
                if parameter not in parameters:
                    hint = suggest(parameter, parameters)
                    raise self.error(key, f"`{parameter}` is no parameter. {hint}")
        return Tool(
            name,
            " ".join(first_paragraph.split()) or name.replace("_", " "),
            schema,
            run,
            options.examples,
            writes=options.writes is not False,
            timeout=options.timeout,
            identifiers=options.identifiers,
            summary=options.summary,
            lookups=options.lookups,
            untrusted=options.untrusted,
            _remote=True,
        )


def _fixed_host(url: str) -> str | None:
    """The host of an http(s) URL, unless it is malformed or holds a placeholder or credentials."""
    try:
        parts = urlsplit(url)
        is_http = parts.scheme in ("http", "https") and parts.port != 0
    except ValueError:
        return None
    return parts.hostname if is_http and not re.search(r"[{}@\s]", parts.netloc) else None


def without_invalid_patterns(schema: Any) -> Any:
    """Drop each `pattern` that only JavaScript can compile. The remote server still checks it."""
    if isinstance(schema, list):
        return [without_invalid_patterns(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: without_invalid_patterns(value) for key, value in schema.items()}
    try:
        if isinstance(kept.get("pattern"), str):
            re.compile(kept["pattern"])
    except re.error:
        del kept["pattern"]
    return kept


def map_strings(value: Any, function: Callable[[str], Any]) -> Any:
    """Apply a function to every string in a JSON value."""
    if isinstance(value, dict):
        return {key: map_strings(member, function) for key, member in value.items()}
    if isinstance(value, list):
        return [map_strings(item, function) for item in value]
    return function(value) if isinstance(value, str) else value


def placeholders(value: Any) -> list[str]:
    """The `{names}` in all the strings of a JSON value."""
    return [name for text in strings(value) for _, name in PLACEHOLDER.findall(text) if name]
