"""Other tools' MCP names and parameters, translated onto our core, so that prompts written for them keep working."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from contextui.mcp.tools import Toolset

MODULES = {name: f"{__name__}.{name}" for name in ("savecontext", "contextgit", "devmcp", "wakeiqx")}
"""Each has a `TOOLSET`, and is imported only to be served."""


def toolset(dialect: str | None) -> "Toolset":
    """Without a dialect, our own."""
    found: Toolset = import_module(MODULES[dialect] if dialect else "contextui.mcp.native").TOOLSET
    return found
