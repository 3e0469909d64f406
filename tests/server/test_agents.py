"""REST and MCP on the server, and how far a caller from elsewhere can reach."""

import jsonschema
import pytest
from mcp import MCPError

from tests.server.http_server import refusal
from tests.sync.contract import sync


def test_rest_saves_briefs_and_searches_as_its_document_says(server, holder):
    assert holder.get("search", query="retry") == {"items": [], "total": 0} and holder.get("briefing")["text"]
    assert holder.get("positions") == {"positions": {}}
    saved = holder.post("notes", body="Retry five times", key="retry", kind="decision", tags=["stripe"])
    assert (saved["actor"], saved["created"], saved["branch"]) == ("tester", True, None)
    found, briefing = holder.get("search", query="retry tag:stripe"), holder.get("briefing", budget=500)
    assert [hit["id"] for hit in found["items"]] == [saved["id"]] and "Retry five times" in briefing["text"]
    paths = server.http.get(f"{server.url}/openapi.json", headers=holder.headers).json()["paths"]
    for name, method, answer in (("notes", "post", saved), ("search", "get", found), ("briefing", "get", briefing)):
        schema = paths[f"/projects/{{project}}/{name}"][method]["responses"]["200"]["content"]["application/json"]
        jsonschema.validate(answer, schema["schema"])


@pytest.mark.parametrize(("options", "era"), [({}, "2026"), ({"mode": "legacy"}, "2025")])
async def test_mcp_in_both_eras(server, holder, memory, options, era):
    async with holder.agent(**options) as agent:
        assert agent.protocol_version.startswith(era)
        assert not (await agent.call_tool("save", {"body": "Retry five times", "key": "retry"})).is_error
        assert "Retry five" in (await agent.read_resource("contextui://record/retry")).contents[0].text
        assert "Retry five" in (await agent.get_prompt("resume")).messages[0].content.text
        writing = {tool.name for tool in (await agent.list_tools()).tools if not tool.annotations.idempotent_hint}
    async with server.admit("reader", holder.project, read_only=True).agent(**options) as agent:
        assert {tool.name for tool in (await agent.list_tools()).tools} == {"brief", "search", "show", "list"}
        assert "Retry five" in (await agent.call_tool("search", {"query": "retry"})).content[0].text
        for name in writing:
            with pytest.raises(MCPError, match="There is no tool"):
                await agent.call_tool(name, {"body": "Written"})
    memory.add_remote("origin", holder.remote_url)
    sync(memory)
    assert "save" in writing and [(note.key, note.actor) for note in memory.notes()] == [("retry", "tester")]


def test_every_tool_works_without_a_folder_and_names_none(server, holder):
    for tool, arguments in (
        ("session", {"action": "status"}),
        ("session", {"action": "start", "name": "Payments"}),
        ("save", {"body": "Retry five times", "key": "retry", "opens": ["Why five?"]}),
        ("edit", {"ids": ["retry"], "append": "Or six"}),
        ("undo", {}),
        ("show", {"ids": ["retry"], "history": True}),
        ("show", {"ids": ["retry"], "causes": "chain"}),
        ("work", {"action": "plan", "title": "Pay", "body": "- Form\n- Webhook"}),
        ("work", {"action": "next"}),
        ("list", {"what": "claims"}),
        ("list", {"filter": "file:src/app.py is:drifted"}),
        ("checkpoint", {"action": "create", "name": "first"}),
        ("checkpoint", {"action": "resume"}),
        ("checkpoint", {"action": "restore", "name": "first"}),
        ("session", {"action": "start_branch", "name": "trial"}),
        ("session", {"action": "merge_branch"}),
        ("session", {"action": "handoff", "summary": "Half done"}),
        ("session", {"action": "wrap_up", "summary": "Done"}),
        ("brief", {"task": "retries"}),
    ):
        text, failed = holder.call(tool, **arguments)
        assert not failed and str(server.folder) not in text and "/dev/null" not in text, (tool, text)


def test_the_servers_files_are_out_of_reach(server, holder, memory, repo):
    (server.folder / "private.py").write_text("unspoken = 1\n")
    path = str(server.folder / "private.py")
    for tool, arguments in (
        ("brief", {"directory": str(server.folder)}),
        ("brief", {"at": "HEAD"}),
        ("save", {"body": "Cites", "files": [path]}),
    ):
        text, failed = holder.call(tool, **arguments)
        assert failed and "has no argument" in text
    why = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "why", "arguments": {"path": path}}}
    assert "There is no tool" in holder.ask("POST", "mcp", json=why).json()["error"]["message"]
    assert refusal(holder.ask("POST", "notes", json={"body": "Cites", "files": [path]})) == (400, "bad_input")
    assert holder.post("notes", body=f"See `private.py`, {path} and ../..{path}:1")["files"] == []
    (repo / "private.py").write_text("spoken = 1\n")
    pushed = memory.save("Cited elsewhere", files=["private.py"])
    memory.add_remote("origin", holder.remote_url)
    sync(memory)
    text, failed = holder.call("show", ids=[pushed.id])
    assert not failed and "unspoken" not in text and "drift" not in text


def test_a_server_has_no_history_to_give(holder):
    holder.post("notes", body="The shop sells tea")
    assert refusal(holder.ask("GET", "search", params={"query": "tea", "in": "commits"})) == (400, "bad_input")
    assert "only on the machine" in holder.call("session", action="learn")[0]


def test_another_project_is_out_of_reach(server, holder):
    other = server.admit()
    other.call("session", action="start", name="Theirs")
    theirs = other.post("notes", body="Unspoken plans", key="plans")["id"]
    holder.post("notes", body="Our own")
    for tool, arguments in (
        ("show", {"ids": [theirs]}),
        ("show", {"ids": [theirs], "causes": "dependents"}),
        ("search", {"query": "plans", "all_projects": True}),
        ("save", {"body": "Follows", "caused_by": theirs}),
        ("save", {"body": "Replaces", "supersedes": [theirs]}),
        ("edit", {"ids": [theirs], "action": "delete"}),
        ("session", {"action": "switch", "name": "Theirs"}),
    ):
        text, failed = holder.call(tool, **arguments)
        assert failed and "Unspoken" not in text, text
    assert holder.get("search", query="unspoken")["total"] == 0 and other.get("search", query="unspoken")["total"] == 1
