"""Whichever page is damaged, what could be read before recovering can be read after, and the store still syncs."""

import shutil
from contextlib import closing, suppress
from random import Random

import pytest

from contextui import StoreError
from contextui.actions.workspace import continue_backup
from contextui.store import health, records, recovery
from contextui.store.database import Store
from tests.store.damage import PAGE, overwrite, pages_holding
from tests.support import Memory, files_holding, git, make_repository, purge, reread, titles
from tests.sync.contract import sync
from tests.sync.machines import Team


def fill(memory, name, count):
    made = []
    for number in range(count):
        note = memory.save(f"{name} {number}\n\n" + "text " * (1500 if number % 9 == 4 else 60), tags=[f"t{number}"])
        if number % 3 == 0:
            memory.edit(note.id, append=f"line-{name}-{number}")
        if number % 4 == 0:
            memory.edit(note.id, pinned=True, metadata={"n": number, "half": 0.5})
        if number % 10 == 7:
            memory.delete(note.id)
        made.append(note)
    parent = memory.create_issue(f"{name} parent")
    memory.create_issue(f"{name} child", parent=parent.id)
    memory.create_checkpoint(name)
    return made


def contents(store, uids):
    """The fields of each of these records that can be read. A project's uid differs between stores."""
    found = {}
    for uid in uids:
        with suppress(StoreError):
            found |= {state.uid: state.fields for state in records.where(store, "uid", uid)}
    return found


def all_uids(store):
    return store.column("SELECT uid FROM record WHERE record != 'project'")


def pages_of(store, *tables):
    """By table or index, the numbers of its root and interior pages, and of its other pages."""
    path, roots = store.path, dict(store.run("SELECT name, rootpage FROM sqlite_schema WHERE rootpage > 0"))
    store.close()
    data, found = path.read_bytes(), {}
    for name, root in (roots | {"sqlite_schema": 1}).items():
        upper, leaves, waiting = [], [], [root]
        while waiting:
            number = waiting.pop()
            page, header = data[(number - 1) * PAGE : number * PAGE], 100 * (number == 1)
            (upper if page[header] in (2, 5) or number == root else leaves).append(number)
            if page[header] in (2, 5):
                places = range(header + 12, header + 12 + 2 * int.from_bytes(page[header + 3 : header + 5]), 2)
                cells = [header + 8, *(int.from_bytes(page[place : place + 2]) for place in places)]
                waiting += [int.from_bytes(page[cell : cell + 4]) for cell in cells]
        found[name] = upper, sorted(leaves)
    return {name: pages for name, pages in found.items() if name in tables or not tables}


def spoil(path, number):
    if number % 2:
        overwrite(path, (number - 1) * PAGE, PAGE)
    else:
        with path.open("rb+") as file:
            file.seek((number - 1) * PAGE)
            file.write(bytes(PAGE))


def assert_sound(store):
    assert (health.integrity_faults(store), health.count_mismatched_records(store), health.index_faults(store)) == (
        [],
        0,
        [],
    )


