"""A source imported more than once, with edits on either side in between."""

from contextui import to_json
from contextui.actions import issues, plans
from contextui.store import replay
from contextui.transfer.pipeline.batch import TEXT_OVERWRITTEN
from tests.importing.rows import bead, counts, day, ids_by_reason, memory_row, shown
from tests.support import purge


def test_the_same_file_journals_nothing(memory, run_import):
    rows = [bead("x-1", labels=["a"]), bead("x-1.1", ("blocks", "x-2")), bead("x-2"), memory_row("k", "v")]
    run_import(*rows)
    memory.edit("x-1", title="Edited here")
    memory.edit("k", body="Edited here")
    issues.move(memory.space, "x-1.1", parent="x-2")
    length = len(memory.log())

    assert counts(run_import(*rows)) == (0, 0, 4)
    assert len(memory.log()) == length


def test_a_newer_file_changes_only_what_changed_in_it(memory, run_import):
    run_import(bead("x-1", ("blocks", "x-2"), labels=["old", "kept"], description="Gone soon"), bead("x-2"))
    memory.edit("x-1", title="Edited here", tags=["old", "kept", "mine"])

    report = run_import(bead("x-1", ("related", "x-2"), updated=2, priority=0, labels=["kept", "new"]), bead("x-2"))

    issue = shown(memory, "x-1")
    assert (counts(report), report.mapped) == ((0, 1, 1), [])
    assert (issue.title, issue.priority, issue.description) == ("Edited here", "critical", None)
    assert (issue.tags, issue.blocked_by, issue.related) == (["kept", "mine", "new"], [], ["x-2"])


def test_the_source_wins_a_field_changed_on_both_sides_and_says_so(memory, run_import):
    run_import(bead("x-1"))
    memory.edit("x-1", title="Ours")
    report = run_import(bead("x-1", updated=2, title="Theirs"))

    assert shown(memory, "x-1").title == "Theirs"
    assert ids_by_reason(report.mapped) == {TEXT_OVERWRITTEN: ["x-1"]}


def test_an_edit_survives_after_both_sides_once_agreed(memory, run_import):
    run_import(bead("x-1", labels=["a"]))
    memory.edit("x-1", title="Agreed", tags=[])
    run_import(bead("x-1", updated=2, title="Agreed"))
    memory.edit("x-1", title="Ours", tags=["a"])

    run_import(bead("x-1", updated=3, title="Agreed", priority=1))

    issue = shown(memory, "x-1")
    assert (issue.title, issue.tags, issue.priority) == ("Ours", ["a"], "high")


def test_an_older_file_changes_nothing(memory, run_import):
    run_import(bead("x-1", updated=5, title="New"), bead("x-2", labels=["new"]), memory_row("k", "New"))
    report = run_import(bead("x-1", title="Old"), bead("x-2"), memory_row("k", "Old"))

    assert (counts(report), len(memory.log())) == ((0, 0, 3), 1)
    assert ids_by_reason(report.skipped) == {"older than what was imported before": ["x-1", "x-2", "k"]}


def test_changes_that_leave_no_time_are_taken_but_not_taken_back(memory, run_import):
    before, after = [bead("x-1"), memory_row("k", "Old")], [bead("x-1", labels=["new"]), memory_row("k", "New")]
    run_import(*before)
    assert counts(run_import(*after)) == (0, 2, 0)
    assert counts(run_import(*before)) == (0, 0, 2)
    assert (shown(memory, "x-1").tags, shown(memory, "k").body) == (["new"], "New")


def test_closing_and_reopening_carry_their_time_and_reason(memory, agent, run_import):
    run_import(bead("x-1"), bead("x-2"))
    agent.claim("x-1")
    memory.close_issue("x-2", "Done here")

    run_import(bead("x-1", updated=2, status="closed", closed_at=day(2)), bead("x-2", updated=2, status="in_progress"))

    closed, reopened = shown(memory, "x-1"), shown(memory, "x-2")
    assert (closed.status, closed.closed_at.day, closed.claimed_by) == ("closed", 2, None)
    assert (reopened.status, reopened.closed_at, reopened.close_reason) == ("in_progress", None, None)


