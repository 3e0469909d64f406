from contextui.core import edits, notes
from tests.app.driving import running
from tests.support import reread, save, titles
from tests.sync.contract import sync


async def test_the_app_shows_where_it_stands_syncs_by_a_key_and_settles_a_conflict(team):
    here, there = team.clone("here"), team.clone("there")
    note = save(here, "Shared")
    sync(here, there, here)
    for space in (here, there):
        edits.edit(space, note.id, {"body": f"By {space.actor.name}"})
    sync(there)
    async with running(here) as ui:
        await ui.until(lambda: "↑1 ↓1 synced now" in ui.screen_text)
        await ui.press("Z")
        await ui.until(lambda: "pulled 1 operation, pushed 1" in ui.message)
        assert "↑0 ↓0" in ui.screen_text and "1 conflict" in ui.screen_text
        await ui.press("~")
        assert "By there" in ui.app.screen.current.text and "By here" in ui.app.screen.other.text
        await ui.press("=")
        assert reread(here, note).body == "By there\n\nBy here"


async def test_it_syncs_in_the_background_when_asked_to(team):
    here, there = team.clone("here"), team.clone("there")
    save(there, "From afar")
    sync(there)
    here.settings.set("sync.automatic", "true")
    async with running(here) as ui:
        await ui.until(lambda: "From afar" in ui.screen_text)
    assert titles(notes.listing(here)) == ["From afar"]
