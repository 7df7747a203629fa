"""Language models: their interface, and the clients of their servers."""

from toolrouter.model.interface import Model, Prompt, Speed, State, Usage

__all__ = ["Model", "Prompt", "Speed", "State", "Usage"]
