import json
import shutil
from pathlib import Path
from random import Random

import pytest

from contextui import BadInput, Conflict, StoreError
from contextui.actions.workspace import continue_backup
from contextui.store import backups, health, ingest, operations, recovery, validation
from contextui.store.database import Store
from tests.mcp.clients import Wire
from tests.store.damage import DAMAGE, PAGE, overwrite, spoil_pages_holding
from tests.support import (
    TIMEOUT,
    Memory,
    files_holding,
    found,
    purge,
    sample_memory,
    start_python,
    start_together,
    titles,
    told,
)

TABLES = ("operation", "change", "record", "link", "folder", "claim", "use")


def write(memory, name, count):
    """Notes that each fill about a third of a page."""
    for number in range(count):
        memory.save(f"{name} {number:02}\n\n" + "text " * 200)
    return {f"{name} {number:02}" for number in range(count)}


def listed(repo):
    memory = Memory.open(repo)
    assert (
        health.integrity_faults(memory.store),
        health.count_mismatched_records(memory.store),
        health.index_faults(memory.store),
    ) == ([], 0, [])
    assert [one.summary for one in memory.log()] or not memory.project
    names = set(titles(memory.notes()))
    memory.store.close()
    return names


def test_recovering_a_sound_store_changes_nothing(clock):
    with sample_memory(clock) as memory:
        memory.claim("The parser")
        memory.save("Taken back")
        memory.undo()
        before = {table: memory.store.run(f"SELECT * FROM {table}") for table in TABLES}
        assert health.count_mismatched_records(memory.store) == 0
        done = recovery.recover(memory.store.home)
        assert (done.complete, done.salvaged, done.lost) == (True, len(before["operation"]), 0)
        assert {table: memory.store.run(f"SELECT * FROM {table}") for table in TABLES} == before


@pytest.mark.parametrize("damage", DAMAGE)
def test_what_was_backed_up_comes_back_and_the_rest_is_salvaged_or_told_of(memory, home, repo, damage):
    old = write(memory, "Old", 5)
    continue_backup(memory.space, 60)
    new = write(memory, "New", 25)
    memory.store.close()
    DAMAGE[damage](memory.store.path)
    spoilt = damage != "deleted" and memory.store.path.read_bytes()
    with pytest.raises(StoreError, match="contextui doctor --recover"):
        Memory.open(repo).notes()[:]

    done = recovery.recover(home)
    back = listed(repo)
    assert (done.from_backups, done.salvaged) == (6, len(back & new) - done.restored)
    assert old <= back
    assert done.complete == (damage in ("header", "first page"))
    assert back == old | new or not done.complete
    assert len(new - back) - 1 <= done.lost - done.restored <= len(new - back)
    assert spoilt == (done.set_aside is not None and Path(done.set_aside, "store.db").read_bytes())
    Memory.open(repo).save("It works again")


def test_a_store_that_a_purge_has_rewritten_is_read_without_its_first_page(memory, home, repo):
    kept = write(memory, "Kept", 5)
    purge(memory, memory.save("Purged").id)
    memory.store.close()
    DAMAGE["first page"](memory.store.path)
    assert recovery.recover(home).complete
    assert listed(repo) == kept


def test_a_hole_loses_whole_actions_but_not_their_records_and_the_journal_syncs(memory, home, repo, tmp_path):
    before = write(memory, "Before", 6)
    with memory.action("save"):
        torn = write(memory, "Torn", 12)
    after = write(memory, "After", 6)
    memory.edit("Torn 00", append="More")
    project = memory.project
    memory.store.close()
    spoil_pages_holding(memory.store.path, '"body":"Torn 06')

    done = recovery.recover(home)
    assert listed(repo) == before | torn | after
    assert (done.lost, done.complete, done.restored, done.lost_records) == (1, False, len(torn), [])
    store, other = Store(home), Store(tmp_path / "other")
    sent = [validation.checked(one) for one in operations.read(store, operations.all_numbers(store, project))]
    assert len(ingest.apply_operations(other, project, sent).operations) == len(sent)


def test_records_stay_in_reach_when_the_making_of_their_project_is_lost(memory, home, repo):
    write(memory, "Note", 12)
    for table in ("operation", "change"):
        memory.store.run(f"DELETE FROM {table} WHERE n = 1")
    assert recovery.recover(home).lost
    assert "Note 11" in listed(repo)


@pytest.mark.parametrize("seed", range(4))
def test_damage_at_random_to_the_store_and_to_one_backup_loses_nothing_that_another_has(memory, home, repo, seed):
    everything = write(memory, "Note", 20)
    continue_backup(memory.space, 60)
    copy = Path(backups.back_up(memory.store).path)
    memory.store.close()
    random = Random(seed)
    for path in (memory.store.path, copy):
        for _ in range(12):
            overwrite(path, random.randrange(path.stat().st_size - PAGE), random.choice((8, 200, PAGE)))
    recovery.recover(home)
    assert listed(repo) == everything


