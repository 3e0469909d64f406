"""What the log calls each operation, and which operations count as new."""

import pytest

from contextui.actions import history, live
from contextui.errors import Conflict


def last(memory):
    return memory.log()[0].summary


def test_an_edit_of_one_field_is_named_by_what_it_did(memory):
    issue, note = memory.create_issue("Retry"), memory.save("Port is 80")
    for status, verb in [
        ("deferred", "deferred"),
        ("in_progress", "started"),
        ("closed", "closed"),
        ("open", "reopened"),
    ]:
        memory.edit(issue.uid, status=status)
        assert last(memory) == f"{verb} issue “Retry”"
    memory.edit(issue.uid, deferred_until="2w")
    assert last(memory) == "deferred issue “Retry”"
    memory.edit(issue.uid, status="open", title="Retry later")
    assert last(memory) == "edited issue “Retry later”"
    memory.edit(note.uid, pinned=True)
    assert memory.undo().summary == "undid: pinned note “Port is 80”"


def test_a_replacement_names_the_old_and_the_new(memory):
    old = memory.save("Five tries")
    new = memory.save("Three tries", supersedes=[old.uid])
    assert last(memory) == "replaced note “Five tries” with “Three tries”"
    memory.save("Two tries", supersedes=[new.uid, memory.save("Four tries").uid])
    assert last(memory) == "replaced 2 notes with “Two tries”"


def test_operations_can_be_seen_one_at_a_time_and_in_any_order(memory, agent):
    for body in "ABC":
        agent.save(body)
    newest, middle, oldest = memory.log()
    for seen, still_new in [(middle, [newest, oldest]), (oldest, [newest]), (newest, [])]:
        history.mark_each_seen(memory.space, [seen.uid])
        assert [one.uid for one in memory.log() if one.new] == [one.uid for one in still_new]
        assert live.overview(memory.space).unseen.total() == len(still_new)
    agent.save("D")
    assert [one.new for one in memory.log()] == [True, False, False, False]


def test_several_operations_are_undone_together_or_not_at_all(memory):
    for body in "ABC":
        memory.save(body)
    third, second, first = memory.log()
    memory.undo(first.id)
    with pytest.raises(Conflict):
        history.undo_all(memory.space, [third, first])
    assert len(memory.notes()) == 2
    history.undo_all(memory.space, [third, second])
    assert not memory.notes()
