"""The `toolrouter` command."""

from toolrouter.cli.dispatch import COMMANDS, main

__all__ = ["COMMANDS", "main"]
