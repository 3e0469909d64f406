import re

import pytest

from contextui.core import claims, deletion, edits, issues, plans, purges, relations, undo
from contextui.core.issues import create_issue
from contextui.errors import BadInput, Conflict, NotFound
from contextui.model import documents
from tests.support import reread, titles


def test_ids_follow_the_parent_survive_a_move_and_are_never_reused(space):
    parent = create_issue(space, "Parent")
    assert re.fullmatch(r"SHOP-\w{4}", parent.id)
    moved, deleted, undone = (create_issue(space, title, parent=parent.id) for title in "ABC")
    undo.undo(space)
    deletion.delete(space, [deleted.id])
    assert issues.move(space, moved.id.lower()).id == moved.id
    fourth = create_issue(space, "D", parent=parent.id)
    assert [issue.id for issue in (moved, deleted, undone, fourth)] == [f"{parent.id}.{n}" for n in (1, 2, 3, 4)]


def test_closing_and_reopening(space):
    issue = create_issue(space, "Fix it", type="bug", description="What", details="How")
    (closed,) = issues.set_status(space, [issue.id], "closed", "Fixed")
    assert (closed.close_reason, closed.closed_at is not None, len(issues.listing(space))) == ("Fixed", True, 0)
    (reopened,) = issues.set_status(space, [issue.id], "open")
    assert (reopened.close_reason, reopened.closed_at, reopened.details) == (None, None, "How")


@pytest.mark.parametrize(
    "end",
    [
        lambda space: issues.set_status(space, ["Blocker"], "closed"),
        lambda space: edits.edit(space, "Blocker", {"status": "closed"}),
        lambda space: deletion.delete(space, ["Blocker"]),
        lambda space: purges.purge(space, "Blocker"),
        lambda space: issues.mark_duplicate(space, "Blocker", "Blocked"),
        lambda space: issues.link(space, "Blocked", "blocked-by", ["Blocker"], remove=True),
    ],
)
def test_an_issue_is_free_again_however_its_blocker_ends(space, end):
    blocked = create_issue(space, "Blocked", blocked_by=[create_issue(space, "Blocker").id])
    assert blocked.status == "blocked"
    end(space)
    assert reread(space, blocked).status == "open"
    assert blocked.uid in issues.ready(space).uids


def test_cycles_are_refused_with_their_path(space):
    a = create_issue(space, "A")
    b = create_issue(space, "B", blocked_by=[a.id], parent=a.id)
    c = create_issue(space, "C", blocked_by=[b.id], parent=b.id)
    path = re.escape(f"{a.id} → {c.id} → {b.id} → {a.id}")
    with pytest.raises(Conflict, match=f"blockers: {path}"):
        issues.link(space, a.id, "blocked_by", [c.id])
    with pytest.raises(Conflict, match=f"parents: {path}"):
        issues.move(space, a.id, parent=c.id)
    with pytest.raises(Conflict, match="cycle"):
        issues.link(space, a.id, "blocked_by", [a.id])


def test_trees_are_at_most_fifty_deep(space):
    with space.action("issue.create"):
        line = [create_issue(space, "Level 1")]
        for level in range(2, 51):
            line.append(create_issue(space, f"Level {level}", parent=line[-1].id))
    with pytest.raises(BadInput, match="at most 50 deep"):
        create_issue(space, "Level 51", parent=line[-1].id)
    with pytest.raises(BadInput, match="at most 50 deep"):
        issues.move(space, line[0].id, parent=create_issue(space, "Above").id)
    assert len(list(plans.tree(space, line[0].id).walk())) == 50


def test_what_is_ready(space, agent):
    def under(top, title):
        return create_issue(space, f"Deep in {title}", parent=create_issue(space, f"In {title}", parent=top.id).id)

    blocker = create_issue(space, "Blocker", status="backlog")
    under(create_issue(space, "Blocked", blocked_by=[blocker.id]), "blocked")
    under(create_issue(space, "Closed", status="closed"), "closed")
    under(plans.create_plan(space, "Cancelled", status="cancelled"), "cancelled")
    claims.claim(agent, create_issue(space, "Claimed").id)
    create_issue(space, "Deferred", status="deferred")
    under(create_issue(space, "Free"), "free")
    create_issue(space, "Done", status="closed", parent=create_issue(space, "Its children are done").id)
    create_issue(space, "Urgent", priority="high")
    assert titles(issues.ready(space)) == ["Urgent", "Deep in free"]


def test_the_board_is_by_urgency_but_closed_is_newest_first(space):
    for title, priority in [("Old", "normal"), ("Urgent", "P0"), ("First closed", "P0"), ("Last closed", "low")]:
        create_issue(space, title, priority=priority)
    create_issue(space, "Blocked", blocked_by=["Old"])
    for title in ("First closed", "Last closed"):
        issues.set_status(space, [title], "closed")
    assert {status: titles(column) for status, column in issues.board(space).items() if column} == {
        "open": ["Urgent", "Old"],
        "blocked": ["Blocked"],
        "closed": ["Last closed", "First closed"],
    }


def test_links_are_seen_from_both_ends(space):
    a, b = create_issue(space, "A"), create_issue(space, "B")
    for kind in ("related", "discovered-from"):
        issues.link(space, a.id, kind, [b.id])
    assert [tie.label for tie in relations.relations(space, b)] == ["related", "turned up"]
    issues.link(space, b.id, "related", [a.id], remove=True)
    assert [tie.label for tie in relations.relations(space, a)] == ["found in"]
    with pytest.raises(NotFound, match="no related link"):
        issues.link(space, b.id, "related", [a.id], remove=True)


def test_a_duplicate_is_closed_and_a_clone_is_open_beside_its_original(space):
    plans.create_plan(space, "Plan", "- One\n- Two")
    edits.tag(space, ["One"], add=["api"])
    duplicate = issues.mark_duplicate(space, "One", "Two")
    assert (duplicate.status, len(duplicate.duplicate_of)) == ("closed", 1)
    clone = issues.clone(space, "One", "Copy")
    assert (clone.status, clone.tags, clone.duplicate_of) == ("open", ["api"], [])
    assert titles(plans.tree(space, "Plan").children) == ["One", "Copy", "Two"]


def test_an_issue_is_edited_as_a_title_over_its_text(space):
    issue = create_issue(space, "Title", description="Text")
    text = documents.editable_text(issue)
    assert documents.edited_values(issue, text) == {}
    assert edits.edit(space, issue.id, documents.edited_values(issue, text + "More\n")).description == "Text\nMore"
    assert "Text\nMore" in documents.markdown(reread(space, issue))


def test_blocked_items_do_not_hide_ready_ones(space):
    with space.action("issue.create"):
        blocker = issues.create_issue(space, "Blocker", status="deferred")
        for number in range(30):
            issues.create_issue(space, f"Blocked {number}", priority="P0", blocked_by=[blocker.id])
        issues.create_issue(space, "Free", priority="P3")
    assert titles(issues.ready(space)[:1]) == ["Free"]
