"""Several processes write to one store at once, and some are killed."""

import threading
import time
from collections import Counter
from random import Random

from contextui.core import edits, history, issues, notes
from contextui.core.workspace import Workspace
from contextui.store import replay
from tests.support import found, let_go, reread, run_together, save, start_python, titles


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
        reader = Workspace.open(repo, timeout=0)
        assert titles(notes.listing(reader)) == found(reader, "before") == ["Before"]
        history.mark_seen(reader, history.log(reader)[0])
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
    assert len(notes.listing(space, "writer")) == 9 * len(batches) == 9 * history.log_length(space)
    assert space.store.value("PRAGMA integrity_check") == "ok"
    before = space.store.run("SELECT * FROM record")
    replay.rebuild(space.store)
    assert space.store.run("SELECT * FROM record") == before
