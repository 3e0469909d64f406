"""Every view of what to do next follows one rule."""

import json
from datetime import UTC, date, datetime
from random import Random

import pytest

from contextui.compat.savecontext.issues import finish
from contextui.core import checkpoint_resume, checkpoints, claims, deletion, edits, issues, plans, references, undo
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, Conflict, NotFound
from contextui.recall import work_candidates
from contextui.store.database import Store
from contextui.transfer import exporter, importer
from contextui.transfer.sources import open_source
from tests.app.driving import running, stored
from tests.cli.shell import Shell
from tests.mcp.clients import in_memory
from tests.support import make_repository, reread, titles, told


@pytest.fixture
def plan(space):
    return plans.create_plan(space, "Shop", "- Epic\n  - Story\n    - Task")


def offered(space, plan):
    """The titles that are offered, once all the views are seen to agree."""
    ready = titles(issues.ready(space))
    assert titles(issues.listing(space, "is:ready")) == ready
    briefed = [line.text for line in work_candidates.issues(space, 100)]
    assert briefed == [f"Ready: {title}" for title in ready]
    assert [title for title in titles(issues.board(space)["open"]) if title not in ("Epic", "Story")] == ready
    upcoming = reread(space, plan).next
    assert (upcoming and upcoming.title) == ("Task" if "Task" in ready else None)
    if not ready:
        with pytest.raises(NotFound):
            issues.claim_next(space)
    return ready


def beads(space, tmp_path, *rows):
    path = tmp_path / "issues.jsonl"
    path.write_text("".join(json.dumps({"title": row["id"], "status": "open"} | row) + "\n" for row in rows))
    importer.run(space, "beads", open_source(str(path)))


@pytest.mark.parametrize("target", ["Epic", "Story", "Task"])
@pytest.mark.parametrize("status", ["backlog", "deferred", "blocked", "closed"])
def test_nothing_in_or_under_an_issue_that_is_put_aside_is_offered(space, plan, target, status):
    assert offered(space, plan) == ["Task"]
    issues.set_status(space, [target], status)
    assert offered(space, plan) == []
    assert checkpoints.create_checkpoint(space, "Now").remaining == ["Task"] * (status == "blocked")
    issues.set_status(space, [target], "open")
    assert offered(space, plan) == ["Task"]


@pytest.mark.parametrize("status", ["completed", "cancelled"])
def test_a_finished_plan_offers_nothing_not_even_what_was_started(space, plan, status):
    issues.create_issue(space, "Started", plan=plan.uid, status="in_progress")
    plans.set_status(space, [plan.uid], status)
    assert offered(space, plan) == []
    assert len(issues.board(space)["backlog"]) == 4


def test_a_complete_parent_is_no_work_and_blocks_nothing(space, plan):
    issues.create_issue(space, "Launch", blocked_by=["Epic"])
    assert offered(space, plan) == ["Task"]
    assert titles(finish(space, "Task").unblocked) == ["Launch"]
    assert offered(space, plan) == ["Launch"]
    assert sorted(titles(issues.board(space)["closed"])) == ["Epic", "Story", "Task"]
    assert finish(space, "Epic").issue.status == "closed"


def test_a_checkpoint_says_what_has_become_of_its_remaining_work(space, plan):
    checkpoints.create_checkpoint(space, "Now")
    for status, outcome in (("deferred", "deferred"), ("closed", "cancelled"), ("blocked", "open")):
        issues.set_status(space, ["Epic"], status)
        assert [item.outcome for item in checkpoint_resume.resume(space).remaining] == [outcome]
    assert [line.text for line in work_candidates.last_checkpoint(space, None, ())][1:] == ["Remaining (blocked): Task"]


@pytest.mark.parametrize("target", ["Epic", "Task"])
def test_a_deferral_ends_by_itself(space, clock, plan, target):
    (issue,) = issues.set_status(space, [target], "deferred", until="2026-03-12")
    clock.advance("35h")
    assert offered(space, plan) == []
    clock.advance("1h")
    assert offered(space, plan) == ["Task"]
    assert reread(space, issue).status == "open"
    issues.set_status(space, [target], "deferred")
    assert (offered(space, plan), reread(space, issue).deferred_until) == ([], None)
    undo.undo(space)
    assert reread(space, issue).deferred_until == issue.deferred_until


@pytest.mark.parametrize(
    ("until", "moment"),
    [
        ("2026-04-01", "2026-04-01 00:00"),
        ("2026-04-01T09:30:00+02:00", "2026-04-01 07:30"),
        ("Tomorrow", "2026-03-11 00:00"),
        ("2w", "2026-03-24 12:00"),
        (date(2026, 4, 1), "2026-04-01 00:00"),
        (datetime(2026, 4, 1, 8, tzinfo=UTC), "2026-04-01 08:00"),
    ],
)
def test_a_date_defers_an_issue(space, until, moment):
    made = issues.create_issue(space, "Made", deferred_until=until)
    edited = edits.edit(space, issues.create_issue(space, "Edited").uid, {"deferred_until": until})
    assert {(one.status, f"{one.deferred_until:%F %R}") for one in (made, edited)} == {("deferred", moment)}


@pytest.mark.parametrize(
    ("status", "until"),
    [("deferred", "soon"), ("deferred", "01/02/2027"), ("deferred", "9999-01-01"), ("deferred", "3M"), ("open", "2w")],
)
def test_a_bad_deferral_changes_nothing(space, plan, status, until):
    with pytest.raises(BadInput):
        issues.set_status(space, ["Task"], status, until=until)
    assert offered(space, plan) == ["Task"]


