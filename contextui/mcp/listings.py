"""A toolset's lists as MCP's JSON. Both the SDK and the answers that are given before it loads send these."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from contextui.errors import ContextuiError
from contextui.mcp.tools import Json, Resources, Tool, Toolset

if TYPE_CHECKING:
    from contextui.actions.workspace import Workspace

MARKDOWN = "text/markdown"


def fixed(toolset: Toolset) -> dict[str, Json]:
    """Return the lists that the toolset offers and that never change, by the method that asks for each."""
    found: dict[str, Json] = {"tools/list": {"tools": [_tool(tool, toolset) for tool in toolset.tools]}}
    if toolset.prompts:
        found["prompts/list"] = {"prompts": [_prompt(prompt) for prompt in toolset.prompts]}
    if offered := toolset.resources:
        template = {"name": "record", "uriTemplate": offered.template, "description": offered.description}
        found["resources/templates/list"] = {"resourceTemplates": [template | {"mimeType": MARKDOWN}]}
    return found


def resources(offered: Resources, workspace: Callable[[], Workspace]) -> Json:
    """Return the list of resources, which is read from the store."""
    try:
        found = offered.listing(workspace())
    except ContextuiError:  # Clients ask this on connecting, and may drop a server that fails. A tool call reports it.
        found = []
    return {"resources": [{"uri": one.uri, "name": one.name, "mimeType": MARKDOWN} for one in found]}


def _tool(tool: Tool, toolset: Toolset) -> Json:
    return {
        "name": tool.name,
        "description": tool.description,
        "inputSchema": tool.schema(),
        "annotations": {
            "readOnlyHint": tool.read_only and tool.name not in toolset.merging,
            "destructiveHint": tool.name in toolset.destructive,
            "idempotentHint": tool.read_only,
            "openWorldHint": False,
        },
        **({"_meta": {"anthropic/alwaysLoad": True}} if tool.always_loaded else {}),
    }


def _prompt(prompt: Tool) -> Json:
    arguments = [
        {"name": name, "description": one.description, "required": one.required}
        for name, one in prompt.parameters.items()
    ]
    return {"name": prompt.name, "description": prompt.description, "arguments": arguments}
