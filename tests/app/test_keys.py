"""How keys reach actions and fields, and how text scrolls."""

import pytest
from textual import events

from tests.app.driving import running, stored, titles


async def test_editing_keys_typed_ahead_act_in_their_turn(memory):
    async with running(memory) as ui:
        await ui.press("s", *"ax", "backspace", "c", "left", "b", "end", "d", "ctrl+s", "e", "home", "X", "ctrl+s")
        await ui.press("/", *"zz", "ctrl+u", *"abx", "backspace", "c", "enter")
        assert ui.main.memory.filter == "abc"
    assert titles(memory.notes()) == ["Xabcd"]


async def test_a_paste_keeps_its_place_among_keys_and_loses_control_characters(memory):
    async with running(memory) as ui:
        ui.send("s", "a")
        ui.app.post_message(events.Paste("b\r\nc\x1b"))
        await ui.press("d", "ctrl+s")
    assert memory.notes()[0].body == "ab\nc␛d"


@pytest.mark.parametrize("key", [",", "(", "'", "\\", "é"])
async def test_any_character_can_be_bound(memory, key):
    memory.save("First")
    memory.settings.set("keys.pin", key)
    async with running(memory) as ui:
        await ui.press(key)
    assert stored(memory, "First").pinned


async def test_the_keypad_runs_actions_and_types_text(memory):
    async with running(memory) as ui:
        for _ in range(2):
            ui.app.post_message(events.Key("divide", "/"))
        await ui.press("enter")
        assert ui.main.memory.filter == "/"


async def test_a_bug_in_a_write_stops_the_app(memory):
    with pytest.raises(ZeroDivisionError):
        async with running(memory) as ui:
            ui.app.write(lambda _: 1 / 0)
            await ui.until(lambda: ui.app.return_code)


async def test_a_long_text_scrolls_by_key_and_wheel_and_another_starts_at_its_top(memory):
    for name in "ab":
        memory.save("\n".join(f"{name} line {number}." for number in range(200)))
    async with running(memory) as ui:
        preview = ui.main.preview
        await ui.press("]")
        assert preview.scroll_y == preview.size.height - 1
        await ui.press("enter", "g", "j", "j", "k")
        ui.app.post_message(events.MouseScrollDown(None, 10, 10, 0, 0, 0, False, False, False))
        await ui.settle()
        assert preview.scroll_y == 4
        await ui.press("G")
        assert "b line 199." in ui.screen_text
        await ui.press("escape", "j")
        assert preview.scroll_y == 0 and "a line 1." in ui.screen_text