def test_what_was_deleted_or_purged_stays_so(memory, run_import):
    rows = [bead("x-1"), bead("x-1.1"), bead("x-2")]
    run_import(*rows)
    memory.delete("x-1")
    purge(memory, "x-2")

    report = run_import(*(row | {"updated_at": day(2)} for row in rows), bead("x-1.2"))

    assert ids_by_reason(report.skipped) == {
        "deleted here; it stays deleted": ["x-1"],
        "purged here; it stays purged": ["x-2"],
        "parent that was deleted here": ["x-1.2 → x-1"],
    }
    assert [(issue.id, issue.parent) for issue in memory.issues()] == [("x-1.1", None), ("x-1.2", None)]


def test_an_undone_import_can_be_made_again(memory, run_import):
    run_import(bead("x-1", labels=["stale"], description="Stale"), bead("x-1.1"), memory_row("k", "v"))
    memory.undo()
    rows = [bead("x-1"), bead("x-1.1"), memory_row("k", "v")]

    assert counts(run_import(*rows)) == (3, 0, 0)
    assert (shown(memory, "x-1").tags, shown(memory, "x-1").description) == ([], None)
    assert (shown(memory, "x-1.1").parent, shown(memory, "k").deleted) == ("x-1", False)
    memory.edit("x-1", title="Edited here")
    assert counts(run_import(*rows)) == (0, 0, 3)
    memory.undo()
    memory.undo()
    assert (len(memory.issues()), len(memory.notes())) == (0, 0)


def test_an_undone_update_is_made_again_and_a_redone_one_is_not(memory, run_import):
    newer = bead("x-1", updated=2, title="New")
    run_import(bead("x-1"))
    run_import(newer)
    memory.undo()
    assert counts(run_import(newer, dry_run=True)) == (0, 1, 0)
    memory.redo()
    assert counts(run_import(newer)) == (0, 0, 1)


def test_new_links_respect_those_made_here(memory, run_import):
    run_import(bead("x-1"), bead("x-2"))
    memory.link("x-1", blocked_by="x-2")
    report = run_import(bead("x-2", ("blocks", "x-1"), ("related", "x-1"), updated=2))

    assert ids_by_reason(report.skipped) == {"blocker that would make a cycle": ["x-2 → x-1"]}
    assert (shown(memory, "x-2").blocked_by, shown(memory, "x-2").related) == ([], ["x-1"])


def test_parent_and_child_can_change_places(memory, run_import):
    run_import(bead("top"), bead("a"), bead("b", parent="a"))
    report = run_import(bead("a", updated=2, parent="b"), bead("b", updated=2, parent="top"))
    assert (report.skipped, shown(memory, "a").parent, shown(memory, "b").parent) == ([], "b", "top")


def test_issues_join_the_plan_of_their_new_parent_and_the_journal_agrees(memory, run_import):
    run_import(bead("e"), bead("e.5"), bead("x"), bead("x.1"))
    plan = memory.create_plan("Release")
    issues.move(memory.space, "e", plan=plan.id)
    rows = [bead("e"), bead("e.5"), bead("e.1"), bead("x", updated=2, parent="e"), bead("x.1")]

    run_import(*rows)

    assert [node.id for node in plans.roots(memory.space)[0].walk()] == [plan.id, "e", "e.5", "e.1", "x", "x.1"]
    listed = to_json(list(memory.issues()))
    assert {issue["plan"] for issue in listed} == {plan.id}
    assert counts(run_import(*rows)) == (0, 0, 5)
    replay.rebuild(memory.store)
    assert to_json(list(memory.issues())) == listed
