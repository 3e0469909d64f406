"""Rules that every screen follows."""

import re

import pytest

from tests.app.driving import SMALLEST, running, stored


async def test_every_page_keeps_its_ways_out_in_view_and_offers_the_palette(demo):
    async with running(demo, SMALLEST) as ui:
        for key in "abw6%VSrO~H":
            await ui.press(key)
            assert ui.screen_text.splitlines()[-1].rstrip().endswith("esc back  ? help"), key
            ui.send("ctrl+p", *"quit")
            await ui.settle()
            assert "Quit" in ui.screen_text
            ui.send("escape", "escape")


async def test_quitting_works_from_any_page_but_asks_about_an_unfinished_split(demo):
    async with running(demo) as ui:
        await ui.press("S", "1", "q")
        assert "Leave without splitting?" in ui.screen_text
        await ui.press("enter", "escape", "j", "enter", "a")
        ui.send("q")
        await ui.until(lambda: not ui.app.is_running)


async def test_an_empty_page_shows_one_box_and_says_why_a_key_does_nothing(memory):
    async with running(memory) as ui:
        await ui.press("V", "C")
        assert ui.screen_text.count("╭") == 1 and "nothing here to act on" in ui.message
        assert "confirm" in ui.app.screen.unavailable()


@pytest.mark.parametrize("width", [124, 160])
async def test_the_zoomed_board_shows_the_id_of_every_unclosed_card(demo, width):
    async with running(demo, (width, 70)) as ui:
        await ui.press("5", "z")
        shown = set(re.findall(r"SHOP-[\w.]+", ui.screen_text.partition("╰")[0]))
        assert {issue.id for issue in demo.issues("status:open,in_progress,blocked")} <= shown


async def test_enter_in_a_new_plans_title_goes_on_to_its_steps(memory):
    async with running(memory) as ui:
        await ui.type("1nRelease\n- Build\n- Ship", "ctrl+s")
    assert [(plan.title, plan.total) for plan in memory.plans()] == [("Release", 2)]


async def test_letters_move_in_a_menu_until_something_is_typed(memory):
    memory.save("First")
    async with running(memory) as ui:
        await ui.type("!jjk", "enter")
        assert stored(memory, "First").priority == "low"
        await ui.press("!", "home", "enter")
        assert stored(memory, "First").priority == "critical"
        await ui.type("!lk")
        assert "Nothing matches" in ui.screen_text


async def test_a_click_on_a_tab_goes_to_its_pane(memory):
    async with running(memory, SMALLEST) as ui:
        await ui.pilot.click(offset=(ui.screen_text.splitlines()[1].index("Threads"), 1))
        assert ui.main.pane is ui.main.threads


async def test_a_fields_cursor_shows_without_colour(memory, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with running(memory) as ui:
        await ui.type("2nWhy", "left")
        assert [part.text for part in ui.app.focused.render_line(0) if part.style.reverse] == ["y"]
