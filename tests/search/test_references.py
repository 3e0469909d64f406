import pytest

from contextui.core import checkpoints, deletion, issues, notes, plans, references, threads
from contextui.core.references import resolve, resolve_all, show
from contextui.core.workspace import Workspace
from contextui.errors import Ambiguous, BadInput, NotFound
from tests.support import save, save_all, switch_branch


def test_id_key_checkpoint_name_and_title_are_tried_in_that_order_in_any_case(space):
    by_id = save(space, "By id")
    name = by_id.id
    others = [
        save(space, "By key", key=name),
        checkpoints.create_checkpoint(space, name),
        issues.create_issue(space, name),
    ]
    for expected in [by_id, *others]:
        assert resolve(space, name.upper()).uid == expected.uid
        deletion.delete(space, [expected.uid])


def test_a_notes_lead_is_its_title(space):
    note = save(space, "# Retry policy\nFive tries.")
    assert resolve(space, "retry POLICY").uid == note.uid


def test_two_matches_are_listed(space):
    same = [issues.create_issue(space, "Login"), threads.open_thread(space, "Login"), save(space, "Login")]
    with pytest.raises(Ambiguous) as error:
        resolve(space, "login")
    assert all(item.id in str(error.value) for item in same)
    assert resolve(space, "login", "issue").uid == same[0].uid


def test_only_reading_takes_a_fragment(space):
    note = save(space, "Back off", key="webhook-retry")
    assert show(space, ["hook-re", "back"]) == [note, note]
    with pytest.raises(NotFound, match=f"Did you mean {note.id}"):
        deletion.delete(space, ["hook-re"])


def test_a_name_of_another_sort_does_not_hide_a_fragment(space):
    save(space, "A note", key="auth")
    checkpoint = checkpoints.create_checkpoint(space, "auth-done")
    assert checkpoints.show(space, "auth") == checkpoint
    with pytest.raises(NotFound, match="names the note"):
        resolve(space, "auth", "checkpoint")


def test_a_repeated_checkpoint_name_means_this_branchs_newest(space):
    checkpoints.create_checkpoint(space, "daily")
    newest = checkpoints.create_checkpoint(space, "daily")
    checkpoints.create_checkpoint(switch_branch(space, "feature"), "daily")
    assert resolve(space, "daily").uid == newest.uid


def test_a_deleted_record_is_named_with_the_way_back(space):
    notes = [save(space, "Gone"), save(space, "Here")]
    deletion.delete(space, [notes[0].id])
    with pytest.raises(NotFound, match=f"undelete {notes[0].id}"):
        resolve_all(space, [note.id for note in notes])
    assert show(space, [notes[0].id])[0].deleted


def test_another_projects_record_can_be_read_by_id_but_not_changed(space, store, tmp_path):
    (tmp_path / "other").mkdir()
    theirs = save(Workspace(store, tmp_path / "other"), "Theirs", key="k")
    ours = save(space, "Ours")
    assert show(space, [theirs.id]) == [theirs]
    for reference in (theirs.id, theirs.uid, "k"):
        with pytest.raises(NotFound):
            deletion.delete(space, [ours.id, reference])


@pytest.mark.parametrize("reference", ["", " ", "\udcff", "\0", '"', "%", "*"])
def test_an_odd_reference_matches_nothing(space, reference):
    save(space, "A note", key="key")
    with pytest.raises((BadInput, NotFound)):
        show(space, [reference])


def test_showing_many_ids_takes_no_query_for_each(space, monkeypatch):
    save_all(space, (f"Entry {number}" for number in range(9_900)))
    plans.create_plan(space, "Plan", "\n".join(f"- Step {number}" for number in range(100)))
    ids = [item.id for pair in zip(notes.listing(space)[:100], issues.listing(space), strict=True) for item in pair]
    queries = []
    run = space.store.run
    monkeypatch.setattr(space.store, "run", lambda *arguments: queries.append(arguments) or run(*arguments))
    references.show(space, ids[:2])
    for_two = len(queries)
    assert [item.id for item in references.show(space, ids)] == ids
    assert len(queries) == 2 * for_two
