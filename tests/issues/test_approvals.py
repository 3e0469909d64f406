from contextui.actions import plans
from tests.support import approve_plan, titles

FIRST = "# Plan: Payments\n- Card form\n- Webhooks\n  - Verify\n  - Retry\n- Polling\n- Invoices\n"


def steps(memory, plan):
    def shape(node):
        return {child.title: shape(child) for child in node.children}

    return shape(plans.tree(memory.space, plan.id))


def test_a_revision_changes_the_plan_and_keeps_what_was_done(memory):
    plan = approve_plan(memory, FIRST, "file")
    memory.close_issue("Card form")
    memory.claim("Invoices")
    memory.create_issue("Added by hand", plan=plan.id)
    before = steps(memory, plan)

    revised = approve_plan(memory, "# Payments\n- Card form\n- Verify\n  - Webhooks\n- Refunds\n", "file")

    assert (titles(memory.plans()), revised.id, revised.done) == (["Payments"], plan.id, 1)
    assert steps(memory, plan) == {
        "Card form": {}, "Verify": {"Webhooks": {}}, "Refunds": {}, "Invoices": {}, "Added by hand": {},
    }  # fmt: skip
    operation = memory.log(limit=1)[0]
    assert operation.summary.startswith("revised plan “Payments”")
    memory.undo(operation.id)
    assert steps(memory, plan) == before


def test_a_revision_is_known_in_another_conversation_or_under_another_title(memory):
    plan = approve_plan(memory, FIRST, "file")
    assert approve_plan(memory, FIRST + "- Refunds\n", "another file").id == plan.id
    assert approve_plan(memory, FIRST.replace("Payments", "Billing"), "another file").id == plan.id


def test_other_work_is_another_plan_even_in_the_same_file_or_under_the_same_title(memory):
    approve_plan(memory, FIRST, "file")
    approve_plan(memory, "# Search\n- Index\n", "file")
    approve_plan(memory, "# Payments\n- Currencies\n", "another file")
    assert titles(memory.plans()) == ["Payments", "Search", "Payments"]


def test_what_the_user_deleted_stays_deleted(memory):
    plan = approve_plan(memory, FIRST, "file")
    memory.delete("Polling")
    approve_plan(memory, FIRST + "- Refunds\n", "file")
    assert [*steps(memory, plan)] == ["Card form", "Webhooks", "Invoices", "Refunds"]
    memory.delete(plan.id)
    assert approve_plan(memory, FIRST, "file") is None
    assert not memory.plans()
