"""Conversations that are resumed, forked, compacted or given subagents, and telling one from another."""

import json
import os
import subprocess
import sys

import pytest

from contextui.core import actors
from tests.cli.shell import PROGRAM
from tests.hooks.calls import said, sent
from tests.mcp.clients import Wire, ids
from tests.support import TIMEOUT, git, titles


def write_transcript(path, *entries):
    path.write_text(
        "".join(f"{json.dumps(entry)}\n" for entry in entries) + '{"type": "compacted", "cut <state_snapshot>'
    )
    return str(path)


def automatic_checkpoints(memory):
    return [one.summary for one in memory.checkpoints() if one.automatic]


def test_a_resumed_conversation_gets_only_what_changed(person, codex, repo):
    kept, ended = (person.save(body, kind="decision") for body in ("Use Stripe", "Deploy on Tuesdays"))
    assert {kept.id, ended.id} <= set(ids(said("session-start", repo, source="startup")))
    codex.save("Amounts are in cents, since floats round", kind="decision")
    codex.claim("the schema")
    said("session-end", repo, reason="other")
    new = person.save("Refunds need a manager, to stop fraud", kind="decision")
    person.delete(ended.id)

    changes = said("session-start", repo, source="resume")
    assert set(ids(changes)) == {new.id, ended.id}
    assert "it lost 1 claim" in changes
    again = said("session-start", repo, source="resume")
    assert "Nothing has changed" in again
    assert "claim" not in again


@pytest.mark.parametrize("client", ["codex", "claude-code"])
def test_a_fork_knows_what_its_parent_was_told(person, codex, repo, tmp_path, client):
    person.save("Refund status comes from the payment gateway's webhooks", kind="decision")
    said("session-start", repo, client, source="startup")
    new = person.save("Deploy on Tuesdays, when support is staffed", kind="decision")
    if client == "codex":
        said("session-start", repo, client, source="startup", session_id="unrelated")
    path = write_transcript(tmp_path / "t", {"type": "session_meta", "payload": {"forked_from_id": "one"}})
    assert ids(said("session-start", repo, client, source="fork", session_id="two", transcript_path=path)) == [new.id]
    assert said("prompt", repo, client, prompt="refund status from the payment gateway", session_id="two") == ""


def test_a_subagent_gets_a_short_briefing_once_and_has_not_seen_its_parents(person, codex, repo):
    person.save("Never log card numbers", pinned=True)
    for number in range(40):
        person.save(f"Service {number} uses queue {number * 7}", kind="decision", rationale="It is durable. " * 9)
    whole = said("session-start", repo, source="startup")
    short = said("subagent-start", repo, agent_id="a")
    assert "Never log card numbers" in short
    assert len(short.encode()) <= 1800 < len(whole.encode())
    assert said("subagent-start", repo, agent_id="a") == ""
    assert said("subagent-start", repo, agent_id="b") == short


def test_codexs_summary_is_read_from_its_transcript(person, codex, repo, tmp_path):
    person.save("Something")
    entries = [{"type": "compacted", "payload": {"message": f"A preamble:\n{text}"}} for text in ("Old", "Half \ud800")]
    path = write_transcript(tmp_path / "t", *entries, {"type": "event_msg", "payload": {"type": "compacted"}})
    said("post-compact", repo, transcript_path=path)
    assert automatic_checkpoints(person) == ["Half ?"]
    assert "Half" not in said("session-start", repo, source="compact", transcript_path=path)


def test_gemini_is_briefed_in_full_when_it_resumes(person, codex, repo):
    person.save("Use Stripe", kind="decision")
    for source in ("startup", "resume"):
        assert "Use Stripe" in said("session-start", repo, "gemini", source=source)


