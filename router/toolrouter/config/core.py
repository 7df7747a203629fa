"""Settings of the service and its loop."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator

from toolrouter.config.section import Section, unguessable


class Core(Section):
    """Service"""

    host: str = "127.0.0.1"
    """Address to listen on."""
    port: int = Field(8000, ge=0, le=65535)
    """Port to listen on."""
    data: Path = Path(".toolrouter")
    """Folder of the stored data."""
    tools: list[str] = Field(["calculator", "latest_posts", "current_time", "convert_units"])
    """Names of installed tools and paths of Python files."""
    rounds: int = Field(2, ge=1, le=10)
    """Most decision calls for a question, 1 to 10."""
    retry_unreadable: bool = False
    """Ask once more when a decision cannot be read."""
    decision_tokens: int = Field(160, ge=1)
    """Token cap of a decision call."""
    answer_tokens: int = Field(300, ge=1)
    """Token cap of the writing call."""
    question_chars: int = Field(32_000, ge=1, le=200_000)
    """Longest question, paste included."""
    shortcuts: bool = True
    """With `off`, the model decides every round."""
    deadline: float = Field(60, gt=0)
    """Seconds from request to last event, waiting included."""
    slots: int = Field(1, ge=1)
    """Questions at the model at once."""
    queue: int = Field(32, ge=0)
    """Questions that may wait for the model."""
    quota: str = "20/minute;200/day"
    """Questions per visitor, or `none`."""
    origins: list[str] = Field([])
    """Other origins whose pages may call, such as `https://example.com`."""
    admin_token: Annotated[str | None, unguessable(16)] = Field(None, repr=False)
    """Opens the console and the owner's routes. At least 16 characters."""
    identity_secret: Annotated[str | None, unguessable(32)] = Field(None, repr=False)
    """Verifies signed-in visitors' tokens. At least 32 characters."""
    serve_mcp: bool = False
    """Offer the site at `/agent/mcp`."""
    conversation_days: float = Field(30, gt=0)
    """Days to keep a visitor's idle conversation."""

    @field_validator("origins")
    @classmethod
    def _origins_are_addresses(cls, origins: list[str]) -> list[str]:
        for origin in origins:
            if origin != "*" and not re.match(r"[a-z-]+://[^/*\s\[]|\w+://\[.+\]", origin, re.I):
                raise ValueError(f"write `{origin}` in full, like https://example.com, or use *")
        return origins

    @field_validator("data")
    @classmethod
    def _expand_home(cls, data: Path) -> Path:
        return data.expanduser()
