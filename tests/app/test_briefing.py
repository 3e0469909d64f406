from tests.app.driving import running, stored
from tests.support import save_all


async def test_it_shows_what_an_agent_would_be_told_and_pins_what_was_left_out(memory, agent):
    rule = agent.save("Keep [/x] " + "the old rule " * 9)
    save_all(memory, (f"Newer {n} must be " + "words " * 15 for n in range(20)))
    memory.settings.set("briefing.budget", "400")
    async with running(memory) as ui:
        await ui.press("b")
        screen = ui.app.screen
        assert screen.composed.text == agent.brief().text
        assert f"{screen.composed.tokens} of 400 tokens" in ui.screen_text and "Left out" in ui.screen_text
        await ui.press("G")
        assert "left no room" in screen.detail.text and "Keep [/x]" in screen.detail.text
        await ui.press("p")
        assert stored(memory, rule.id).pinned and "Keep [/x]" in agent.brief().text
        assert screen.detail.text.startswith("In  Pinned.")
        await ui.press("enter")
        assert ui.main.memory.current().id == rule.id


async def test_a_task_and_a_budget_can_be_tried(memory):
    memory.save("Coupons round half up")
    async with running(memory) as ui:
        await ui.press("b", "/")
        await ui.type("coupon totals", "enter", "+")
        assert "Relevant to the task" in ui.screen_text and "of 2,500 tokens" in ui.screen_text
        await ui.press("/")
        await ui.type("zebra crossing", "enter")
        assert "clearly concerns" in ui.screen_text


async def test_its_lines_take_the_record_actions(memory):
    for body in ("Always round half up", "Never log tokens", "Use Postgres"):
        memory.save(body, kind="decision")
    async with running(memory) as ui:
        await ui.press("b", "d")
        assert "not a record" in ui.message
        await ui.press("G", "k", "space", "space", "t")
        await ui.type("rules", "enter")
        assert len(memory.notes("tag:rules")) == 2
        await ui.press("G", "d")
        assert len(memory.notes()) == 2 and "Deleted note" in ui.message
