"""The tools on offer: how they are declared, found and run."""

from toolrouter.registry.running import HANDOVER, SEARCH, Registry

__all__ = ["HANDOVER", "SEARCH", "Registry"]
