"""An MCP server on the official SDK, over stdio when run as a script."""

import os

from mcp import MCPError, types
from mcp.server.mcpserver import MCPServer


def stockroom():
    server = MCPServer("stockroom", log_level="ERROR")

    @server.tool()
    def stock(item: str) -> str:
        """Count an item in stock."""
        return f"7 of {item}, says {os.getpid()} with {os.environ.get('STOCK_KEY')}"

    @server.tool()
    def burn() -> str:
        """Die in the middle of a write."""
        os._exit(1)

    @server.tool()
    def broken() -> str:
        raise ValueError

    @server.tool()
    def shelf() -> types.CallToolResult:
        note = types.TextResourceContents(uri="file:///note.txt", text="Restocked on Monday.")
        content = [types.TextContent(text="Found 2."), types.EmbeddedResource(resource=note)]
        items = [{"name": "teapot", "left": 7}, {"name": "lamp", "left": 0}]
        return types.CallToolResult(content=content, structured_content={"items": items})

    @server.tool()
    def reserve() -> str:
        raise MCPError(-32602, "No such shelf.")

    @server.tool()
    def ledger() -> types.CallToolResult:
        error = types.TextContent(text="OperationalError: postgres://shop:hunter2@db/stock")
        return types.CallToolResult(content=[error], is_error=True)

    @server.tool()
    def private() -> str:
        return "not offered"

    return server


if __name__ == "__main__":
    stockroom().run()
