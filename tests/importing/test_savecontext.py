import sqlite3
import sys
from collections import Counter
from contextlib import closing
from subprocess import PIPE, Popen

import pytest

from contextui import BadInput, Conflict
from contextui.actions import checkpoints, projects, sessions
from contextui.compat.savecontext import items
from contextui.model.vocabulary import PRIORITIES
from contextui.store import replay
from contextui.transfer.formats import savecontext
from tests.importing.rows import counts, shown
from tests.importing.stores import START, expected, operations, reasons, run_import, snapshot, write_database
from tests.support import Memory, checkpoint_named, files_holding, make_repository, told

SHOP = "/nowhere/shop"


def session(id, path=SHOP, **more):
    return {"id": id, "name": id, "status": "paused", "project_path": str(path)} | more


def item(key, value="Text", session="s", **more):
    return {"id": f"{session}-{key}", "session_id": session, "key": key, "value": value} | more


def issue(id, path=SHOP, **more):
    return {"id": id, "short_id": f"S-{id}", "title": f"Work on {id}", "project_path": str(path)} | more


def link(id, target, kind="blocks"):
    return {"issue_id": id, "depends_on_id": target, "dependency_type": kind}


@pytest.fixture
def database(tmp_path):
    def write(**tables):
        usual = {"sessions": [session("s")], "context_items": "id session_id key value"}
        return write_database(tmp_path / "user" / savecontext.FILE, **usual | tables)

    return write


@pytest.fixture
def take(memory, database):
    return lambda dry_run=False, **tables: run_import(memory, "savecontext", database(**tables), dry_run=dry_run)


def test_the_sample_imports_to_what_it_holds(memory, shared):
    folder = shared / "samples/savecontext"
    spot = expected(folder)["spot"]
    assert run_import(memory, "savecontext", folder).skipped == []

    project = projects.current(memory.space)
    assert [(project.name, project.prefix)] == [(one["name"], one["issue_prefix"]) for one in spot["projects"]]
    assert {(one.name, one.status, one.channel, one.branch) for one in memory.sessions()} == {
        (one["name"], one["status"], one["channel"], one["branch"]) for one in spot["sessions"]
    }
    for one in spot["items"]:
        sessions.switch(memory.space, one["session"])
        note = items.find_keyed(memory.space, "session", one["key"])
        assert [note.kind, note.priority, note.channel, note.tags] == [
            one[name] for name in ("category", "priority", "channel", "tags")
        ]
        assert note.body == spot["item_values"].get(one["key"], note.body)
        assert note.expires_at is None
    assert {(note.key, note.body, note.kind) for note in items.list_keyed(memory.space, "project")} == {
        (one["key"], one["value"], one["category"]) for one in spot["memory"]
    }
    for one in spot["checkpoints"]:
        assert sorted(note.key for note in checkpoints.held_notes(memory.space, one["name"])) == one["linked_keys"]
        assert checkpoint_named(memory, one["name"]).branch == one["git_branch"]
    assert {(plan.id, plan.title, plan.status, plan.body, plan.success_criteria) for plan in memory.plans()} == {
        tuple(one.values()) for one in spot["plans"]
    }
    ids = {one["title"]: one["short_id"] for one in spot["issues"] + spot["plans"]}
    for one in spot["issues"]:
        here = shown(memory, one["short_id"])
        assert (here.title, here.status, here.type, here.tags) == tuple(
            one[name] for name in ("title", "status", "issue_type", "labels")
        )
        assert (here.priority, here.plan) == (PRIORITIES[4 - one["priority"]], ids.get(one["plan"]))
        assert (here.actor, here.metadata.get("assigned_to_agent")) == ("claude-code", one["assigned_to_agent"])
        assert here.assignee == one["assigned_to_agent"]
        assert shown(memory, here.external_id).id == one["short_id"]
    for one in spot["dependencies"]:
        here = shown(memory, ids[one["issue"]])
        name = {"blocks": "blocked_by"}.get(one["type"], one["type"].replace("-", "_"))
        assert ids[one["depends_on"]] in ([here.parent] if name == "parent_child" else getattr(here, name))


