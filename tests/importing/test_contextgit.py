import json

import pytest

from contextui import BadInput
from contextui.actions import plans, projects, threads
from contextui.transfer.formats import contextgit
from tests.importing.rows import counts, shown
from tests.importing.stores import START, expected, operations, reasons, run_import, write_database
from tests.support import switch_branch, titles


def branch(id, git_branch, **more):
    return {"id": id, "project_id": "p", "name": id, "git_branch": git_branch, "status": "active"} | more


def save(id, branch="main", **more):
    return {"id": id, "branch_id": branch, "message": f"Save {id}", "content": "Why", "agent_id": "agent"} | more


def thread(id, **more):
    return {"id": id, "project_id": "p", "branch_id": "main", "description": f"About {id}", "status": "open"} | more


def write(path, **tables):
    usual = {"projects": [{"id": "p", "name": "shop"}], "branches": [branch("main", "main")], "commits": [save("a")]}
    return write_database(path, **usual | tables)


@pytest.fixture
def folder(repo):
    (repo / ".contextgit").mkdir()
    (repo / ".contextgit/config.json").write_text(json.dumps({"projectId": "p"}, indent=2))
    return repo / ".contextgit"


@pytest.fixture
def take(memory, repo, folder):
    def run(**tables):
        write(folder / "context.db", **tables)
        return run_import(memory, "contextgit", repo)

    return run


def test_the_sample_imports_to_what_it_holds(memory, shared):
    folder = shared / "samples/contextgit"
    spot = expected(folder)["spot"]
    (claims,) = run_import(memory, "contextgit", folder).skipped
    assert sorted(id.partition(" → ")[2] for id in claims.ids) == sorted(one["task"] for one in spot["claims"])

    assert projects.current(memory.space).name == spot["project"]["name"]
    assert [(one.name, one.branch, one.status) for one in memory.branches()] == [
        tuple(one.values()) for one in spot["branches"][1:]
    ]
    by_lead = {note.body.partition("\n")[0]: note for note in memory.notes()}
    assert len(by_lead) == len(spot["commits"] + spot["trace"])
    for one in spot["commits"]:
        note = by_lead[one["message"]]
        assert (note.branch, note.original_commit or note.commit) == (one["git_branch"], one["git_commit_sha"])
        assert round(note.created_at.timestamp() * 1000) == one["created_at"]
        assert note.kind == ("progress" if one["commit_type"] == "manual" else "trace")
    for message, content in spot["save_content"].items():
        assert [note.body for note in by_lead.values() if content in note.body] == [f"{message}\n\n{content}"]
        assert by_lead[message].actor == "demo-agent"
    for one in spot["trace"]:
        assert one["note"] in [note.body for note in memory.notes("kind:trace")]
    for one in spot["threads"] + spot["archived_threads"]:
        here = shown(memory, one["id"])
        assert (here.id, here.title, here.kind) == (one["id"][:6], one["description"], one["kind"])
        assert (here.state == "closed") == ("archived_reason" in one)
    trees = {title: plans.tree(memory.space, title) for title in ("Payments", "Bootstrap")}
    assert [tree.status for tree in trees.values()] == ["active", "completed"]
    statuses = {"open": "pending", "in_progress": "in_progress", "closed": "done"}
    assert {
        (child.title, statuses[child.status], position, node.title)
        for tree in trees.values()
        for node in tree.walk()
        for position, child in enumerate(node.children)
    } == {(one["title"], one["status"], one["position"], one["parent"]) for one in spot["plan_nodes"] if one["parent"]}


def test_a_thread_ends_as_its_reason_says(memory, take):
    take(threads=[thread("live"), thread("manual")])
    report = take(
        threads=[thread("live"), thread("old", status="closed", closed_note="Use cents")],
        thread_archive=[
            thread(reason, archived_reason=reason, archived_at=START + 1)
            for reason in ("manual", "bulk-cleanup", "stale-age", "watch-expired")
        ],
    )
    assert counts(report) == (4, 1, 2)
    assert threads.counts(memory.space) == {"live": 1, "stale": 0, "expired-watch": 0, "archived": 2, "closed": 3}
    assert shown(memory, "old").answer == "Use cents"


def test_only_a_branch_started_on_purpose_keeps_its_saves_apart(memory, take):
    take(
        branches=[
            branch("main", "main"),
            branch("also", "main", parent_branch_id="main"),
            branch("spike", "spike", parent_branch_id="main"),
            branch("given-up", "old", parent_branch_id="main", status="abandoned"),
        ],
        commits=[save(id, id) for id in ("main", "also", "spike", "given-up", "missing")],
    )
    assert set(titles(memory.notes())) == {"Save main", "Save also", "Save missing"}
    there = switch_branch(memory, "spike")
    assert "Save spike" in titles(there.notes())
    assert there.merge_branch().merged == 1


def test_broken_plan_nodes_still_arrive(memory, take):
    parents = {"a": "b", "b": "a", "c": "gone"}
    report = take(plan_nodes=[{"id": id, "parent_id": parent, "title": f"Do {id}"} for id, parent in parents.items()])
    assert report.created == 4
    assert set(reasons(report.skipped)) == {"parent link that would make a cycle", "link to a record that is missing"}


def test_other_projects_in_the_database_stay_apart(memory, take):
    tables = {
        "projects": [{"id": "p", "name": "shop"}, {"id": "q", "name": "blog"}],
        "branches": [branch("main", "main"), branch("theirs", "main", project_id="q")],
        "commits": [save("a"), save("b", "theirs")],
    }
    take(**tables)
    assert counts(take(**tables)) == (0, 0, 2)
    blog, _ = projects.listing(memory.space)
    assert (blog.name, blog.folders) == ("blog", [])
    assert [titles(there.notes()) for there in (memory, memory.in_project(blog.uid))] == [
        ["Save a"],
        ["Save b"],
    ]


def test_the_older_database_in_the_home_folder_is_found(memory, repo, folder, tmp_path):
    assert contextgit.discover(repo, tmp_path / "user") == []
    (folder / "context.db").write_bytes(b"")
    write(tmp_path / "user/.contextgit/projects/p.db")
    assert contextgit.discover(repo, tmp_path / "user") == [folder]
    assert run_import(memory, "contextgit", folder / "config.json").created == 1


def test_a_conflicted_config_or_another_tools_database_is_refused(memory, folder):
    (folder / "config.json").write_text('{\n<<<<<<< HEAD\n"projectId": "p"\n=======\n>>>>>>> theirs\n}\n')
    with pytest.raises(BadInput, match="line 2: This is a merge conflict"):
        run_import(memory, "contextgit", folder)
    with pytest.raises(BadInput, match="not a ContextGit database"):
        run_import(memory, "contextgit", write_database(folder / "other.db", sessions="id name"))
    assert operations(memory) == 0
