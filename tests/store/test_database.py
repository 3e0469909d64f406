import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from contextui import StoreError
from contextui.store import backups, models, operations, sqlite, vectors
from contextui.store.database import Store
from contextui.store.migrations import MIGRATIONS
from tests.support import Memory, save_all, titles

MODELS = models.TABLES


def test_the_models_match_the_schema(store):
    listed = store.run("PRAGMA main.table_list")
    tables = {name for _, name, sort, *_ in listed if sort == "table" and not name.startswith("sqlite_")}
    assert tables == {model._meta.table_name for model in MODELS}
    types = {"AUTO": "INTEGER", "INT": "INTEGER", "FLOAT": "REAL", "TEXT": "TEXT", "BLOB": "BLOB"}
    for model in MODELS:
        columns = store.run(f"PRAGMA table_info({model._meta.table_name})")
        assert [(name, sort) for _, name, sort, *_ in columns] == [
            (field.column_name, types[field.field_type]) for field in model._meta.sorted_fields
        ]
        assert not any(model._meta.fields[name].null for _, name, _, required, *_ in columns if required)


def test_commits_are_durable_and_readers_do_not_block(store):
    assert (store.value("PRAGMA journal_mode"), store.value("PRAGMA synchronous")) == ("wal", 2)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no mode bits")
def test_only_the_owner_can_read_the_store(memory, home):
    memory.save("Private")
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (home, *home.iterdir())} == {0}


def test_a_newer_file_is_refused_also_by_a_running_program(memory, home):
    memory.save("Before")
    newer = sqlite.RawConnection(str(memory.store.path))
    newer.execute("PRAGMA user_version = 99")
    newer.close()
    with pytest.raises(StoreError, match="Upgrade contextui and restart"):
        memory.save("After")
    with pytest.raises(StoreError, match="newer contextui"):
        Store(home)


def test_a_damaged_file_is_reported_and_left_alone(home):
    home.mkdir()
    (home / "store.db").write_bytes(b"not a database" * 500)
    with pytest.raises(StoreError, match="is damaged"):
        Store(home)
    assert (home / "store.db").read_bytes() == b"not a database" * 500


def test_a_home_that_cannot_be_made_names_the_way_out(repo):
    with pytest.raises(StoreError, match=r"permissions.*MCP tools") as raised:
        Store(repo / "README" / "store")
    assert "CONTEXTUI_HOME" not in str(raised.value)  # An agent in a sandbox would start a second store.


def test_a_full_disk_changes_nothing(memory):
    memory.save("Fits")
    memory.store.run(f"PRAGMA max_page_count = {memory.store.value('PRAGMA page_count')}")
    with pytest.raises(StoreError, match="is full"):
        memory.save("large " * 100_000)
    assert titles(memory.notes()) == ["Fits"]


def test_a_writer_gives_up_when_its_timeout_ends(store, home, repo):
    short_timeout = Memory.open(repo, timeout=0.01)
    with store.transaction(), pytest.raises(StoreError, match="Nothing was changed"):
        short_timeout.save("Refused")


MISTAKES = [
    "SELECT nonsense FROM record",
    "SELEC 1",
    "SELECT ?",
    "SELECT json('{')",
    "INSERT INTO local VALUES ('name', NULL)",
    "SELECT 'file is not a database (code=26, ext=26)', nonsense",
]


@pytest.mark.parametrize("sql", MISTAKES)
def test_a_mistake_in_sql_is_not_reported_as_a_problem_of_the_store(store, sql):
    for file in (store, vectors.VectorFile(store, "model")):
        with pytest.raises(sqlite.Error):
            file.run(sql)
        with pytest.raises(sqlite.Error), file.transaction():
            file.run_many(sql, [()])
    with pytest.raises(sqlite.Error), sqlite.ignoring_failures():
        store.run(sql)


def test_connecting_while_a_recovery_swaps_the_files_is_not_taken_for_a_mistake_in_sql(memory, home):
    memory.save("Kept")
    store = memory.store
    store.close()
    (home / "recovering").touch()
    moved = store.path.rename(home / "moved.db")
    with pytest.raises(StoreError, match="being recovered"):
        store.get_meta("replica")
    moved.replace(store.path)
    (home / "recovering").unlink()
    with pytest.raises(StoreError, match="just been replaced"):
        store.get_meta("replica")
    assert titles(memory.notes()) == ["Kept"]
    with pytest.raises(sqlite.Error):
        store.run("SELECT * FROM nonsense")


