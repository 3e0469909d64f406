"""The MCP server: concurrent writers, reply sizes, start-up and shutdown."""

import asyncio
import json
import re
import signal
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from contextui.actions import issues
from contextui.clock import to_moment
from contextui.store.database import Store
from tests.mcp.clients import ERAS, Wire, ids, in_memory, over_stdio
from tests.support import TIMEOUT, checkpoint_named, reread, titles


async def test_two_servers_lose_no_write(memory, repo):
    issue = memory.create_issue("Shared")

    async def write(mode):
        async with over_stdio(repo, mode, mode=mode) as call:
            await asyncio.gather(
                *(call("save", body=f"Note {number} of {mode}") for number in range(50)),
                *(call("edit", ids=[issue.id], append=f"Line {number} of {mode}") for number in range(25)),
            )

    await asyncio.gather(*map(write, ERAS))
    assert len(memory.notes()) == 100
    assert len(set(reread(memory, issue).description.splitlines())) == 50


@pytest.mark.parametrize("mode", ERAS)
async def test_a_running_server_refuses_an_upgraded_store(memory, repo, mode):
    async with over_stdio(repo, mode=mode) as call:
        await call("save", body="Before")
        memory.store.run("PRAGMA user_version = 99")
        assert "restart" in await call.fails("save", body="After")
    assert titles(memory.notes()) == ["Before"]


async def test_deleting_needs_ids_and_can_be_undone(memory):
    note = memory.save("Keep")
    async with in_memory(memory) as call:
        for nothing in ({}, {"ids": []}, {"ids": "[]"}, {"ids": ""}, {"ids": [""]}, {"ids": ["*"]}, {"filter": ""}):
            await call.fails("edit", action="delete", **nothing)
        assert len(memory.notes()) == 1
        await call("edit", action="delete", ids=[note.id])
        assert not memory.notes()
        await call("undo")
    assert titles(memory.notes()) == ["Keep"]


def test_the_tool_list_is_small_and_flat(repo):
    def check(schema):
        assert schema.keys() <= {"type", "description", "enum", "items", "properties", "required"}
        assert schema["type"] in ("string", "integer", "number", "boolean", "array", "object")
        assert ("items" in schema, "properties" in schema) == (schema["type"] == "array", schema["type"] == "object")
        for part in (*schema.get("properties", {}).values(), *([schema["items"]] if "items" in schema else [])):
            check(part)

    with Wire(repo) as server:
        server.greet()
        listed = server.ask("tools/list")
    tools = {tool["name"]: tool for tool in listed["tools"]}
    for_the_model = [{name: part for name, part in tool.items() if name != "annotations"} for tool in tools.values()]
    assert len(tools) <= 12 and len(json.dumps(for_the_model, separators=(",", ":"))) <= 10_000
    for name, tool in tools.items():
        assert re.fullmatch("[a-z_]{1,40}", name) and "outputSchema" not in tool
        check(tool["inputSchema"])
    fixed = {"brief": "task budget", "save": "body key kind tags", "search": "query limit", "show": "ids"}
    for name, parameters in fixed.items():
        assert " ".join(tools[name]["inputSchema"]["properties"]).startswith(parameters)


async def test_replies_are_bounded_and_lead_to_the_rest(memory, repo):
    issues.create_batch(memory.space, [{"title": f"Mend part {number} " + "長" * 100} for number in range(5000)])
    body = "\n".join(f"Line {number} of the 長い log" for number in range(8000))
    note = memory.save(body)
    assert len(body.encode()) > 200_000
    async with over_stdio(repo) as call:
        for tool, arguments in [
            ("list", {"what": "issues"}),
            ("list", {"what": "ready"}),
            ("search", {"query": "mend"}),
        ]:
            for limit in (None, 0, 5000):
                reply = await call(tool, **arguments, limit=limit)
                shown = len(ids(reply))
                assert len(reply.encode()) < 17_000
                assert reply.endswith(f"of 5,000; {5000 - shown:,} more. Call again with offset={shown}.")
        assert len((await call("brief")).encode()) <= 8_000
        assert len(await call("list")) < 300
        whole, offset = "", 0
        while True:
            reply = await call("show", ids=[note.id], offset=offset)
            assert len(reply.encode()) < 17_000
            if not (more := re.search(r"\n\n\[[\d,]+ more characters\. .* offset=(\d+)\.\]$", reply)):
                break
            whole, offset = whole + reply[: more.start()], int(more[1])
    assert body in whole + reply


