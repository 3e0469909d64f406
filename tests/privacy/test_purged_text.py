import pytest

from contextui import BadInput, NotFound
from contextui.actions import checkpoints, history
from contextui.store import replay, sqlite
from contextui.store.database import Store
from tests.support import Memory, checkpoint_named, files_holding, found, purge, reread, titles, told

WORD = "zxqvwombat"


def back_up(store, name="old.db"):
    store.backups.mkdir(exist_ok=True)
    store.run("VACUUM INTO ?", [str(store.backups / name)])


def test_purged_text_is_in_no_file(memory, home):
    memory.save("Stays")
    note = memory.save(f"First {WORD}", key=WORD, tags=[WORD], files=[WORD], metadata={WORD: WORD}, kind="decision")
    memory.create_checkpoint("before")
    back_up(memory.store)
    back_up(memory.store, "interrupted.tmp")
    memory.edit(note.id, body=f"Second {WORD} " * 5000, rationale=WORD)
    assert {"old.db", "store.db-wal"} <= set(files_holding(home, WORD))

    purge(memory, note.id)

    assert files_holding(home, WORD) == files_holding(home, WORD[2:-2]) == []
    assert titles(checkpoints.held_notes(memory.space, "before")) == ["Stays"]
    checkpoint = checkpoint_named(memory, "before")
    assert (checkpoint.note_count, checkpoint.decisions) == (1, "")
    assert WORD not in str([(op, history.changes(memory.space, op)) for op in memory.log()])


@pytest.mark.parametrize(
    "make",
    [
        lambda memory: memory.create_issue(WORD, description=WORD),
        lambda memory: memory.open_thread(WORD),
        lambda memory: memory.create_plan(WORD, WORD),
        lambda memory: memory.create_checkpoint(WORD, remaining=[WORD]),
    ],
)
def test_any_record_can_be_purged_also_when_a_checkpoint_quotes_it(memory, home, make):
    record = make(memory)
    memory.create_checkpoint("quoting")
    assert purge(memory, record.id).title == "(purged)"
    assert files_holding(home, WORD) == []
    assert checkpoint_named(memory, "quoting").remaining == []


@pytest.mark.parametrize("remove", [lambda memory, note: memory.delete(note.id), lambda s, _: s.undo()])
def test_what_was_deleted_or_undone_can_be_purged(memory, home, remove):
    note = memory.save(WORD)
    remove(memory, note)
    purge(memory, note.id)
    assert files_holding(home, WORD) == []


def test_a_reader_in_the_way_is_reported_and_the_next_open_finishes(home, repo):
    memory = Memory.open(repo, timeout=0.05)
    note = memory.save(WORD)
    reader = sqlite.RawConnection(str(memory.store.path))
    reader.execute("BEGIN")
    reader.execute("SELECT * FROM record").fetchall()

    purge(memory, note.id)

    assert "next open" in told(memory)
    assert found(Memory.open(repo), WORD) == []
    assert files_holding(home, WORD)
    reader.rollback()
    Memory.open(repo)
    assert files_holding(home, WORD) == []


def test_a_damaged_backup_is_reported_and_spares_no_other_file(memory, home):
    note = memory.save(WORD)
    back_up(memory.store)
    (memory.store.backups / "damaged.db").write_bytes(b"rubbish" * 1000)
    purge(memory, note.id)
    assert "backup" in told(memory)
    assert files_holding(home, WORD) == []


def test_replay_after_a_purge_gives_the_same_tables_in_the_store_and_its_backup(memory, tmp_path):
    note = memory.save(WORD, tags=["a"])
    memory.save("Stays")
    back_up(memory.store)
    purge(memory, note.id)
    (tmp_path / "restored").mkdir()
    (memory.store.backups / "old.db").rename(tmp_path / "restored" / "store.db")
    for store in (memory.store, Store(tmp_path / "restored")):
        before = store.run("SELECT * FROM record")
        replay.rebuild(store)
        assert store.run("SELECT * FROM record") == before
        assert titles(Memory(store, memory.directory).notes()) == ["Stays"]


def test_a_purge_cannot_be_taken_back(memory):
    note = memory.save(WORD)
    purge(memory, note.id)
    with pytest.raises(BadInput, match="cannot be undone"):
        memory.undo(memory.log()[0].uid)
    with pytest.raises(NotFound, match="was purged"):
        memory.undelete(note.id)
    with pytest.raises(NotFound, match="nothing to undo"):
        memory.undo()


@pytest.mark.parametrize("deleted_first", [False, True])
def test_purging_a_successor_does_not_block_undo(memory, deleted_first):
    old = memory.save("Old")
    new = memory.save(WORD, supersedes=[old.id])
    memory.create_checkpoint("holding")
    if deleted_first:
        memory.delete(new.id)
    purge(memory, new.id)
    for _ in range(3 + deleted_first):
        memory.undo()
    assert reread(memory, old).deleted


def test_a_deleted_child_of_a_purged_parent_can_come_back(memory):
    parent = memory.create_issue(WORD)
    child = memory.create_issue("Child", parent=parent.id)
    memory.delete(child.id)
    purge(memory, parent.id)
    memory.undo()
    assert titles(memory.ready()) == ["Child"]
