import re

import pytest

from contextui import BadInput, Conflict, NotFound
from contextui.actions import issues, plans, records
from contextui.model import documents
from tests.support import purge, reread, titles


def test_ids_follow_the_parent_survive_a_move_and_are_never_reused(memory):
    parent = memory.create_issue("Parent")
    assert re.fullmatch(r"SHOP-\w{4}", parent.id)
    moved, deleted, undone = (memory.create_issue(title, parent=parent.id) for title in "ABC")
    memory.undo()
    memory.delete(deleted.id)
    assert issues.move(memory.space, moved.id.lower()).id == moved.id
    fourth = memory.create_issue("D", parent=parent.id)
    assert [issue.id for issue in (moved, deleted, undone, fourth)] == [f"{parent.id}.{n}" for n in (1, 2, 3, 4)]


def test_closing_and_reopening(memory):
    issue = memory.create_issue("Fix it", type="bug", description="What", details="How")
    closed = memory.close_issue(issue.id, "Fixed")
    assert (closed.close_reason, closed.closed_at is not None, len(memory.issues())) == ("Fixed", True, 0)
    reopened = memory.reopen_issue(issue.id)
    assert (reopened.close_reason, reopened.closed_at, reopened.details) == (None, None, "How")


@pytest.mark.parametrize(
    "end",
    [
        lambda memory: memory.close_issue("Blocker"),
        lambda memory: memory.edit("Blocker", status="closed"),
        lambda memory: memory.delete("Blocker"),
        lambda memory: purge(memory, "Blocker"),
        lambda memory: issues.mark_duplicate(memory.space, "Blocker", "Blocked"),
        lambda memory: memory.unlink("Blocked", blocked_by="Blocker"),
    ],
)
def test_an_issue_is_free_again_however_its_blocker_ends(memory, end):
    blocked = memory.create_issue("Blocked", blocked_by=[memory.create_issue("Blocker").id])
    assert blocked.status == "blocked"
    end(memory)
    assert reread(memory, blocked).status == "open"
    assert blocked.uid in issues.ready(memory.space).uids


def test_cycles_are_refused_with_their_path(memory):
    a = memory.create_issue("A")
    b = memory.create_issue("B", blocked_by=[a.id], parent=a.id)
    c = memory.create_issue("C", blocked_by=[b.id], parent=b.id)
    path = re.escape(f"{a.id} → {c.id} → {b.id} → {a.id}")
    with pytest.raises(Conflict, match=f"blockers: {path}"):
        memory.link(a.id, blocked_by=c.id)
    with pytest.raises(Conflict, match=f"parents: {path}"):
        issues.move(memory.space, a.id, parent=c.id)
    with pytest.raises(Conflict, match="cycle"):
        memory.link(a.id, blocked_by=a.id)


def test_trees_are_at_most_fifty_deep(memory):
    with memory.action("issue.create"):
        line = [memory.create_issue("Level 1")]
        for level in range(2, 51):
            line.append(memory.create_issue(f"Level {level}", parent=line[-1].id))
    with pytest.raises(BadInput, match="at most 50 deep"):
        memory.create_issue("Level 51", parent=line[-1].id)
    with pytest.raises(BadInput, match="at most 50 deep"):
        issues.move(memory.space, line[0].id, parent=memory.create_issue("Above").id)
    assert len(list(plans.tree(memory.space, line[0].id).walk())) == 50


def test_what_is_ready(memory, agent):
    def under(top, title):
        return memory.create_issue(f"Deep in {title}", parent=memory.create_issue(f"In {title}", parent=top.id).id)

    blocker = memory.create_issue("Blocker", status="backlog")
    under(memory.create_issue("Blocked", blocked_by=[blocker.id]), "blocked")
    under(memory.create_issue("Closed", status="closed"), "closed")
    under(memory.create_plan("Cancelled", status="cancelled"), "cancelled")
    agent.claim(memory.create_issue("Claimed").id)
    memory.create_issue("Deferred", status="deferred")
    under(memory.create_issue("Free"), "free")
    memory.create_issue("Done", status="closed", parent=memory.create_issue("Its children are done").id)
    memory.create_issue("Urgent", priority="high")
    assert titles(memory.ready()) == ["Urgent", "Deep in free"]


def test_the_board_is_by_urgency_but_closed_is_newest_first(memory):
    for title, priority in [("Old", "normal"), ("Urgent", "P0"), ("First closed", "P0"), ("Last closed", "low")]:
        memory.create_issue(title, priority=priority)
    memory.create_issue("Blocked", blocked_by=["Old"])
    for title in ("First closed", "Last closed"):
        memory.close_issue(title)
    assert {status: titles(column) for status, column in issues.board(memory.space).items() if column} == {
        "open": ["Urgent", "Old"],
        "blocked": ["Blocked"],
        "closed": ["Last closed", "First closed"],
    }


def test_links_are_seen_from_both_ends(memory):
    a, b = memory.create_issue("A"), memory.create_issue("B")
    for kind in ("related", "discovered-from"):
        memory.link(a, **{kind: b})
    assert [tie.label for tie in records.links(memory.space, b)] == ["related", "turned up"]
    memory.unlink(b.id, related=a.id)
    assert [tie.label for tie in records.links(memory.space, a)] == ["found in"]
    with pytest.raises(NotFound, match="no related link"):
        memory.unlink(b.id, related=a.id)


def test_a_duplicate_is_closed_and_a_clone_is_open_beside_its_original(memory):
    memory.create_plan("Plan", "- One\n- Two")
    memory.tag("One", add=["api"])
    duplicate = issues.mark_duplicate(memory.space, "One", "Two")
    assert (duplicate.status, len(duplicate.duplicate_of)) == ("closed", 1)
    clone = issues.clone(memory.space, "One", "Copy")
    assert (clone.status, clone.tags, clone.duplicate_of) == ("open", ["api"], [])
    assert titles(plans.tree(memory.space, "Plan").children) == ["One", "Copy", "Two"]


def test_an_issue_is_edited_as_a_title_over_its_text(memory):
    issue = memory.create_issue("Title", description="Text")
    text = documents.editable_text(issue)
    assert documents.edited_values(issue, text) == {}
    assert memory.edit(issue.id, **documents.edited_values(issue, text + "More\n")).description == "Text\nMore"
    assert "Text\nMore" in documents.markdown(reread(memory, issue))


def test_blocked_items_do_not_hide_ready_ones(memory):
    with memory.action("issue.create"):
        blocker = memory.create_issue("Blocker", status="deferred")
        for number in range(30):
            memory.create_issue(f"Blocked {number}", priority="P0", blocked_by=[blocker.id])
        memory.create_issue("Free", priority="P3")
    assert titles(memory.ready()[:1]) == ["Free"]
