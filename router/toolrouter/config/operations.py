"""Settings of running it unattended."""

from ipaddress import ip_network
from typing import Literal

from pydantic import Field, field_validator

from toolrouter.config.section import Section


class Operations(Section):
    """Operations"""

    trusted_proxies: list[str] = Field(["127.0.0.1", "::1"])
    """Addresses or networks whose `X-Forwarded-For` is believed, or `none`."""
    log_format: Literal["text", "json"] = "text"
    """`text`, or `json` for one object a line."""
    log_questions: bool = False
    """Put each question's text in its log line."""
    redis_url: str | None = Field(None, repr=False)
    """Shares limits, conversations and actions between processes."""

    @field_validator("trusted_proxies")
    @classmethod
    def _networks(cls, given: list[str]) -> list[str]:
        # uvicorn would silently never match a host name, and `*` lets visitors forge addresses.
        try:
            return [str(ip_network(each, False)) for each in given if each.lower() != "none"]
        except ValueError:
            raise ValueError("give addresses or networks, such as 10.0.0.0/8, or `none`") from None
