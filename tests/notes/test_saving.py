import pytest

from contextui.actions.notes import save
from contextui.core import issues, notes, threads, undo
from contextui.errors import NotFound
from tests.support import reread, titles, told


def test_a_save_settles_threads_and_issues_in_one_undo_step(space):
    thread, issue = threads.open_thread(space, "Which queue?"), issues.create_issue(space, "Pick a queue")
    note = save(space, "Use Redis", opens=["How large?"], closes=[thread.id], completes=[issue.id]).note
    assert titles(threads.listing(space)) == ["How large?"]
    assert note.id in reread(space, thread).answer
    assert reread(space, issue).status == "closed"
    assert f"Closed {issue.id}" in told(space)

    undo.undo(space)

    assert titles(threads.listing(space)) == ["Which queue?"]
    assert (reread(space, issue).status, len(notes.listing(space))) == ("open", 0)


def test_a_save_that_cannot_settle_everything_does_and_says_nothing(space):
    thread = threads.open_thread(space, "Which queue?")
    with pytest.raises(NotFound):
        save(space, "Use Redis", closes=[thread.id], completes=["no such issue"])
    assert (reread(space, thread).state, len(notes.listing(space)), told(space)) == ("live", 0, "")
