"""The tools on offer: how they are declared, found and run."""

from toolrouter.tools.registry import Registry
from toolrouter.tools.tool import HANDOVER, SEARCH

__all__ = ["HANDOVER", "SEARCH", "Registry"]
