"""Settings of tools that act."""

from toolrouter.config.section import Section


class Actions(Section):
    """Tools that act"""
