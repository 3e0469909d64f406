from contextui.tui.screens.checkpoints import ask_wrap_up
from tests.app.driving import running, stored
from tests.support import commit


async def test_the_open_app_notices_an_edit_and_one_key_settles_each_note(memory, repo):
    commit(repo, **{"a.py": "A = 1\nB = 1\nC = 1\n"})
    for line, key in enumerate("abc", 1):
        memory.save(f"About {key}", key=key, files=[f"a.py:{line}"])
    async with running(memory) as ui:
        assert "≠" not in ui.screen_text
        (repo / "a.py").write_text("A = 2\nB = 2\nC = [/x]\n")
        await ui.until(lambda: "≠" in ui.screen_text)
        await ui.press("V")
        assert "3 drifted" in ui.screen_text and "+ C = [/x]" in ui.app.screen.detail.text
        assert "  B = 2" in ui.app.screen.detail.text
        await ui.press("C")
        assert not stored(memory, "c").drifted and "+ B = 2" in ui.app.screen.detail.text
        await ui.press("X", "!", "ctrl+s")
        await ui.press("d")
        assert "Nothing like that needs you" in ui.screen_text
        assert [note.files for note in memory.notes()] == [["a.py:2"], ["a.py:3"]]
        await ui.press("u")
        assert "1 drifted" in ui.screen_text


def test_the_demo_has_one_drifted_note(demo):
    assert [note.key for note in demo.notes("is:drifted")] == ["jwt-leeway"]


async def test_wrapping_up_opens_the_notes_that_the_users_edits_affected(memory, repo):
    commit(repo, **{"a.py": "A = 1\n"})
    memory.save("About a.py::A", key="a")
    (repo / "a.py").write_text("A = 2\n")
    async with running(memory) as ui:
        ask_wrap_up(ui.app)
        await ui.until(lambda: "Wrap up" in ui.screen_text)
        await ui.press("ctrl+s")
        await ui.until(lambda: "Your edits changed" in ui.screen_text)
        await ui.press("C")
        assert "Nothing like that needs you" in ui.screen_text and not stored(memory, "a").drifted
