"""Settings of tools that act."""

from toolrouter.config.section import Section


class Actions(Section):
    """Tools that act"""

    @property
    def has_connectors(self) -> bool:
        """Whether any HTTP, OpenAPI, MCP or handover tool is declared."""
        return False
