"""The routes for visitors and programs: SSE, WebSocket, MCP and the widget's files."""
