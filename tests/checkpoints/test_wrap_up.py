import json
import subprocess

import pytest

from contextui.actions.status import COMPACT_AFTER, status
from contextui.actions.wrap_up import compact, handoff, wrap_up
from contextui.core import checkpoints, claims, edits, history, issues, notes, sessions, threads, undo, usage
from contextui.core.actors import Actor
from contextui.errors import BadInput
from contextui.model.items import to_json
from contextui.recall.briefing import brief
from contextui.setup import first_facts
from tests.support import reread, save, titles


def test_wrap_up_covers_the_session_and_is_one_undo_step(space):
    before = save(space, "Before the session")
    session = sessions.start(space, "Card payments")
    inside = save(space, "Use Stripe", kind="decision")
    length = history.log_length(space)

    done = wrap_up(space, "The form works", remaining=["Refunds"])

    assert (done.note.kind, done.note.tags, reread(space, inside).tags) == ("progress", [done.tag], ["card-payments"])
    assert reread(space, before).tags == []
    assert (done.checkpoint.name, done.checkpoint.summary) == ("Card payments", "The form works")
    assert titles(checkpoints.held_notes(space, done.checkpoint.id)) == ["The form works", "Use Stripe"]
    assert (done.session.status, space.session()) == ("paused", None)
    assert f"[{done.checkpoint.id}]" in done.text
    assert "- Refunds" in done.text
    assert json.loads(json.dumps(to_json(done)))["checkpoint"]["remaining"] == ["Refunds"]
    assert history.log_length(space) == length + 1
    assert history.log(space, 1)[0].summary.startswith("wrapped up 2 notes, checkpoint")

    undo.undo(space)
    assert (reread(space, inside).tags, space.session().uid) == ([], session.uid)
    assert (len(checkpoints.listing(space)), len(notes.listing(space))) == (0, 2)


def test_without_a_session_it_covers_the_callers_notes_since_their_checkpoint(space, agent):
    namesake = space.fresh()
    namesake.actor = Actor("developer", "another instance")
    save(space, "Old")
    checkpoints.create_checkpoint(space, "earlier")
    save(space, "Mine", kind="decision")
    edits.tag(space, [save(agent, "Theirs").id], add=["seen"])
    save(namesake, "A namesake's")
    checkpoints.create_checkpoint(agent, "not mine")
    issue = issues.create_issue(space, "Card form")
    issues.set_status(space, [issue.id], "closed")

    done = wrap_up(space)

    account = f"Wrapped up: saved 1 note, with 1 decision; closed {issue.id}."
    assert titles(checkpoints.held_notes(space, done.checkpoint.id)) == [account, "Mine"]
    assert wrap_up(space, "Nothing more").checkpoint.note_count == 1


def test_the_summary_is_the_callers_own_words_whole(space):
    save(space, "Half of the form is done", kind="progress")
    assert wrap_up(space).checkpoint.summary == "Half of the form is done"
    assert wrap_up(space, "Done.\n\nBut untested.").checkpoint.summary == "Done.\n\nBut untested."


def test_bad_input_changes_nothing(space):
    sessions.start(space, "work")
    with pytest.raises(BadInput, match="remaining item"):
        wrap_up(space, "Done", remaining=["x" * 501])
    assert (len(notes.listing(space)), space.session().get("title")) == (0, "work")


def test_handoff_frees_the_work_and_tells_the_next_agent(space, agent, repo):
    issue = issues.create_issue(agent, "Webhook handler")
    claims.claim(agent, issue.id)
    claims.claim(space, "the release")
    choice = save(agent, "Use webhooks", kind="decision", rationale="They are instant", what_failed="Polling hits 429")
    (repo / "handler.py").write_text("")

    done = handoff(agent, "Signatures are verified")

    assert reread(agent, choice).tags == ["handoff"]
    for part in (f"[{issue.id}] Webhook handler", f"[{choice.id}]", "They are instant", "hits 429", "handler.py"):
        assert part in done.text
    assert titles(claims.listing(space)) == ["the release"]
    assert claims.claim(space, issue.id).mine


