"""The MCP server: tools as plain functions, and the machinery that serves any set of them."""
