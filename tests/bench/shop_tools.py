"""A shop's three tools, for the benchmarks: a lookup, a write, and one for pasted text."""

import json

from toolrouter import ToolError, Verbatim, tool


@tool(examples=["Where is order 5120?", "Track my order", "Has my order been sent?"])
def order_status(number: str) -> str:
    """Say where an order is."""
    return f"Order {number} is on its way."


@tool(writes=True, examples=["Cancel order 5120", "Cancel my order"])
def cancel_order(number: str) -> str:
    """Cancel an order."""
    return f"Order {number} is cancelled."


@tool(examples=["Format this JSON", "Pretty-print this", "Indent my JSON"])
def format_json(text: Verbatim) -> str:
    """Indent JSON."""
    try:
        return json.dumps(json.loads(text), indent=2)
    except ValueError as exc:
        raise ToolError("That is not JSON.") from exc