@pytest.mark.parametrize("format", ["savecontext", "contextgit", "backlog"])
def test_a_sample_is_previewed_imported_once_and_undone_in_one_step(memory, shared, format):
    def live():
        return Counter(
            memory.store.column("SELECT record FROM record WHERE deleted_at IS NULL AND record != 'project'")
        )

    folder, stages = shared / "samples" / format, set()
    before = snapshot(folder)
    preview = run_import(memory, format, folder, dry_run=True)
    assert operations(memory) == 0
    report = run_import(memory, format, folder, progress=lambda stage, *_: stages.add(stage))
    assert (counts(report), report.mapped, stages) == (
        counts(preview),
        preview.mapped,
        {"Reading", "Checking", "Writing"},
    )
    imported, written = live(), operations(memory)
    assert counts(run_import(memory, format, folder)) == (0, 0, imported.total())
    assert operations(memory) == written
    memory.undo()
    assert not live()
    assert counts(run_import(memory, format, folder)) == counts(report)
    assert counts(run_import(memory, format, folder)) == (0, 0, imported.total())
    assert (live(), snapshot(folder)) == (imported, before)


def test_odd_items_arrive_and_are_reported(memory, take, home):
    token = "ghp_" + "a1B2" * 9
    report = take(
        sessions=[session("s"), session("t", project_path=None)],
        context_items=[
            item("k", "In s", category="task", updated_at=START + 5),
            item("K", "Upper case"),
            item("k", "In t", session="t", category="whim", tags="oops"),
            item("blank", ""),
            item("bytes", b"caf\xe9"),
            item("secret", f"Use {token}"),
            item("orphan", session="gone"),
        ],
    )
    assert counts(report) == (9, 0, 0)
    assert len(report.mapped) == 6
    assert not files_holding(home, token)
    memory.start_session("s")
    reminder = shown(memory, "k")
    assert (reminder.body, reminder.kind, reminder.expired) == ("In s", "reminder", False)
    assert reminder.updated_at.timestamp() * 1000 == START + 5
    assert [shown(memory, key).body for key in ("savecontext/K", "blank", "bytes")] == [
        "Upper case",
        "(empty)",
        "caf\ufffd",
    ]
    assert shown(memory, "orphan").scope == "project"
    sessions.switch(memory.space, "t")
    assert shown(memory, "k").metadata == {"category": "whim", "tags": "oops"}


def test_repeated_ids_cycles_and_stale_statuses_cost_no_issue(memory, take):
    tables = {
        "issues": [
            issue("a", status="blocked", priority=4),
            issue("b", status="closed", close_reason="Shipped", closed_at=START + 9),
            issue("c", status="blocked", priority=9),
            issue("twin", short_id="S-a"),
        ],
        "issue_dependencies": [
            *(link("a", "b"), link("b", "a"), link("a", "a"), link("a", "gone"), link("gone", "a")),
            *(link("c", "twin", "parent-child"), link("twin", "c", "parent-child")),
        ],
        "time_entries": [
            {"id": "h", "project_path": SHOP, "hours": 1.5, "work_date": "2026-01-05", "description": "Tax"}
        ],
    }
    assert set(reasons(take(**tables).skipped)) == {
        "blocker that would make a cycle",
        "parent link that would make a cycle",
        "link to itself",
        "link to a record that is missing",
        "row that belongs to a record that is missing",
    }
    assert [shown(memory, id).status for id in ("S-a", "S-b", "S-c")] == ["open", "closed", "blocked"]
    assert (shown(memory, "S-a").priority, shown(memory, "S-b").close_reason) == ("critical", "Shipped")
    assert shown(memory, "twin").metadata == {"short_id": "S-a"}
    assert [note.body for note in memory.notes("tag:time-entry")] == ["1.5 h on 2026-01-05: Tax"]
    assert counts(take(**tables)) == (0, 0, 6)


def test_an_old_file_calls_issues_tasks(memory, take):
    take(tasks=[issue("a", status="done", task_type="bug")], task_labels=[{"task_id": "a", "label": "old"}])
    here = shown(memory, "S-a")
    assert (here.status, here.type, here.tags) == ("closed", "bug", ["old"])


