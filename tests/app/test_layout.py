"""The main screen's layout, and the memory pane's columns and order."""

import pytest

from tests.app.driving import NARROW, SMALLEST, running

MEDIUM = (120, 35)


def heights(ui):
    return {pane.NAME: pane.region.height for pane in ui.main.panes if pane.display}


def fill(memory, notes=30, issues=30):
    for number in range(notes):
        memory.save(f"Note number {number}")
    for number in range(issues):
        memory.create_issue(f"Issue number {number}")


async def test_the_active_pane_grows_and_empty_ones_shrink_to_a_line(memory):
    fill(memory)
    async with running(memory, MEDIUM) as ui:
        assert heights(ui) == {"plans": 1, "threads": 1, "checkpoints": 1, "memory": 24, "board": 6}
        assert "2 Threads  none" in ui.screen_text
        await ui.press("5")
        assert heights(ui)["board"] == 20
        await ui.press("2")
        assert "No open questions" in ui.screen_text and heights(ui)["memory"] > heights(ui)["threads"]


async def test_arriving_records_and_typed_filters_move_nothing(memory, agent):
    fill(memory, notes=2, issues=1)
    async with running(memory, MEDIUM) as ui:
        before = heights(ui)
        fill(agent, notes=0, issues=12)
        await ui.settle()
        assert heights(ui) == before
        await ui.type("/nothing")
        assert heights(ui) == before


async def test_a_pane_opens_for_its_first_record(memory, agent):
    fill(memory, notes=2, issues=0)
    async with running(memory, MEDIUM) as ui:
        agent.create_issue("The first one")
        await ui.settle()
        assert "The first one" in ui.screen_text


@pytest.mark.parametrize("size", [SMALLEST, NARROW, (100, 20), (100, 28), MEDIUM, (250, 70)])
async def test_every_pane_shows_its_cursor_and_the_preview_with_no_gap(demo, size):
    async with running(demo, size) as ui:
        for key in "12345":
            await ui.press(key)
            regions = [one.region for one in (*ui.main.panes, ui.main.preview) if one.display]
            assert sum(region.area for region in regions) == ui.main.query_one("#panes").region.area
            assert "▌" in ui.screen_text and ui.main.preview.size.height >= 4


async def test_zoom_gives_a_narrow_terminal_to_the_list(demo):
    async with running(demo, NARROW) as ui:
        await ui.press("z")
        assert heights(ui) == {"memory": 21} and not ui.main.preview.display


async def test_a_title_is_not_cut_for_a_key_or_tags_that_it_lacks_room_for(memory, agent):
    title = "Webhooks are retried five times, backing off each time"
    memory.save("Short", key="a-key", tags=["shown"])
    agent.save(title, tags=["webhooks", "payments"])
    async with running(memory, NARROW) as ui:
        long, short = ui.screen_text.splitlines()[3:5]
        assert title in long and "agent" in long and "#" not in long
        assert "a-key  Short" in short and "#shown" in short


async def test_the_order_is_chosen_shown_and_remembered(memory):
    for text in ("Banana", "Apple", "Cherry"):
        memory.save(text)
    async with running(memory) as ui:
        await ui.type(",title\n")
    async with running(memory) as ui:
        pane = ui.main.memory
        assert [pane.item(uid).title for uid in pane.listed()] == ["Apple", "Banana", "Cherry"]
        assert "by title, A to Z" in ui.screen_text
