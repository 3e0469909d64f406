"""What the MCP server tells clients about its tools, and where it agrees to work."""

from pathlib import Path

import pytest
from mcp import MCPError, types

from contextui import compat
from contextui.actions import live, projects
from tests.cli.shell import Shell
from tests.mcp.clients import in_memory
from tests.support import Memory, git


@pytest.fixture(params=[None, *compat.MODULES], ids=lambda name: name or "native")
def toolset(request):
    return compat.toolset(request.param)


def example(parameter, word):
    if parameter.choices:
        return parameter.choices[0]
    if parameter.type == "array":
        return [example(parameter.items, word)]
    if parameter.type == "object":
        return {name: example(one, word) for name, one in parameter.fields.items() if one.required}
    return {"string": word, "boolean": True}.get(parameter.type, 1)


def required(tool, word):
    return {name: example(one, word) for name, one in tool.parameters.items() if one.required}


def operations(memory):
    return memory.store.value("SELECT count(*) FROM operation")


async def test_every_tool_has_all_its_annotations(memory, toolset):
    async with in_memory(memory, toolset=toolset) as agent:
        listed = {tool.name: tool.annotations for tool in (await agent.client.list_tools()).tools}
    assert {*toolset.destructive, *toolset.merging} < listed.keys()
    for name, hints in listed.items():
        assert hints.open_world_hint is False and None not in (hints.read_only_hint, hints.destructive_hint), name
        assert not (hints.read_only_hint and hints.destructive_hint), name
        if any(verb in name for verb in ("delete", "remove", "purge", "prune", "restore", "undo", "edit")):
            assert hints.destructive_hint, name
        if name.endswith(("save", "create", "save_context")):
            assert not hints.destructive_hint, name


async def test_a_tool_marked_read_only_changes_nothing_even_when_a_branch_has_landed(memory, repo, toolset):
    memory.save("Retry five times", key="shop")
    git(repo, "switch", "-qc", "trial")
    memory.start_branch("trial")
    git(repo, "commit", "--allow-empty", "-qm", "Try it")
    memory.save("The trial works")
    git(repo, "switch", "-q", "-")
    git(repo, "merge", "-q", "--no-ff", "-m", "Land it", "trial")
    tools, before = {tool.name: tool for tool in toolset.tools}, operations(memory)
    async with in_memory(memory, toolset=toolset) as agent:
        for listed in (await agent.client.list_tools()).tools:
            if listed.annotations.read_only_hint:
                await agent.client.call_tool(listed.name, required(tools[listed.name], "shop"))
                assert operations(memory) == before, listed.name
    assert len(live.merge_landed(memory.space)) == 1, "there was something to merge"


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_an_unknown_tool_is_a_protocol_error(memory, toolset, mode):
    name = toolset.tools[0].name
    async with in_memory(memory, toolset=toolset, mode=mode) as agent:
        with pytest.raises(MCPError, match=f"There is no tool.*{name}") as raised:
            await agent.client.call_tool(f"{name}s", {})
        assert raised.value.code == types.INVALID_PARAMS
        assert "nonsense" in await agent.fails(name, nonsense=1), "a bad argument is still for the model to fix"


@pytest.mark.parametrize("wait", [True, False])
async def test_the_argument_that_gemini_adds_to_every_tool_is_ignored(memory, toolset, wait):
    async with in_memory(memory, toolset=toolset) as agent:
        for tool in toolset.tools:
            result = await agent.client.call_tool(tool.name, required(tool, "shop") | {"wait_for_previous": wait})
            assert "wait_for_previous" not in result.content[0].text, tool.name
    assert operations(memory)


@pytest.mark.parametrize("place", ["home", "above home", "root", "home in git"])
async def test_a_server_started_outside_any_project_makes_none(store, toolset, place):
    folder = {"above home": Path.home().parent, "root": Path(Path.home().anchor)}.get(place, Path.home())
    if place == "home in git":
        git(folder, "init", "-q")
    memory = Memory(store, folder)
    async with in_memory(memory, toolset=toolset) as agent:
        for tool in toolset.tools:
            arguments = required(tool, ".")
            await agent.client.call_tool(tool.name, arguments)
            if "for_agent_id" in tool.parameters:
                await agent.client.call_tool(tool.name, arguments | {"for_agent_id": "other"})
            assert not memory.project, tool.name


async def test_from_the_home_folder_an_agent_is_led_to_its_project(store, repo):
    memory = Memory(store, Path.home())
    async with in_memory(memory) as agent:
        assert "folder as directory" in await agent("brief")
        assert "folder as directory" in await agent.fails("save", body="Retry five times")
        assert "Saved" in await agent("save", body="Retry five times", directory=str(repo))
    assert [project.name for project in projects.listing(memory.space)] == ["shop"]


async def test_a_project_that_the_user_made_in_the_home_folder_is_served(store):
    Shell()("-C", str(Path.home()), "save", "Dotfiles are in git")
    async with in_memory(Memory(store, Path.home())) as agent:
        assert "outside any project" not in await agent("save", body="Use zsh")


@pytest.mark.parametrize(
    ("origin", "host", "status"),
    [
        ("https://evil.example", None, 403),
        ("null", None, 403),
        ("", None, 403),
        ("http://127.0.0.1:1", None, 403),
        ("http://127.0.0.1:{port}.evil.example", None, 403),
        ("http://rebound.example:{port}", "rebound.example:{port}", 403),
        ("http://127.0.0.1:{port}", None, 200),
        ("http://localhost:{port}", "localhost:{port}", 200),
        ("https://memory.example", "memory.example", 200),
    ],
)
def test_a_foreign_origin_is_refused_on_every_route(server, holder, origin, host, status):
    headers = {"Origin": origin.format(port=server.port)} | ({"Host": host.format(port=server.port)} if host else {})
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    answers = [
        server.http.post(f"{holder.url}/mcp", headers=holder.headers | headers, json=listing),
        server.http.get(f"{holder.url}/search?query=retry", headers=holder.headers | headers),
    ]
    assert [answer.status_code for answer in answers] == [status, status]
    keyless = server.http.post(f"{holder.url}/mcp", headers=headers, json=listing)
    assert keyless.status_code == (403 if status == 403 else 401)
