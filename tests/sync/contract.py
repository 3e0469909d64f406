"""What every kind of remote must do. A test module inherits `Contract`, and gives the fixture `remote_url`."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

import pytest

from contextui.actions.demo import sample_project
from contextui.core import checkpoints, conflicts, deletion, edits, history, issues, notes, purges
from contextui.core.workspace import Workspace
from contextui.errors import Conflict
from contextui.store import operations
from contextui.store.database import Store
from contextui.sync import addresses, engine
from contextui.transfer import importer
from contextui.transfer.formats import journal_file
from contextui.transfer.sources import open_source
from tests.importing.test_journal_file import contents, exported
from tests.support import commit, git, make_repository, reread, save, titles


class Team:
    """Clones with stores of their own, and one remote."""

    def __init__(self, folder, url):
        self.folder, self.url, self.stores = folder, url, []

    def clone(self, name):
        self.stores.append(Store(self.folder / f"{name}-store"))
        if not (self.folder / "upstream").exists():
            make_repository(self.folder / "upstream")
        git(self.folder, "clone", "upstream", f"{name}-shop")
        space = Workspace(self.stores[-1], self.folder / f"{name}-shop", actor=name)
        addresses.add(space, "origin", self.url)
        return space

    def close(self):
        for store in self.stores:
            store.close()


def sync(*spaces, **directions):
    return [engine.sync(space, addresses.find(space)[0], **directions) for space in spaces][-1]


def start(space, *arguments):
    environment = os.environ | {"CONTEXTUI_HOME": str(space.store.home)}
    command = [sys.executable, "-m", "contextui", *arguments]
    return subprocess.Popen(command, cwd=space.directory, env=environment, stdout=subprocess.DEVNULL)


def held(space):
    """All that the remote has."""
    with closing(addresses.connect(space, addresses.find(space)[0])) as remote:
        remote.positions()
        return [one for batch in remote.fetch({}) for one in batch]


class Contract:
    def test_another_repository_joins_only_when_told_to(self, team):
        def newcomer(folder):
            team.stores.append(Store(team.folder / f"store-{len(team.stores)}"))
            space = Workspace(team.stores[-1], team.folder / folder)
            addresses.add(space, "origin", team.url)
            return space

        first = team.clone("first")
        commit(first.directory, "Only here")
        save(first.fresh(), "Shop")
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
        with sample_project(clock) as sample:
            (team.folder / "sample").write_text("".join(journal_file.lines(sample, [sample.project])), encoding="utf-8")
        importer.run(first, "contextui", open_source(str(team.folder / "sample")))
        save(first, "Saved in this repository")
        save(second, "Saved before joining\u2028\x00 库存")
        sync(first, second, first)
        assert "Joined the project “shop-api”" in second.notices.take()[-1]
        edits.edit(first, "webhook-retry", append="Edited offline")
        checkpoints.create_checkpoint(second, "offline")
        deletion.delete(second, ["money"])

        sync(first, second, first)

        assert contents(first) == contents(second) and exported(first) == exported(second)
        for view in (
            lambda space: [(note.id, note.body) for note in checkpoints.held_notes(space, "offline")],
            lambda space: [(one.operation.id, one.change) for one in history.revisions(space, "webhook-retry")],
        ):
            assert view(first) == view(second) != []
        done, standing = sync(second), engine.standing(second, addresses.find(second)[0])
        assert (done.pulled, done.pushed, standing.ahead, standing.behind) == (0, 0, 0, 0) and standing.synced_at

    def test_push_and_pull_go_one_way_and_ahead_and_behind_count(self, team):
        first, second = team.clone("first"), team.clone("second")
        sync(first, second, first)
        save(first, "One"), save(first, "Two"), save(second, "Three")
        assert sync(first, pull=False).pushed == 2
        standing = engine.check(second, addresses.find(second)[0])
        assert (standing.ahead, standing.behind) == (1, 2)
        assert sync(second, push=False).pulled == 2 and sync(first).pulled == 0

    def test_an_import_with_old_dates_still_travels(self, team):
        first, second = team.clone("first"), team.clone("second")
        sync(first, second)
        dates = '"created_at": "2020-01-01T00:00:00Z", "updated_at": "2020-01-01T00:00:00Z"'
        (team.folder / "old.jsonl").write_text(f'{{"id": "bd-1", "title": "From 2020", "status": "open", {dates}}}\n')
        importer.run(first, "beads", open_source(str(team.folder / "old.jsonl")))
        sync(first, second)
        assert [(one.title, one.created_at.year) for one in issues.listing(second)] == [("From 2020", 2020)]

    def test_a_text_edited_on_both_sides_is_a_conflict_on_both_until_one_settles_it(self, team):
        first, second = team.clone("first"), team.clone("second")
        note = save(first, "Shared")
        sync(first, second)
        for space in (first, second):
            edits.edit(space, note.id, {"body": f"By {space.actor.name}"})
        assert note.id in sync(first, second).mended[0]
        sync(first)
        for space in (first, second):
            (one,) = conflicts.listing(space)
            assert (one.current.body, one.other.body) == ("By second", "By first")
        conflicts.resolve(first, note.id, "other")
        sync(first, second)
        assert (conflicts.listing(second), reread(second, note).body) == ([], "By first")

    def test_a_purge_travels(self, team):
        first, second = team.clone("first"), team.clone("second")
        note = save(first, "Zebrawood")
        sync(first, second)
        edits.edit(second, note.id, append="More zebrawood")
        purges.purge(first, note.id)
        sync(first, second, first, late := team.clone("late"))
        for space in (first, second, late):
            assert not any(b"ebrawood" in path.read_bytes() for path in space.store.home.glob("store.db*"))

    def test_only_this_project_is_sent(self, team):
        first = team.clone("first")
        save(Workspace(first.store, make_repository(team.folder / "private")), "Private")
        save(first, "Public")
        sync(first)
        assert "Public" in str(held(first)) and "rivate" not in str(held(first))

    def test_an_edit_that_meets_a_deletion_is_reported(self, team):
        first, second = team.clone("first"), team.clone("second")
        note = save(first, "Shared")
        sync(first, second)
        deletion.delete(first, [note.id])
        edits.edit(second, note.id, append="Precious")
        assert f"{note.id}: Deleted on one side" in sync(first, second).mended[0]
        assert "Precious" in deletion.undelete(second, [note.id])[0].body

    def test_sending_again_changes_nothing(self, team):
        first = team.clone("first")
        save(first, "Once")
        sync(first)
        everything = list(operations.read(first.store, operations.all_numbers(first.store, first.project)))
        with closing(addresses.connect(first, addresses.find(first)[0])) as remote:
            remote.send(everything)
        assert held(first) == everything

    def test_many_pushing_at_once_lose_and_double_nothing(self, team):
        spaces = [team.clone(f"person{number}") for number in range(4)]
        for space in spaces:
            save(space, f"By {space.actor.name}")

        def push(space):
            with closing(space.store):
                sync(space.fresh())

        with ThreadPoolExecutor(5) as pool:
            list(pool.map(push, [*spaces, spaces[0]]))
        sync(*spaces)
        assert len(held(spaces[0])) == 8 and [len(notes.listing(space)) for space in spaces] == [4] * 4

    def test_a_client_killed_in_mid_sync_loses_and_doubles_nothing(self, team):
        first, second, random = team.clone("first"), team.clone("second"), Random(1)
        started = time.monotonic()
        assert start(first, "sync").wait(120) == 0
        usual = time.monotonic() - started
        for number in range(6):
            writer = (first, second)[number % 2]
            notes.write_drafts(writer, [notes.draft(writer, {"body": f"Note {number} {n}"}) for n in range(50)])
            process = start(writer, "sync")
            time.sleep(usual * random.uniform(0.6, 1.1))
            process.kill()
            process.wait()
        sync(first, second, first)
        assert len(set(titles(notes.listing(first)))) == len(notes.listing(second)) == 300
        assert len(held(first)) == 8 and contents(first) == contents(second)
