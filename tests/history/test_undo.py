import pytest

from contextui.core import checkpoint_split, checkpoints, claims, deletion, edits, history, issues, notes, sessions
from contextui.core.undo import redo, undo
from contextui.core.workspace import Workspace
from contextui.errors import Conflict, NotFound
from tests.support import reread, save, titles, told


def listed(space):
    return "".join(sorted(titles(notes.listing(space))))


def test_undo_and_redo_walk_a_stack(space):
    for body in "ABC":
        save(space, body)
    seen = []
    for step in (undo, undo, redo, undo, undo, redo, redo, redo):
        step(space)
        seen.append(listed(space))
    assert seen == ["AB", "A", "AB", "A", "", "A", "AB", "ABC"]
    with pytest.raises(NotFound, match="nothing to redo"):
        redo(space)


def test_a_new_action_ends_redo_and_undo_passes_over_what_was_undone(space):
    save(space, "A")
    save(space, "B")
    undo(space)
    save(space, "C")
    with pytest.raises(NotFound, match="nothing to redo"):
        redo(space)
    undo(space)
    undo(space)
    assert listed(space) == ""
    with pytest.raises(NotFound, match="nothing to undo"):
        undo(space)


def test_bare_undo_is_the_callers_own_in_this_project(space, agent, store, tmp_path):
    (tmp_path / "other").mkdir()
    other = Workspace(store, tmp_path / "other")
    save(space, "A")
    save(agent, "B")
    save(other, "C")
    assert undo(space).summary == "undid: saved note “A”"
    assert (listed(space), listed(other)) == ("B", "C")


def test_anyones_operation_can_be_undone_by_id_once(space, agent):
    save(agent, "A")
    (operation,) = history.log(space)
    undone = undo(space, operation.id)
    with pytest.raises(Conflict, match="developer has undone"):
        undo(agent, operation.id)
    assert undo(agent, undone.id).verb == "redo"
    assert listed(space) == "A"
    undo(space, operation.id)
    assert listed(space) == ""


def test_a_later_change_to_the_field_refuses_and_names_its_writer(space, agent):
    note = save(space, "A", key="k")
    save(space, "B", key="k")
    save(agent, "C", key="k")
    with pytest.raises(Conflict, match=f"agent changed the body of {note.id}.*Undo {agent.last_operation[:8]} first"):
        undo(space)
    undo(agent)
    undo(space)
    assert listed(space) == "A"


def test_a_later_change_to_another_field_stays(space, agent):
    note = save(space, "A")
    edits.tag(space, [note.id], add=["mine"])
    edits.tag(agent, [note.id], add=["theirs"])
    undo(space)
    assert reread(space, note).tags == ["theirs"]
    with pytest.raises(Conflict, match="agent changed the tags"):
        undo(space)


def test_a_bulk_action_is_undone_whole_or_not_at_all(space, agent):
    both = [save(space, body).id for body in "AB"]
    edits.edit_all(space, both, {"priority": "high"})
    edits.edit(agent, "B", {"priority": "low"})
    with pytest.raises(Conflict):
        undo(space)
    assert titles(notes.listing(space, "priority:high")) == ["A"]


@pytest.mark.parametrize(
    ("make", "build_on"),
    [
        (issues.create_issue, lambda agent, id: issues.create_issue(agent, "Child", parent=id)),
        (issues.create_issue, lambda agent, id: issues.create_issue(agent, "Waits", blocked_by=[id])),
        (issues.create_issue, claims.claim),
        (save, lambda agent, id: save(agent, "Effect", caused_by=id)),
        (save, lambda agent, id: notes.supersede(agent, save(agent, "Old").id, id)),
        (sessions.start, sessions.switch),
    ],
)
def test_what_another_has_built_on_cannot_be_unmade(space, agent, make, build_on):
    made = make(space, "Base")
    build_on(agent, made.id)
    with pytest.raises(Conflict, match="agent"):
        undo(space)
    assert not reread(space, made).deleted


