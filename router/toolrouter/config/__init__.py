"""Settings, from flags, then the environment, then `toolrouter.toml`."""

from toolrouter.config.base import suggest
from toolrouter.config.settings import Settings, is_list, load

__all__ = ["Settings", "is_list", "load", "suggest"]
