import pytest

from contextui import to_json
from contextui.actions import checkpoints
from contextui.actions.checkpoints import Part, split
from tests.support import on_branch, reread, titles


def keys(memory):
    return {note.body: note.key for note in memory.notes()}


def restore_twice(memory, reference="it", **options):
    """Restore, and check that the dry run matched and that restoring again changes nothing."""
    length = len(memory.log())
    preview = checkpoints.restore(memory.space, reference, dry_run=True, **options)
    assert len(memory.log()) == length
    done = checkpoints.restore(memory.space, reference, **options)
    assert (done.changes, done.skipped) == (preview.changes, preview.skipped)
    length = len(memory.log())
    assert checkpoints.restore(memory.space, reference, **options).changes == []
    assert len(memory.log()) == length
    return done


@pytest.fixture
def frozen(memory):
    made = memory.save("A", key="a", tags=["x"]), memory.save("B", key="b", kind="fact")
    memory.create_checkpoint("it")
    return made


def test_notes_are_set_back_newer_ones_stay_and_it_can_be_undone(memory, frozen):
    a, _ = frozen
    memory.edit("a", body="A2", tags=["y"], rationale="Added", files=["f.py"])
    memory.delete("b")
    memory.save("C")
    issue = memory.create_issue("Untouched")
    before = to_json(memory.notes())
    restore_twice(memory)
    assert keys(memory) == {"A": "a", "B": "b", "C": None}
    assert (reread(memory, a).tags, reread(memory, a).rationale, reread(memory, a).files) == (["x"], None, [])
    assert reread(memory, issue) == issue
    memory.undo()
    assert to_json(memory.notes()) == before


@pytest.mark.parametrize(("options", "back"), [({"tags": ["x"]}, "A"), ({"kinds": ["fact"]}, "B")])
def test_tags_and_kinds_choose_what_is_restored(memory, frozen, options, back):
    memory.delete(["a", "b"])
    restore_twice(memory, **options)
    assert titles(memory.notes()) == [back]


def test_a_note_whose_saving_was_undone_comes_back(memory, agent):
    agent.save("A")
    memory.create_checkpoint("it")
    agent.undo()
    restore_twice(memory)
    assert keys(memory) == {"A": None}


def test_exact_removes_only_newer_notes_of_its_own_selection(memory, frozen):
    split(memory.space, "it", [Part("part", "tag:x"), Part("picked", notes=["b"])])
    memory.save("Newest", tags=["x"], supersedes=[memory.save("Newer", tags=["x"]).id])
    memory.save("Outside")
    assert restore_twice(memory, "picked", exact=True).changes == []
    restore_twice(memory, "part", exact=True)
    assert set(keys(memory)) == {"A", "B", "Outside"}


def test_swapped_keys_swap_back(memory, frozen):
    for old, new in [("a", "spare"), ("b", "a"), ("spare", "b")]:
        memory.edit(old, key=new)
    restore_twice(memory)
    assert keys(memory) == {"A": "a", "B": "b"}
    memory.undo()
    assert keys(memory) == {"A": "b", "B": "a"}


def test_a_newer_note_gives_a_key_back_but_stays(memory, frozen):
    memory.delete("a")
    memory.save("Usurper", key="a")
    assert "gives its key back" in restore_twice(memory).warnings[0]
    assert keys(memory) == {"A": "a", "B": "b", "Usurper": None}


def test_of_two_frozen_notes_with_one_key_the_newer_has_it(memory, frozen):
    memory.delete("a")
    checkpoints.add(memory.space, "it", [memory.save("Second", key="a").id])
    restore_twice(memory)
    assert keys(memory) == {"A": None, "B": "b", "Second": "a"}


def test_a_lifetime_restarts(memory, clock):
    note = memory.save("Brief", kind="scratch")
    memory.create_checkpoint("it")
    clock.advance("5d")
    restore_twice(memory)
    clock.advance("23h")
    assert not reread(memory, note).expired


def test_a_note_superseded_since_stays_so_unless_exact_removes_its_successor(memory, frozen):
    memory.edit("a", body="A2")
    successor = memory.save("New", supersedes=["a"])
    restore_twice(memory)
    assert (reread(memory, frozen[0]).body, reread(memory, frozen[0]).superseded_by) == ("A", successor.id)
    restore_twice(memory, exact=True)
    assert set(keys(memory)) == {"A", "B"}


def test_a_revived_note_supersedes_again(memory):
    new = memory.save("New", supersedes=[memory.save("Old").id])
    memory.create_checkpoint("it")
    memory.delete(new.id)
    restore_twice(memory)
    assert set(keys(memory)) == {"New"}


def test_another_branchs_change_is_listed_and_skipped_unless_forced(memory, frozen):
    memory.edit("a", body="A2")
    on_branch(memory, "feature").edit("b", body="B2")
    done = restore_twice(memory)
    assert (titles(done.skipped), set(keys(memory))) == (["B"], {"A", "B2"})
    assert "feature" in done.warnings[0]
    restore_twice(memory, force=True)
    assert set(keys(memory)) == {"A", "B"}


def test_no_key_is_taken_from_another_branchs_note_unless_forced(memory, frozen):
    memory.delete("a")
    on_branch(memory, "feature").save("Feature's", key="a")
    assert titles(restore_twice(memory).skipped) == ["A"]
    assert keys(memory)["Feature's"] == "a"
    restore_twice(memory, force=True)
    assert keys(memory)["A"] == "a"


def test_session_notes_come_into_the_callers_session(memory):
    memory.start_session("First")
    own, shared = memory.save("Own", key="k", scope="session"), memory.save("Shared")
    memory.create_checkpoint("it")
    second = memory.start_session("Second", new=True)
    restore_twice(memory)
    assert (reread(memory, own).session, reread(memory, own).scope) == (second.id, "session")
    assert reread(memory, shared) == shared
    assert memory.edit("k", append="More").id == own.id


def test_restoring_does_not_revive_a_cancelled_plan(memory):
    plan = memory.create_plan("Rewrite", "- First step")
    memory.create_checkpoint("before")
    memory.edit(plan.id, status="cancelled")
    assert "“Rewrite” was cancelled since" in memory.restore("before", dry_run=True).warnings[0]
    memory.restore("before")
    assert (reread(memory, plan).status, reread(memory, plan).next, len(memory.ready())) == ("cancelled", None, 0)
    assert [item.outcome for item in memory.resume().remaining] == ["cancelled"]