def test_work_that_ignores_failures_does_not_ignore_a_mistake_in_sql(memory, monkeypatch):
    memory.save("Not backed up yet")
    space = memory.space
    shutil.rmtree(space.store.backups, ignore_errors=True)
    monkeypatch.setattr(backups, "_WHOLE_TABLES", ("nonsense",))
    with pytest.raises(sqlite.Error):
        backups.run_automatic(space.store, space.settings)
    monkeypatch.setattr(operations, "_NEXT_STREAM", "SELECT nonsense")
    with pytest.raises(sqlite.Error):
        operations.record_export(space.store, space.project)


@pytest.mark.parametrize(
    ("code", "is_failure"), [(1, False), (19, False), (21, False), (5, True), (8, True), (10, True), (11, True)]
)
def test_errors_are_classified_by_the_result_code_that_apsw_attaches(code, is_failure):
    error = sqlite.Error("no code in the message")
    error.result = code
    assert sqlite.is_failure(error) == is_failure


def test_the_data_version_tells_of_other_writers(store, repo):
    before = store.data_version()
    Memory.open(repo).save("From another connection")
    assert store.data_version() != before


def test_two_stores_in_two_threads_stay_apart(tmp_path, repo):
    stores = {name: Store(tmp_path / name) for name in ("left", "right")}
    Memory(stores["left"], repo).save("left first")

    def fill(name):
        memory = Memory(stores[name], repo)
        for number in range(60):
            memory.save(f"{name} {number}")
        return {title.split()[0] for title in titles(memory.notes())}, len(memory.notes())

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fill, stores)) == [({"left"}, 61), ({"right"}, 60)]


def write_in(home, repo, body):
    """Open, save and close; gives the replica id that the save was numbered under."""
    memory = Memory.open(repo, home=home)
    memory.save(body)
    replica = memory.store.value("SELECT replica FROM operation ORDER BY n DESC")
    memory.store.close()
    return replica


def test_a_copied_store_takes_a_new_replica_id(home, repo, tmp_path):
    original = write_in(home, repo, "One")
    shutil.copytree(home, tmp_path / "copy")
    assert write_in(tmp_path / "copy", repo, "Two") != original
    assert write_in(home, repo, "Three") == original


@pytest.mark.parametrize("restored", ["store.db", "*"])
def test_a_store_restored_in_place_takes_a_new_replica_id(home, repo, tmp_path, restored):
    original = write_in(home, repo, "One")
    shutil.copytree(home, tmp_path / "backup")
    write_in(home, repo, "Lost by restoring")
    for path in (tmp_path / "backup").glob(restored):
        shutil.copy2(path, home)
    assert write_in(home, repo, "Two") != original


def test_a_backup_put_in_place_is_in_wal_mode_again(memory, tmp_path):
    memory.save("Kept")
    (tmp_path / "restored").mkdir()
    memory.store.run("VACUUM INTO ?", [str(tmp_path / "restored" / "store.db")])
    assert Store(tmp_path / "restored").value("PRAGMA journal_mode") == "wal"


def test_a_sqlite_that_can_lose_writes_is_refused(home, monkeypatch):
    monkeypatch.setattr("contextui.store.sqlite.sqlite_version_info", (3, 40, 1))
    with pytest.raises(StoreError, match="can lose writes"):
        Store(home)
    assert not home.exists()


def test_a_failed_upgrade_does_not_leave_an_empty_store(memory, home, repo, monkeypatch):
    save_all(memory, (f"Entry {number}" for number in range(40)))
    monkeypatch.setattr("contextui.store.database.SCHEMA_VERSION", models.SCHEMA_VERSION + 1)
    monkeypatch.setitem(MIGRATIONS, models.SCHEMA_VERSION + 1, lambda: "DELETE FROM record; SELECT nonsense;")
    for _ in range(2):
        with pytest.raises(StoreError, match=r"Could not upgrade.*It is unchanged"):
            Store(home)
    assert len(memory.notes()) == 40
    (backup,) = memory.store.backups.iterdir()

    monkeypatch.setitem(MIGRATIONS, models.SCHEMA_VERSION + 1, lambda: "CREATE TABLE added (n);")
    upgraded = Memory.open(repo)
    assert (len(upgraded.notes()), upgraded.store.run("SELECT * FROM added")) == (40, [])
    backup.rename(backup.with_name("store.db"))
    assert len(Memory.open(repo, home=backup.parent).notes()) == 40
