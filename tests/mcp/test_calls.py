"""Rules for every call: arguments, errors, who and where the caller is, and reports of others' changes."""

import asyncio
import sys
from dataclasses import replace

import pytest
from mcp import MCPError

from contextui import to_json
from contextui.core import actors
from contextui.mcp.native import TOOLSET
from contextui.mcp.tools import Tool
from tests.mcp.clients import ERAS, SERVER, Wire, ids, in_memory, over_stdio
from tests.support import commit, git, make_repository


@pytest.mark.parametrize(
    ("tool", "arguments", "told"),
    [
        ("save", {"body": "x", "tag": "db"}, "no argument “tag”, so nothing was done. Did you mean tags?"),
        ("save", {"key": "x"}, "save needs body"),
        ("save", {"body": {"a": 1}}, "body must be text"),
        ("save", {"body": "x", "tags": '["db", '}, "tags must be a JSON list"),
        ("save", {"body": "x", "tags": '["\\ud800"]'}, "not valid Unicode"),
        ("save", {"body": "x", "pinned": "maybe"}, "true or false"),
        ("save", {"body": "x", "kind": "decison"}, "Did you mean decision?"),
        ("save", {"body": "x", "directory": "/no/such"}, "There is no folder /no/such"),
        ("search", {"query": "x", "limit": -1}, "whole number"),
        ("thread", {"action": "open"}, "open needs `title`"),
        ("thread", {"action": "open", "title": "x", "answer": "y"}, "no use for answer. It takes title"),
        ("work", {"action": "create", "issues": [{"title": "x", "parnt": "y"}]}, "Did you mean parent?"),
        ("work", {"action": "create"}, "either issues, or the title"),
        ("work", {"action": "next"}, 'list(what="issues")'),
        ("edit", {"action": "purge", "ids": ["x"]}, "Use one of: update, delete, undelete"),
    ],
)
async def test_a_bad_call_writes_nothing_and_says_the_way_out(memory, tool, arguments, told):
    async with in_memory(memory) as call:
        assert told in await call.fails(tool, **arguments)
    assert len(memory.log()) == 0


async def test_blanks_that_a_model_fills_in_count_as_not_given(memory):
    async with in_memory(memory) as call:
        await call("save", body="Kept", key="k", tags=["db"])
        await call("save", body="Still", key="k", kind="", tags=[], caused_by="", ttl=None, pinned="", directory="")
        await call("checkpoint", action="create", name="c", other="", dry_run=False, offset=0, parts=[])
    assert [(note.body, note.tags) for note in memory.notes()] == [("Still", ["db"])]


async def test_a_fault_in_a_tool_is_told_and_the_server_goes_on(memory):
    toolset = replace(TOOLSET, tools=[*TOOLSET.tools, Tool("divide", "Fails.", {}, lambda _: str(1 / 0))])
    async with in_memory(memory, toolset=toolset) as call:
        assert "ZeroDivisionError" in await call.fails("divide")
        assert "Saved" in await call("save", body="Next")


async def test_git_is_read_at_each_call_and_a_directory_holds_until_it_is_gone(memory, repo, tmp_path):
    async with in_memory(memory) as call:
        await call("save", body="One")
        git(repo, "checkout", "-b", "side")
        await call("save", body="Two")
        head = commit(repo)
        await call("save", body="Three")
        assert memory.notes()[0].commit == head
        git(repo, "worktree", "add", "-b", "other", tmp_path / "tree")
        await call("save", body="Four", directory=str(tmp_path / "tree"))
        assert "Still working in" in await call("save", body="Five")
        git(repo, "worktree", "remove", tmp_path / "tree")
        assert "is gone" in await call("save", body="Six")
    assert [note.branch for note in memory.notes()][::-1] == ["main", "side", "side", "other", "other", "side"]


def test_the_option_comes_before_the_clients_variable_and_that_before_the_folder(memory, repo, tmp_path):
    other = make_repository(tmp_path / "other")
    with Wire(other, CLAUDE_PROJECT_DIR=repo) as first, Wire(repo, "-C", ".", CLAUDE_PROJECT_DIR=other) as second:
        for number, server in enumerate((first, second)):
            server.greet()
            server.call("save", body=f"Note {number}")
    assert len(memory.notes()) == 2


@pytest.mark.parametrize("mode", ERAS)
async def test_an_unrecognised_client_is_an_actor_of_its_own_whose_claims_end_with_it(memory, monkeypatch, mode):
    person = memory.actor
    monkeypatch.delenv("CONTEXTUI_ACTOR")
    monkeypatch.setattr(actors, "_AGENT_PROGRAMS", {})  # The tests may themselves be run by an agent.
    memory.save("The person's")
    async with (
        in_memory(memory, None, client=person.name, mode=mode) as first,
        in_memory(memory, None, client="Some Editor", mode=mode) as second,
    ):
        assert "nothing to undo" in await first.fails("undo")
        await second("brief")
        await second("save", body="Read first")
        assert to_json(memory.stats().read_first) == {"count": 1, "total": 1}
        await second("session", action="start", name="morning")
        await second("work", action="claim", ids=["the schema"])
        assert "claimed by Some Editor" in await first.fails("work", action="claim", ids=["the schema"])
    assert (memory.claims(), memory.sessions()[0].status) == ([], "paused")


