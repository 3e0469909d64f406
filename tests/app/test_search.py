import re

from contextui.recall import models
from tests.app.driving import running
from tests.support import Memory, make_repository


async def test_typing_shows_word_matches_while_the_model_is_busy_and_meaning_afterwards(memory, model):
    wanted = memory.save("Users sign in with OAuth tokens from Google")
    memory.save("Thumbnails are 200 pixels wide")
    async with running(memory) as ui:
        with models._loading:
            await ui.press("f")
            await ui.type("thumbnails")
            await ui.pilot.pause(0.3)
            await ui.type(" authentication")
            assert "Thumbnails" in ui.screen_text and len(ui.app.screen.options) <= 1
        await ui.until(lambda: len(ui.app.screen.options) > 1)
        await ui.press("down", "enter")
        assert ui.main.memory.current().id == wanted.id


async def test_a_record_is_found_in_another_project_with_its_passage(memory, store, tmp_path):
    memory.save("Here")
    other = Memory(store, make_repository(tmp_path / "blog"))
    wanted = other.save("Publishing\n\nPosts are written in [/x] Markdown")
    async with running(memory) as ui:
        await ui.press("F")
        await ui.type("markdown")
        assert len(ui.app.screen.options) == 1 and re.search(r"Publishing +in blog \w+ developer +now", ui.screen_text)
        assert "· in blog" in ui.screen_text and ui.screen_text.count("Posts are written in [/x] Markdown") == 1
        await ui.press("enter")
        assert (ui.app.space.project, ui.main.memory.current().id) == (other.project, wanted.id)
