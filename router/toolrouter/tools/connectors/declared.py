"""What all declared tools share: where they were declared, placeholders, and secrets."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from toolrouter.config import suggest
from toolrouter.config.actions import Offered
from toolrouter.errors import SettingsError
from toolrouter.events import Json, strings
from toolrouter.tools.tool import Tool

# Both kinds are filled in one pass, so a value that looks like a placeholder stays text.
PLACEHOLDER = re.compile(r"\$\{(?P<variable>\w+)\}|\{(?P<name>[\w.-]+)\}")
_CREDENTIAL = re.compile("auth|key|token|secret|pass|cookie", re.IGNORECASE)


class OutcomeUnknown(Exception):
    """A write was sent and may have run. A `ToolError` would say that it has not."""


@dataclass
class Declaration:
    """One table of the settings file."""

    file: Path | None
    key: str
    secrets: set[str] = field(default_factory=set, repr=False)

    @property
    def folder(self) -> Path:
        return self.file.parent if self.file else Path()

    def error(self, key: str, message: str) -> SettingsError:
        where = f"`{self.key}.{key}` in {self.file or 'the settings'}"
        return SettingsError(f"Cannot use {where}: {self.scrub(message)}")

    def expand(self, key: str, template: str, secret: bool = True) -> str:
        """The text with its `${VARIABLE}`s filled in."""

        def value(match: re.Match[str]) -> str:
            if not (variable := match["variable"]):
                return match[0]
            if not (found := os.environ.get(variable, "").strip()):
                raise self.error(key, f"The variable {variable} is not set. Export it first.")
            if secret:
                self.secrets.add(found)
            return found

        return PLACEHOLDER.sub(value, template)

    def address(self, key: str, template: str) -> str:
        """An address with its variables filled in. One that opens it is a base, not a secret."""
        base, rest = re.split(r"(?=[/?])|$", template, maxsplit=1)
        url = self.expand(key, base, secret=False)
        url += PLACEHOLDER.sub(
            lambda match: quote(self.expand(key, match[0]), "/:") if match[1] else match[0], rest
        )
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or re.search(r"[{}@\s]", parts.netloc):
            raise self.error(
                key,
                "Start it with http:// or https:// and a fixed host. "
                "Parameters belong in the path or query, and credentials in `headers`.",
            )
        self.secrets.discard(parts.hostname or "")
        return url

    def headers(self, headers: dict[str, str]) -> dict[str, str]:
        """The headers with their variables filled in."""
        filled = {name: self.expand(f"headers.{name}", text) for name, text in headers.items()}
        for name, text in filled.items():
            if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and re.fullmatch(r"[ -~]*", text)):
                raise self.error(f"headers.{name}", "A header takes one line of ASCII. Correct it.")
            if _CREDENTIAL.search(name) and text.strip() and not PLACEHOLDER.search(text):
                self.secrets.add(text.split()[-1])
        return {name: text.strip() for name, text in filled.items()}

    def scrub(self, text: str) -> str:
        """The text without this table's secrets, which an API may echo."""
        for secret in sorted(self.secrets, key=len, reverse=True):
            if len(secret) >= 6:  # A shorter one is a setting, and would match by chance.
                text = text.replace(secret, "***").replace(quote(secret, ""), "***")
        return text

    def tool(
        self, name: str, about: str, schema: Json, run: Callable[..., Any], options: Offered
    ) -> Tool:
        """A tool as the owner's options have it. It writes unless they say otherwise."""
        name = options.name or re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_")[:64]
        opening = (options.description or about).strip().split("\n\n")[0]
        known = schema.get("properties", {})
        for key, names in (
            ("identifiers", options.identifiers or ()),
            ("summary", placeholders(options.summary)),
            ("lookups", options.lookups),
        ):
            if unknown := [each for each in names if each not in known]:
                hint = suggest(unknown[0], known)
                raise self.error(key, f"`{unknown[0]}` is no parameter. {hint}")
        return Tool(
            name,
            " ".join(opening.split()) or name.replace("_", " "),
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


def checkable(schema: Any) -> Any:
    """The schema without the patterns that only JavaScript reads. Its server still checks them."""
    if isinstance(schema, list):
        return [checkable(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: checkable(value) for key, value in schema.items()}
    try:
        if isinstance(kept.get("pattern"), str):
            re.compile(kept["pattern"])
    except re.error:
        del kept["pattern"]
    return kept


def map_strings(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: map_strings(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [map_strings(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def placeholders(value: Any) -> list[str]:
    """The `{names}` in a text, or in the texts of a table."""
    return [m["name"] for text in strings(value) for m in PLACEHOLDER.finditer(text) if m["name"]]
