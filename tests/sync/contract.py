"""What every kind of remote must do. A test module inherits `Contract`, and gives the fixture `remote_url`."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

import pytest

from contextui import Conflict
from contextui.actions import checkpoints
from contextui.store import operations
from contextui.store.database import Store
from contextui.sync import engine, remotes
from contextui.transfer.formats import journal_file
from tests.importing.test_journal_file import contents, exported
from tests.support import TIMEOUT, Memory, commit, git, make_repository, purge, reread, sample_memory, save_all, titles


def sync(*spaces, **directions):
    return [engine.sync(memory.space, remotes.find(memory.space)[0], **directions) for memory in spaces][-1]


def start(memory, *arguments):
    environment = os.environ | {"CONTEXTUI_HOME": str(memory.store.home)}
    command = [sys.executable, "-m", "contextui", *arguments]
    return subprocess.Popen(command, cwd=memory.directory, env=environment, stdout=subprocess.DEVNULL)


def held(memory):
    """Return all the operations that the remote has."""
    with closing(remotes.connect(memory.space, remotes.find(memory.space)[0])) as remote:
        remote.positions()
        return [one for batch in remote.fetch({}) for one in batch]


class Contract:
    def test_another_repository_joins_only_when_told_to(self, team):
        def newcomer(folder):
            team.stores.append(Store(team.folder / f"store-{len(team.stores)}"))
            memory = Memory(team.stores[-1], team.folder / folder)
            memory.add_remote("origin", team.url)
            return memory

        first = team.clone("first")
        commit(first.directory, "Only here")
        first.save("Shop")
        sync(first)
        commit(first.directory, "Later")
        git(team.folder, "clone", "--depth", "1", first.directory.as_uri(), "ci")
        make_repository(team.folder / "namesake/first-shop")
        (team.folder / "plain").mkdir()
        for stranger in map(newcomer, ("namesake/first-shop", "plain")):
            for directions in ({"pull": False}, {"push": False}):
                with pytest.raises(Conflict, match="--join"):
                    sync(stranger, **directions)
        assert len(held(first)) == sync(newcomer("ci")).pulled == 2
        assert sync(stranger, join=True).pushed == 1

    def test_two_clones_work_offline_sync_and_agree_on_everything(self, team, clock):
        first, second = team.clone("first"), team.clone("second")
        with sample_memory(clock) as sample:
            (team.folder / "sample").write_text(
                "".join(journal_file.lines(sample.space, [sample.project])), encoding="utf-8"
            )
        first.import_data("contextui", team.folder / "sample")
        first.save("Saved in this repository")
        second.save("Saved before joining\u2028\x00 库存")
        sync(first, second, first)
        assert "Joined the project “shop-api”" in second.take_notices()[-1]
        first.edit("webhook-retry", append="Edited offline")
        second.create_checkpoint("offline")
        second.delete("money")

        sync(first, second, first)

        assert contents(first) == contents(second) and exported(first) == exported(second)
        for view in (
            lambda memory: [(note.id, note.body) for note in checkpoints.held_notes(memory.space, "offline")],
            lambda memory: [(one.operation.id, one.change) for one in memory.history("webhook-retry")],
        ):
            assert view(first) == view(second) != []
        done, standing = sync(second), engine.standing(second.space, remotes.find(second.space)[0])
        assert (done.pulled, done.pushed, standing.ahead, standing.behind) == (0, 0, 0, 0) and standing.synced_at

    def test_push_and_pull_go_one_way_and_ahead_and_behind_count(self, team):
        first, second = team.clone("first"), team.clone("second")
        sync(first, second, first)
        first.save("One"), first.save("Two"), second.save("Three")
        assert sync(first, pull=False).pushed == 2
        standing = engine.check(second.space, remotes.find(second.space)[0])
        assert (standing.ahead, standing.behind) == (1, 2)
        assert sync(second, push=False).pulled == 2 and sync(first).pulled == 0

    def test_an_import_with_old_dates_still_travels(self, team):
        first, second = team.clone("first"), team.clone("second")
        sync(first, second)
        dates = '"created_at": "2020-01-01T00:00:00Z", "updated_at": "2020-01-01T00:00:00Z"'
        (team.folder / "old.jsonl").write_text(f'{{"id": "bd-1", "title": "From 2020", "status": "open", {dates}}}\n')
        first.import_data("beads", team.folder / "old.jsonl")
        sync(first, second)
        assert [(one.title, one.created_at.year) for one in second.issues()] == [("From 2020", 2020)]

    def test_a_text_edited_on_both_sides_is_a_conflict_on_both_until_one_settles_it(self, team):
        first, second = team.clone("first"), team.clone("second")
        note = first.save("Shared")
        sync(first, second)
        for memory in (first, second):
            memory.edit(note.id, body=f"By {memory.actor.name}")
        assert note.id in sync(first, second).mended[0]
        sync(first)
        for memory in (first, second):
            (one,) = memory.conflicts()
            assert (one.current.body, one.other.body) == ("By second", "By first")
        first.resolve(note.id, "other")
        sync(first, second)
        assert (second.conflicts(), reread(second, note).body) == ([], "By first")

    def test_a_purge_travels(self, team):
        first, second = team.clone("first"), team.clone("second")
        note = first.save("Zebrawood")
        sync(first, second)
        second.edit(note.id, append="More zebrawood")
        purge(first, note.id)
        sync(first, second, first, late := team.clone("late"))
        for memory in (first, second, late):
            assert not any(b"ebrawood" in path.read_bytes() for path in memory.store.home.glob("store.db*"))

    def test_only_this_project_is_sent(self, team):
        first = team.clone("first")
        Memory(first.store, make_repository(team.folder / "private")).save("Private")
        first.save("Public")
        sync(first)
        assert "Public" in str(held(first)) and "rivate" not in str(held(first))

    def test_an_edit_that_meets_a_deletion_is_reported(self, team):
        first, second = team.clone("first"), team.clone("second")
        note = first.save("Shared")
        sync(first, second)
        first.delete(note.id)
        second.edit(note.id, append="Precious")
        assert f"{note.id}: Deleted on one side" in sync(first, second).mended[0]
        assert "Precious" in second.undelete(note.id)[0].body

    def test_sending_again_changes_nothing(self, team):
        first = team.clone("first")
        first.save("Once")
        sync(first)
        everything = list(operations.read(first.store, operations.all_numbers(first.store, first.project)))
        with closing(remotes.connect(first.space, remotes.find(first.space)[0])) as remote:
            remote.send(everything)
        assert held(first) == everything

    def test_many_pushing_at_once_lose_and_double_nothing(self, team):
        spaces = [team.clone(f"person{number}") for number in range(4)]
        for memory in spaces:
            memory.save(f"By {memory.actor.name}")

        def push(memory):
            with closing(memory.store):
                sync(memory)

        with ThreadPoolExecutor(5) as pool:
            list(pool.map(push, [*spaces, spaces[0]]))
        sync(*spaces)
        assert len(held(spaces[0])) == 8 and [len(memory.notes()) for memory in spaces] == [4] * 4

    def test_a_client_killed_in_mid_sync_loses_and_doubles_nothing(self, team):
        first, second, random = team.clone("first"), team.clone("second"), Random(1)
        started = time.monotonic()
        assert start(first, "sync").wait(TIMEOUT) == 0
        usual = time.monotonic() - started
        for number in range(6):
            writer = (first, second)[number % 2]
            save_all(writer, (f"Note {number} {n}" for n in range(50)))
            process = start(writer, "sync")
            time.sleep(usual * random.uniform(0.6, 1.1))
            process.kill()
            process.wait()
        sync(first, second, first)
        assert len(set(titles(first.notes()))) == len(second.notes()) == 300
        assert len(held(first)) == 8 and contents(first) == contents(second)
