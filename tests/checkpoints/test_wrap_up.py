import json
import subprocess

import pytest

from contextui import BadInput, to_json
from contextui.actions import checkpoints
from contextui.actions.status import COMPACT_AFTER
from contextui.core.actors import Actor
from contextui.setup import project_facts
from tests.support import Memory, reread, save_all, titles


def test_wrap_up_covers_the_session_and_is_one_undo_step(memory):
    before = memory.save("Before the session")
    session = memory.start_session("Card payments")
    inside = memory.save("Use Stripe", kind="decision")
    length = len(memory.log())

    done = memory.wrap_up("The form works", remaining=["Refunds"])

    assert (done.note.kind, done.note.tags, reread(memory, inside).tags) == ("progress", [done.tag], ["card-payments"])
    assert reread(memory, before).tags == []
    assert (done.checkpoint.name, done.checkpoint.summary) == ("Card payments", "The form works")
    assert titles(checkpoints.held_notes(memory.space, done.checkpoint.id)) == ["The form works", "Use Stripe"]
    assert (done.session.status, memory.space.session()) == ("paused", None)
    assert f"[{done.checkpoint.id}]" in done.text
    assert "- Refunds" in done.text
    assert json.loads(json.dumps(to_json(done)))["checkpoint"]["remaining"] == ["Refunds"]
    assert len(memory.log()) == length + 1
    assert memory.log(limit=1)[0].summary.startswith("wrapped up 2 notes, checkpoint")

    memory.undo()
    assert (reread(memory, inside).tags, memory.space.session().uid) == ([], session.uid)
    assert (len(memory.checkpoints(all=True)), len(memory.notes())) == (0, 2)


def test_without_a_session_it_covers_the_callers_notes_since_their_checkpoint(memory, agent):
    namesake = Memory(memory.store, memory.directory, actor=Actor("developer", "another instance"))
    memory.save("Old")
    memory.create_checkpoint("earlier")
    memory.save("Mine", kind="decision")
    memory.tag(agent.save("Theirs").id, add=["seen"])
    namesake.save("A namesake's")
    agent.create_checkpoint("not mine")
    issue = memory.create_issue("Card form")
    memory.close_issue(issue.id)

    done = memory.wrap_up()

    account = f"Wrapped up: saved 1 note, with 1 decision; closed {issue.id}."
    assert titles(checkpoints.held_notes(memory.space, done.checkpoint.id)) == [account, "Mine"]
    assert memory.wrap_up("Nothing more").checkpoint.note_count == 1


def test_the_summary_is_the_callers_own_words_whole(memory):
    memory.save("Half of the form is done", kind="progress")
    assert memory.wrap_up().checkpoint.summary == "Half of the form is done"
    assert memory.wrap_up("Done.\n\nBut untested.").checkpoint.summary == "Done.\n\nBut untested."


def test_bad_input_changes_nothing(memory):
    memory.start_session("work")
    with pytest.raises(BadInput, match="remaining item"):
        memory.wrap_up("Done", remaining=["x" * 501])
    assert (len(memory.notes()), memory.space.session().title) == (0, "work")


def test_handoff_frees_the_work_and_tells_the_next_agent(memory, agent, repo):
    issue = agent.create_issue("Webhook handler")
    agent.claim(issue.id)
    memory.claim("the release")
    choice = agent.save("Use webhooks", kind="decision", rationale="They are instant", what_failed="Polling hits 429")
    (repo / "handler.py").write_text("")

    done = agent.handoff("Signatures are verified")

    assert reread(agent, choice).tags == ["handoff"]
    for part in (f"[{issue.id}] Webhook handler", f"[{choice.id}]", "They are instant", "hits 429", "handler.py"):
        assert part in done.text
    assert titles(memory.claims()) == ["the release"]
    assert memory.claim(issue.id).mine


def test_compact_keeps_session_claims_and_remaining_work(memory):
    memory.start_session("work")
    rule = memory.save("Never log card numbers", pinned=True)
    memory.create_checkpoint("earlier", remaining=["Rotate the keys"])
    thread = memory.open_thread("Rate limits?")
    memory.claim("the schema")

    done = memory.compact()

    assert [item.text for item in done.remaining] == ["Rotate the keys", "Rate limits?"]
    for part in (f"[{rule.id}]", f"[{thread.id}]", "the schema", f"resume {done.checkpoint.id}"):
        assert part in done.text
    assert memory.space.session()


