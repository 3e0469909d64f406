"""What a successor takes from the notes that it supersedes, and merging notes."""

import pytest

from contextui.errors import BadInput
from tests.mcp.clients import in_memory


def test_the_key_and_the_pin_follow_the_successor_in_one_undo_step(memory):
    old = memory.save("Five tries", key="retry", pinned=True, rationale="The rate limit")
    new = memory.save("Three tries", supersedes=["retry"])
    assert (new.key, new.pinned, new.rationale) == ("retry", True, None)
    assert memory.show("retry").id == new.id and memory.show(old.id).key is None
    assert memory.save("Four tries", key="retry").id == new.id
    memory.undo()
    memory.undo()
    assert [(note.id, note.key) for note in memory.notes()] == [(old.id, "retry")]


def test_a_successor_keeps_its_own_key_and_can_refuse_the_pin(memory):
    old = memory.save("Five tries", key="retry", pinned=True)
    new = memory.save("Three tries", key="tries", pinned=False, supersedes=["retry"])
    assert (new.key, new.pinned, memory.show(old.id).key) == ("tries", False, "retry")


@pytest.mark.parametrize("key", [None, "retry"])
def test_a_superseding_save_makes_one_new_note_however_often_it_is_sent(memory, key):
    old = memory.save("Five tries", key="retry")
    ids = {memory.save("Three tries", key=key, supersedes=["retry"]).id for _ in range(2)}
    assert [(note.id, note.key) for note in memory.notes()] == [(*ids, "retry")] and old.id not in ids


def test_a_note_that_is_current_again_gets_its_key_back(memory):
    old, new = memory.save("Five tries", key="retry"), memory.save("Three tries")
    memory.supersede("retry", new)
    memory.delete("retry")
    assert memory.show("retry").id == old.id
    memory.undelete(new.id)
    assert [(note.id, note.key) for note in memory.notes()] == [(new.id, "retry")]
    memory.supersede(old.id, None)
    assert (memory.show(old.id).key, memory.show(new.id).key) == ("retry", None)


def test_restoring_a_checkpoint_leaves_the_key_with_the_successor(memory):
    old = memory.save("Five tries", key="retry")
    memory.create_checkpoint("before")
    new = memory.save("Three tries", supersedes=["retry"])
    memory.restore("before")
    assert memory.show("retry").id == new.id
    memory.restore("before", exact=True)
    assert [(note.id, note.key) for note in memory.notes()] == [(old.id, "retry")]


@pytest.mark.parametrize("first", [{"supersedes": ["retry"]}, {"key": "retry"}])
def test_on_a_context_branch_the_projects_note_keeps_its_key_until_the_merge(memory, first):
    old = memory.save("Five tries", key="retry", rationale="The rate limit")
    memory.start_branch("fewer")
    memory.save("Four tries", **first)
    new = memory.save("Three tries", supersedes=["retry"])
    assert memory.show("retry").id == new.id and memory.show(old.id).key == "retry"
    assert memory.merge_branch().conflicts == []
    assert [(note.body, note.key, note.rationale) for note in memory.notes()] == [("Three tries", "retry", None)]


def test_a_merged_note_has_all_that_the_notes_had(memory):
    (memory.space.root / "hooks.py").write_text("TRIES = 5\n")
    cause = memory.save("Stripe is flaky", kind="trace")
    first = memory.save("Retry", kind="scratch", tags=["a"], rationale="Flaky", files=["hooks.py"], priority="high")
    second = memory.save("Back off", key="retry", kind="error", tags=["b"], rationale="Limits", what_failed="A delay")
    third = memory.save("retry\nBack off", kind="reminder", ttl="90d", pinned=True, source="a call", caused_by=cause.id)
    new = memory.merge_notes([first, second, third])
    assert (new.body, new.rationale) == ("Retry\n\nBack off\n\nretry\nBack off", "Flaky\nLimits")
    assert (new.what_failed, new.tags, new.files, new.source) == ("A delay", ["a", "b"], ["hooks.py"], "a call")
    assert (new.key, new.kind, new.priority, new.ttl, new.pinned) == ("retry", "error", "high", "90d", True)
    assert [note.id for note in memory.notes()] == [new.id, cause.id] and new.caused_by == cause.id
    memory.undo()
    assert len(memory.notes()) == 4 and memory.show("retry").id == second.id


def test_given_values_override_a_merge_and_an_empty_text_leaves_one_out(memory):
    notes = [memory.save("Retry", key="retry", rationale="Flaky", pinned=True), memory.save("Back off")]
    new = memory.merge_notes(notes, "Back off", key="", rationale="", pinned=False)
    assert (new.key, new.rationale, new.pinned) == (None, None, False) and new.id != notes[1].id


def test_a_merge_needs_two_current_notes(memory):
    old = memory.save("Retry")
    with pytest.raises(BadInput, match="at least two"):
        memory.merge_notes([old, old])
    new = memory.save("Back off", supersedes=[old.id])
    with pytest.raises(BadInput, match="superseded already"):
        memory.merge_notes([old, new])


async def test_an_agent_merges_notes_and_changes_several_at_once(memory):
    ids = [memory.save(text).id for text in ("Retry", "Back off")]
    async with in_memory(memory) as call:
        await call("edit", ids=ids, kind="fact", priority="high", ttl="7d", pinned=True)
        assert "Merged into" in await call("edit", ids=ids, action="merge", body="Retry, backing off")
    (note,) = memory.notes()
    assert (note.body, note.kind, note.priority, note.ttl, note.pinned) == (
        "Retry, backing off",
        "fact",
        "high",
        "7d",
        True,
    )