def test_a_split_checkpoint_cannot_be_unmade(space, agent):
    save(space, "A", tags=["a"])
    checkpoints.create_checkpoint(space, "all")
    checkpoint_split.split(agent, "all", [checkpoint_split.Part("part", "tag:a")])
    with pytest.raises(Conflict, match="depends on it"):
        undo(space)


def test_undoing_an_undelete_does_not_hide_anothers_edit(space, agent):
    note = save(space, "A")
    deletion.delete(space, [note.id])
    deletion.undelete(space, [note.id])
    edits.edit(agent, note.id, append="More")
    with pytest.raises(Conflict, match="agent changed the body"):
        undo(space)


@pytest.mark.parametrize("bring_back", [lambda space, _: undo(space), lambda s, id: deletion.undelete(s, [id])])
def test_a_deleted_note_does_not_come_back_onto_a_taken_key(space, agent, bring_back):
    note = save(space, "A", key="k")
    deletion.delete(space, ["k"])
    save(agent, "B", key="k")
    with pytest.raises(Conflict, match="is taken"):
        bring_back(space, note.id)


@pytest.mark.parametrize("bring_back", [lambda space, _: undo(space), lambda s, id: deletion.undelete(s, [id])])
def test_a_deleted_successor_replaces_again_when_it_comes_back(space, bring_back):
    new = save(space, "B", supersedes=[save(space, "A").id])
    deletion.delete(space, [new.id])
    assert (listed(space), "current again" in told(space)) == ("A", True)
    bring_back(space, new.id)
    assert listed(space) == "B"


def test_undo_makes_no_cycle(space, agent):
    a = issues.create_issue(space, "A")
    b = issues.create_issue(space, "B", blocked_by=[a.id])
    issues.link(space, b.id, "blocked_by", [a.id], remove=True)
    issues.link(agent, a.id, "blocked_by", [b.id])
    with pytest.raises(Conflict, match="cycle"):
        undo(space)


def test_undo_leaves_no_child_under_a_deleted_parent_and_undelete_moves_it_up(space, agent):
    top = issues.create_issue(space, "Top")
    parent = issues.create_issue(space, "Parent", parent=top.id)
    child = issues.create_issue(space, "Child", parent=parent.id)
    deletion.delete(space, [child.id])
    deletion.delete(agent, [parent.id])
    with pytest.raises(Conflict, match="has been deleted"):
        undo(space)
    assert deletion.undelete(space, [child.id])[0].parent == top.id


def test_an_edit_based_on_an_overtaken_field_is_refused(space, agent):
    note = save(space, "A")
    edits.edit(agent, note.id, {"body": "B"})
    with pytest.raises(Conflict, match="agent changed the body"):
        edits.edit(space, note.id, {"body": "C"}, based_on=note)
    assert edits.edit(space, note.id, {"priority": "low"}, based_on=note).body == "B"


def test_history_gives_each_change_with_its_author_and_revert_goes_back_to_one(space, agent):
    note = save(space, "A", key="k", tags=["first"])
    save(agent, "B", key="k", tags=["second"])
    latest, first = history.revisions(space, "k")
    assert (latest.operation.actor, first.change.change) == ("agent", "added")
    assert [(field.field, field.before, field.after) for field in latest.change.fields] == [
        ("body", "A", "B"),
        ("tags", "first", "second"),
    ]
    reverted = edits.revert(space, note.id, first.operation.id)
    assert (reverted.body, reverted.tags) == ("A", ["first"])


def test_others_operations_are_new_until_they_are_looked_at(space, agent):
    save(agent, "A")
    history.mark_seen(space, history.log(space)[0])
    save(agent, "B")
    save(space, "C")
    assert [operation.new for operation in history.log(space)] == [False, True, False]
    assert history.unseen(space) == {"agent": 1}
