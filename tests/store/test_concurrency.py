"""Ways in which tools of this kind lose or split what they were given."""

import threading
import time
from collections import Counter
from random import Random

import pytest

from contextui.errors import StoreError
from contextui.memory import edits
from contextui.memory.history import activity, undo
from contextui.memory.knowledge import notes
from contextui.memory.work import claims, issues
from contextui.memory.workspace import Workspace
from contextui.store import journal
from contextui.store.database import Store
from contextui.store.migrations import MIGRATIONS
from tests.support import found, let_go, reread, run_together, save, start_python, titles, told


def test_acknowledged_writes_do_not_vanish_when_two_processes_modify_one_store(space, repo):
    issue = issues.create_issue(space, "Log")
    script = """
        for number in range(50):
            notes.save(space, f"{space.actor.name} {number}")
            if number % 2:
                edits.edit(space, "Log", append=f"{space.actor.name} {number}")
    """
    run_together(2, script, repo)
    assert len(notes.listing(space)) == 100
    assert len(set(reread(space, issue).description.splitlines())) == 50


def test_no_database_is_locked_error_for_eight_processes_from_the_very_first_open(repo):
    run_together(8, "for number in range(15): notes.save(space, f'{space.actor.name} {number}')", repo)
    space = Workspace.open(repo)
    assert Counter(note.actor for note in notes.listing(space)) == {f"writer-{number}": 15 for number in range(8)}
    numbering = space.store.run("SELECT count(DISTINCT project || replica), max(sequence), count(*) FROM operation")
    assert numbering == [(1, 121, 121)]


def test_no_database_is_locked_error_while_another_holds_the_lock(space, repo):
    save(space, "Before")
    waiting = threading.Event()
    writer = threading.Thread(target=lambda: save(Workspace.open(repo, on_wait=lambda _: waiting.set()), "Waited"))
    with space.action("save"):
        save(space, "Held")
        writer.start()
        reader = Workspace.open(repo, patience=0)
        assert titles(notes.listing(reader)) == found(reader, "before") == ["Before"]
        activity.mark_seen(reader, activity.log(reader)[0])
        assert waiting.wait(60)
    writer.join(60)
    assert set(titles(notes.listing(space))) == {"Before", "Held", "Waited"}


def test_a_killed_writer_leaves_every_acknowledged_write_and_no_half_action(repo):
    script = """
        for number in range(100_000):
            batch = f"{space.actor.name}-{number}"
            notes.write_drafts(space, [notes.draft(space, {"body": f"{batch} {n}", "tags": [batch]}) for n in range(9)])
            print(batch, flush=True)
    """
    random = Random(1)
    acknowledged = []
    for writer in [start_python(script, repo, f"writer-{number}") for number in range(8)]:
        let_go(writer)
        acknowledged.append(writer.stdout.readline().strip())
        time.sleep(random.uniform(0, 0.05))
        writer.kill()
        acknowledged += [line.strip() for line in writer.stdout if line.endswith("\n")]
        writer.wait()
    space = Workspace.open(repo)
    batches = edits.tags_in_use(space)
    assert set(acknowledged) <= set(batches)
    assert set(batches.values()) == {9}
    assert len(notes.listing(space, "writer")) == 9 * len(batches) == 9 * activity.log_length(space)
    assert space.store.value("PRAGMA integrity_check") == "ok"
    before = space.store.run("SELECT * FROM record")
    journal.rebuild(space.store)
    assert space.store.run("SELECT * FROM record") == before


def test_saving_under_an_existing_name_does_not_destroy_the_old_text(space):
    save(space, "A", key="daily")
    save(space, "B", key="daily")
    assert "Replaced “A”" in told(space)
    assert edits.revert(space, "daily", activity.history(space, "daily")[-1].operation.id).body == "A"


def test_an_edit_does_not_drop_the_entry_from_the_index(space):
    def matching():
        return {word for word in ("zebrawood", "teak", "timber") if found(space, word) and notes.listing(space, word)}

    note = save(space, "uses zebrawood")
    assert matching() == {"zebrawood"}
    edits.edit(space, note.id, {"body": "uses teak"})
    assert (matching(), found(space, "zebrawood"), len(notes.listing(space, "zebra"))) == ({"teak"}, [], 0)
    edits.tag(space, [note.id], add=["timber"])
    assert matching() == {"teak", "timber"}
    undo.undo(space)
    assert (matching(), found(space, "timber")) == ({"teak"}, [])
    undo.undo(space)
    assert (matching(), found(space, "teak")) == ({"zebrawood"}, [])


def test_a_failed_upgrade_does_not_leave_an_empty_store(space, home, repo, monkeypatch):
    notes.write_drafts(space, [notes.draft(space, {"body": f"Entry {number}"}) for number in range(40)])
    monkeypatch.setattr("contextui.store.database.MIGRATIONS", [*MIGRATIONS, "DELETE FROM record; SELECT nonsense;"])
    for _ in range(2):
        with pytest.raises(StoreError, match=r"Could not upgrade.*It is unchanged"):
            Store(home)
    assert len(notes.listing(space)) == 40
    (backup,) = space.store.backups.iterdir()

    monkeypatch.setattr("contextui.store.database.MIGRATIONS", [*MIGRATIONS, "CREATE TABLE added (n);"])
    upgraded = Workspace.open(repo)
    assert (len(notes.listing(upgraded)), upgraded.store.run("SELECT * FROM added")) == (40, [])
    backup.rename(backup.with_name("store.db"))
    assert len(notes.listing(Workspace.open(repo, home=backup.parent))) == 40


def test_a_claim_is_atomic(space, repo, clock):
    issue = issues.create_issue(space, "The only one")
    script = """
        try:
            print(issues.claim_next(space).claimed_by)
        except NotFound:
            try:
                claims.claim(space, "The only one")
            except Conflict as error:
                print(error)
    """
    replies = run_together(8, script, repo)
    (winner,) = [reply for reply in replies if reply.startswith("writer-")]
    assert sum(f"claimed by {winner} until" in reply for reply in replies) == 7
    clock.moment = time.time_ns() // 1000
    assert claims.listing(space)[0].claimed_by == winner
    clock.advance("2h")
    assert issues.claim_next(space).id == issue.id
