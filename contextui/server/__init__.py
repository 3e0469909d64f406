"""The HTTP server: sync, claims, a REST API and MCP, each behind a key."""
