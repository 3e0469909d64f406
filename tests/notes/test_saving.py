import pytest

from contextui import NotFound
from tests.support import reread, titles, told


def test_a_save_settles_threads_and_issues_in_one_undo_step(memory):
    thread, issue = memory.open_thread("Which queue?"), memory.create_issue("Pick a queue")
    note = memory.save("Use Redis", opens=["How large?"], closes=[thread.id], completes=[issue.id])
    assert titles(memory.threads()) == ["How large?"]
    assert note.id in reread(memory, thread).answer
    assert reread(memory, issue).status == "closed"
    assert f"Closed {issue.id}" in told(memory)

    memory.undo()

    assert titles(memory.threads()) == ["Which queue?"]
    assert (reread(memory, issue).status, len(memory.notes())) == ("open", 0)


def test_a_save_that_cannot_settle_everything_does_and_says_nothing(memory):
    thread = memory.open_thread("Which queue?")
    with pytest.raises(NotFound):
        memory.save("Use Redis", closes=[thread.id], completes=["no such issue"])
    assert (reread(memory, thread).state, len(memory.notes()), told(memory)) == ("live", 0, "")
