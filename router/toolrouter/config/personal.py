"""Settings of personal use."""

from toolrouter.config.section import Section


class Personal(Section):
    """Personal use"""
