"""A checkpoint costs what has changed, and still holds exactly its notes."""

from random import Random

from contextui.core import (
    checkpoint_restore,
    checkpoint_split,
    checkpoints,
    deletion,
    edits,
    history,
    notes,
    purges,
    undo,
)
from tests.importing.test_journal_file import exported, imported
from tests.support import save


def fill(space, count):
    values = [{"body": f"Note {n}", "key": f"k{n}", "tags": ["odd" if n % 2 else "even"]} for n in range(count)]
    notes.write_drafts(space, [notes.draft(space, one) for one in values])


def size(space):
    return space.store.value("SELECT sum(length(fields)) FROM change")


def held(space, name):
    bodies = sorted(note.body for note in checkpoints.held_notes(space, name))
    assert checkpoints.show(space, name).note_count == len(bodies)
    return bodies


def test_the_journal_grows_with_what_changed(space):
    fill(space, 1000)
    for tags in ([], ["odd"], ["even"]):
        checkpoints.create_checkpoint(space, "first", tags=tags)
    before = size(space)
    for number in range(6):
        save(space, f"Changed {number}", key=f"k{number}")
        checkpoints.create_checkpoint(space, f"later {number}", tags=[[], ["odd"]][number % 2])
    assert size(space) - before < 6 * 2000
    assert history.log(space, 1)[0].summary == "created checkpoint “later 5”"


def test_each_holds_its_own_notes_whatever_befalls_the_others(machine):
    space, random, expected = machine(), Random(3), {}
    fill(space, 60)
    for number in range(25):
        name, note = f"point {number}", random.choice(list(notes.listing(space)))
        if random.random() < 0.5:
            edits.edit(space, note.id, append="More")
        else:
            deletion.delete(space, [note.id])
        checkpoints.create_checkpoint(space, name)
        expected[name] = sorted(one.body for one in notes.listing(space))
        other = random.choice(list(notes.listing(space)))
        match number % 5:
            case 0:
                checkpoints.remove(space, name, [other.id])
                expected[name].remove(other.body)
            case 1:
                checkpoints.add(space, name, [save(space, f"Added {number}").id, other.id])
                expected[name] = sorted([*expected[name], f"Added {number}"])
            case 2:
                undo.undo(space) if number % 2 else purges.purge(space, checkpoints.show(space, name).id)
                del expected[name]
    purged = save(space, "Note 7", key="k7")
    purges.purge(space, purged.id)
    expected = {name: [b for b in bodies if b.split("\n")[0] != "Note 7"] for name, bodies in expected.items()}
    imported(there := machine(), exported(space))
    for one in (space, there):
        assert {name: held(one, name) for name in expected} == expected


def test_a_large_checkpoint_splits_and_restores(space):
    fill(space, 100)
    checkpoints.create_checkpoint(space, "all")
    checkpoint_split.split(space, "all", checkpoint_split.by_tag(space, "all"))
    save(space, "Newer", tags=["odd"]), deletion.delete(space, ["k1", "k2"])
    checkpoint_restore.restore(space, "odd", exact=True)
    assert sorted(note.body for note in notes.listing(space, "tag:odd")) == held(space, "odd")
    assert len(held(space, "even")) == 50 == len(notes.listing(space, "tag:even")) + 1
