import pytest

from contextui import Conflict, NotFound
from contextui.actions import history, live, records, sessions
from tests.support import Memory, reread, titles, told


def listed(memory):
    return "".join(sorted(titles(memory.notes())))


def test_undo_and_redo_walk_a_stack(memory):
    for body in "ABC":
        memory.save(body)
    seen = []
    undo, redo = memory.undo, memory.redo
    for step in (undo, undo, redo, undo, undo, redo, redo, redo):
        step()
        seen.append(listed(memory))
    assert seen == ["AB", "A", "AB", "A", "", "A", "AB", "ABC"]
    with pytest.raises(NotFound, match="nothing to redo"):
        memory.redo()


def test_a_new_action_ends_redo_and_undo_passes_over_what_was_undone(memory):
    memory.save("A")
    memory.save("B")
    memory.undo()
    memory.save("C")
    with pytest.raises(NotFound, match="nothing to redo"):
        memory.redo()
    memory.undo()
    memory.undo()
    assert listed(memory) == ""
    with pytest.raises(NotFound, match="nothing to undo"):
        memory.undo()


def test_bare_undo_is_the_callers_own_in_this_project(memory, agent, store, tmp_path):
    (tmp_path / "other").mkdir()
    other = Memory(store, tmp_path / "other")
    memory.save("A")
    agent.save("B")
    other.save("C")
    assert memory.undo().summary == "undid: saved note “A”"
    assert (listed(memory), listed(other)) == ("B", "C")


def test_anyones_operation_can_be_undone_by_id_once(memory, agent):
    agent.save("A")
    (operation,) = memory.log()
    undone = memory.undo(operation.id)
    with pytest.raises(Conflict, match="developer has undone"):
        agent.undo(operation.id)
    assert agent.undo(undone.id).verb == "redo"
    assert listed(memory) == "A"
    memory.undo(operation.id)
    assert listed(memory) == ""


def test_a_later_change_to_the_field_refuses_and_names_its_writer(memory, agent):
    note = memory.save("A", key="k")
    memory.save("B", key="k")
    agent.save("C", key="k")
    with pytest.raises(Conflict, match=f"agent changed the body of {note.id}.*Undo {agent.log()[0].uid[:8]} first"):
        memory.undo()
    agent.undo()
    memory.undo()
    assert listed(memory) == "A"


def test_a_later_change_to_another_field_stays(memory, agent):
    note = memory.save("A")
    memory.tag(note.id, add=["mine"])
    agent.tag(note.id, add=["theirs"])
    memory.undo()
    assert reread(memory, note).tags == ["theirs"]
    with pytest.raises(Conflict, match="agent changed the tags"):
        memory.undo()


def test_a_bulk_action_is_undone_whole_or_not_at_all(memory, agent):
    both = [memory.save(body).id for body in "AB"]
    records.edit(memory.space, both, {"priority": "high"})
    agent.edit("B", priority="low")
    with pytest.raises(Conflict):
        memory.undo()
    assert titles(memory.notes("priority:high")) == ["A"]


@pytest.mark.parametrize(
    ("make", "build_on"),
    [
        (Memory.create_issue, lambda agent, id: agent.create_issue("Child", parent=id)),
        (Memory.create_issue, lambda agent, id: agent.create_issue("Waits", blocked_by=[id])),
        (Memory.create_issue, Memory.claim),
        (Memory.save, lambda agent, id: agent.save("Effect", caused_by=id)),
        (Memory.save, lambda agent, id: agent.supersede(agent.save("Old").id, id)),
        (Memory.start_session, lambda agent, id: sessions.switch(agent.space, id)),
    ],
)
def test_what_another_has_built_on_cannot_be_unmade(memory, agent, make, build_on):
    made = make(memory, "Base")
    build_on(agent, made.id)
    with pytest.raises(Conflict, match="agent"):
        memory.undo()
    assert not reread(memory, made).deleted


def test_a_split_checkpoint_cannot_be_unmade(memory, agent):
    memory.save("A", tags=["a"])
    memory.create_checkpoint("all")
    agent.split("all", {"part": "tag:a"})
    with pytest.raises(Conflict, match="depends on it"):
        memory.undo()


def test_undoing_an_undelete_does_not_hide_anothers_edit(memory, agent):
    note = memory.save("A")
    memory.delete(note.id)
    memory.undelete(note.id)
    agent.edit(note.id, append="More")
    with pytest.raises(Conflict, match="agent changed the body"):
        memory.undo()


@pytest.mark.parametrize("bring_back", [lambda memory, _: memory.undo(), lambda s, id: s.undelete(id)])
def test_a_deleted_note_does_not_come_back_onto_a_taken_key(memory, agent, bring_back):
    note = memory.save("A", key="k")
    memory.delete("k")
    agent.save("B", key="k")
    with pytest.raises(Conflict, match="is taken"):
        bring_back(memory, note.id)


@pytest.mark.parametrize("bring_back", [lambda memory, _: memory.undo(), lambda s, id: s.undelete(id)])
def test_a_deleted_successor_replaces_again_when_it_comes_back(memory, bring_back):
    new = memory.save("B", supersedes=[memory.save("A").id])
    memory.delete(new.id)
    assert (listed(memory), "current again" in told(memory)) == ("A", True)
    bring_back(memory, new.id)
    assert listed(memory) == "B"


def test_undo_makes_no_cycle(memory, agent):
    a = memory.create_issue("A")
    b = memory.create_issue("B", blocked_by=[a.id])
    memory.unlink(b.id, blocked_by=a.id)
    agent.link(a.id, blocked_by=b.id)
    with pytest.raises(Conflict, match="cycle"):
        memory.undo()


def test_undo_leaves_no_child_under_a_deleted_parent_and_undelete_moves_it_up(memory, agent):
    top = memory.create_issue("Top")
    parent = memory.create_issue("Parent", parent=top.id)
    child = memory.create_issue("Child", parent=parent.id)
    memory.delete(child.id)
    agent.delete(parent.id)
    with pytest.raises(Conflict, match="has been deleted"):
        memory.undo()
    assert memory.undelete(child.id)[0].parent == top.id


def test_an_edit_based_on_an_overtaken_field_is_refused(memory, agent):
    note = memory.save("A")
    agent.edit(note.id, body="B")
    with pytest.raises(Conflict, match="agent changed the body"):
        records.edit(memory.space, note, {"body": "C"}, based_on=note)
    assert records.edit(memory.space, note, {"priority": "low"}, based_on=note)[0].body == "B"


def test_history_gives_each_change_with_its_author_and_revert_goes_back_to_one(memory, agent):
    note = memory.save("A", key="k", tags=["first"])
    agent.save("B", key="k", tags=["second"])
    latest, first = memory.history("k")
    assert (latest.operation.actor, first.change.change) == ("agent", "added")
    assert [(field.field, field.before, field.after) for field in latest.change.fields] == [
        ("body", "A", "B"),
        ("tags", "first", "second"),
    ]
    reverted = history.revert(memory.space, note.id, first.operation.id)
    assert (reverted.body, reverted.tags) == ("A", ["first"])


def test_others_operations_are_new_until_they_are_looked_at(memory, agent):
    agent.save("A")
    history.mark_seen(memory.space, memory.log()[0])
    agent.save("B")
    memory.save("C")
    assert [operation.new for operation in memory.log()] == [False, True, False]
    assert live.overview(memory.space).unseen == {"agent": 1}