def test_a_tree_follows_its_top_from_plan_to_plan(memory, take):
    def with_plan(plan, minute):
        return take(
            plans=[{"id": id, "short_id": f"P-{id}", "title": id, "project_path": SHOP} for id in "pq"],
            issues=[issue("a", plan_id=plan, updated_at=START + minute), issue("b")],
            issue_dependencies=[link("b", "a", "parent-child")],
        )

    for minute, plan in enumerate(("p", "q", None)):
        with_plan(plan, minute)
        assert [shown(memory, id).plan for id in ("S-a", "S-b")] == [plan and f"P-{plan}"] * 2
        assert counts(with_plan(plan, minute)) == (0, 0, 5)
    memory.delete("P-p")
    assert "link to a plan that was deleted here" in reasons(with_plan("p", 9).skipped)
    assert shown(memory, "S-a").plan is None


def test_a_checkpoint_stays_frozen_as_its_items_change_here_and_in_the_source(memory, take):
    def with_items(items, *held):
        return take(
            context_items=items,
            checkpoints=[{"id": name, "name": name, "session_id": "s", "item_count": 1} for name, _ in held],
            checkpoint_items=[{"checkpoint_id": name, "context_item_id": id} for name, id in held],
        )

    def bodies(name):
        return [note.body for note in checkpoints.held_notes(memory.space, name)]

    with_items([item("k", "First")], ("one", "s-k"))
    saved_again = [item("k", "Second", id="new", updated_at=START + 1)]
    assert counts(with_items(saved_again, ("one", "s-k"))) == (0, 1, 2)
    memory.start_session("s")
    memory.edit("k", body="Mine")
    with_items(saved_again, ("one", "s-k"), ("two", "new"))
    assert (bodies("one"), bodies("two"), shown(memory, "k").body) == (["First"], ["Second"], "Mine")


def test_several_projects_stay_apart_each_with_its_folder(memory, store, repo, take, tmp_path):
    other, absent = make_repository(tmp_path / "blog"), tmp_path / "away"
    (repo / "web").mkdir()
    paths = {"here": repo, "inner": repo / "web", "other": other, "absent": absent}
    tables = {
        "projects": [{"id": "1", "project_path": str(other), "name": "The Blog", "issue_prefix": "BLG"}],
        "sessions": [session("s", other), session("loose", project_path=None)],
        "session_projects": [{"session_id": "s", "project_path": str(repo)}],
        "context_items": [item("k")],
        "issues": [issue(id, path) for id, path in paths.items()],
        "issue_dependencies": [link("here", "other"), link("here", "inner")],
    }
    assert counts(take(dry_run=True, **tables)) == (7, 0, 0)
    assert operations(memory) == 0
    assert reasons(take(**tables).skipped) == {"link to a record in another project": 1}
    assert "4 projects" in told(memory)
    assert counts(take(**tables)) == (0, 0, 7)
    replay.rebuild(store)
    absent.mkdir()
    spaces = [memory, Memory(store, other), Memory(store, absent)]
    assert [{one.id for one in there.issues()} for there in spaces] == [
        {"S-here", "S-inner"},
        {"S-other"},
        {"S-absent"},
    ]
    assert [[one.name for one in there.sessions()] for there in spaces] == [["s"], ["s"], []]
    assert [one.name for one in projects.listing(memory.space)] == [
        "away",
        "SaveContext, no project",
        "shop",
        "The Blog",
    ]
    spaces[1].undo()
    assert [len(there.issues()) for there in spaces] == [0, 0, 0]
    memory.redo()
    assert [len(there.issues()) for there in spaces] == [2, 1, 1]
    Memory(store, other, actor="ana").edit("S-other", title="Built on")
    with pytest.raises(Conflict, match="ana changed"):
        memory.undo()
    assert [len(there.issues()) for there in spaces] == [2, 1, 1]


@pytest.mark.parametrize("own_notes", [0, 1])
def test_an_import_into_other_projects_is_undone_where_it_was_run(memory, store, take, own_notes):
    def live_issues():
        return store.value("SELECT count(*) FROM record WHERE record = 'issue' AND deleted_at IS NULL")

    if own_notes:
        memory.save("Mine")
    take(issues=[issue("a"), issue("b", "/nowhere/blog")])
    for step, expected_issues in [(Memory.undo, 0), (Memory.redo, 2), (Memory.undo, 0)]:
        step(memory)
        assert (live_issues(), len(memory.notes())) == (expected_issues, own_notes)
    assert bool(memory.project) == bool(own_notes)


