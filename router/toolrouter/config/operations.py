"""Settings of running it unattended."""

from toolrouter.config.section import Section


class Operations(Section):
    """Operations"""

    redis_url: str | None = None
    """Shares gate, quota, conversations and pending confirmations between processes."""
