"""The app stays open while writers mix commands and MCP calls and are killed at random. Then all is checked."""
