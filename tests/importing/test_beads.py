"""What each part of a beads file becomes."""

import json
from collections import Counter

import pytest

from contextui import BadInput, to_json
from contextui.actions import issues, plans
from contextui.core import constraints
from contextui.store import records
from tests.importing.rows import bead, counts, day, ids_by_reason, memory_row, shown


def test_every_field_finds_a_place(memory, run_import):
    text = {"description": "What", "design": "How", "notes": "Aside", "acceptance_criteria": "Passes"}
    closing = {"status": "closed", "closed_at": day(3), "close_reason": "Shipped"}
    extra = {"assignee": "worker", "estimated_minutes": 0, "metadata": {"sprint": 4}}
    comment = {"id": 1, "author": "reviewer", "text": "Agreed", "created_at": day(2)}
    basics = {"priority": 0, "issue_type": "bug", "labels": ["Pay", "ui"], "created_by": "planner"}
    run_import(bead("shop-1", updated=4, comments=[comment], comment_count=1, **basics, **text, **closing, **extra))

    issue = shown(memory, "shop-1")
    assert (issue.id, issue.external_id, issue.actor, issue.commit) == ("shop-1", "shop-1", "planner", None)
    assert (issue.type, issue.priority, issue.tags, issue.description) == ("bug", "critical", ["Pay", "ui"], "What")
    assert (issue.created_at.day, issue.closed_at.day, issue.updated_at.day, issue.close_reason) == (1, 3, 4, "Shipped")
    assert issue.details == "## Design\n\nHow\n\n## Acceptance criteria\n\nPasses\n\n## Notes\n\nAside"
    assert [(one.actor, one.created_at.day, one.body) for one in issue.comments] == [("reviewer", 2, "Agreed")]
    assert issue.assignee == "worker"
    assert issue.metadata == extra


def test_sqlite_era_has_nanoseconds_and_children_known_by_id_alone(memory, run_import):
    old = {"content_hash": "ab12", "source_repo": ".", "created_at": "2025-11-26T18:36:24.908588941-05:00"}
    run_import(*(bead(id, **old) for id in ("v-2a.10", "v-2a.2", "v-9.1")), bead("v-2a", issue_type="epic", **old))

    (epic,) = plans.roots(memory.space)
    assert [child.id for child in epic.children] == ["v-2a.2", "v-2a.10"]
    orphan = to_json(shown(memory, "v-9.1"))
    assert (orphan["parent"], orphan["created_at"]) == (None, "2025-11-26T23:36:24.908588Z")
    assert orphan["metadata"] == {"source_repo": "."}


def test_agent_era_has_ephemeral_rows_and_words_of_its_own(memory, run_import):
    report = run_import(
        bead("bd-a", ("blocks", "bd-wisp"), ("blocks", "gt-far"), ("tracks", "hq-cv"), parent="hq-cv", status="hooked"),
        bead("bd-wisp", ephemeral=True),
        bead("hq-cv", issue_type="convoy", status="pinned"),
        bead("bd-old", status="tombstone"),
    )

    assert ids_by_reason(report.skipped) == {
        "ephemeral": ["bd-wisp"],
        "deleted in beads (tombstone)": ["bd-old"],
        "link to a row that was skipped": ["bd-a → bd-wisp"],
        "link to a record that is missing": ["bd-a → gt-far"],
    }
    assert {finding.reason: finding.lines for finding in report.mapped} == {
        "status “hooked” → in_progress": [1],
        "link “tracks” → related": [1],
        "status “pinned” → backlog": [3],
        "type “convoy” → epic": [3],
    }
    issue = shown(memory, "bd-a")
    assert (issue.status, issue.parent, issue.related, issue.blocked_by) == ("in_progress", "hq-cv", ["hq-cv"], [])
    assert (issue.metadata["status"], issue.metadata["dependencies"][0]["type"]) == ("hooked", "tracks")


def test_typed_era_has_memories(memory, run_import):
    row = json.dumps(bead("lk-1", _type="issue", title="Q&A", started_at=day(2))).replace("&", "\\u0026")
    report = run_import(
        row.encode() + b"\n", memory_row("deploys", "Deploys need a tag"), {"_type": "event", "id": "e1"}
    )

    assert counts(report) == (2, 0, 0)
    assert ids_by_reason(report.skipped) == {"row of the unknown type “event”": ["e1"]}
    assert (shown(memory, "lk-1").title, shown(memory, "lk-1").metadata) == ("Q&A", {"started_at": day(2)})
    note = shown(memory, "deploys")
    assert (note.record, note.body, note.source, note.expires_at) == ("note", "Deploys need a tag", "beads", None)


