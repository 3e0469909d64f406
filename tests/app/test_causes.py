from tests.app.driving import NARROW, running
from tests.support import Memory, make_repository, purge


async def test_walking_the_graph_and_going_to_a_note(memory):
    root = memory.save("Outage [bold]")
    middle = memory.save("Postmortem", caused_by=root.id, supersedes=[memory.save("Draft").id])
    memory.save("Failover", caused_by=middle.id)
    async with running(memory, NARROW) as ui:
        await ui.press("O")
        assert "╭─ Outage [bold]" in ui.screen_text and "● Failover" in ui.screen_text
        await ui.press("k", "l")
        assert all(part in ui.screen_text for part in ("═ Draft", "● Postmortem", "╰─ Failover"))
        await ui.press("h")
        assert "● Failover" in ui.screen_text
        await ui.press("g", "enter")
        assert ui.app.screen is ui.main and ui.main.pane.current().id == root.id


async def test_the_graph_leads_into_another_project_and_outlives_a_purge(memory, agent, store, tmp_path):
    cause = Memory(store, make_repository(tmp_path / "mobile")).save("Offline mode")
    effect = memory.save("Sync endpoint", caused_by=cause.id)
    async with running(memory) as ui:
        await ui.press("O", "k", "l")
        purge(agent, effect.id)
        await ui.press("h")
        assert "This note is gone" in ui.screen_text
        await ui.press("escape")
        agent.save("Sync again", caused_by=cause.id)
        await ui.settle()
        await ui.press("O", "k")
        assert "mobile: Offline mode" in ui.screen_text
        await ui.press("enter")
        assert ui.main.pane.current().id == cause.id


async def test_opening_a_note_is_a_read_and_passing_over_it_is_not(memory):
    older, newer = memory.save("Older"), memory.save("Newer")
    async with running(memory) as ui:
        await ui.press("j", "enter", "escape", "k")
        assert [memory.value(note).reads for note in (older, newer)] == [1, 0]
        await ui.press("%")
        assert "2 live notes" in ui.screen_text and "read once" in ui.screen_text
        await ui.press("enter")
        assert ui.main.pane.current().id == older.id and "Read once, last used just now." in ui.main.preview.text
