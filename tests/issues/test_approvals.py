from contextui.core import claims, deletion, history, issues, plans, undo
from tests.support import titles

FIRST = "# Plan: Payments\n- Card form\n- Webhooks\n  - Verify\n  - Retry\n- Polling\n- Invoices\n"


def steps(space, plan):
    def shape(node):
        return {child.title: shape(child) for child in node.children}

    return shape(plans.tree(space, plan.id))


def test_a_revision_changes_the_plan_and_keeps_what_was_done(space):
    plan = plans.save_approved(space, FIRST, "file")
    issues.set_status(space, ["Card form"], "closed")
    claims.claim(space, "Invoices")
    issues.create_issue(space, "Added by hand", plan=plan.id)
    before = steps(space, plan)

    revised = plans.save_approved(space, "# Payments\n- Card form\n- Verify\n  - Webhooks\n- Refunds\n", "file")

    assert (titles(plans.listing(space)), revised.id, revised.done) == (["Payments"], plan.id, 1)
    assert steps(space, plan) == {
        "Card form": {}, "Verify": {"Webhooks": {}}, "Refunds": {}, "Invoices": {}, "Added by hand": {},
    }  # fmt: skip
    operation = history.log(space, 1)[0]
    assert operation.summary.startswith("revised plan “Payments”")
    undo.undo(space, operation.id)
    assert steps(space, plan) == before


def test_a_revision_is_known_in_another_conversation_or_under_another_title(space):
    plan = plans.save_approved(space, FIRST, "file")
    assert plans.save_approved(space, FIRST + "- Refunds\n", "another file").id == plan.id
    assert plans.save_approved(space, FIRST.replace("Payments", "Billing"), "another file").id == plan.id


def test_other_work_is_another_plan_even_in_the_same_file_or_under_the_same_title(space):
    plans.save_approved(space, FIRST, "file")
    plans.save_approved(space, "# Search\n- Index\n", "file")
    plans.save_approved(space, "# Payments\n- Currencies\n", "another file")
    assert titles(plans.listing(space)) == ["Payments", "Search", "Payments"]


def test_what_the_user_deleted_stays_deleted(space):
    plan = plans.save_approved(space, FIRST, "file")
    deletion.delete(space, ["Polling"])
    plans.save_approved(space, FIRST + "- Refunds\n", "file")
    assert [*steps(space, plan)] == ["Card form", "Webhooks", "Invoices", "Refunds"]
    deletion.delete(space, [plan.id])
    assert plans.save_approved(space, FIRST, "file") is None
    assert not plans.listing(space)