def test_geminis_compaction_is_found_in_its_transcript_and_its_announcements_are_ignored(person, codex, repo, tmp_path):
    person.save("Never log card numbers", pinned=True)
    said("session-start", repo, "gemini", source="startup")
    said("pre-compact", repo, "gemini", trigger="auto")
    read = {"type": "user", "content": [{"functionResponse": "<state_snapshot>In a file</state_snapshot>"}]}
    path = write_transcript(tmp_path / "t", read)
    assert said("prompt", repo, "gemini", prompt="go on", transcript_path=path) == ""
    assert not automatic_checkpoints(person)

    snapshot = {"type": "user", "content": [{"text": "<scratchpad/>\n<state_snapshot>Halfway</state_snapshot>"}]}
    write_transcript(tmp_path / "t", snapshot, read)
    assert "Never log card numbers" in said("prompt", repo, "gemini", prompt="go on", transcript_path=path)
    assert said("prompt", repo, "gemini", prompt="go on", transcript_path=path) == ""
    assert automatic_checkpoints(person) == ["Halfway"]


@pytest.mark.parametrize("transcript", ["missing", "empty", ".", "bad\0name"])
def test_a_transcript_that_cannot_be_read_is_no_failure(person, repo, tmp_path, transcript):
    person.save("Something")
    (tmp_path / "empty").touch()
    assert said("prompt", repo, "gemini", prompt="go on", transcript_path=f"{tmp_path}/{transcript}") == ""


@pytest.mark.parametrize("client", ["codex", "opencode"])
def test_two_conversations_in_one_process_are_two_actors(person, codex, repo, client):
    issue = person.create_issue("Refunds")

    def claim(wire, conversation):
        arguments, meta = {"action": "claim", "ids": [issue.id]}, {"sessionId": conversation, "threadId": "subagent"}
        extra = {"_meta": meta} if client == "codex" else {"arguments": arguments | {"_conversation": conversation}}
        return not wire.ask("tools/call", **{"name": "work", "arguments": arguments} | extra).get("isError")

    with Wire(repo) as wire:
        wire.greet()
        assert [claim(wire, "one"), claim(wire, "two")] == [True, False]
        said("session-end", repo, client, session_id="two")
        assert [(one.title, one.claimed_by) for one in person.claims()] == [("Refunds", client)]
        said("session-end", repo, client, session_id="one")
        assert claim(wire, "two")


def test_a_command_in_codexs_sandbox_is_its_conversations(codex, repo, monkeypatch):
    monkeypatch.setattr(actors, "_ancestors_from_proc", list)
    monkeypatch.setattr(actors, "_ancestors_from_ps", list)
    assert actors.identify(repo).may_be_person
    monkeypatch.setenv("CODEX_THREAD_ID", "subagent")
    assert actors.identify(repo).name == "codex"
    monkeypatch.setenv("CODEX_SESSION_ID", "one")
    assert actors.identify(repo) == codex.actor


CLAUDE = """
import subprocess, sys
from tests.mcp.clients import Wire
repo, *moves = sys.argv[1:]
with Wire(repo) as wire:
    wire.greet()
    for number, move in enumerate(moves):
        subprocess.run([*{program}, "hook", "folder-changed"], input=move, text=True)
        wire.call("save", body=f"Note {{number}}")
"""


def test_the_server_follows_its_client_into_a_worktree_but_not_a_subagent(person, codex, repo, tmp_path, pytestconfig):
    person.save("Something")
    git(repo, "worktree", "add", "-b", "refunds", other := tmp_path / "other")
    (tmp_path / "claude.py").write_text(CLAUDE.format(program=list(map(str, PROGRAM))))
    moves = [sent(other), sent(repo, agent_id="a"), sent(repo)]
    environment = os.environ | {"PYTHONPATH": str(pytestconfig.rootpath)}
    subprocess.run([sys.executable, "claude.py", repo, *moves], env=environment, check=True, timeout=TIMEOUT)
    notes = person.notes("by:claude-code")
    assert dict(zip(titles(notes), (one.branch for one in notes), strict=True)) == {
        "Note 0": "refunds",
        "Note 1": "refunds",
        "Note 2": "main",
    }