def test_comment_ids_of_either_type_and_blocked_issues_hide_no_ready_one(memory, run_import):
    comments = [{"id": 7, "text": "By number"}, {"id": "0c9d7e1e-6b1f-4f0a-9d55-3f6a2f1b8c44", "text": "By UUID"}]
    blocked = (bead(f"x-{number}", ("blocks", "x-gate"), priority=0) for number in range(30))
    run_import(*blocked, bead("x-gate", status="in_progress"), bead("x-free", priority=3, comments=comments))

    (first,) = memory.ready()[:1]
    assert first.id == "x-free"
    assert [one.body for one in first.comments] == ["By number", "By UUID"]


def test_importing_again_neither_doubles_nor_loses_comments(memory, run_import):
    def after_importing(*texts):
        comments = [{"author": "ann", "text": text, "created_at": day(2)} for text in texts]
        run_import(bead("x-1", comments=comments))
        return [one.body for one in shown(memory, "x-1").comments]

    assert after_importing("One", "One") == after_importing("One", "One") == ["One", "One"]
    memory.comment("x-1", "Local")
    assert after_importing("One", "Two", "Three") == ["One", "Two", "Three", "Local"]
    assert after_importing() == ["One", "Two", "Three", "Local"]


def test_comments_that_the_first_release_put_in_the_details_move_out_of_them(office, release, write):
    machine = office.machine("alpha")
    path = write(bead("x-1", notes="Aside", assignee="ann", comments=[{"author": "bob", "text": "Agreed"}]))
    machine.release = release
    machine("import beads", path)
    machine.release = None
    assert "Agreed" in machine("show x-1")["details"]
    assert [machine("import beads", path)["updated"] for _ in range(2)] == [1, 0]
    issue = machine("show x-1")
    assert (issue["details"], issue["assignee"]) == ("## Notes\n\nAside", "ann")
    assert ([one["body"] for one in issue["comments"]], machine("conflicts")["total"]) == (["Agreed"], 0)


def test_fields_of_an_unexpected_type_cost_nothing_else(memory, run_import):
    odd = {"priority": "P1", "labels": "solo", "created_at": "last week", "description": {"text": "x"}, "title": 404}
    report = run_import(
        bead("x-1", dependencies=["x-2"], **odd), bead("x-2", priority=9, title=""), {"title": "Nameless"}
    )

    first, second = shown(memory, "x-1"), shown(memory, "x-2")
    assert (first.title, first.priority, first.tags) == ("404", "high", ["solo"])
    assert first.metadata == {"created_at": "last week", "description": {"text": "x"}, "dependencies": ["x-2"]}
    assert (second.title, second.priority, second.metadata) == ("x-2", "lowest", {"priority": 9})
    assert [(finding.reason, finding.lines) for finding in report.skipped] == [("row without an id", [3])]


def test_of_rows_repeated_by_a_merge_the_newest_counts(memory, run_import):
    rows = [bead("x-1", updated=3, title="New"), bead("x-1", title="Old")]
    report = run_import(*rows, bead("x-2"), bead("x-2", status="tombstone", deleted_at=day(2)))

    assert [issue.title for issue in memory.issues()] == ["New"]
    assert ids_by_reason(report.skipped)["repeated row; the newest counts"] == ["x-1", "x-2"]


def test_a_folder_is_searched_for_its_tracker(memory, repo):
    with pytest.raises(BadInput, match=r"holds no \.beads/issues\.jsonl"):
        memory.import_data("beads", repo)
    (repo / ".beads").mkdir()
    (repo / ".beads" / "issues.jsonl").write_text(json.dumps(bead("x-1")))
    assert counts(memory.import_data("beads", repo)) == (1, 0, 0)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"id": "n1", "title": "A note", "body": "A note"}], "line 1: This is not a beads issue"),
        ([bead("x-1"), b'{"id": "x-2", "ti'], "line 2: The JSON is cut off"),
        ([], "is empty"),
    ],
)
def test_a_file_that_is_refused_changes_nothing(memory, run_import, rows, message):
    with pytest.raises(BadInput, match=message):
        run_import(*rows)
    assert memory.project == ""


def test_a_real_tracker(memory, shared):
    tracker = shared / "data" / "tracker.jsonl"
    report = memory.import_data("beads", tracker)

    assert counts(report) == (2190, 0, 0)
    assert [(finding.reason, finding.count) for finding in report.skipped] == [
        ("deleted in beads (tombstone)", 345),
        ("link to a row that was skipped", 3),
    ]
    states = records.where(memory.store, "uid", *issues.listing(memory.space, closed=True).uids)
    assert Counter(state.status for state in states) == {"closed": 2088, "open": 90, "in_progress": 12}
    for state in states:
        constraints.check(memory.store, state)
    assert counts(memory.import_data("beads", tracker)) == (0, 0, 2190)
    assert [operation.summary for operation in memory.log()] == ["imported 2,190 issues"]
