import pytest

from contextui import BadInput
from contextui.store import merge, records, replay, validation
from contextui.store.merge import Entry


def test_an_operation_says_who_wrote_where_and_what_it_replaced(memory):
    note = memory.save("First")
    created = memory.log()[0].uid
    memory.edit(note.id, priority="high")
    row = memory.store.run('SELECT actor, branch, "commit", verb, sequence FROM operation ORDER BY n DESC')[0]
    assert row == ("developer", "main", memory.location.commit, "edit", 3)
    entry = replay.histories(memory.store, [note.uid])[note.uid][-1]
    assert (entry.replaces, set(entry.fields)) == (created, {"priority", "updated_at"})


def test_the_logical_clock_goes_on_when_the_wall_clock_goes_back(memory, clock):
    memory.save("Earlier", key="k")
    clock.moment -= 10**10
    note = memory.save("Later", key="k")
    replay.rebuild(memory.store)
    assert records.get(memory.store, note.uid).body == "Later"


def test_an_action_that_changes_nothing_is_not_journaled(memory):
    note = memory.save("Tagged", tags=["a"])
    memory.tag(note.id, add=["A"])
    assert len(replay.histories(memory.store, [note.uid])[note.uid]) == 1


def test_an_interrupted_action_leaves_nothing(memory):
    with pytest.raises(KeyboardInterrupt), memory.action("save"):
        memory.save("Half done")
        raise KeyboardInterrupt
    assert memory.store.value("SELECT (SELECT count(*) FROM operation) + (SELECT count(*) FROM record)") == 0
    assert memory.save("Next").uid == memory.notes()[0].uid


@pytest.mark.parametrize("field", sorted(validation.NEVER_REMOVED))
def test_a_change_that_other_stores_would_refuse_is_never_journaled(memory, field):
    note = memory.save("Whole")
    with pytest.raises(BadInput, match=field), memory.action("edit") as action:
        action.update(note.uid, {field: None})
    assert len(replay.histories(memory.store, [note.uid])[note.uid]) == 1


def test_unknown_fields_survive_edits_and_replay(memory):
    note = memory.save("From a newer version")
    with memory.action("future.verb") as action:
        action.update(note.uid, {"mood": {"calm": True}, "sees:other": 3})
    memory.edit(note.id, body="Edited")
    replay.rebuild(memory.store)
    state = records.get(memory.store, note.uid)
    assert (state.fields["mood"], state.members("sees")) == ({"calm": True}, {"other": 3})


def test_a_version_ignores_changes_that_arrived_later_with_earlier_clocks():
    history = [Entry("a", "", {"body": "A"}), Entry("late", "a", {"key": "k"}), Entry("b", "a", {"body": "B"})]
    assert merge.fields_at(history, "b") == {"body": "B"}


def test_a_handle_that_is_taken_is_not_given_again(memory):
    note = memory.save("Has a handle")
    assert len(note.id) == 6
    assert records.new_handle(memory.store, note.uid) != note.id
