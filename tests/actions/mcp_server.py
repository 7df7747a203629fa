"""An MCP server on the official SDK, over stdio when run as a script."""

import os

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
    def private() -> str:
        return "not offered"

    return server


if __name__ == "__main__":
    stockroom().run()