def test_any_one_damaged_page_loses_no_record_even_without_a_backup(memory, home, repo, tmp_path):
    fill(memory, "Note", 30)
    uids = memory.store.column("SELECT uid FROM record")
    whole, journal = contents(memory.store, uids), memory.store.run("SELECT * FROM change")
    pages, random = pages_of(memory.store), Random(1)
    main = ("operation", "change", "record", "link", "local", "sqlite_schema", "change_operation", "change_record")
    chosen = {number: name for name in (*main, *random.sample(sorted(pages), 5)) for number in pages[name][0]}
    chosen |= {number: None for name in ("operation", "change", "sqlite_schema") for number in pages[name][1]}
    chosen = dict.fromkeys(random.sample(range(1, memory.store.path.stat().st_size // PAGE), 12)) | chosen
    chosen.pop(pages["folder"][0][0], None)
    for number, name in chosen.items():
        shutil.copytree(home, copy := tmp_path / f"copy-{number}")
        spoil(copy / "store.db", number)
        done = recovery.recover(copy)
        with closing(Store(copy)) as store:
            assert contents(store, uids) == whole, number
            assert "Note 29" in titles(Memory(store, repo).notes()), number
            assert_sound(store)
            if name:  # The pages that hold the journal itself are intact.
                assert (store.run("SELECT * FROM change"), done.complete) == (journal, True), name
        shutil.rmtree(copy)


def test_the_roots_of_the_journal_and_of_the_records_can_all_be_lost(memory, home):
    fill(memory, "Note", 30)
    whole = contents(memory.store, uids := all_uids(memory.store))
    for upper, _ in pages_of(memory.store, "operation", "change", "record", "link", "change_record").values():
        spoil(memory.store.path, upper[0])
    recovery.recover(home)
    assert contents(memory.store, uids) == whole


def test_recovering_twice_writes_nothing_more_and_keeps_later_edits(memory, home):
    note = fill(memory, "Note", 12)[5]
    for number in pages_of(memory.store, "change")["change"][1]:
        spoil(memory.store.path, number)
    assert recovery.recover(home).restored
    memory.edit(note.id, body="Later")
    assert recovery.recover(home).restored == 0
    assert reread(memory, note).body == "Later"


def test_automatic_backups_go_on_after_operations_were_lost(memory, home, repo):
    fill(memory, "Note", 24)
    spoil(memory.store.path, pages_of(memory.store, "change")["change"][1][1])
    assert recovery.recover(home).lost
    memory.save("After")
    continue_backup(memory.space, 60)
    memory.store.close()
    memory.store.path.unlink()
    shutil.rmtree(home / "damaged")
    recovery.recover(home)
    assert "After" in titles(memory.notes())


def test_an_import_that_was_undone_stays_undone_and_can_be_redone(memory, home, tmp_path):
    with closing(Store(tmp_path / "other")) as store:
        other = Memory(store, make_repository(tmp_path / "blog"))
        other.save("Imported")
        other.export("contextui", str(tmp_path / "all.jsonl"))
    memory.save("Here")
    memory.import_data("contextui", tmp_path / "all.jsonl")
    memory.store.copy_to(copy := tmp_path / "copy.db")
    memory.undo()
    assert recovery.recover(home, [copy]).complete
    assert titles(memory.notes()) == ["Here"]
    assert_sound(memory.store)
    memory.redo()
    assert sorted(titles(memory.notes())) == ["Here", "Imported"]


def test_a_purge_whose_change_is_lost_is_not_undone_by_an_older_copy(memory, home, tmp_path):
    secret = memory.save("Zebrawood")
    memory.store.copy_to(copy := tmp_path / "copy.db")
    fill(memory, "Note", 12)
    purge(memory, secret.id)
    memory.store.close()
    for start in pages_holding(memory.store.path, '"gone":"purged"'):
        overwrite(memory.store.path, start, PAGE)
    recovery.recover(home, [copy])
    assert files_holding(home, "zebrawood") == []


@pytest.mark.parametrize("table", ["operation", "change"])
@pytest.mark.parametrize("part", ["root", "pushed", "unpushed"])
def test_the_recovered_store_converges_with_a_teammates_and_overwrites_none_of_their_work(tmp_path, table, part):
    git(tmp_path, "init", "--bare", "memory.git")
    with closing(Team(tmp_path, f"git+{tmp_path / 'memory.git'}")) as team:
        first, second = team.clone("first"), team.clone("second")
        shared = fill(first, "Shared", 24)
        sync(first, second, first)
        fill(first, "Unpushed", 24)
        for note in shared[::2]:
            second.edit(note.id, priority="high", append="From second")
        expected = contents(first.store, uids := all_uids(first.store)) | contents(second.store, all_uids(second.store))
        sync(second)
        upper, leaves = pages_of(first.store, table)[table]
        half = len(leaves) // 2
        for number in {"root": upper, "pushed": leaves[: half - 1], "unpushed": leaves[half + 1 :]}[part]:
            spoil(first.store.path, number)

        recovery.recover(first.store.home)
        after = first.save("After")
        sync(first, second, first)

        assert reread(second, after).body == "After"
        for memory in (first, second):
            live = {uid: fields for uid, fields in contents(memory.store, uids).items() if "deleted_at" not in fields}
            assert live == {uid: fields for uid, fields in expected.items() if "deleted_at" not in fields}
            assert memory.conflicts() == []
            assert_sound(memory.store)
