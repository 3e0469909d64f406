import inspect
import subprocess
import sys
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

import contextui
from contextui.model.items import Frozen
from tests.cli.shell import Shell
from tests.support import Memory, commit, git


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


def test_each_call_reads_git_again(memory, repo):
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
    assert memory.end_session().id == memory.sessions()[0].id == session.id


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


def test_every_method_is_documented_and_returns_a_public_type():
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text(encoding="utf-8")
    for name, method in inspect.getmembers(contextui.Memory, inspect.isfunction):
        if not name.startswith("_"):
            returned = get_type_hints(method)["return"]
            assert f"`{name}`" in page
            for result_type in get_args(returned) or [returned]:
                assert (
                    not result_type.__module__.startswith("contextui")
                    or getattr(contextui, result_type.__name__) is result_type
                )


def test_results_become_the_json_that_commands_print(memory, repo, monkeypatch):
    monkeypatch.chdir(repo)
    commit(repo, **{"pay.py": "TRIES = 5\n"})
    cause = memory.save("Events get lost", files=["pay.py:1"])
    memory.save("Retry events", key="retry", caused_by=cause.id)
    (repo / "pay.py").write_text("TRIES = 6\n")
    results = {
        "list": memory.notes(), "search events": memory.search("events"), "chain retry": memory.chain("retry"),
        "drift": memory.drift(), "why pay.py": memory.why("pay.py").entries, "log": memory.log(),
    }  # fmt: skip
    for command, result in results.items():
        printed = Shell()(command)["items"]
        assert [list(one) for one in contextui.to_json(result)] == [list(one) for one in printed] != []
        assert cause.uid not in f"{printed} {result}"


def test_pages(memory):
    one, two, three = (memory.save(text) for text in ("one", "two", "three"))
    assert (memory.notes(limit=1, offset=1), memory.notes(limit=0)) == ([two], [three, two, one])
    assert len(memory.log(offset=2)) == 1
    with pytest.raises(contextui.BadInput, match="limit"):
        memory.notes(limit=-1)


def test_links_and_claims(memory):
    first, second = memory.create_issue("First"), memory.create_issue("Second")
    assert memory.link(second, blocked_by=first, related=[first]).status == "blocked"
    assert memory.unlink(second, blocked_by=first).related == [first.id]
    assert [memory.claim(second)] == memory.claims()
    memory.close_issue(first)
    assert (len(memory.issues()), len(memory.issues(all=True)), memory.reopen_issue(first).status) == (1, 2, "open")


def test_superseding_and_pruning(store, repo, clock):
    memory = Memory(store, repo)
    old, new = memory.save("old"), memory.save("new")
    assert memory.supersede(old, new).superseded_by == new.id
    assert memory.supersede(old, None).superseded_by is None
    memory.save("for a day", kind="scratch")
    clock.advance("2d")
    assert [note.body for note in memory.prune(dry_run=True)] == [note.body for note in memory.prune()] == ["for a day"]
    assert memory.prune() == []


def test_context_branches(memory):
    memory.start_branch("redis")
    memory.save("Redis is too much")
    assert memory.abandon_branch(reason="Too much").status == "abandoned"
    memory.start_branch("files")
    memory.save("Files will do")
    memory.merge_branch()
    bodies = [note.body for note in memory.notes()]
    assert "Files will do" in bodies and "Redis is too much" not in bodies
    assert {one.name: one.status for one in memory.branches()} == {"redis": "abandoned", "files": "merged"}


def test_a_checkpoint_becomes_a_file(memory, repo):
    path = memory.export_checkpoint(memory.create_checkpoint("Half way", remaining=["Refunds"]))
    assert path.is_relative_to(repo) and "Refunds" in path.read_text()


@pytest.mark.parametrize(("in_order", "named"), [((1, 2, 3), {}), ((1, 2), {"first": 3}), ((1,), {})])
def test_a_result_type_refuses_surplus_repeated_and_missing_values(in_order, named):
    class Pair(Frozen):
        first: int
        second: int

    assert Pair(1, second=2) == Pair(1, 2)
    with pytest.raises(TypeError):
        Pair(*in_order, **named)
