import pytest

from contextui.core import claims, deletion, edits, issue_trees, issues, plans, undo
from contextui.errors import BadInput
from tests.support import reread, titles

OUTLINE = """\
Take payments.

- [x] Form
- Webhook
  1. Verify
     Before parsing.
  2. Retry
- Invoice

## Success criteria
- A card is charged
"""


@pytest.fixture
def plan(space):
    return plans.create_plan(space, "Payments", OUTLINE)


def shape(space, reference="Payments"):
    def drawn(node):
        return node.title + (f"({' '.join(map(drawn, node.children))})" if node.children else "")

    return " ".join(map(drawn, plans.tree(space, reference).children))


def test_a_nested_list_becomes_the_tree(space, plan):
    assert shape(space) == "Form Webhook(Verify Retry) Invoice"
    assert (plan.done, plan.total, plan.success_criteria) == (1, 3, "- A card is charged")
    assert (plan.next.title, plan.next.description, plan.next.plan) == ("Verify", "Before parsing.", plan.id)


def test_a_list_that_is_too_deep_makes_nothing(space):
    with pytest.raises(BadInput, match="at most 50 deep"):
        plans.create_plan(space, "Deep", "\n".join(f"{'  ' * level}- Step" for level in range(51)))
    assert len(plans.listing(space)) == 0


def test_a_plan_completes_when_its_tree_does(space, plan):
    issues.set_status(space, ["Verify", "Retry"], "closed")
    webhook = plans.tree(space, "Webhook")
    assert (webhook.complete, webhook.status, reread(space, plan).done) == (True, "open", 2)
    issues.set_status(space, ["Invoice"], "closed")
    assert titles(plans.listing(space, "status:completed")) == ["Payments"]
    issues.create_issue(space, "Refunds", plan=plan.id)
    assert reread(space, plan).status == "active"


def test_closing_a_parent_leaves_its_children_alone_but_passes_them_over(space, plan):
    issues.set_status(space, ["Webhook"], "closed")
    assert [child.status for child in plans.tree(space, "Webhook").children] == ["open", "open"]
    assert reread(space, plan).next.title == "Invoice"


def test_next_is_ones_own_claim_or_else_the_first_free_leaf(space, agent, plan):
    claims.claim(agent, "Verify")
    assert reread(space, plan).next.title == "Retry"
    issues.link(space, "Webhook", "blocked_by", ["Invoice"])
    assert [reread(caller, plan).next.title for caller in (space, agent)] == ["Invoice", "Verify"]
    edits.edit(space, plan.id, {"status": "cancelled"})
    assert reread(space, plan).next is None


def test_epics_outside_any_plan_are_roots_too(space, plan):
    epic = issues.create_issue(space, "Loose", type="epic")
    issues.create_issue(space, "Nested", type="epic", parent=epic.id)
    issues.create_issue(space, "Planned", type="epic", plan=plan.id)
    assert titles(issue_trees.roots(space)) == ["Payments", "Loose"]


@pytest.mark.parametrize(
    ("issue", "direction", "expected"),
    [
        ("Invoice", "up", "Form Invoice Webhook(Verify Retry)"),
        ("Verify", "down", "Form Webhook(Retry Verify) Invoice"),
        ("Invoice", "in", "Form Webhook(Verify Retry Invoice)"),
        ("Verify", "out", "Form Webhook(Retry) Verify Invoice"),
    ],
)
def test_nudging(space, plan, issue, direction, expected):
    issues.nudge(space, issue, direction)
    assert shape(space) == expected


@pytest.mark.parametrize(("issue", "direction"), [("Form", "up"), ("Form", "out"), ("Retry", "down"), ("Form", "far")])
def test_nudging_past_the_edge_is_refused(space, plan, issue, direction):
    with pytest.raises(BadInput):
        issues.nudge(space, issue, direction)


def test_one_gap_takes_any_number_of_insertions(space):
    plans.create_plan(space, "Plan", "- First\n- Last")
    with space.action("issue.create"):
        for number in range(60):
            issues.create_issue(space, f"N{number}", after="First")
    assert shape(space, "Plan").split() == ["First", *(f"N{number}" for number in range(59, -1, -1)), "Last"]


def test_a_subtree_follows_its_top_between_plans_also_through_undo(space, agent, plan):
    other = plans.create_plan(space, "Other")
    issues.move(space, "Webhook", plan=other.id)
    late = issues.create_issue(agent, "Late", parent="Verify")
    assert late.plan == other.id
    undo.undo(space)
    assert reread(space, late).plan == plan.id


def test_children_take_a_deleted_parents_place_and_return_with_it(space, plan):
    deletion.delete(space, ["Webhook"])
    assert shape(space) == "Form Verify Retry Invoice"
    deletion.undelete(space, ["Webhook"])
    assert shape(space) == "Form Webhook(Verify Retry) Invoice"


def test_an_undeleted_plan_gets_back_the_issues_that_were_not_moved_meanwhile(space, plan):
    deletion.delete(space, [plan.id])
    assert titles(issues.listing(space)) == ["Webhook", "Verify", "Retry", "Invoice"]
    issues.move(space, "Invoice", plan=plans.create_plan(space, "Other").id)
    deletion.undelete(space, [plan.id])
    assert (shape(space), shape(space, "Other")) == ("Form Webhook(Verify Retry)", "Invoice")
    assert titles(issues.listing(space, "plan:payments")) == ["Webhook", "Verify", "Retry"]


def test_lists_under_headings_of_prose_are_no_steps(space):
    body = "## Context\n- Old code\n\n## Steps\n1. Ship\n\n## Risks\n- Stripe may be down\n\n## Then\n- Announce"
    plan = plans.create_plan(space, "Launch", body)
    assert [step.title for step in plans.tree(space, plan.id).children] == ["Ship", "Announce"]
