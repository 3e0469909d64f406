"""`contextui told`, and the same list in the Python API."""

import pytest

from contextui.actions import hooks, records
from tests.support import Memory, make_repository

NOTE = "Invoice PDFs are rendered by a worker, after checkout"
PROMPT = "Why are invoice PDFs rendered by a worker after checkout?"
ROOM = 10_000


def start(agent, name, context="nothing"):
    hooks.start_conversation(agent.space, name, context, ROOM, only_once=False)


def test_it_lists_each_telling_with_subagents_under_their_conversation(cli, memory, agent):
    memory.save("Never log card numbers", pinned=True)
    start(agent, "one")
    note = memory.save(NOTE)
    hooks.at_prompt(agent.space, "one", PROMPT, ROOM)
    hooks.start_subagent(agent.space, "one", "helper", keeps_briefing=False)

    (conversation,) = cli("told")["items"]
    (subagent,), (prompt, briefing) = conversation["subagents"], conversation["tellings"]
    assert [conversation[name] for name in ("id", "actor", "branch", "prompt")] == ["one", "agent", "main", PROMPT]
    assert (prompt["occasion"], prompt["cue"], briefing["occasion"]) == ("prompt", PROMPT, "briefing")
    assert prompt["records"] == [{"id": note.id, "record": "note", "title": NOTE, "state": None, "unhelpful": False}]
    assert subagent["id"] == "helper"
    assert conversation["tokens"] == prompt["tokens"] + briefing["tokens"] + subagent["tellings"][0]["tokens"]

    cli(f"tag {note.id} --add unhelpful")
    text = cli.text("told")
    assert PROMPT in text and f"{note.id}  (unhelpful) {NOTE}" in text and "Subagent" in text
    assert "card numbers" not in text and "card numbers" in cli.text("told --all")


def test_it_pages_by_conversation_with_the_last_active_first(cli, memory, agent):
    assert "No agent has been told" in cli.run("told").err
    memory.save(NOTE)
    for name in "abc":
        start(agent, name)
    hooks.start_subagent(agent.space, "a", "helper", keeps_briefing=False)
    assert cli.each("id", "told") == ["a", "c", "b"]
    assert cli.each("id", "told --limit 1 --offset 1") == ["c"] and cli("told --limit 1")["total"] == 3
    assert [one.id for one in memory.told(limit=2)] == ["a", "c"]


def test_another_project_has_its_own(memory, agent, tmp_path):
    memory.save(NOTE)
    start(agent, "one")
    other = Memory(memory.store, make_repository(tmp_path / "other"))
    other.save("Use Postgres")
    assert other.told() == []


def test_a_subagent_of_an_unknown_conversation_is_still_listed(memory, agent):
    memory.save(NOTE)
    hooks.start_subagent(agent.space, "one", "helper", keeps_briefing=False)
    (conversation,) = memory.told()
    assert (conversation.id, conversation.tellings, conversation.subagents[0].id) == ("one", [], "helper")


def test_what_came_before_a_compaction_is_no_longer_in_context(memory, agent):
    memory.save(NOTE)
    start(agent, "one")
    start(agent, "one", "compacted")
    assert [telling.in_context for telling in memory.told()[0].tellings] == [True, False]


CHANGES = {
    "tagged": (lambda memory: memory.tag("pdf", add=["slow"]), None),
    "rewritten": (lambda memory: memory.edit("pdf", body="They are rendered at night"), "edited"),
    "appended": (lambda memory: memory.edit("pdf", append="Or at night."), "edited"),
    "explained": (lambda memory: memory.edit("pdf", rationale="It is slow"), "edited"),
    "superseded": (lambda memory: memory.save("They are rendered at night", supersedes=["pdf"]), "superseded"),
    "deleted": (lambda memory: memory.delete("pdf"), "deleted"),
    "purged": (lambda memory: records.purge(memory.space, "pdf"), "purged"),
}


@pytest.mark.parametrize(("change", "state"), CHANGES.values(), ids=CHANGES)
def test_it_says_what_has_become_of_a_record(cli, memory, agent, change, state):
    memory.save("A draft", key="pdf")
    memory.edit("pdf", body=NOTE)
    hooks.at_prompt(agent.space, "one", PROMPT, ROOM)
    change(memory)
    assert cli("told")["items"][0]["tellings"][0]["records"][0]["state"] == state
    text = cli.text("told")
    assert (f"({state}" in text) == bool(state) and ("worker" in text) == (state != "purged")
