import re

import pytest

from tests.app.driving import running
from tests.support import git, reread, titles
from tests.sync.contract import sync


@pytest.fixture
def remote_url(tmp_path):
    git(tmp_path, "init", "--bare", "--initial-branch", "main", "host.git")
    return f"git+{tmp_path / 'host.git'}"


async def test_the_app_shows_where_it_stands_syncs_by_a_key_and_settles_a_conflict(team):
    here, there = team.clone("here"), team.clone("there")
    note = here.save("Shared")
    sync(here, there, here)
    for memory in (here, there):
        memory.edit(note.id, body=f"By {memory.actor.name}")
    sync(there)
    async with running(here) as ui:
        await ui.until(lambda: "↑1 ↓1 synced now" in ui.screen_text)
        await ui.press("Z")
        await ui.until(lambda: "pulled 1 operation, pushed 1" in ui.message)
        await ui.count_needs()
        assert "↑0 ↓0" in ui.screen_text and "1 conflict" in ui.screen_text
        await ui.press("~")
        assert re.search("current .* other .*By there +By here", ui.app.screen.detail.text, re.DOTALL)
        await ui.press("=")
        assert reread(here, note).body == "By there\n\nBy here"


async def test_it_syncs_in_the_background_when_asked_to(team):
    here, there = team.clone("here"), team.clone("there")
    there.save("From afar")
    sync(there)
    here.settings.set("sync.automatic", "true")
    async with running(here) as ui:
        await ui.until(lambda: "From afar" in ui.screen_text)
    assert titles(here.notes()) == ["From afar"]
