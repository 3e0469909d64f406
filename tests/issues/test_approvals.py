from contextui.core import plans
from tests.support import titles

FIRST = "# Plan: Payments\n- Card form\n- Webhooks\n  - Verify\n  - Retry\n- Polling\n- Invoices\n"


def steps(memory, plan):
    def shape(node):
        return {child.title: shape(child) for child in node.children}

    return shape(plans.tree(memory.space, plan.id))


def test_a_revision_changes_the_plan_and_keeps_what_was_done(memory):
    plan = plans.save_approved(memory.space, FIRST, "file")
    memory.close_issue("Card form")
    memory.claim("Invoices")
    memory.create_issue("Added by hand", plan=plan.id)
    before = steps(memory, plan)

    revised = plans.save_approved(memory.space, "# Payments\n- Card form\n- Verify\n  - Webhooks\n- Refunds\n", "file")

    assert (titles(memory.plans()), revised.id, revised.done) == (["Payments"], plan.id, 1)
    assert steps(memory, plan) == {
        "Card form": {}, "Verify": {"Webhooks": {}}, "Refunds": {}, "Invoices": {}, "Added by hand": {},
    }  # fmt: skip
    operation = memory.log(limit=1)[0]
    assert operation.summary.startswith("revised plan “Payments”")
    memory.undo(operation.id)
    assert steps(memory, plan) == before


def test_a_revision_is_known_in_another_conversation_or_under_another_title(memory):
    plan = plans.save_approved(memory.space, FIRST, "file")
    assert plans.save_approved(memory.space, FIRST + "- Refunds\n", "another file").id == plan.id
    assert plans.save_approved(memory.space, FIRST.replace("Payments", "Billing"), "another file").id == plan.id


def test_other_work_is_another_plan_even_in_the_same_file_or_under_the_same_title(memory):
    plans.save_approved(memory.space, FIRST, "file")
    plans.save_approved(memory.space, "# Search\n- Index\n", "file")
    plans.save_approved(memory.space, "# Payments\n- Currencies\n", "another file")
    assert titles(memory.plans()) == ["Payments", "Search", "Payments"]


def test_what_the_user_deleted_stays_deleted(memory):
    plan = plans.save_approved(memory.space, FIRST, "file")
    memory.delete("Polling")
    plans.save_approved(memory.space, FIRST + "- Refunds\n", "file")
    assert [*steps(memory, plan)] == ["Card form", "Webhooks", "Invoices", "Refunds"]
    memory.delete(plan.id)
    assert plans.save_approved(memory.space, FIRST, "file") is None
    assert not memory.plans()
