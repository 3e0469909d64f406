import subprocess
import sys

import pytest

import contextui
from tests.support import git


@pytest.fixture
def memory(repo):
    with contextui.open(repo) as opened:
        yield opened


def test_importing_loads_nothing_else():
    script = "import sys, contextui; contextui.BadInput; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert {name for name in modules if name.startswith(("contextui.", "peewee", "click"))} == {"contextui.errors"}


def test_every_public_name_exists():
    assert [getattr(contextui, name).__name__ for name in contextui.__all__] == contextui.__all__
    assert not hasattr(contextui, "Workspace")


def test_notes(memory):
    note = memory.save("Back off", key="retry", kind="decision")
    assert isinstance(note, contextui.Note)
    assert memory.edit(note, append="five tries", priority="high").body == "Back off\nfive tries"
    assert memory.tag("retry", add=["stripe"])[0].tags == ["stripe"]
    assert memory.notes("tag:stripe") == [memory.show("retry")] == [memory.search("tries")[0].item]
    assert contextui.to_json(note)["key"] == "retry"
    memory.delete([note])
    assert memory.notes() == []
    memory.undelete(note)
    assert len(memory.history(note)) == len(memory.log()) == 5


def test_each_call_reads_git_anew(memory, repo):
    assert memory.save("one").branch == "main"
    git(repo, "switch", "-c", "other")
    assert memory.save("two").branch == "other"


def test_work_is_shared_between_actors(memory, repo):
    plan = memory.create_plan("Pay", "- First")
    second = memory.create_issue("Second", parent=plan, blocked_by=plan.next)
    with contextui.open(repo, actor="agent") as agent:
        first = agent.claim_next()
        with pytest.raises(contextui.Conflict, match="agent"):
            memory.claim(first)
        agent.release(first)
        agent.save("Done", completes=first, opens="What next?")
    assert [issue.id for issue in memory.ready()] == [second.id]
    memory.close_issue(second)
    assert (memory.issues(), memory.plans()[0].status) == ([], "completed")
    assert memory.open_thread("What next?").id == memory.threads()[0].id
    assert memory.close_thread("What next?", "Nothing").state == "closed"


def test_checkpoints(memory):
    session = memory.start_session("work")
    login = memory.save("login", tags=["auth"])
    memory.save("index", tags=["db"])
    whole = memory.create_checkpoint("all", remaining="Ship it")
    (part,) = memory.split(whole, {"auth": "tag:auth"}).parts
    memory.edit(login, body="changed")
    assert [change.id for change in memory.diff(whole)] == [login.id]
    memory.restore(part)
    assert memory.show(login).body == "login"
    memory.undo()
    assert memory.show(login).body == "changed"
    memory.redo()
    assert memory.show(login).body == "login"
    assert memory.resume().checkpoint.remaining == ["Ship it"]
    assert len(memory.checkpoints()) == 2
    assert memory.end_session().id == session.id


def test_notices_and_another_store(memory, repo, tmp_path):
    text = "postgres://user:hunter2@host/db"
    assert "hunter2" not in memory.save(text).body
    assert "Masked" in memory.notices[0]
    with contextui.open(repo, home=tmp_path / "other", keep_secrets=True) as other:
        other.save(text)
        assert [note.body for note in other.notes()] == [text]


def test_errors(memory, tmp_path):
    with pytest.raises(contextui.NotFound):
        memory.show("nothing")
    with pytest.raises(contextui.BadInput, match="reference"):
        memory.delete(7)
    with pytest.raises(contextui.BadInput, match="no folder"):
        contextui.open(tmp_path / "absent")
