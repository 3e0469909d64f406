from contextui.actions import hooks
from tests.app.driving import running, titles


async def test_the_workflows_run_from_the_palette(memory):
    memory.start_session("payments")
    memory.save("Use [bold]Stripe", kind="decision")
    async with running(memory) as ui:
        await ui.type(":project's status", "enter")
        assert "1 decision" in ui.screen_text
        await ui.press("escape")
        await ui.type(":Compact", "enter")
        assert "Saved checkpoint" in ui.screen_text
        assert "Use [bold]Stripe" in ui.screen_text
        await ui.press("escape")
        await ui.type(":Wrap up: note", "enter")
        await ui.type("The form works", "ctrl+s")
        assert (ui.main.checkpoints.current().summary, memory.space.session()) == ("The form works", None)
        await ui.type(":Handoff", "enter")
        await ui.type("Over to you", "ctrl+s")
        assert "Handed off as checkpoint" in ui.screen_text
        assert "Over to you" in ui.screen_text
        await ui.press("u")
    assert titles(memory.checkpoints(all=True)) == ["payments", "compact"]


async def test_automatic_checkpoints_unfold(memory):
    for summary in ("One", "Two", "Three"):
        hooks.after_compaction(memory.space, "talk", summary)
    async with running(memory) as ui:
        await ui.press("3")
        assert (len(ui.main.checkpoints.listed()), "+2 automatic" in ui.screen_text) == (1, True)
        await ui.press(".")
        assert len(ui.main.checkpoints.listed()) == 3
