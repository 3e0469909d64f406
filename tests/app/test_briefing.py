from contextui.core import notes
from contextui.recall import briefing
from tests.app.driving import running, stored
from tests.support import save


async def test_it_shows_what_an_agent_would_be_told_and_pins_what_was_left_out(space, agent):
    rule = save(space, "Keep [/x] " + "the old rule " * 5)
    notes.write_drafts(space, [notes.draft(space, {"body": f"Newer {n} " + "words " * 15}) for n in range(25)])
    space.settings.set("briefing.budget", "400")
    async with running(space) as ui:
        await ui.press("b")
        screen = ui.app.screen
        assert screen.composed.text == briefing.brief(agent).text
        assert f"{screen.composed.tokens} of 400 tokens" in ui.screen_text and "Left out" in ui.screen_text
        await ui.press("G")
        assert "left no room" in screen.detail.text and "Keep [/x]" in screen.detail.text
        await ui.press("p")
        assert stored(space, rule.id).pinned and "Keep [/x]" in briefing.brief(agent).text
        assert screen.detail.text.startswith("In  Pinned.")
        await ui.press("enter")
        assert ui.main.memory.current().id == rule.id


async def test_a_task_and_a_budget_can_be_tried(space):
    save(space, "Coupons round half up")
    async with running(space) as ui:
        await ui.press("b", "/")
        await ui.type("coupon totals", "enter", "+")
        assert "Relevant to the task" in ui.screen_text and "of 2,500 tokens" in ui.screen_text
