"""The MCP server: our own tools, and the code that serves any set of tools."""