def test_writes_that_are_only_in_the_log_survive_a_ruined_header_and_a_ruined_log_is_told_of(repo, home, tmp_path):
    script = "for number in range(9): memory.save(f'Logged {number}')\nprint(flush=True)\ninput()"
    writer = start_python(script, repo, "writer")
    start_together(writer)
    writer.stdout.readline()
    writer.kill()
    writer.communicate()
    shutil.copytree(home, second_copy := tmp_path / "twin")
    DAMAGE["emptied"](home / "store.db")
    assert recovery.recover(home).complete
    assert len(listed(repo)) == 9

    overwrite(second_copy / "store.db-wal", (second_copy / "store.db-wal").stat().st_size * 3 // 4, 64)
    done = recovery.recover(second_copy)
    assert (done.complete, done.salvaged + done.lost) == (False, 9)


def test_a_backup_from_elsewhere_fills_an_empty_home_and_revives_no_purged_text(memory, home, repo, tmp_path):
    secret = memory.save("Zebrawood")
    memory.save("Kept")
    copy = Path(backups.back_up(memory.store, tmp_path / "copy.db").path)
    assert recovery.recover(tmp_path / "new", [copy]).from_backups == 3
    assert found(Memory.open(repo, home=tmp_path / "new"), "zebrawood") == ["Zebrawood"]
    purge(memory, secret.id)
    recovery.recover(home, [copy])
    assert (listed(repo), files_holding(home, "zebrawood")) == ({"Kept"}, [])
    purge(memory, "Kept")
    assert "too damaged to erase" in told(memory) and files_holding(home, "Kept") == []


def test_what_cannot_be_done_is_refused_and_changes_nothing(memory, home, repo, tmp_path):
    memory.save("Kept")
    for path in (tmp_path / "absent", repo / "README"):
        with pytest.raises(BadInput, match="backup"):
            recovery.recover(home, [path])
    with pytest.raises(BadInput, match="no store and no backup"):
        recovery.recover(tmp_path / "nowhere")
    memory.store.run("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="newer contextui"):
        recovery.recover(home)
    assert {path.name for path in home.iterdir()} == {"store.db", "store.db-wal", "store.db-shm", "store.seal"}


def test_a_running_server_is_refused_meanwhile_and_then_writes_to_the_new_store(repo, home):
    def meanwhile(stage, *_):
        if stage == "Rebuilding":
            assert "being recovered" in server.call("save", body="Refused")
            with pytest.raises(Conflict, match="Another process is recovering"):
                recovery.recover(home)

    with Wire(repo) as server:
        server.greet()
        server.call("save", body="Before")
        server.call("list")
        recovery.recover(home, progress=meanwhile)
        Memory.open(repo).save("Beside")
        assert "Saved" in server.call("save", body="After")
        assert "Beside" in server.call("list")
        assert server.hang_up() == (0, "", "")
    assert listed(repo) == {"Before", "Beside", "After"}


def test_no_write_that_races_with_recoveries_is_acknowledged_and_lost(memory, repo, home):
    memory.save("First")
    script = """
        import json, select
        acknowledged = []
        print(flush=True)
        while not select.select([sys.stdin], [], [], 0.01)[0]:
            try:
                acknowledged.append(memory.save(f"{actor} {len(acknowledged)}").title)
            except StoreError:
                pass
        print(json.dumps(acknowledged))
    """
    writers = [start_python(script, repo, f"writer-{number}") for number in range(3)]
    start_together(*writers)
    for writer in writers:
        writer.stdout.readline()
    for _ in range(4):
        count = len(memory.notes())
        while len(memory.notes()) < count + 3:
            assert [writer.poll() for writer in writers] == [None] * 3
        assert recovery.recover(home).complete
    acknowledged = {title for writer in writers for title in json.loads(writer.communicate("\n")[0])}
    assert listed(repo) == acknowledged | {"First"}


@pytest.mark.parametrize("renames", [0, 1])
def test_a_recovery_that_is_killed_keeps_writers_out_until_it_is_run_again(repo, home, renames):
    script = f"""
        import os, pathlib
        from contextui.store import recovery
        memory.save("Only in the log")
        rename, left = os.rename, iter(range({renames}))
        pathlib.Path.rename = lambda *paths: os._exit(9) if next(left, None) is None else rename(*paths)
        recovery.recover(memory._space.store.home)
    """
    killed = start_python(script, repo, "writer")
    start_together(killed)
    assert killed.wait(TIMEOUT) == 9
    with pytest.raises(StoreError, match="interrupted, run `contextui doctor --recover`"):
        Store(home)
    recovery.recover(home)
    assert listed(repo) == {"Only in the log"}