@pytest.mark.parametrize("workflow", [Memory.wrap_up, Memory.handoff, Memory.compact])
def test_text_is_bounded_and_git_never_runs_under_the_lock(memory, workflow, monkeypatch):
    long = "word " * 400
    values = {"kind": "decision", "priority": "high", "rationale": long, "what_failed": long}
    save_all(memory, ({"body": f"{n} {long}", **values} for n in range(100)))
    locked = []
    start = subprocess.Popen.__init__

    def watched(*arguments, **options):
        locked.append(memory.store._connection().in_transaction)
        start(*arguments, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", watched)
    assert len(workflow(memory, long * 50).text) < 10_000
    assert set(locked) == {False}


def test_status_counts_and_says_when_compacting_is_due(memory, clock):
    assert memory.status().project is None
    assert not memory.project
    first = memory.save("Use SQLite", kind="decision")
    memory.save("Scribble", kind="scratch")
    clock.advance("2d")
    memory.save("New", supersedes=[memory.save("Old").id])
    found = memory.status()
    assert (found.notes.live, found.notes.expired, found.notes.superseded) == (2, 1, 1)
    assert (found.notes.by_kind, found.notes.oldest_at) == ({"decision": 1, "note": 1}, first.created_at)
    assert not found.compact_due

    for number in range(COMPACT_AFTER):
        memory.save(f"Fact {number}")
    assert "Compacting is due" in memory.status().text
    memory.compact()
    assert not memory.status().compact_due


def test_status_shows_who_read_before_writing(memory, agent):
    memory.start_session("hasty")
    assert memory.status().session_read_first is None
    memory.save("Unread")
    agent.start_session("careful")
    agent.brief()
    agent.save("Read")
    assert (memory.status().session_read_first, agent.status().session_read_first) == (False, True)
    assert "1 of 2 sessions" in memory.status().text


def test_unfinished_items_are_carried_until_they_are_left_out_by_name(memory, agent):
    agent.handoff(remaining=["Refunds", "Invoices", "Taxes"])
    memory.close_issue(memory.create_issue("Taxes").id)
    carrying = memory.wrap_up()
    assert (carrying.checkpoint.remaining, carrying.dropped) == (["Refunds", "Invoices"], [])
    fewer = memory.wrap_up(remaining=["refunds"])
    assert f"open in checkpoint [{carrying.checkpoint.id}]\n- Invoices" in fewer.text
    ended = memory.wrap_up(remaining=["None"])
    assert (ended.dropped, ended.remaining, memory.wrap_up().remaining) == (["refunds"], [], [])


@pytest.mark.parametrize("text", ["- one\n- two more", "1. one\r\n2. [ ] two\r\n   more\r\n", "one\n\ntwo more"])
def test_several_lines_of_remaining_work_are_several_items(memory, text):
    assert memory.wrap_up(remaining=[text]).checkpoint.remaining == ["one", "two more"]


def test_a_key_in_remaining_work_is_masked_before_its_lines_are_parted(memory):
    key = f"-----BEGIN PRIVATE KEY-----\n{'MIIEvQIBADANBgkq' * 4}\n-----END PRIVATE KEY-----"
    assert "MIIE" not in memory.wrap_up(remaining=[f"Rotate\n{key}"]).text


def test_the_facts_from_manifests_are_nobodys_work(memory, repo):
    (repo / "Makefile").write_text("test:\n")
    project_facts.save_facts(memory.space, project_facts.propose_facts(memory.space))
    memory.wrap_up()
    assert [note.tags for note in memory.notes("kind:command")] == [["manifest"]]


def test_the_briefing_gives_remaining_issues_by_title(memory):
    issue = memory.create_issue("Refunds")
    memory.wrap_up(remaining=["Refunds"])
    assert f"Still open: Refunds [{issue.id}]" in memory.brief().text


def test_notes_are_tagged_only_if_the_work_has_a_name(memory):
    first = memory.save("Use JWT")
    done = memory.wrap_up()
    assert (done.tag, done.checkpoint.name, done.note.tags, reread(memory, first).tags) == ("", "wrap-up", [], [])
    assert "tagged" not in done.text
    second = memory.save("Rotate the keys")
    assert memory.wrap_up(name="Auth work").tag == "auth-work" and reread(memory, second).tags == ["auth-work"]
