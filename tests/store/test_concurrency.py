"""Several processes write to one store at once, and some are killed."""

import threading
import time
from collections import Counter
from random import Random

from contextui.actions import history, records
from contextui.store import replay
from tests.support import TIMEOUT, Memory, found, reread, run_together, start_python, start_together, titles


def test_acknowledged_writes_do_not_vanish_when_two_processes_modify_one_store(memory, repo):
    issue = memory.create_issue("Log")
    script = """
        for number in range(50):
            memory.save(f"{actor} {number}")
            if number % 2:
                memory.edit("Log", append=f"{actor} {number}")
    """
    run_together(2, script, repo)
    assert len(memory.notes()) == 100
    assert len(set(reread(memory, issue).description.splitlines())) == 50


def test_no_database_is_locked_error_for_eight_processes_from_the_very_first_open(repo):
    run_together(8, "for number in range(15): memory.save(f'{actor} {number}')", repo)
    memory = Memory.open(repo)
    assert Counter(note.actor for note in memory.notes()) == {f"writer-{number}": 15 for number in range(8)}
    numbering = memory.store.run("SELECT count(DISTINCT project || replica), max(sequence), count(*) FROM operation")
    assert numbering == [(1, 121, 121)]


def test_no_database_is_locked_error_while_another_holds_the_lock(memory, repo):
    memory.save("Before")
    waiting = threading.Event()
    writer = threading.Thread(target=lambda: Memory.open(repo, on_wait=lambda _: waiting.set()).save("Waited"))
    with memory.action("save"):
        memory.save("Held")
        writer.start()
        reader = Memory.open(repo, timeout=0)
        assert titles(reader.notes()) == found(reader, "before") == ["Before"]
        history.mark_seen(reader.space, reader.log()[0])
        assert waiting.wait(TIMEOUT)
    writer.join(TIMEOUT)
    assert set(titles(memory.notes())) == {"Before", "Held", "Waited"}


def test_a_killed_writer_leaves_every_acknowledged_write_and_no_half_action(repo):
    script = """
        from tests.support import Memory, save_all
        memory = Memory.open(sys.argv[1], actor=actor)
        for number in range(100_000):
            batch = f"{actor}-{number}"
            save_all(memory, [{"body": f"{batch} {n}", "tags": [batch]} for n in range(9)])
            print(batch, flush=True)
    """
    random = Random(1)
    acknowledged = []
    for writer in [start_python(script, repo, f"writer-{number}") for number in range(8)]:
        start_together(writer)
        acknowledged.append(writer.stdout.readline().strip())
        time.sleep(random.uniform(0, 0.05))
        writer.kill()
        acknowledged += [line.strip() for line in writer.stdout if line.endswith("\n")]
        writer.wait()
    memory = Memory.open(repo)
    batches = records.tags_in_use(memory.space)
    assert set(acknowledged) <= set(batches)
    assert set(batches.values()) == {9}
    assert len(memory.notes("writer")) == 9 * len(batches) == 9 * len(memory.log())
    assert memory.store.value("PRAGMA integrity_check") == "ok"
    before = memory.store.run("SELECT * FROM record")
    replay.rebuild(memory.store)
    assert memory.store.run("SELECT * FROM record") == before
