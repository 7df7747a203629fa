"""The HTTP, WebSocket and MCP routes, and the middleware before them."""
