"""The app goes back to where the user was in each project."""

import json

import pytest

from contextui.actions import notes, records
from contextui.paths import APP_STATE_DIR
from tests.app.driving import running
from tests.support import Memory


def state_file(memory):
    return memory.store.home / APP_STATE_DIR / f"{memory.space.project}.json"


async def test_the_pane_zoom_filter_and_cursor_survive_a_restart(demo):
    async with running(demo) as driver:
        await driver.type("/kind:decision\nj2.5jz")
        note, issue = driver.main.memory.cursor.key, driver.main.board.cursor.key
    async with running(demo) as driver:
        assert (driver.main.pane, driver.main.board.cursor.key) == (driver.main.board, issue)
        assert not driver.main.memory.display
        await driver.press("4")
        assert driver.main.memory.cursor.key == note
        assert "/kind:decision" in driver.screen_text
        assert json.loads(state_file(demo).read_text())["threads.shows_all"] is True


async def test_the_place_is_saved_without_quitting(demo):
    async with running(demo) as driver:
        await driver.press("2")
        await driver.until(lambda: state_file(demo).exists() and '"pane": "threads"' in state_file(demo).read_text())


@pytest.mark.parametrize(
    "content", ["{", "[]", '{"pane": 3, "zoomed": "x", "memory.filter": [], "memory.cursor": "x"}']
)
async def test_a_damaged_file_gives_the_defaults(demo, content):
    state_file(demo).parent.mkdir()
    state_file(demo).write_text(content)
    async with running(demo) as driver:
        assert (driver.main.pane, driver.main.memory.filter, driver.message) == (driver.main.memory, "", "")


async def test_a_folder_that_cannot_be_written_is_no_error(demo):
    state_file(demo).parent.write_text("in the way")
    async with running(demo) as driver:
        await driver.press("2")
        driver.main.remember()
        assert driver.message == ""


async def test_each_project_has_its_own_place(memory, tmp_path):
    (tmp_path / "other").mkdir()
    other = Memory(memory.store, tmp_path / "other")
    notes.save(memory.space, "Here")
    notes.save(other.space, "There")
    async with running(memory) as driver:
        await driver.type("/here\n2")
        driver.main.switch_project(other.space.project)
        await driver.press("4")
        assert driver.main.memory.filter == ""
        driver.main.switch_project(memory.space.project)
        assert (driver.main.pane, driver.main.memory.filter) == (driver.main.threads, "here")


async def test_a_switch_from_a_folder_without_a_project_restores_the_place(memory, tmp_path):
    notes.save(memory.space, "Here")
    async with running(memory) as driver:
        await driver.press("2")
    (tmp_path / "new").mkdir()
    async with running(Memory(memory.store, tmp_path / "new")) as driver:
        driver.main.switch_project(memory.space.project)
        assert driver.main.pane is driver.main.threads


async def test_a_purge_erases_the_filters_that_quote_it_even_from_an_open_app(memory, agent):
    notes.save(memory.space, "The door opens to swordfish", key="door")
    async with running(memory) as driver:
        await driver.type("2/unrelated\n4/swordf\n")
        driver.main.remember()
        records.purge(agent.space, "door")
        assert "swordf" not in state_file(memory).read_text()
        await driver.press("2")
        driver.main.remember()
        assert (driver.main.memory.filter, driver.main.threads.filter) == ("", "unrelated")
    assert "swordf" not in state_file(memory).read_text()
