"""A checkpoint stores only what has changed, and still holds exactly its notes."""

from random import Random

from contextui.actions import checkpoints
from tests.importing.test_journal_file import exported, imported
from tests.support import checkpoint_named, purge, save_all


def fill(memory, count):
    values = [{"body": f"Note {n}", "key": f"k{n}", "tags": ["odd" if n % 2 else "even"]} for n in range(count)]
    save_all(memory, values)


def size(memory):
    return memory.store.value("SELECT sum(length(fields)) FROM change")


def held(memory, name):
    bodies = sorted(note.body for note in checkpoints.held_notes(memory.space, name))
    assert checkpoint_named(memory, name).note_count == len(bodies)
    return bodies


def test_the_journal_grows_with_what_changed(memory):
    fill(memory, 1000)
    for tags in ([], ["odd"], ["even"]):
        checkpoints.create_checkpoint(memory.space, "first", tags=tags)
    before = size(memory)
    for number in range(6):
        memory.save(f"Changed {number}", key=f"k{number}")
        checkpoints.create_checkpoint(memory.space, f"later {number}", tags=[[], ["odd"]][number % 2])
    assert size(memory) - before < 6 * 2000
    assert memory.log(limit=1)[0].summary == "created checkpoint “later 5”"


def test_each_holds_its_own_notes_whatever_befalls_the_others(machine):
    memory, random, expected = machine(), Random(3), {}
    fill(memory, 60)
    for number in range(25):
        name, note = f"point {number}", random.choice(list(memory.notes()))
        if random.random() < 0.5:
            memory.edit(note.id, append="More")
        else:
            memory.delete(note.id)
        memory.create_checkpoint(name)
        expected[name] = sorted(one.body for one in memory.notes())
        other = random.choice(list(memory.notes()))
        match number % 5:
            case 0:
                checkpoints.remove(memory.space, name, [other.id])
                expected[name].remove(other.body)
            case 1:
                checkpoints.add(memory.space, name, [memory.save(f"Added {number}").id, other.id])
                expected[name] = sorted([*expected[name], f"Added {number}"])
            case 2:
                memory.undo() if number % 2 else purge(memory, checkpoint_named(memory, name).id)
                del expected[name]
    purged = memory.save("Note 7", key="k7")
    purge(memory, purged.id)
    expected = {name: [b for b in bodies if b.split("\n")[0] != "Note 7"] for name, bodies in expected.items()}
    imported(there := machine(), exported(memory))
    for one in (memory, there):
        assert {name: held(one, name) for name in expected} == expected


def test_a_large_checkpoint_splits_and_restores(memory):
    fill(memory, 100)
    memory.create_checkpoint("all")
    checkpoints.split(memory.space, "all", by_tag=True)
    memory.save("Newer", tags=["odd"]), memory.delete(["k1", "k2"])
    memory.restore("odd", exact=True)
    assert sorted(note.body for note in memory.notes("tag:odd")) == held(memory, "odd")
    assert len(held(memory, "even")) == 50 == len(memory.notes("tag:even")) + 1
