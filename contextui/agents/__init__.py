"""What coding agents talk to: the MCP server, hooks, and setting their clients up."""
