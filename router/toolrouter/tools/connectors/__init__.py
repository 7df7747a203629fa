"""Tools that need no code: HTTP, OpenAPI, MCP, handover, and the demo's shop."""
