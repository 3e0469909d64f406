"""No way of writing to the store keeps a secret unmasked, and names that differ only in a secret stay distinct."""

import json

import pytest

from contextui.actions import keys, records
from contextui.compat import toolset
from contextui.compat.savecontext import items
from contextui.core.cited_files import Content
from contextui.mcp.caller import Caller
from contextui.mcp.native import TOOLSET
from contextui.mcp.tools import DIRECTORY
from tests.cli.shell import Shell
from tests.support import commit

RANDOM = "q7Lm2XvB9tRk4NwZ8cHd3JpF6sYg1AeU5oKi"
TOKEN, OTHER = "ghp" + "_" + RANDOM, "ghp" + "_" + RANDOM[::-1]


def tables_with_the_secret(store):
    """Return the tables that hold the secret, except `local`, which caches git's own log."""
    tables = store.column("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'local'")
    return [name for name in tables if RANDOM[:24].lower() in repr(store.run(f'SELECT * FROM "{name}"')).lower()]


def test_no_command_stores_a_secret(store, repo, monkeypatch):
    monkeypatch.chdir(repo)
    commit(repo, f"Use {TOKEN}", **{f"{TOKEN}.txt": "tracked"})
    (repo / f"{TOKEN}.txt").write_text("changed")
    commands = [
        "session start § --description §",
        "save § --key § --tag § --source § --channel § --rationale § --worked § --failed § --opens § --file §.txt",
        """save Second --metadata '{"§": ["§"]}'""",
        "edit Second --append §",
        "issue create Issue --description § --details § --tag § --assignee §",
        "comment Issue §",
        "claim 'Rotate §'",
        "issue close Issue --reason §",
        "plan create § --body '- Step §' --criteria §",
        "checkpoint create § --status § --summary § --decisions § --remaining § --notes §",
        "branch start § --description §",
        "branch abandon --reason §",
        "wrap-up § --name § --remaining §",
        "handoff §",
    ]
    for command in commands:
        Shell().text(f"--actor {TOKEN} {command.replace('§', TOKEN)}")
    assert tables_with_the_secret(store) == []


def filled(parameter):
    if parameter.choices:
        return parameter.choices[0]
    if parameter.type == "object":
        return {name: filled(part) for name, part in parameter.fields.items() if part.required} or {"a": TOKEN}
    return [filled(parameter.items)] if parameter.items else TOKEN if parameter.type == "string" else 1


@pytest.mark.parametrize("dialect", [None, "contextgit", "devmcp", "savecontext", "wakeiqx"])
def test_no_tool_stores_a_secret(store, repo, dialect):
    """Each tool is called with the secret for what it requires, and then for each other argument in turn."""
    caller = Caller(repo, actor="agent")
    for tool in (toolset(dialect) if dialect else TOOLSET).tools:
        if tool.read_only or any(word in tool.name for word in ("delete", "undo", "end", "pause")):
            continue
        given = {name: filled(one) for name, one in tool.parameters.items() if one is not DIRECTORY}
        required = {name: value for name, value in given.items() if tool.parameters[name].required}
        for name, value in given.items():
            caller.call(tool, required | {name: value})
    caller.close()
    assert store.value("SELECT count(*) FROM change WHERE instr(fields, '[secret]')") > 1
    assert tables_with_the_secret(store) == []


def test_no_import_stores_a_secret(store, repo, monkeypatch):
    monkeypatch.chdir(repo)
    texts = ("id", "title", "description", "design", "notes", "assignee", "created_by", "close_reason", "external_ref")
    issue = dict.fromkeys(texts, TOKEN) | {"status": "open", "labels": [TOKEN], "api_key": RANDOM}
    (repo / "issues.jsonl").write_text(json.dumps(issue | {"comments": [{"author": TOKEN, "text": TOKEN}]}))
    entity = {"type": "entity", "name": TOKEN, "entityType": TOKEN, "observations": [TOKEN]}
    (repo / "memory.jsonl").write_text(json.dumps(entity))
    (repo / "notes").mkdir()
    (repo / f"notes/{TOKEN}.md").write_text(f"---\ntags: [{TOKEN}]\napi_key: {RANDOM}\n---\n# {TOKEN}\n\nText")
    (repo / "20260301-120000-a.md").write_text(
        f"---\nbranch: {TOKEN}\ntoken: {RANDOM}\nfiles_modified: [{TOKEN}]\n---\n"
        f"## Working on: {TOKEN}\n### Summary\n{TOKEN}"
    )
    sources = ["beads issues.jsonl", "mcp-memory memory.jsonl", "markdown notes", "checkpoints 20260301-120000-a.md"]
    for source in sources:
        Shell().text(f"import {source}")
        assert tables_with_the_secret(store) == [], source


def test_metadata_is_masked_by_its_keys(memory):
    kept = {"commit": "9fceb02d0ae598e95dc970b74767f19372d61af8", "token": "$TOKEN", "max_tokens": "4096"}
    given = {
        "db": {"password": "hunter2"},
        "apiKeys": [RANDOM],
        "Authorization": f"Bearer {RANDOM}",
        "env": [{"name": "API_TOKEN", "value": RANDOM}],
    }
    assert memory.save("Settings", metadata=given | kept).metadata == kept | {
        "db": {"password": "[secret]"},
        "apiKeys": ["[secret]"],
        "Authorization": "Bearer [secret]",
        "env": [{"name": "API_TOKEN", "value": "[secret]"}],
    }


def test_a_servers_key_is_masked(memory, home):
    _, secret = keys.create(home, "ci", "shop")
    assert memory.save(f"Log in with {secret}").body == "Log in with [secret]"


def test_names_that_differ_only_in_a_secret_stay_apart(memory, agent):
    first = memory.save("First", key=TOKEN, tags=[TOKEN, OTHER], metadata={TOKEN: 1, OTHER: 2})
    second = memory.save("Second", key=OTHER)
    assert (len(memory.notes()), len(first.tags), len(first.metadata)) == (2, 2, 2)
    assert memory.save("Again", key=TOKEN).id == memory.save("Once more", key=first.key).id == first.id
    assert (
        records.find_exact(memory.space, OTHER).uid
        == items.find_keyed(memory.space, "project", OTHER).uid
        == second.uid
    )
    assert memory.open_thread(f"Rotate {TOKEN}").id != memory.open_thread(f"Rotate {OTHER}").id
    assert memory.claim(f"Revoke {TOKEN}").title != agent.claim(f"Revoke {OTHER}").title


def test_an_export_keeps_apart_keys_that_were_saved_in_clear(memory, repo):
    memory.keep_secrets()
    for key in (TOKEN, OTHER):
        memory.save("Text", key=key, kind="decision")
    memory.keep_secrets(False)
    memory.export("devmcp")
    lines = (repo / "ai-context/decisions.md").read_text().splitlines()
    assert len({line for line in lines if line.startswith("### [secret]")}) == 2


def test_a_cited_files_lines_keep_their_numbers():
    key = "\n".join(["-----BEGIN PRIVATE" + " KEY-----", RANDOM, RANDOM, "-----END PRIVATE" + " KEY-----"])
    assert Content.of(f"first\n{key}\nlast\n".encode()).shown == ["first", *["[secret]"] * 4, "last"]
