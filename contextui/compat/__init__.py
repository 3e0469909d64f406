"""The dialects: other products' MCP tools on our store, so that prompts written for them keep working."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from contextui.mcp.tools import Toolset

MODULES = {name: f"{__name__}.{name}" for name in ("savecontext", "contextgit", "devmcp", "wakeiqx")}
"""Each module has a `TOOLSET`, and is imported only when it is served."""


def toolset(dialect: str | None) -> "Toolset":
    """Return a dialect's toolset, or our own if none is named."""
    found: Toolset = import_module(MODULES[dialect] if dialect else "contextui.mcp.native").TOOLSET
    return found
