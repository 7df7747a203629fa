"""Settings of the owner's console and its records."""

from toolrouter.config.section import Section


class Console(Section):
    """Console"""
