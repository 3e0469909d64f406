import pytest

from contextui.core import (
    checkpoint_restore,
    checkpoint_resume,
    checkpoints,
    deletion,
    edits,
    history,
    issues,
    notes,
    plans,
    sessions,
    undo,
)
from contextui.core.checkpoint_restore import restore
from contextui.core.checkpoint_split import Part, split
from contextui.core.checkpoints import create_checkpoint
from contextui.model.items import to_json
from tests.support import reread, save, switch_branch, titles


def keys(space):
    return {note.body: note.key for note in notes.listing(space)}


def restore_twice(space, reference="it", **options):
    """Restore, checking on the way that the preview tells the truth and that twice equals once."""
    length = history.log_length(space)
    preview = restore(space, reference, dry_run=True, **options)
    assert history.log_length(space) == length
    done = restore(space, reference, **options)
    assert (done.changes, done.skipped) == (preview.changes, preview.skipped)
    length = history.log_length(space)
    assert restore(space, reference, **options).changes == []
    assert history.log_length(space) == length
    return done


@pytest.fixture
def frozen(space):
    made = save(space, "A", key="a", tags=["x"]), save(space, "B", key="b", kind="fact")
    create_checkpoint(space, "it")
    return made


def test_notes_are_set_back_newer_ones_stay_and_it_can_be_undone(space, frozen):
    a, _ = frozen
    edits.edit(space, "a", {"body": "A2", "tags": ["y"], "rationale": "Added", "files": ["f.py"]})
    deletion.delete(space, ["b"])
    save(space, "C")
    issue = issues.create_issue(space, "Untouched")
    before = to_json(notes.listing(space))
    restore_twice(space)
    assert keys(space) == {"A": "a", "B": "b", "C": None}
    assert (reread(space, a).tags, reread(space, a).rationale, reread(space, a).files) == (["x"], None, [])
    assert reread(space, issue) == issue
    undo.undo(space)
    assert to_json(notes.listing(space)) == before


@pytest.mark.parametrize(("options", "back"), [({"tags": ["x"]}, "A"), ({"kinds": ["fact"]}, "B")])
def test_tags_and_kinds_choose_what_is_restored(space, frozen, options, back):
    deletion.delete(space, ["a", "b"])
    restore_twice(space, **options)
    assert titles(notes.listing(space)) == [back]


def test_a_note_whose_saving_was_undone_comes_back(space, agent):
    save(agent, "A")
    create_checkpoint(space, "it")
    undo.undo(agent)
    restore_twice(space)
    assert keys(space) == {"A": None}


def test_exact_removes_only_newer_notes_of_its_own_selection(space, frozen):
    split(space, "it", [Part("part", "tag:x"), Part("picked", notes=["b"])])
    save(space, "Newest", tags=["x"], supersedes=[save(space, "Newer", tags=["x"]).id])
    save(space, "Outside")
    assert restore_twice(space, "picked", exact=True).changes == []
    restore_twice(space, "part", exact=True)
    assert set(keys(space)) == {"A", "B", "Outside"}


def test_swapped_keys_swap_back(space, frozen):
    for old, new in [("a", "spare"), ("b", "a"), ("spare", "b")]:
        edits.edit(space, old, {"key": new})
    restore_twice(space)
    assert keys(space) == {"A": "a", "B": "b"}
    undo.undo(space)
    assert keys(space) == {"A": "b", "B": "a"}


def test_a_newer_note_gives_a_key_back_but_stays(space, frozen):
    deletion.delete(space, ["a"])
    save(space, "Usurper", key="a")
    assert "gives its key back" in restore_twice(space).warnings[0]
    assert keys(space) == {"A": "a", "B": "b", "Usurper": None}


def test_of_two_frozen_notes_with_one_key_the_newer_has_it(space, frozen):
    deletion.delete(space, ["a"])
    checkpoints.add(space, "it", [save(space, "Second", key="a").id])
    restore_twice(space)
    assert keys(space) == {"A": None, "B": "b", "Second": "a"}


def test_a_lifetime_restarts(space, clock):
    note = save(space, "Brief", kind="scratch")
    create_checkpoint(space, "it")
    clock.advance("5d")
    restore_twice(space)
    clock.advance("23h")
    assert not reread(space, note).expired


def test_a_note_superseded_since_stays_so_unless_exact_removes_its_successor(space, frozen):
    edits.edit(space, "a", {"body": "A2"})
    successor = save(space, "New", supersedes=["a"])
    restore_twice(space)
    assert (reread(space, frozen[0]).body, reread(space, frozen[0]).superseded_by) == ("A", successor.id)
    restore_twice(space, exact=True)
    assert set(keys(space)) == {"A", "B"}


def test_a_revived_note_supersedes_again(space):
    new = save(space, "New", supersedes=[save(space, "Old").id])
    create_checkpoint(space, "it")
    deletion.delete(space, [new.id])
    restore_twice(space)
    assert set(keys(space)) == {"New"}


def test_another_branchs_change_is_listed_and_skipped_unless_forced(space, frozen):
    edits.edit(space, "a", {"body": "A2"})
    edits.edit(switch_branch(space, "feature"), "b", {"body": "B2"})
    done = restore_twice(space)
    assert (titles(done.skipped), set(keys(space))) == (["B"], {"A", "B2"})
    assert "feature" in done.warnings[0]
    restore_twice(space, force=True)
    assert set(keys(space)) == {"A", "B"}


def test_no_key_is_taken_from_another_branchs_note_unless_forced(space, frozen):
    deletion.delete(space, ["a"])
    save(switch_branch(space, "feature"), "Feature's", key="a")
    assert titles(restore_twice(space).skipped) == ["A"]
    assert keys(space)["Feature's"] == "a"
    restore_twice(space, force=True)
    assert keys(space)["A"] == "a"


def test_session_notes_come_into_the_callers_session(space):
    sessions.start(space, "First")
    own, shared = save(space, "Own", key="k", scope="session"), save(space, "Shared")
    create_checkpoint(space, "it")
    second = sessions.start(space, "Second", new=True)
    restore_twice(space)
    assert (reread(space, own).session, reread(space, own).scope) == (second.id, "session")
    assert reread(space, shared) == shared
    assert edits.edit(space, "k", append="More").id == own.id


def test_restoring_does_not_revive_a_cancelled_plan(space):
    plan = plans.create_plan(space, "Rewrite", "- First step")
    checkpoints.create_checkpoint(space, "before")
    edits.edit(space, plan.id, {"status": "cancelled"})
    assert "“Rewrite” was cancelled since" in checkpoint_restore.restore(space, "before", dry_run=True).warnings[0]
    checkpoint_restore.restore(space, "before")
    assert (reread(space, plan).status, reread(space, plan).next, len(issues.ready(space))) == ("cancelled", None, 0)
    assert [item.outcome for item in checkpoint_resume.resume(space).remaining] == ["cancelled"]