def test_deferring_on_the_command_line(repo, monkeypatch):
    monkeypatch.chdir(repo)
    cli = Shell()
    assert cli("issue create Renew")["deferred_until"] is None
    assert cli("issue status Renew deferred --until 2099-01-01")["deferred_until"] == "2099-01-01T00:00:00.000000Z"
    assert "until 2099-01-01" in cli.run("issue list").out
    assert "has passed" in cli.run("issue status Renew deferred --until 2020-01-01").err
    assert cli("issue ready")["total"] == 1


async def test_deferring_over_mcp(space, plan):
    async with in_memory(space) as agent:
        await agent("edit", ids=["Epic"], deferred_until="2026-04-01")
        listed = await agent("list", what="issues")
    assert "until 2026-04-01" in listed and "under a deferred issue" in listed


async def test_deferring_in_the_app(space):
    issues.create_issue(space, "Renew")
    async with running(space) as ui:
        await ui.type("5:defer", "enter")
        await ui.type("2026-04-01", "enter")
        assert "Deferred 1" in ui.screen_text
    assert stored(space, "Renew").deferred_until == datetime(2026, 4, 1, tzinfo=UTC)


def test_beads_deferrals_are_imported_and_lifted(space, tmp_path):
    later, past = "2026-04-01T00:00:00Z", "2026-01-01T00:00:00Z"
    rows = [
        {"id": "a", "defer_until": later},
        {"id": "a.1"},
        {"id": "b", "defer_until": past, "status": "deferred"},
        {"id": "c", "defer_until": later, "status": "closed"},
    ]
    beads(space, tmp_path, *rows)
    assert titles(issues.ready(space)) == ["b"]
    assert titles(issues.listing(space, "status:closed")) == ["c"]
    beads(space, tmp_path, {"id": "a"}, *rows[1:])
    assert sorted(titles(issues.ready(space))) == ["a.1", "b"]


def test_what_waited_for_a_duplicate_waits_for_the_original(space):
    first, *_ = (issues.create_issue(space, title) for title in ("First", "Second", "Third"))
    waiting = issues.create_issue(space, "Waiting", blocked_by=["Third"])
    issues.mark_duplicate(space, "Third", "Second")
    issues.mark_duplicate(space, "Second", "First")
    assert titles(issues.ready(space)) == ["First"]
    with pytest.raises(Conflict, match=f"blocked by {first.id}"):
        claims.claim(space, "Waiting")
    assert titles(finish(space, "First").unblocked) == ["Waiting"]
    undo.undo(space)
    assert reread(space, waiting).status == "blocked"
    deletion.delete(space, ["First"])
    assert titles(issues.ready(space)) == ["Waiting"]


def test_duplicates_of_each_other_or_of_the_waiting_issue_block_nothing(space):
    for title in "ABC":
        issues.create_issue(space, title)
    issues.create_issue(space, "Waiting", blocked_by=["A", "C"])
    for pair in ("AB", "BA", ("C", "Waiting")):
        duplicate, original = references.show(space, pair)
        with space.action("issue.duplicate") as action:  # As two machines may, each without knowing of the other.
            action.update(duplicate.uid, {f"duplicate_of:{original.uid}": True, "status": "closed"})
    assert titles(issues.ready(space)) == ["Waiting"]
    assert "each other" not in told(space)


def test_a_duplicate_that_makes_two_issues_wait_for_each_other_is_reported(space):
    issues.create_issue(space, "Duplicate")
    issues.create_issue(space, "Waiting", blocked_by=["Duplicate"])
    issues.create_issue(space, "Original", blocked_by=["Waiting"])
    issues.mark_duplicate(space, "Duplicate", "Original")
    assert "wait for each other" in told(space)


def test_duplicates_and_deferrals_hold_in_another_store(space, tmp_path, clock):
    def link(kind, target):
        return {"dependencies": [{"depends_on_id": target, "type": kind}]}

    rows = [{"id": "a"}, {"id": "b", "status": "closed"} | link("duplicates", "a"), {"id": "c"} | link("blocks", "b")]
    beads(space, tmp_path, *rows, {"id": "d", "defer_until": "2026-04-01T00:00:00Z"})
    exporter.write(space, "contextui", str(tmp_path / "journal.jsonl"))
    other = Workspace(Store(tmp_path / "other", clock=clock, random=Random(2)), make_repository(tmp_path / "clone"))
    importer.run(other, "contextui", open_source(str(tmp_path / "journal.jsonl")))
    assert titles(issues.ready(space)) == titles(issues.ready(other.fresh())) == ["a"]


def test_two_issues_cannot_be_closed_as_duplicates_of_each_other(space):
    first, second, third = (issues.create_issue(space, title) for title in "ABC")
    issues.mark_duplicate(space, first.id, second.id), issues.mark_duplicate(space, second.id, third.id)
    with pytest.raises(Conflict, match="cycle of duplicates"):
        issues.mark_duplicate(space, third.id, first.id)
    assert [one.title for one in issues.ready(space)] == ["C"]


@pytest.mark.parametrize(
    "text", ["- [ ] A\n- [ ] ~~B~~\n", "1. A\n2. ~~B~~ (dropped)\n", "1. A\n\n## Rollback plan\n- Drop the table\n"]
)
def test_struck_out_and_rollback_steps_are_not_offered(space, text):
    plans.create_plan(space, "Plan", text)
    assert [one.title for one in issues.ready(space)] == ["A"]