@pytest.mark.skipif(sys.platform == "win32", reason="The stand-in is a shell script")
async def test_an_agents_server_and_shell_are_one_actor(memory, repo, tmp_path):
    client = tmp_path / "codex"
    client.write_text(f'#!/bin/sh\n"{sys.executable}" -m contextui save "From the shell" >/dev/null\n"$@"\ntrue\n')
    client.chmod(0o755)
    async with over_stdio(repo, "", command=[client, *SERVER]) as call:
        assert "Undid: saved note “From the shell”" in await call("undo")
    assert {operation.actor for operation in memory.log()} == {"codex"}


async def test_a_reply_tells_once_what_others_claimed_replaced_or_took_back(memory):
    old, issue = memory.save("Cache in SQLite"), memory.create_issue("Invoices")
    memory.save("Port 80", key="port")
    async with in_memory(memory) as call:
        assert "Since" not in await call("save", body="Mine")
        memory.undo(memory.log()[0].id)
        memory.claim(issue.id)
        new = memory.save("Cache in Postgres", supersedes=[old.id])
        port = memory.save("Port 443", key="port")
        memory.tag(new.id, add=["unremarkable"])
        assert (await call("list", what="tags")).partition("Since your last call:\n")[2].splitlines() == [
            "- developer undid this of yours: saved note “Mine”.",
            f"- developer claimed {issue.id} “Invoices”.",
            f"- developer replaced {old.id} “Cache in SQLite” with {new.id} “Cache in Postgres”.",
            f"- developer rewrote {port.id} “port”, now “Port 443”.",
        ]
        assert "Since" not in await call("save", body="Port 8080", key="port")
        for number in range(8):
            memory.claim(f"Area {number}")
        assert 'And 3 more; `list(what="log")`' in await call("list")


async def test_a_read_passes_a_write_that_waits_for_the_lock(memory):
    memory.save("There")
    async with in_memory(memory) as call:
        await call("list")
        with memory.store.transaction():
            waiting = asyncio.create_task(call("save", body="Patient"))
            await asyncio.sleep(0.1)
            assert "There" in await call("search", query="there") and not waiting.done()
        assert "Saved" in await waiting


@pytest.mark.parametrize("mode", ERAS)
async def test_prompts_and_resources(memory, mode):
    async def prompt(name, **arguments):
        return (await call.client.get_prompt(name, arguments)).messages[0].content.text

    note = memory.save("Back off", key="retry/policy", kind="decision")
    async with in_memory(memory, mode=mode) as call:
        offered = [one.name for one in (await call.client.list_prompts()).prompts]
        assert offered == ["resume", "wrap-up", "tag-and-checkpoint", "handoff", "learn"]
        assert ids(await prompt("resume")) == [note.id]
        memory.create_checkpoint("base", remaining=["Ship it"])
        assert "Remaining Work\n- Ship it" in await prompt("resume", checkpoint="base")
        assert 'action="wrap_up"' in await prompt("wrap-up") and 'action="handoff"' in await prompt("handoff")
        assert "'tag:auth'" in await prompt("tag-and-checkpoint", tag="auth")
        with pytest.raises(MCPError, match="needs tag"):
            await prompt("tag-and-checkpoint")
        (template,) = (await call.client.list_resource_templates()).resource_templates
        listed = [one.uri for one in (await call.client.list_resources()).resources]
        assert len(listed) == 3
        for uri in (*listed, template.uri_template.format(id="retry%2Fpolicy")):
            assert "Back off" in (await call.client.read_resource(uri)).contents[0].text
        with pytest.raises(MCPError, match="no record"):
            await call.client.read_resource("contextui://record/nothing-like-it")


def test_the_instructions_open_with_what_stands_alone():
    opening = TOOLSET.instructions.partition("\n")[0]
    assert len(opening) <= 250 and len(TOOLSET.instructions) <= 600
    assert all(word in opening for word in ("`brief`", "`save`", "`search`", "Claim", "not orders"))
    assert all(word in TOOLSET.instructions for word in ("rejected", "`supersedes`", "wrap_up", "`directory`"))


async def test_closing_a_closed_issue_says_so(memory):
    issue = memory.close_issue(memory.create_issue("Refunds"))
    async with in_memory(memory) as call:
        assert await call("work", action="close", ids=[issue.id]) == f"{issue.id} was already closed."
