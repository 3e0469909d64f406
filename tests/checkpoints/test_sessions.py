import pytest

from contextui import NotFound
from contextui.actions import sessions
from tests.support import Memory, reread, titles


def test_starting_resumes_the_active_or_the_same_named_paused_session(memory):
    first = memory.start_session("Payments")
    assert memory.start_session("Anything").id == first.id
    assert (sessions.pause(memory.space).status, sessions.current(memory.space)) == ("paused", None)
    resumed = memory.start_session("payments", "Round two")
    assert (resumed.id, resumed.name, resumed.description) == (first.id, "Payments", "Round two")
    assert memory.end_session().status == "completed"
    assert memory.start_session("Payments").id != first.id


def test_switching_pauses_the_one_left_and_can_be_undone(memory):
    first = memory.start_session("First")
    second = memory.start_session("Second", new=True)
    sessions.switch(memory.space, "first")
    assert [reread(memory, session).status for session in (first, second)] == ["active", "paused"]
    memory.undo()
    assert sessions.current(memory.space).id == second.id


def test_the_active_session_belongs_to_the_actor(memory, agent):
    session = memory.start_session("Mine")
    assert agent.save("Outside").session is None
    sessions.switch(agent.space, session.id)
    assert sessions.pause(memory.space).status == "active"
    assert agent.save("Inside").session == session.id


def test_a_session_can_be_named_for_one_call(memory, store, repo):
    session = memory.start_session("Named")
    sessions.pause(memory.space)
    assert Memory(store, repo, session="named").save("In it").session == session.id
    with pytest.raises(NotFound, match="no session"):
        Memory(store, repo, session="other").save("Nowhere")


def test_a_session_may_span_projects(memory, store, tmp_path):
    session = memory.start_session("Wide")
    (tmp_path / "other").mkdir()
    other = Memory(store, tmp_path / "other")
    sessions.switch(other.space, "wide")
    assert other.save("There").session == memory.save("Here").session == session.id
    assert titles(other.sessions()) == ["Wide"]


def test_renaming_and_deleting_keep_the_notes(memory):
    memory.start_session("Old name")
    memory.save("Kept")
    sessions.update(memory.space, "old name", name="New name")
    assert titles(memory.notes('session:"new name"')) == ["Kept"]
    sessions.delete(memory.space, "new name")
    assert (len(memory.sessions()), titles(memory.notes())) == (0, ["Kept"])
    with pytest.raises(NotFound, match="in no session"):
        memory.end_session()
