import pytest

from contextui import Ambiguous, BadInput, NotFound
from contextui.actions import checkpoints, records
from contextui.actions.records import find, find_exact
from tests.support import Memory, checkpoint_named, on_branch, save_all


def test_id_key_checkpoint_name_and_title_are_tried_in_that_order_in_any_case(memory):
    by_id = memory.save("By id")
    name = by_id.id
    others = [
        memory.save("By key", key=name),
        memory.create_checkpoint(name),
        memory.create_issue(name),
    ]
    for expected in [by_id, *others]:
        assert find_exact(memory.space, name.upper()).uid == expected.uid
        memory.delete(expected.uid)


def test_a_notes_lead_is_its_title(memory):
    note = memory.save("# Retry policy\nFive tries.")
    assert find_exact(memory.space, "retry POLICY").uid == note.uid


def test_two_matches_are_listed(memory):
    same = [memory.create_issue("Login"), memory.open_thread("Login"), memory.save("Login")]
    with pytest.raises(Ambiguous) as error:
        find_exact(memory.space, "login")
    assert all(item.id in str(error.value) for item in same)
    assert memory.close_issue("login").uid == same[0].uid


def test_only_reading_takes_a_fragment(memory):
    note = memory.save("Back off", key="webhook-retry")
    assert find(memory.space, ["hook-re", "back"]) == [note, note]
    with pytest.raises(NotFound, match=f"Did you mean {note.id}"):
        memory.delete("hook-re")


def test_a_name_of_another_type_does_not_hide_a_fragment(memory):
    memory.save("A note", key="auth")
    checkpoint = memory.create_checkpoint("auth-done")
    assert checkpoint_named(memory, "auth") == checkpoint
    with pytest.raises(NotFound, match="names the note"):
        checkpoints.delete(memory.space, ["auth"])


def test_a_repeated_checkpoint_name_means_this_branchs_newest(memory):
    memory.create_checkpoint("daily")
    newest = memory.create_checkpoint("daily")
    on_branch(memory, "feature").create_checkpoint("daily")
    assert find_exact(memory.space, "daily").uid == newest.uid


def test_a_deleted_record_is_named_with_the_way_back(memory):
    notes = [memory.save("Gone"), memory.save("Here")]
    memory.delete(notes[0].id)
    with pytest.raises(NotFound, match=f"undelete {notes[0].id}"):
        memory.tag(notes, add=["seen"])
    assert memory.show(notes[0].id).deleted


def test_another_projects_record_can_be_read_by_id_but_not_changed(memory, store, tmp_path):
    (tmp_path / "other").mkdir()
    theirs = Memory(store, tmp_path / "other").save("Theirs", key="k")
    ours = memory.save("Ours")
    assert find(memory.space, [theirs.id]) == [theirs]
    for reference in (theirs.id, theirs.uid, "k"):
        with pytest.raises(NotFound):
            memory.delete([ours.id, reference])


@pytest.mark.parametrize("reference", ["", " ", "\udcff", "\0", '"', "%", "*"])
def test_an_odd_reference_matches_nothing(memory, reference):
    memory.save("A note", key="key")
    with pytest.raises((BadInput, NotFound)):
        memory.show(reference)


def test_showing_many_ids_takes_no_query_for_each(memory, monkeypatch):
    save_all(memory, (f"Entry {number}" for number in range(9_900)))
    memory.create_plan("Plan", "\n".join(f"- Step {number}" for number in range(100)))
    ids = [item.id for pair in zip(memory.notes()[:100], memory.issues(), strict=True) for item in pair]
    queries = []
    run = memory.store.run
    monkeypatch.setattr(memory.store, "run", lambda *arguments: queries.append(arguments) or run(*arguments))
    records.find(memory.space, ids[:2])
    for_two = len(queries)
    assert [item.id for item in records.find(memory.space, ids)] == ids
    assert len(queries) == 2 * for_two
