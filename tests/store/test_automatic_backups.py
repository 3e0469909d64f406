import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest

import contextui
from contextui.actions.workspace import continue_backup
from contextui.store import backups, recovery, sqlite
from tests.cli.shell import process
from tests.mcp.clients import Wire
from tests.support import TIMEOUT, Memory, files_holding, purge, save_all, start_python, start_together, titles


def held(store):
    """The number of operations in each automatic backup."""
    return {path.stem: backups.inspect(store, path).operations for path in sorted(store.backups.glob("*.journal"))}


def rows(path, table):
    with closing(sqlite.RawConnection(str(path))) as connection:
        return connection.execute(f"SELECT * FROM {table}").fetchall()


def fill(memory, count):
    save_all(memory, (f"Entry {number}" for number in range(count)))


def test_the_copies_take_turns_when_due_and_only_after_a_change(memory, clock):
    assert (continue_backup(memory.space), memory.store.backups.exists()) == (False, False)
    fill(memory, 20)
    for number in range(4):
        memory.save(f"On the hour {number}")
        continue_backup(memory.space, 60)
        memory.save(f"Soon after {number}")
        continue_backup(memory.space, 60)
        clock.advance("1h")
    assert held(memory.store) == {"automatic-1": 9, "automatic-2": 5, "automatic-3": 7}
    for _ in range(3):
        continue_backup(memory.space, 60)
        clock.advance("1h")
    assert held(memory.store) == {"automatic-1": 9, "automatic-2": 10, "automatic-3": 7}
    assert {path.stat().st_mode & 0o777 for path in memory.store.backups.glob("*.journal")} == {0o600}


def test_a_young_store_has_a_turn_whenever_it_has_doubled(memory):
    for number in range(40):
        memory.save(f"Entry {number}")
        continue_backup(memory.space, 60)
    assert sorted(held(memory.store).values()) == [7, 14, 28]


def test_settings_turn_them_off_and_say_how_many(memory, clock):
    memory.settings.set("backups.automatic", "false")
    memory.save("Off")
    continue_backup(memory.space, 60)
    assert held(memory.store) == {}
    for name, value in {"automatic": "true", "keep": "1", "every": "1m"}.items():
        memory.settings.set(f"backups.{name}", value)
    for body in "AB":
        memory.save(body)
        continue_backup(memory.space, 60)
        clock.advance("1m")
    assert held(memory.store) == {"automatic-1": 4}


def test_a_large_journal_is_copied_in_slices_and_no_operation_is_there_in_part(memory, monkeypatch):
    monkeypatch.setattr(backups, "_SLICE_SECONDS", 0)
    fill(memory, 1600)
    assert all(continue_backup(memory.space) for _ in range(5))  # The first does a slice, and the others rest.
    slices = 2
    while backups.run_automatic(memory.store, memory.settings):
        slices += 1
        assert held(memory.store) == {"automatic-1": 0}
    assert slices == 4
    for table in ("operation", "change", "folder"):
        assert rows(memory.store.backups / "automatic-1.journal", table) == memory.store.run(f"SELECT * FROM {table}")


@pytest.mark.parametrize("front_end", ["command", "server", "library"])
def test_each_front_end_makes_them_alone(repo, home, front_end):
    if front_end == "command":
        assert process("save", "Zebrawood", cwd=repo).returncode == 0
    elif front_end == "library":
        with contextui.open(repo) as memory:
            memory.save("Zebrawood")
    else:
        with Wire(repo) as server:
            server.greet()
            server.call("save", body="Zebrawood")
            deadline = time.monotonic() + TIMEOUT
            while not (home / "backups" / "last-turn").exists() and time.monotonic() < deadline:
                time.sleep(0.05)
    assert "automatic-1.journal" in files_holding(home / "backups", "zebrawood")


def test_processes_that_back_up_together_and_are_killed_leave_true_copies(memory, repo):
    memory.settings.set("backups.every", "0.001s")
    script = """
        from contextui.actions.workspace import continue_backup
        for number in range(100_000):
            memory.save(f"{actor} {number}")
            continue_backup(memory._space, 0.01)
            print(number, flush=True)
    """
    writers = [start_python(script, repo, f"writer-{number}") for number in range(4)]
    start_together(*writers)
    for writer in writers:
        assert [writer.stdout.readline() for _ in range(10)][-1] == "9\n"
        writer.kill()
        writer.communicate()
    assert list(held(memory.store)) == ["automatic-1", "automatic-2", "automatic-3"]
    for path in memory.store.backups.glob("*.journal"):
        copied = rows(path, "change")
        assert copied and copied == memory.store.run("SELECT * FROM change LIMIT ?", [len(copied)])


def test_a_store_that_goes_back_in_time_does_not_take_the_copies_with_it(memory, home, repo, clock):
    memory.save("Old")
    older = backups.back_up(memory.store, home.parent / "older.db").path
    memory.save("New")
    continue_backup(memory.space, 60)
    memory.store.close()
    shutil.copy(older, home / "store.db")
    for number in range(8):
        clock.advance("1h")
        memory.save(f"Since {number}")
        while continue_backup(memory.space, 60):
            pass
    (earlier,) = memory.store.backups.glob("earlier-*")
    assert backups.inspect(memory.store, earlier) == (3, 1)
    recovery.recover(home)
    assert "New" in titles(Memory.open(repo).notes())


def test_a_damaged_change_is_not_copied_and_shortens_no_copy(memory, clock):
    memory.save("Good")
    continue_backup(memory.space, 60)
    memory.save("Spoilt")
    memory.store.run("UPDATE change SET fields = 'rubbish' WHERE fields LIKE '%Spoilt%'")
    for number in range(4):
        clock.advance("1h")
        memory.save(f"Later {number}")
        assert not continue_backup(memory.space, 60)
    assert held(memory.store) == {"automatic-1": 2, "automatic-2": 0, "automatic-3": 0}


def test_a_damaged_copy_is_begun_again(memory):
    memory.save("Good")
    memory.store.backups.mkdir()
    (memory.store.backups / "automatic-1.journal").write_bytes(b"rubbish" * 1000)
    while continue_backup(memory.space, 60):
        pass
    assert held(memory.store) == {"automatic-1": 2}


def test_a_purge_reaches_them_and_holds_when_they_are_all_that_is_left(memory, home, repo):
    note = memory.save("The word is zebrawood", tags=["zebrawood"])
    memory.save("Kept")
    continue_backup(memory.space, 60)
    (memory.store.backups / "automatic-2.journal").write_bytes(b"zebrawood" * 1000)
    purge(memory, note.id)
    assert files_holding(home, "zebrawood") == []
    memory.store.close()
    Path(memory.store.path).unlink()
    recovery.recover(home)
    assert titles(Memory.open(repo).notes()) == ["Kept"]
