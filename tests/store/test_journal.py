import pytest

from contextui.core import edits, notes
from contextui.errors import BadInput
from contextui.store import handles, merge, records, replay, validation
from contextui.store.merge import Entry
from tests.support import save


def test_an_operation_says_who_wrote_where_and_what_it_replaced(space):
    note = save(space, "First")
    created = space.last_operation
    edits.edit(space, note.id, {"priority": "high"})
    row = space.store.run('SELECT actor, branch, "commit", verb, sequence FROM operation ORDER BY n DESC')[0]
    assert row == ("developer", "main", space.location.commit, "edit", 3)
    entry = replay.histories(space.store, [note.uid])[note.uid][-1]
    assert (entry.replaces, set(entry.fields)) == (created, {"priority", "updated_at"})


def test_the_logical_clock_goes_on_when_the_wall_clock_goes_back(space, clock):
    save(space, "Earlier", key="k")
    clock.moment -= 10**10
    note = save(space, "Later", key="k")
    replay.rebuild(space.store)
    assert records.get(space.store, note.uid).get("body") == "Later"


def test_an_action_that_changes_nothing_is_not_journaled(space):
    note = save(space, "Tagged", tags=["a"])
    edits.tag(space, [note.id], add=["A"])
    assert len(replay.histories(space.store, [note.uid])[note.uid]) == 1


def test_an_interrupted_action_leaves_nothing(space):
    with pytest.raises(KeyboardInterrupt), space.action("save"):
        save(space, "Half done")
        raise KeyboardInterrupt
    assert space.store.value("SELECT (SELECT count(*) FROM operation) + (SELECT count(*) FROM record)") == 0
    assert save(space, "Next").uid == notes.listing(space)[0].uid


@pytest.mark.parametrize("field", sorted(validation.NEVER_REMOVED))
def test_a_change_that_other_stores_would_refuse_is_never_journaled(space, field):
    note = save(space, "Whole")
    with pytest.raises(BadInput, match=field), space.action("edit") as action:
        action.update(note.uid, {field: None})
    assert len(replay.histories(space.store, [note.uid])[note.uid]) == 1


def test_unknown_fields_survive_edits_and_replay(space):
    note = save(space, "From a newer version")
    with space.action("future.verb") as action:
        action.update(note.uid, {"mood": {"calm": True}, "sees:other": 3})
    edits.edit(space, note.id, {"body": "Edited"})
    replay.rebuild(space.store)
    state = records.get(space.store, note.uid)
    assert (state.get("mood"), state.members("sees")) == ({"calm": True}, {"other": 3})


def test_a_version_ignores_changes_that_arrived_later_with_earlier_clocks():
    history = [Entry("a", "", {"body": "A"}), Entry("late", "a", {"key": "k"}), Entry("b", "a", {"body": "B"})]
    assert merge.fields_at(history, "b") == {"body": "B"}


def test_a_handle_that_is_taken_is_not_given_again(space):
    note = save(space, "Has a handle")
    assert len(note.id) == 6
    assert handles.new_handle(space.store, note.uid) != note.id
