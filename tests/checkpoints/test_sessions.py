import pytest

from contextui.core import notes, sessions, undo
from contextui.core.workspace import Workspace
from contextui.errors import NotFound
from tests.support import reread, save, titles


def test_starting_resumes_the_active_or_the_same_named_paused_session(space):
    first = sessions.start(space, "Payments")
    assert sessions.start(space, "Anything").id == first.id
    assert (sessions.pause(space).status, sessions.current(space)) == ("paused", None)
    resumed = sessions.start(space, "payments", "Round two")
    assert (resumed.id, resumed.name, resumed.description) == (first.id, "Payments", "Round two")
    assert sessions.end(space).status == "completed"
    assert sessions.start(space, "Payments").id != first.id


def test_switching_pauses_the_one_left_and_can_be_undone(space):
    first = sessions.start(space, "First")
    second = sessions.start(space, "Second", new=True)
    sessions.switch(space, "first")
    assert [reread(space, session).status for session in (first, second)] == ["active", "paused"]
    undo.undo(space)
    assert sessions.current(space).id == second.id


def test_the_active_session_belongs_to_the_actor(space, agent):
    session = sessions.start(space, "Mine")
    assert save(agent, "Outside").session is None
    sessions.switch(agent, session.id)
    assert sessions.pause(space).status == "active"
    assert save(agent, "Inside").session == session.id


def test_a_session_can_be_named_for_one_call(space, store, repo):
    session = sessions.start(space, "Named")
    sessions.pause(space)
    assert save(Workspace(store, repo, session="named"), "In it").session == session.id
    with pytest.raises(NotFound, match="no session"):
        save(Workspace(store, repo, session="other"), "Nowhere")


def test_a_session_may_span_projects(space, store, tmp_path):
    session = sessions.start(space, "Wide")
    (tmp_path / "other").mkdir()
    other = Workspace(store, tmp_path / "other")
    sessions.switch(other, "wide")
    assert save(other, "There").session == save(space, "Here").session == session.id
    assert titles(sessions.listing(other)) == ["Wide"]


def test_renaming_and_deleting_keep_the_notes(space):
    sessions.start(space, "Old name")
    save(space, "Kept")
    sessions.update(space, "old name", name="New name")
    assert titles(notes.listing(space, 'session:"new name"')) == ["Kept"]
    sessions.delete(space, "new name")
    assert (len(sessions.listing(space)), titles(notes.listing(space))) == (0, ["Kept"])
    with pytest.raises(NotFound, match="in no session"):
        sessions.end(space)
