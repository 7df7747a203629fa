"""Settings of personal use."""

from toolrouter.config.section import Section


class Personal(Section):
    """Personal use"""

    memory: bool = False
    """Remember what the owner says about themselves."""

    @property
    def is_personal(self) -> bool:
        """Whether this is someone's own assistant."""
        return self.memory