@pytest.mark.parametrize("trouble", ["first run", "broken settings", "no git", "pending migration", "newer", "damaged"])
def test_whatever_is_wrong_the_server_starts_and_writes_only_json_rpc(repo, home, trouble):
    if trouble != "first run":
        home.mkdir()
    if trouble == "newer":
        store = Store(home)
        store.run("PRAGMA user_version = 99")
        store.close()
    files = {"broken settings": "config.toml", "damaged": "store.db", "pending migration": "store.db"}
    if trouble in files:
        (home / files[trouble]).write_text("" if trouble == "pending migration" else "not = = it" * 100)
    told = {"broken settings": "Fix the file", "newer": "Upgrade contextui", "damaged": "is damaged"}
    with Wire(repo, **({"PATH": ""} if trouble == "no git" else {})) as server:
        server.greet()
        assert server.ask("tools/list")["tools"] and "resources" in server.ask("resources/list")
        assert told.get(trouble, "Saved") in server.call("save", body="Hello")
        assert told.get(trouble, "Hello") in server.call("brief")
        assert told.get(trouble, "Created") in server.call("checkpoint", action="create", name="first")
        if trouble == "broken settings":
            (home / "config.toml").unlink()
            assert "Saved" in server.call("save", body="Mended")
        assert server.hang_up() == (0, "", "")


@pytest.mark.parametrize("mode", ERAS)
async def test_lists_and_numbers_may_come_as_text(memory, repo, mode):
    async with over_stdio(repo, mode=mode) as call:
        await call("save", body='["x"]', key=7, tags='["db","auth"]', pinned="true")
        (note,) = memory.notes()
        assert (note.body, note.key, note.tags, note.pinned) == ('["x"]', "7", ["auth", "db"], True)
        await call("work", action="create", issues=json.dumps([{"title": f"Task {n}", "tags": "db"} for n in range(9)]))
        assert len(ids(await call("search", query="task tag:db", limit="5"))) == 5
        await call("checkpoint", action="create", name="all", ids=note.id)
        await call("checkpoint", action="split", name="all", parts='[{"name":"x","filter":"tag:db"}]')
    assert checkpoint_named(memory, "x").note_count == 1


def test_servers_exit_when_their_input_closes(memory, repo):
    memory.save("There")
    with ExitStack() as stack:
        servers = [stack.enter_context(Wire(repo)) for _ in range(20)]
        for server in servers[:-1]:  # The last is hung up on before it was ever spoken to.
            server.greet()
            assert "There" in server.call("list")
        with memory.store.transaction():
            servers[0].send("tools/call", {"name": "save", "arguments": {"body": "Never"}}, id=1)
            servers[0].ask("ping")
            assert [server.hang_up()[::2] for server in servers] == [(0, "")] * 20
    assert titles(memory.notes()) == ["There"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signal")
def test_an_interrupt_ends_the_server_without_a_traceback(repo):
    with Wire(repo) as server:
        server.greet()
        server.process.send_signal(signal.SIGINT)
        server.process.wait(TIMEOUT)
        assert server.hang_up() == (-signal.SIGINT, "", "")


@pytest.mark.parametrize(
    ("zone", "today", "shown"), [("Pacific/Auckland", 1, "11 12:30"), ("America/Los_Angeles", 0, "10 16:30")]
)
async def test_today_is_the_local_day(memory, clock, monkeypatch, zone, today, shown):
    monkeypatch.setenv("TZ", zone)
    time.tzset()
    clock.moment = to_moment(datetime(2026, 3, 10, 23, 30, tzinfo=UTC))
    async with in_memory(memory) as call:
        await call("save", body="Late", key="late")
        clock.advance("9h")
        assert len(ids(await call("list", filter="since:today"))) == today == len(memory.notes("since:today"))
        assert len(ids(await call("search", query="late since:today"))) == today
        assert f"2026-03-{shown}" in await call("show", ids=["late"])


async def test_what_was_replaced_leads_to_what_replaced_it(memory):
    async with in_memory(memory) as call:
        (old,) = ids(await call("save", body="Cache in SQLite", kind="decision"))
        (new,) = ids(await call("save", body="Cache in Postgres", kind="decision", supersedes=[old]))
        briefing, found = await call("brief"), await call("search", query="sqlite")
        assert "Postgres" in briefing and "SQLite" not in briefing
        assert ids(found) == [new] and f"It replaces {old}" in found
        assert f"replaced by [{new}]" in await call("show", ids=[old])
        assert f"replaced by: {new}" in await call("show", ids=[old, new])
