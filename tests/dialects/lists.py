"""Starting a dialect's server, and comparing its tool list with the record of the original's."""

import json

from tests.mcp.clients import SERVER, over_stdio


def serving(dialect, folder, actor="agent", **options):
    return over_stdio(folder, actor, command=[*SERVER, "--dialect", dialect], **options)


async def assert_lists_match(agent, shared, dialect):
    """Assert that tools, parameter names, types, enums and requirements are the same, at every depth."""
    recorded = json.loads((shared / "dialects" / f"{dialect}.json").read_text())["tools"]
    served = {tool.name: tool for tool in (await agent.client.list_tools()).tools}
    assert sorted(served) == sorted(tool["name"] for tool in recorded)
    for tool in recorded:
        assert served[tool["name"]].description
        _compare(served[tool["name"]].input_schema, tool.get("inputSchema") or _schema(tool), tool["name"])


async def defaults(agent):
    """Return the defaults in the served tool list, by `tool.parameter`."""
    return {
        f"{tool.name}.{name}": schema["default"]
        for tool in (await agent.client.list_tools()).tools
        for name, schema in tool.input_schema["properties"].items()
        if "default" in schema
    }


def _schema(tool):
    """Some records give a table of parameters rather than JSON Schema."""
    parameters = tool["parameters"]
    return {
        "type": "object",
        "required": [name for name, one in parameters.items() if one["required"]],
        "properties": {
            name: {key: {"type": part} if key == "items" else part for key, part in one.items() if key != "required"}
            for name, one in parameters.items()
        },
    }


def _compare(served, recorded, path):
    if "$ref" in recorded:  # Not every client follows references, so we serve none.
        assert served["type"] == "object", path
        return
    assert (served["type"], served.get("enum")) == (recorded["type"], recorded.get("enum")), path
    assert sorted(served.get("required", [])) == sorted(recorded.get("required", [])), path
    assert sorted(served.get("properties", {})) == sorted(recorded.get("properties", {})), path
    for name, part in recorded.get("properties", {}).items():
        _compare(served["properties"][name], part, f"{path}.{name}")
    if "items" in recorded:
        _compare(served["items"], recorded["items"], f"{path}[]")