def test_a_session_that_was_active_is_resumed_by_its_name(memory, take):
    take(sessions=[session("s", status="active")], context_items=[item("k")])
    assert sessions.current(memory.space) is None
    memory.start_session("s")
    assert (len(memory.sessions()), shown(memory, "k").body) == (1, "Text")


def test_a_store_that_gains_a_project_repeats_nothing(memory, take):
    take(issues=[issue("a")])
    assert counts(take(issues=[issue("a"), issue("b", "/nowhere/blog")])) == (1, 0, 2)
    assert [one.id for one in memory.issues()] == ["S-a"]


def test_taking_the_sources_name_is_announced(memory, take):
    source = {"projects": [{"id": "1", "project_path": SHOP, "name": "Theirs", "issue_prefix": "TH"}]}
    for dry_run, verb in [(True, "would take"), (False, "took")]:
        take(dry_run, **source, context_items=[item("k")])
        assert f"{verb} the source's name “Theirs” and issue prefix “TH”" in " ".join(memory.take_notices())
    take(**source, context_items=[item("k"), item("more")])
    assert memory.take_notices() == []


def test_a_name_given_here_is_kept(memory, take):
    projects.update(memory.space, name="Mine")
    take(projects=[{"id": "1", "project_path": SHOP, "name": "Theirs", "issue_prefix": "my-a"}])
    assert (projects.current(memory.space).name, projects.current(memory.space).prefix) == ("Mine", "MYA")


def test_discovery_finds_a_store_only_for_its_own_projects(database, repo, tmp_path):
    assert savecontext.discover(repo, tmp_path / "user") == []
    path = database(issues=[issue("a", repo / "web")])
    assert savecontext.discover(repo, tmp_path / "user") == [path]
    assert savecontext.discover(tmp_path / "sho", tmp_path / "user") == []


def test_a_preview_tells_of_other_projects_and_of_a_store_that_knows_only_those(memory, database, repo):
    database()
    assert memory.find_imports() == [] and f"only for {SHOP}" in told(memory)
    database(issues=[issue("a", repo)])
    (offer,) = memory.find_imports()
    assert "This would make 1 project besides this folder's." in offer.notices and not told(memory)


def test_records_that_a_grown_store_sends_to_a_second_project_are_reported(take, tmp_path):
    shop = make_repository(tmp_path / "real-shop")
    take(sessions=[session("s", shop)])
    for dry_run in (True, False):
        report = take(dry_run, sessions=[session("s", shop), session("t")])
        assert reasons(report.mapped) == {"imported into the project “shop” before → a second copy": 1}


def test_rows_still_in_the_wal_file_are_read_and_no_file_is_touched(memory, database):
    path = database()
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        writer.execute("INSERT INTO context_items VALUES ('1', 's', 'late', 'Committed')")
        writer.execute("BEGIN IMMEDIATE")
        writer.execute("INSERT INTO context_items VALUES ('2', 's', 'later', 'Not committed')")
        before = snapshot(path.parent)
        assert counts(run_import(memory, "savecontext", path)) == (2, 0, 0)
        assert snapshot(path.parent) == before
    run_import(memory, "savecontext", path)
    assert list(path.parent.iterdir()) == [path]


def test_a_locked_store_is_refused(memory, database):
    path = database()
    script = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('BEGIN EXCLUSIVE'); print(); input()"
    with Popen([sys.executable, "-uc", script, path], stdin=PIPE, stdout=PIPE, text=True) as holder:
        holder.stdout.readline()
        with pytest.raises(BadInput, match="locked by another process"):
            run_import(memory, "savecontext", path)
        holder.communicate("\n")
    assert operations(memory) == 0


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-4096], "cut off"),
        (lambda data: data[:-10], "cut off"),
        (lambda data: data[:50], "cut off"),
        (lambda data: b"", "is empty"),
        (lambda data: b"<<<<<<< HEAD\n" + data, "not a SQLite database"),
        (lambda data: data.replace(b"context_items", b"context_other"), "not a SaveContext database"),
    ],
)
def test_a_damaged_store_is_refused(memory, database, spoil, message):
    path = database(context_items=[item("k")])
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(BadInput, match=message):
        run_import(memory, "savecontext", path)
    assert operations(memory) == 0


def test_our_own_store_is_refused(memory):
    memory.save("Mine")
    with pytest.raises(BadInput, match="own store"):
        run_import(memory, "savecontext", memory.store.path)
