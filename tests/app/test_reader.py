"""Searching within a text that is being read."""

from tests.app.driving import NARROW, running


def highlighted(view):
    lines = (view.render_line(y) for y in range(view.size.height))
    return [part.text for line in lines for part in line if part.style.underline]


async def test_a_long_note_is_searched_forwards_and_backwards(memory):
    lines = [f"Line {number} has the Needle." if number in (60, 120) else f"Line {number}." for number in range(150)]
    memory.save("\n".join(["The log", "```", *lines, "```"]))
    async with running(memory, NARROW) as ui:
        await ui.press("enter")
        await ui.type("/needle", "enter")
        assert "Line 60 " in ui.screen_text and "1 of 2" in ui.screen_text
        assert highlighted(ui.main.preview) == ["Needle"]
        await ui.press("n")
        assert "Line 120 " in ui.screen_text and "2 of 2" in ui.screen_text
        await ui.press("n")
        assert "Line 60 " in ui.screen_text
        await ui.press("N", "escape")
        assert "Line 120 " in ui.screen_text and not highlighted(ui.main.preview)
        await ui.type("/[absent", "enter", "n")
        assert "There is no match." in ui.message
        await ui.press("escape", "escape")
        assert ui.main.memory.display and ui.main.memory.filter == ""


async def test_a_phrase_is_found_across_a_wrapped_line_and_after_wide_characters(memory):
    memory.save("日本語 " + "x" * 62 + " exponential backoff")
    memory.save("日本語 exponential")
    async with running(memory, NARROW) as ui:
        await ui.press("enter")
        await ui.type("/exponential", "enter")
        assert highlighted(ui.main.preview) == ["exponential"]
        await ui.press("escape", "escape", "j", "enter")
        await ui.type("/xx exponential", "enter")
        assert highlighted(ui.main.preview) == ["xx", "exponential"]