def test_compact_keeps_session_claims_and_remaining_work(space):
    sessions.start(space, "work")
    rule = save(space, "Never log card numbers", pinned=True)
    checkpoints.create_checkpoint(space, "earlier", remaining=["Rotate the keys"])
    thread = threads.open_thread(space, "Rate limits?")
    claims.claim(space, "the schema")

    done = compact(space)

    assert [item.text for item in done.remaining] == ["Rotate the keys", "Rate limits?"]
    for part in (f"[{rule.id}]", f"[{thread.id}]", "the schema", f"resume {done.checkpoint.id}"):
        assert part in done.text
    assert space.session()


@pytest.mark.parametrize("workflow", [wrap_up, handoff, compact])
def test_text_is_bounded_and_git_never_runs_under_the_lock(space, workflow, monkeypatch):
    long = "word " * 400
    values = {"kind": "decision", "priority": "high", "rationale": long, "what_failed": long}
    notes.save_drafts(space, [notes.draft(space, {"body": f"{n} {long}", **values}) for n in range(100)])
    locked = []
    start = subprocess.Popen.__init__

    def watched(*arguments, **options):
        locked.append(space.store._connection().in_transaction)
        start(*arguments, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", watched)
    assert len(workflow(space.fresh(), long * 50).text) < 10_000
    assert set(locked) == {False}


def test_status_counts_and_says_when_compacting_is_due(space, clock):
    assert status(space).project is None
    assert not space.project
    first = save(space, "Use SQLite", kind="decision")
    save(space, "Scribble", kind="scratch")
    clock.advance("2d")
    save(space, "New", supersedes=[save(space, "Old").id])
    found = status(space)
    assert (found.notes.live, found.notes.expired, found.notes.superseded) == (2, 1, 1)
    assert (found.notes.by_kind, found.notes.oldest_at) == ({"decision": 1, "note": 1}, first.created_at)
    assert not found.compact_due

    for number in range(COMPACT_AFTER):
        save(space, f"Fact {number}")
    assert "Compacting is due" in status(space).text
    compact(space)
    assert not status(space).compact_due


def test_status_shows_who_read_before_writing(space, agent):
    sessions.start(space, "hasty")
    assert status(space).session_read_first is None
    save(space, "Unread")
    sessions.start(agent, "careful")
    usage.record_read(agent)
    save(agent, "Read")
    assert (status(space).session_read_first, status(agent).session_read_first) == (False, True)
    assert "1 of 2 sessions" in status(space).text


def test_unfinished_items_are_carried_until_they_are_left_out_by_name(space, agent):
    handoff(agent, remaining=["Refunds", "Invoices", "Taxes"])
    issues.set_status(space, [issues.create_issue(space, "Taxes").id], "closed")
    carrying = wrap_up(space)
    assert (carrying.checkpoint.remaining, carrying.dropped) == (["Refunds", "Invoices"], [])
    fewer = wrap_up(space, remaining=["refunds"])
    assert f"open in checkpoint [{carrying.checkpoint.id}]\n- Invoices" in fewer.text
    ended = wrap_up(space, remaining=["None"])
    assert (ended.dropped, ended.remaining, wrap_up(space).remaining) == (["refunds"], [], [])


@pytest.mark.parametrize("text", ["- one\n- two more", "1. one\r\n2. [ ] two\r\n   more\r\n", "one\n\ntwo more"])
def test_several_lines_of_remaining_work_are_several_items(space, text):
    assert wrap_up(space, remaining=[text]).checkpoint.remaining == ["one", "two more"]


def test_a_key_in_remaining_work_is_masked_before_its_lines_are_parted(space):
    key = f"-----BEGIN PRIVATE KEY-----\n{'MIIEvQIBADANBgkq' * 4}\n-----END PRIVATE KEY-----"
    assert "MIIE" not in wrap_up(space, remaining=[f"Rotate\n{key}"]).text


def test_the_facts_from_manifests_are_nobodys_work(space, repo):
    (repo / "Makefile").write_text("test:\n")
    first_facts.save(space, first_facts.propose(space))
    wrap_up(space)
    assert [note.tags for note in notes.listing(space, "kind:command")] == [["manifest"]]


def test_the_briefing_gives_remaining_issues_by_title(space):
    issue = issues.create_issue(space, "Refunds")
    wrap_up(space, remaining=["Refunds"])
    assert f"Still open: Refunds [{issue.id}]" in brief(space).text
