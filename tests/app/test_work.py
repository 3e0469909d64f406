from contextui.actions import plans
from tests.app.driving import NARROW, running, stored, titles


def outline(node):
    return {child.title: outline(child) for child in node.children}


async def test_making_reordering_and_ticking_off_a_plan(memory):
    async with running(memory) as ui:
        await ui.type("1nLaunch", "tab")
        await ui.type("- a\n- c", "ctrl+s")
        await ui.type("jnb", "enter")
        assert list(outline(plans.tree(memory.space, "Launch"))) == ["a", "b", "c"]
        await ui.press("J")
        assert list(outline(plans.tree(memory.space, "Launch"))) == ["a", "c", "b"]
        await ui.type("K>Nd", "enter")
        assert outline(plans.tree(memory.space, "Launch")) == {"a": {"b": {"d": {}}}, "c": {}}
        await ui.press("<", "x", "k", "x")
        assert "2/3" in ui.screen_text and stored(memory, "Launch").next.title == "c"
        await ui.press("G", "x")
    assert stored(memory, "Launch").status == "completed"


async def test_trees_fold_and_a_filter_keeps_the_ancestors(demo):
    async with running(demo, NARROW) as ui:
        await ui.press("1", "h")
        assert "Card form" not in ui.screen_text
        await ui.type("/verify", "enter")
        assert [ui.main.plans.item(uid).title for uid in ui.main.plans.cursor.keys] == [
            "Payments",
            "Webhook handler",
            "Verify signatures",
        ]
        await ui.press("escape", "g", "l")
        assert "Card form" in ui.screen_text


async def test_linking_claiming_and_moving_issues(memory, agent):
    for title in ("Paint", "Plaster", "Wire"):
        memory.create_issue(title)
    agent.claim("Wire")
    async with running(memory) as ui:
        await ui.press("5", "L", "enter")
        await ui.type("plaster", "enter")
        assert stored(memory, "Paint").status == "blocked"
        await ui.press("C")
        assert stored(memory, "Plaster").claimed_by == "developer"
        await ui.press("l", "k", "C", "h", "M")
        await ui.type("wire", "enter")
        assert (stored(memory, "Plaster").claimed_by, stored(memory, "Plaster").parent) == (
            None,
            stored(memory, "Wire").id,
        )
        await ui.press("l", "C")
        assert "claimed by agent until" in ui.message
        await ui.press("l", "L")
        await ui.type("unlink", "enter")
        await ui.run("release claims")
        await ui.press("enter")
    assert stored(memory, "Paint").status == "open"
    assert memory.claims() == []


async def test_opening_closing_and_restoring_threads(demo):
    async with running(demo) as ui:
        await ui.type("2nWhich queue?", "enter")
        await ui.type("xSQS", "enter")
        assert (stored(demo, "Which queue?").state, stored(demo, "Which queue?").answer) == ("closed", "SQS")
        await ui.press("A")
        assert len(demo.threads(state="archived")) == 1
        assert "+1 stale" in ui.screen_text
        await ui.press(".", "G", "r")
    assert "Do we need sign-in with Apple?" in titles(demo.threads())


async def test_closed_epics_are_read_as_they_come_into_view(memory):
    with memory.action("issue.create"):
        for number in range(90):
            epic = memory.create_issue(f"Epic {number}", type="epic", status="closed")
            memory.create_issue(f"Part {number}", type="epic", parent=epic.uid, status="closed")
    async with running(memory, NARROW) as ui:
        await ui.press("1", ".", "G")
        last = ui.main.plans.current().title
        assert len(ui.main.plans.cursor.keys) == 90 and last in ui.screen_text and "Part" not in ui.screen_text
        await ui.press("l", "j")
        assert ui.main.plans.current().title == last.replace("Epic", "Part")
        await ui.type("/part 45", "enter")
        assert [ui.main.plans.item(uid).title for uid in ui.main.plans.cursor.keys] == ["Epic 45", "Part 45"]


async def test_finished_plans_are_hidden_until_asked_for(memory):
    memory.create_plan("Old launch", "- [x] Announce it")
    memory.create_issue("Old epic", type="epic", status="closed")
    memory.create_plan("Payments", "- Last step")
    async with running(memory, NARROW) as ui:
        await ui.press("1")
        assert "Old" not in ui.screen_text and "+2 finished" in ui.screen_text
        await ui.press("j", "x")
        assert ui.main.plans.current().title == "Last step", "a plan stays in view when it is finished"
        await ui.press(".")
        assert "Old launch" in ui.screen_text and "Old epic" in ui.screen_text
        await ui.press(".")
        assert "Every plan is finished" in ui.screen_text
        await ui.type("/announce", "enter")
        assert "Old launch" in ui.screen_text


async def test_folding_everything_is_remembered_and_the_bar_counts_tasks(memory):
    memory.create_plan("Payments", "- Form\n  - [x] Fields\n  - Errors\n- Hooks\n  - [x] Verify\n  - Retry\n  - Log")
    memory.create_plan("Search", "- Index")
    async with running(memory, NARROW) as ui:
        await ui.press("1", "G", "-")
        assert len(ui.main.plans.cursor.keys) == 2 and ui.main.plans.current().title == "Payments"
        assert "▰▰▱▱▱ 2/5" in ui.screen_text
        await ui.press("l")
    async with running(memory, NARROW) as ui:
        assert [ui.main.plans.item(uid).title for uid in ui.main.plans.cursor.keys] == [
            "Search",
            "Payments",
            "Form",
            "Hooks",
        ]
        await ui.press("+")
        assert len(ui.main.plans.cursor.keys) == 10
