import pytest

from contextui import BadInput
from contextui.actions import issues, plans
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
def plan(memory):
    return memory.create_plan("Payments", OUTLINE)


def shape(memory, reference="Payments"):
    def drawn(node):
        return node.title + (f"({' '.join(map(drawn, node.children))})" if node.children else "")

    return " ".join(map(drawn, plans.tree(memory.space, reference).children))


def test_a_nested_list_becomes_the_tree(memory, plan):
    assert shape(memory) == "Form Webhook(Verify Retry) Invoice"
    assert (plan.done, plan.total, plan.success_criteria) == (1, 3, "- A card is charged")
    assert (plan.next.title, plan.next.description, plan.next.plan) == ("Verify", "Before parsing.", plan.id)


def test_a_list_that_is_too_deep_makes_nothing(memory):
    with pytest.raises(BadInput, match="at most 50 deep"):
        memory.create_plan("Deep", "\n".join(f"{'  ' * level}- Step" for level in range(51)))
    assert len(memory.plans()) == 0


def test_a_plan_completes_when_its_tree_does(memory, plan):
    issues.set_status(memory.space, ["Verify", "Retry"], "closed")
    webhook = plans.tree(memory.space, "Webhook")
    assert (webhook.complete, webhook.status, reread(memory, plan).done) == (True, "open", 2)
    memory.close_issue("Invoice")
    assert titles(memory.plans("status:completed")) == ["Payments"]
    memory.create_issue("Refunds", plan=plan.id)
    assert reread(memory, plan).status == "active"


def test_closing_a_parent_leaves_its_children_alone_but_passes_them_over(memory, plan):
    memory.close_issue("Webhook")
    assert [child.status for child in plans.tree(memory.space, "Webhook").children] == ["open", "open"]
    assert reread(memory, plan).next.title == "Invoice"


def test_next_is_ones_own_claim_or_else_the_first_free_leaf(memory, agent, plan):
    agent.claim("Verify")
    assert reread(memory, plan).next.title == "Retry"
    memory.link("Webhook", blocked_by="Invoice")
    assert [reread(caller, plan).next.title for caller in (memory, agent)] == ["Invoice", "Verify"]
    memory.edit(plan.id, status="cancelled")
    assert reread(memory, plan).next is None


def test_epics_outside_any_plan_are_roots_too(memory, plan):
    epic = memory.create_issue("Loose", type="epic")
    memory.create_issue("Nested", type="epic", parent=epic.id)
    memory.create_issue("Planned", type="epic", plan=plan.id)
    assert titles(plans.roots(memory.space)) == ["Payments", "Loose"]


@pytest.mark.parametrize(
    ("issue", "direction", "expected"),
    [
        ("Invoice", "up", "Form Invoice Webhook(Verify Retry)"),
        ("Verify", "down", "Form Webhook(Retry Verify) Invoice"),
        ("Invoice", "in", "Form Webhook(Verify Retry Invoice)"),
        ("Verify", "out", "Form Webhook(Retry) Verify Invoice"),
    ],
)
def test_nudging(memory, plan, issue, direction, expected):
    issues.nudge(memory.space, issue, direction)
    assert shape(memory) == expected


@pytest.mark.parametrize(("issue", "direction"), [("Form", "up"), ("Form", "out"), ("Retry", "down"), ("Form", "far")])
def test_nudging_past_the_edge_is_refused(memory, plan, issue, direction):
    with pytest.raises(BadInput):
        issues.nudge(memory.space, issue, direction)


def test_one_gap_takes_any_number_of_insertions(memory):
    memory.create_plan("Plan", "- First\n- Last")
    with memory.action("issue.create"):
        for number in range(60):
            memory.create_issue(f"N{number}", after="First")
    assert shape(memory, "Plan").split() == ["First", *(f"N{number}" for number in range(59, -1, -1)), "Last"]


def test_a_subtree_follows_its_top_between_plans_also_through_undo(memory, agent, plan):
    other = memory.create_plan("Other")
    issues.move(memory.space, "Webhook", plan=other.id)
    late = agent.create_issue("Late", parent="Verify")
    assert late.plan == other.id
    memory.undo()
    assert reread(memory, late).plan == plan.id


def test_children_take_a_deleted_parents_place_and_return_with_it(memory, plan):
    memory.delete("Webhook")
    assert shape(memory) == "Form Verify Retry Invoice"
    memory.undelete("Webhook")
    assert shape(memory) == "Form Webhook(Verify Retry) Invoice"


def test_an_undeleted_plan_gets_back_the_issues_that_were_not_moved_meanwhile(memory, plan):
    memory.delete(plan.id)
    assert titles(memory.issues()) == ["Webhook", "Verify", "Retry", "Invoice"]
    issues.move(memory.space, "Invoice", plan=memory.create_plan("Other").id)
    memory.undelete(plan.id)
    assert (shape(memory), shape(memory, "Other")) == ("Form Webhook(Verify Retry)", "Invoice")
    assert titles(memory.issues("plan:payments")) == ["Webhook", "Verify", "Retry"]


def test_lists_under_headings_of_prose_are_no_steps(memory):
    body = "## Context\n- Old code\n\n## Steps\n1. Ship\n\n## Risks\n- Stripe may be down\n\n## Then\n- Announce"
    plan = memory.create_plan("Launch", body)
    assert [step.title for step in plans.tree(memory.space, plan.id).children] == ["Ship", "Announce"]
