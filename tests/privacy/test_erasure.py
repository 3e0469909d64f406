import pytest

from contextui.core import checkpoints, deletion, edits, history, issues, notes, plans, purges, threads, undo
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, NotFound
from contextui.store import replay, sqlite
from contextui.store.database import Store
from tests.support import files_holding, found, reread, save, titles, told

WORD = "zxqvwombat"


def back_up(store, name="old.db"):
    store.backups.mkdir(exist_ok=True)
    store.run("VACUUM INTO ?", [str(store.backups / name)])


def test_purged_text_is_in_no_file(space, home):
    save(space, "Stays")
    note = save(space, f"First {WORD}", key=WORD, tags=[WORD], files=[WORD], metadata={WORD: WORD}, kind="decision")
    checkpoints.create_checkpoint(space, "before")
    back_up(space.store)
    back_up(space.store, "interrupted.tmp")
    edits.edit(space, note.id, {"body": f"Second {WORD} " * 5000, "rationale": WORD})
    assert {"old.db", "store.db-wal"} <= set(files_holding(home, WORD))

    purges.purge(space, note.id)

    assert files_holding(home, WORD) == files_holding(home, WORD[2:-2]) == []
    assert titles(checkpoints.held_notes(space, "before")) == ["Stays"]
    checkpoint = checkpoints.show(space, "before")
    assert (checkpoint.note_count, checkpoint.decisions) == (1, "")
    assert WORD not in str([(op, history.changes(space, op)) for op in history.log(space)])


@pytest.mark.parametrize(
    "make",
    [
        lambda space: issues.create_issue(space, WORD, description=WORD),
        lambda space: threads.open_thread(space, WORD),
        lambda space: plans.create_plan(space, WORD, WORD),
        lambda space: checkpoints.create_checkpoint(space, WORD, remaining=[WORD]),
    ],
)
def test_any_record_can_be_purged_also_when_a_checkpoint_quotes_it(space, home, make):
    record = make(space)
    checkpoints.create_checkpoint(space, "quoting")
    assert purges.purge(space, record.id).title == "(purged)"
    assert files_holding(home, WORD) == []
    assert checkpoints.show(space, "quoting").remaining == []


@pytest.mark.parametrize("remove", [lambda space, note: deletion.delete(space, [note.id]), lambda s, _: undo.undo(s)])
def test_what_was_deleted_or_undone_can_be_purged(space, home, remove):
    note = save(space, WORD)
    remove(space, note)
    purges.purge(space, note.id)
    assert files_holding(home, WORD) == []


def test_a_reader_in_the_way_is_reported_and_the_next_open_finishes(home, repo):
    space = Workspace.open(repo, timeout=0.05)
    note = save(space, WORD)
    reader = sqlite.Connection(str(space.store.path))
    reader.execute("BEGIN")
    reader.execute("SELECT * FROM record").fetchall()

    purges.purge(space, note.id)

    assert "next open" in told(space)
    assert found(Workspace.open(repo), WORD) == []
    assert files_holding(home, WORD)
    reader.rollback()
    Workspace.open(repo)
    assert files_holding(home, WORD) == []


def test_a_damaged_backup_is_reported_and_spares_no_other_file(space, home):
    note = save(space, WORD)
    back_up(space.store)
    (space.store.backups / "damaged.db").write_bytes(b"rubbish" * 1000)
    purges.purge(space, note.id)
    assert "backup" in told(space)
    assert files_holding(home, WORD) == []


def test_replay_after_a_purge_gives_the_same_tables_in_the_store_and_its_backup(space, tmp_path):
    note = save(space, WORD, tags=["a"])
    save(space, "Stays")
    back_up(space.store)
    purges.purge(space, note.id)
    (tmp_path / "restored").mkdir()
    (space.store.backups / "old.db").rename(tmp_path / "restored" / "store.db")
    for store in (space.store, Store(tmp_path / "restored")):
        before = store.run("SELECT * FROM record")
        replay.rebuild(store)
        assert store.run("SELECT * FROM record") == before
        assert titles(notes.listing(Workspace(store, space.directory))) == ["Stays"]


def test_a_purge_cannot_be_taken_back(space):
    note = save(space, WORD)
    purges.purge(space, note.id)
    with pytest.raises(BadInput, match="cannot be undone"):
        undo.undo(space, space.last_operation)
    with pytest.raises(NotFound, match="was purged"):
        deletion.undelete(space, [note.id])
    with pytest.raises(NotFound, match="nothing to undo"):
        undo.undo(space)


@pytest.mark.parametrize("deleted_first", [False, True])
def test_purging_a_successor_does_not_jam_undo(space, deleted_first):
    old = save(space, "Old")
    new = save(space, WORD, supersedes=[old.id])
    checkpoints.create_checkpoint(space, "holding")
    if deleted_first:
        deletion.delete(space, [new.id])
    purges.purge(space, new.id)
    for _ in range(3 + deleted_first):
        undo.undo(space)
    assert reread(space, old).deleted


def test_a_deleted_child_of_a_purged_parent_can_come_back(space):
    parent = issues.create_issue(space, WORD)
    child = issues.create_issue(space, "Child", parent=parent.id)
    deletion.delete(space, [child.id])
    purges.purge(space, parent.id)
    undo.undo(space)
    assert titles(issues.ready(space)) == ["Child"]
