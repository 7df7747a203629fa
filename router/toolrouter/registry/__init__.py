"""The tools on offer: how they are declared, found and run."""

from toolrouter.registry.running import Registry
from toolrouter.registry.tool import HANDOVER, SEARCH

__all__ = ["HANDOVER", "SEARCH", "Registry"]
