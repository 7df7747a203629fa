"""Language models: their interface, and the client of their servers."""

from toolrouter.models.errors import ToolsUnsupported
from toolrouter.models.interface import (
    Limits,
    Model,
    Prompt,
    Speed,
    State,
    ToolCalls,
    Usage,
    limits_for,
)

__all__ = [
    "Limits",
    "Model",
    "Prompt",
    "Speed",
    "State",
    "ToolCalls",
    "ToolsUnsupported",
    "Usage",
    "limits_for",
]
