"""Declaring, loading and running tools."""

from toolrouter.tools.registry import Registry
from toolrouter.tools.tool import HANDOVER, SEARCH

__all__ = ["HANDOVER", "SEARCH", "Registry"]
