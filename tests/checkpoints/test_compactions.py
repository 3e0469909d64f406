from contextui.actions import hooks, sessions
from contextui.core.compactions import MOST_NOTES
from tests.support import save_all, titles


def test_it_is_the_systems_and_stays_small(memory):
    save_all(memory, (f"Note {number}" for number in range(200)))
    hooks.before_compaction(memory.space, "talk")
    (made,) = memory.checkpoints(all=True)
    assert (made.automatic, made.actor, made.note_count) == (True, "system", MOST_NOTES)
    assert memory.undo().summary == "undid: saved 200 notes"


def test_it_ages_no_thread_and_is_no_first_write(memory):
    memory.settings.set("threads.watch_saves", "1")
    memory.open_thread("Duplicates", watch=True)
    session = memory.start_session("work")
    hooks.after_compaction(memory.space, "talk", "Halfway")
    assert titles(memory.threads()) == ["Duplicates"]
    assert sessions.session_read_first(memory.space, session.uid) is None


def test_unfinished_work_is_carried_forward_once(memory):
    memory.create_checkpoint("by hand", remaining=["Rotate the keys", "Refunds", "Invoices"])
    memory.close_issue(memory.create_issue("Refunds").id)
    memory.create_issue("Invoices", status="in_progress")
    memory.open_thread("Rate limits?")
    for number in range(3):
        memory.save(f"Step {number}")
        hooks.before_compaction(memory.space, "talk")
    found = memory.resume()
    assert found.checkpoint.automatic
    assert [item.text for item in found.remaining] == ["Rotate the keys", "Invoices", "Rate limits?"]


def test_each_compaction_keeps_its_own_summary(memory):
    memory.save("Something")
    for summary in ("<analysis>Hmm.</analysis>\n<summary>First</summary>", "Second: postgres://u:hunter2@h/db"):
        hooks.before_compaction(memory.space, "talk")
        hooks.before_compaction(memory.space, "another talk")
        hooks.after_compaction(memory.space, "talk", summary)
        hooks.after_compaction(memory.space, "talk", summary)
    second, _, first = memory.checkpoints(all=True)
    assert first.summary == "First"
    assert second.summary.startswith("Second")
    assert "hunter2" not in second.summary


def test_all_but_the_newest_are_folded(memory):
    memory.create_checkpoint("by hand")
    for summary in ("One", "Two"):
        hooks.after_compaction(memory.space, "talk", summary)
    assert [one.summary for one in memory.checkpoints()] == ["Two", ""]
    memory.create_checkpoint("later")
    assert titles(memory.checkpoints()) == ["later", "by hand"]
    assert len(memory.checkpoints("by:system")) == 2
