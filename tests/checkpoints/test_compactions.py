from contextui.core import checkpoint_resume, checkpoints, compactions, issues, notes, sessions, threads, undo, usage
from tests.support import save, titles


def test_it_is_the_systems_and_stays_small(space):
    notes.save_drafts(space, [notes.draft(space, {"body": f"Note {number}"}) for number in range(200)])
    compactions.checkpoint(space, "talk")
    (made,) = checkpoints.listing(space)
    assert (made.automatic, made.actor, made.note_count) == (True, "system", compactions.MOST_NOTES)
    assert undo.undo(space).summary == "undid: saved 200 notes"


def test_it_ages_no_thread_and_is_no_first_write(space):
    space.settings.set("threads.watch_saves", "1")
    threads.open_thread(space, "Duplicates", watch=True)
    session = sessions.start(space, "work")
    compactions.keep_summary(space, "talk", "Halfway")
    assert titles(threads.listing(space.fresh())) == ["Duplicates"]
    assert usage.session_read_first(space, session.uid) is None


def test_unfinished_work_is_carried_forward_once(space):
    checkpoints.create_checkpoint(space, "by hand", remaining=["Rotate the keys", "Refunds", "Invoices"])
    issues.set_status(space, [issues.create_issue(space, "Refunds").id], "closed")
    issues.create_issue(space, "Invoices", status="in_progress")
    threads.open_thread(space, "Rate limits?")
    for number in range(3):
        save(space, f"Step {number}")
        compactions.checkpoint(space, "talk")
    found = checkpoint_resume.resume(space)
    assert found.checkpoint.automatic
    assert [item.text for item in found.remaining] == ["Rotate the keys", "Invoices", "Rate limits?"]


def test_each_compaction_keeps_its_own_summary(space):
    save(space, "Something")
    for summary in ("<analysis>Hmm.</analysis>\n<summary>First</summary>", "Second: postgres://u:hunter2@h/db"):
        compactions.checkpoint(space, "talk")
        compactions.checkpoint(space, "another talk")
        compactions.keep_summary(space, "talk", summary)
        compactions.keep_summary(space, "talk", summary)
    second, _, first = checkpoints.listing(space)
    assert first.summary == "First"
    assert second.summary.startswith("Second")
    assert "hunter2" not in second.summary


def test_all_but_the_newest_are_folded(space):
    checkpoints.create_checkpoint(space, "by hand")
    for summary in ("One", "Two"):
        compactions.keep_summary(space, "talk", summary)
    assert [one.summary for one in checkpoints.listing(space, folded=True)] == ["Two", ""]
    checkpoints.create_checkpoint(space, "later")
    assert titles(checkpoints.listing(space, folded=True)) == ["later", "by hand"]
    assert len(checkpoints.listing(space, "by:system", folded=True)) == 2
